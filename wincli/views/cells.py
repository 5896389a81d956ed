"""What a reduction takes in: numbers of which some may be absent, or the states of an earlier pass."""

from collections.abc import Callable

from wincli.arrays import Array, flat_indices
from wincli.decoding import Decoding
from wincli.geometry.axis import Windows
from wincli.geometry.boxes import Box, Layout, Shape
from wincli.geometry.tiling import Demand
from wincli.kernels.compiled import as_input, compiles, stored_input
from wincli.kernels.compiled_windows import TileInput
from wincli.kernels.interface import Input
from wincli.records import NamedTuple
from wincli.reducers.base import Fold, Reducer, State, from_records
from wincli.sources import Source, Sweep, View
from wincli.stages import Stager
from wincli.views.shared import Shared


class Encoded(NamedTuple):
    """A box of stored values, left undecoded so that a compiled kernel can decode them as it goes."""

    stored: Array
    decoding: Decoding
    # Cells are absent too where this is false.
    present: Array | None = None
    # In float64, for the reducers that take them.
    weights: Array | None = None

    def arranged(self, arrange: Callable[[Array], Array]) -> "Encoded":
        present, weights = (None if one is None else arrange(one) for one in (self.present, self.weights))
        return Encoded(arrange(self.stored), self.decoding, present, weights)

    def decoded(self) -> tuple[Array, Array | None]:
        values, present = self.decoding.decode(self.stored)
        if present is None or self.present is None:
            return values, self.present if present is None else present
        return values, present & self.present

    def as_input(self) -> Input:
        return stored_input(self.stored, self.decoding)._replace(present=self.present, weights=self.weights)


class Overlay(NamedTuple):
    """What --mask and --weights lay over an array, in its shape."""

    present: Source | None = None
    # In float64. A cell whose weight is 0 takes no part in a weighted result.
    weights: Source | None = None

    @property
    def sources(self) -> tuple[Source, ...]:
        return tuple(filter(None, self))

    @property
    def cell_bytes(self) -> int:
        """What reading it takes: the stored values, their decoding, and a copy in another order."""
        return (
            12 * bool(self.present) + 24 * bool(self.weights) + sum(one.working_bytes for one in self.sources)
        )

    def mapped(self, change: Callable[[Source], Source]) -> "Overlay":
        return Overlay(*(one and change(one) for one in self))


NO_OVERLAY = Overlay()


class PassInput(View):
    """The input of a pass over windows. Its layout is that of the stored values."""

    has_gaps = False
    overlay = NO_OVERLAY

    @property
    def working_bytes(self) -> int:
        return self.source.working_bytes  # an overlay has a count of its own

    def state(self, fold: Fold, box: Box) -> State:
        """Return the state of each cell alone, for NumPy's kernels."""
        raise NotImplementedError

    def compiles(self, reducer: Reducer) -> bool:
        raise NotImplementedError

    def tile_input(self, box: Box) -> TileInput:
        """Return a box in the form that the compiled kernels take."""
        raise NotImplementedError

    def prefetch(self, box: Box) -> None:
        """Read now what the boxes within this one will share."""
        self.source.read(box)

    def as_read(self, windows: Windows, is_fused: bool) -> tuple[Layout, Windows, int]:
        """The array that these windows really read, the windows over that, and how many copies it takes."""
        return self.layout, windows, 1

    def as_folded(self, windows: Windows, is_fused: bool) -> Windows:
        """The windows whose cells a compiled fold holds at once."""
        return windows

    def scratch(self, windows: Windows, tile: Shape) -> int:
        """The bytes that it takes beyond the values."""
        return 0


class Cells(PassInput):
    """Numbers, and which of them are present."""

    decoding: Decoding

    def encoded(self, box: Box) -> Encoded:
        raise NotImplementedError

    def cells(self, box: Box) -> tuple[Array, Array | None]:
        return self.encoded(box).decoded()

    def weights(self, box: Box) -> Array | None:
        return self.overlay.weights.read(box) if self.overlay.weights else None

    def read(self, box: Box) -> Array:
        return self.cells(box)[0]

    def state(self, fold: Fold, box: Box) -> State:
        values, present = self.cells(box)
        index = flat_indices(box, self.shape) if fold.needs_index else None
        return fold.lift_present(values, index, present, self.weights(box))

    def compiles(self, reducer: Reducer) -> bool:
        return compiles(reducer, self.decoding)

    def tile_input(self, box: Box) -> TileInput:
        return TileInput(self.encoded(box).as_input(), box)


class Decoded(Cells):
    def __init__(self, source: Source, decoding: Decoding, overlay: Overlay = NO_OVERLAY) -> None:
        super().__init__(source, dtype=decoding.dtype)
        self.sources += overlay.sources
        self.decoding, self.overlay = decoding, overlay
        self.has_gaps = decoding.has_gaps or bool(overlay.present)

    def suited(self, stager: Stager, demand: Demand, passes: int = 1) -> "Decoded":
        """Return the cells staged for tiles that make this demand."""
        source = stager.suited(self.source, demand, passes)
        return Decoded(source, self.decoding, self.overlay.mapped(stager.readable))

    def encoded(self, box: Box) -> Encoded:
        present = self.overlay.present.read(box) if self.overlay.present else None
        return Encoded(self.source.read(box), self.decoding, present, self.weights(box))

    def demand(self) -> Demand:
        return self.source.demand()

    def sweep(self) -> Sweep | None:
        return self.source.sweep()


class Partials(PassInput):
    """The states that an earlier pass stored."""

    def __init__(self, source: Source) -> None:
        super().__init__(Shared(source))

    def state(self, fold: Fold, box: Box) -> State:
        return from_records(self.source.read(box))

    def compiles(self, reducer: Reducer) -> bool:
        return all(compiles(reducer, Decoding(field.dtype, field.dtype)) for field in reducer.fields)

    def tile_input(self, box: Box) -> TileInput:
        state = from_records(self.source.read(box))
        return TileInput(as_input(state[0]), box, state=state)
