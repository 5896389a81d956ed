"""The two ends of a pass over windows: what feeds it, and what becomes of its states."""

from collections.abc import Callable
from typing import NamedTuple, Protocol

import numpy as np

from wincli.arrays import Array, DType, Readable, flat_indices
from wincli.geometry.boxes import Box
from wincli.kernels.compiled import as_input, compiles, stored_input
from wincli.kernels.compiled_windows import CompiledWindows, Held
from wincli.metadata.decoding import Decoding
from wincli.operations.filled import Filled, has_holes
from wincli.reducers.base import Fold, Reducer, State, from_records, to_records


class Cells(NamedTuple):
    """The input of the first pass."""

    array: Readable
    decoding: Decoding

    def decoded(self, box: Box) -> tuple[Array, Array | None]:
        decoded = self.decoding.decode(self.array.read(box))
        return self.array.overlay(*decoded, box) if isinstance(self.array, Filled) else decoded

    def state(self, fold: Fold, box: Box) -> State:
        values, present = self.decoded(box)
        index = flat_indices(box, self.array.shape) if fold.needs_index else None
        return fold.lift_present(values, index, present)

    def compiles(self, reducer: Reducer) -> bool:
        is_holed = isinstance(self.array, Filled) and has_holes(self.array.original, self.array.modes)
        return not is_holed and compiles(reducer, self.decoding)

    def held(self, box: Box) -> Held:
        if not isinstance(self.array, Filled):
            return Held(stored_input(self.array.read(box), self.decoding), box)
        stored, margins = self.array.read_unpadded(box)
        constant = None if self.array.value is None else as_input(np.array([self.array.value]))
        return Held(stored_input(stored, self.decoding), box, margins, constant)


class Partials(NamedTuple):
    """The input of a later pass: the states that an earlier one stored."""

    array: Readable

    def state(self, fold: Fold, box: Box) -> State:
        return from_records(self.array.read(box))

    def compiles(self, fold: Reducer) -> bool:
        assert isinstance(fold, Fold)
        return all(compiles(fold, Decoding(field.dtype, field.dtype)) for field in fold.fields)

    def held(self, box: Box) -> Held:
        state = from_records(self.array.read(box))
        return Held(as_input(state[0]), box, state=state)


Feed = Cells | Partials


class Ending(Protocol):
    """What becomes of the states that a pass computes."""

    @property
    def dtype(self) -> DType: ...

    @property
    def compiles(self) -> bool:
        """Whether `write` can be used."""

    def write(self, kernel: CompiledWindows, held: Held, tile: Box, result: Array) -> bool:
        """Have the compiled kernel end the states itself. False if they need `for_tile` after all."""

    def for_tile(self, tile: Box) -> Callable[[State, Box], Array]: ...


class KeepStates(NamedTuple):
    dtype: DType
    compiles: bool = True

    def write(self, kernel: CompiledWindows, held: Held, tile: Box, result: Array) -> bool:
        kernel.fold(held, tile, from_records(result))
        return True

    def for_tile(self, tile: Box) -> Callable[[State, Box], Array]:
        return lambda state, block: to_records(state, self.dtype)
