"""A plan: stages in the order in which they run, and the resources that it is made for."""

from collections import Counter
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager, nullcontext
from typing import NamedTuple

from wincli.arrays import DType
from wincli.geometry.boxes import Shape
from wincli.sources import Inflow, Source, Spool, walk_all
from wincli.stages import Stage


class Resources(NamedTuple):
    """What a plan may use."""

    budget: int
    new_spool: Callable[[Shape, DType, bool], Spool]
    spare_disk: int = 0
    # Whether a stream may be reduced as it arrives.
    may_sweep: bool = True


class Phase(NamedTuple):
    """The stages that run while one output is open, or before any is."""

    stages: tuple[Stage, ...]
    open: Callable[[], AbstractContextManager[object]] = nullcontext


class Plan(NamedTuple):
    phases: tuple[Phase, ...]

    @property
    def stages(self) -> list[Stage]:
        return [stage for phase in self.phases for stage in phase.stages]

    @property
    def sources(self) -> list[Source]:
        return [source for stage in self.stages for source in stage.sources]

    @property
    def whole_streams(self) -> list[Inflow]:
        """The streams that must have ended before the first stage."""
        swept = {stage.sweep.inflow for stage in self.stages if stage.sweep}
        return [inflow for inflow in stream_readers(self.stages) if inflow not in swept]


def stream_readers(stages: Iterable[Stage]) -> Counter[Inflow]:
    """How many stages read each stream."""
    return Counter(
        inflow for stage in stages for inflow in {one.inflow for one in walk_all(stage.sources)} if inflow
    )
