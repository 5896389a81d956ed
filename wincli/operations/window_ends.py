"""The two ends of a pass over windows: what feeds it, and what becomes of its states."""

from collections.abc import Callable
from typing import NamedTuple, Protocol

from wincli.arrays import Array, DType, Readable, flat_indices
from wincli.geometry.boxes import Box
from wincli.metadata.decoding import Decoding
from wincli.operations.filled import Filled
from wincli.reducers.base import Fold, State, from_records, to_records


class Cells(NamedTuple):
    """The input of the first pass."""

    array: Readable
    decoding: Decoding

    @property
    def copies(self) -> int:
        return 3 if isinstance(self.array, Filled) else 1

    def decode(self, stored: Array, box: Box) -> tuple[Array, Array | None]:
        decoded = self.decoding.decode(stored)
        return self.array.overlay(*decoded, box) if isinstance(self.array, Filled) else decoded

    def state(self, fold: Fold, stored: Array, box: Box) -> State:
        values, present = self.decode(stored, box)
        return fold.lift_present(
            values, flat_indices(box, self.array.shape) if fold.needs_index else None, present
        )


class Partials(NamedTuple):
    """The input of a later pass: the states that an earlier one stored."""

    array: Readable
    copies: int = 1

    def state(self, fold: Fold, stored: Array, box: Box) -> State:
        return from_records(stored)


Feed = Cells | Partials


class Ending(Protocol):
    """What becomes of the states that a pass computes."""

    @property
    def dtype(self) -> DType: ...

    def for_tile(self, tile: Box) -> Callable[[State, Box], Array]: ...


class KeepStates(NamedTuple):
    dtype: DType

    def for_tile(self, tile: Box) -> Callable[[State, Box], Array]:
        return lambda state, block: to_records(state, self.dtype)
