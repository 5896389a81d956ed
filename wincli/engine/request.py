"""What one command line, or one call from Python, asks for."""

import os
import re
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from wincli.formats.destination import Destination, find_destination
from wincli.specs.inputs import InputSpec
from wincli.specs.limits import Limits
from wincli.specs.output import OutputSpec
from wincli.specs.reduction import ReductionSpec

if TYPE_CHECKING:
    from wincli.engine.inputs import Inputs
    from wincli.operations.datasets import Result

_FIELD = re.compile(r"\{(stem|name)\}")


class Run(NamedTuple):
    """The inputs that make one result: all that were given, or one of a batch."""

    # Addresses, patterns or Python's arrays.
    inputs: Sequence[Any]
    # What {stem} and {name} stand for, in a batch.
    fields: Mapping[str, str] = {}

    def filled_in(self, given: Any) -> Any:
        if not (self.fields and isinstance(given, str | os.PathLike)):
            return given
        return _FIELD.sub(lambda field: self.fields[field[1]], os.fspath(given))


class Request(NamedTuple):
    """A command's inputs, its work and its outputs."""

    inputs: Sequence[Any]
    selecting: InputSpec
    work: "Callable[[Inputs], Result]"
    reducing: ReductionSpec | None
    # The ids, mask, weights and taps, as they were given.
    side_inputs: Sequence[Any]
    output: str | None
    output_spec: OutputSpec
    limits: Limits
    # The command, as the output's history shows it.
    command: str
    ids_output: str | None = None
    is_dry: bool = False

    @property
    def is_batch(self) -> bool:
        return bool(_FIELD.search(self.output or ""))

    def destinations(self, run: Run) -> tuple[Destination | None, Destination | None]:
        """Return where the result of a run goes, and where its ids go."""
        main = ids = None
        if self.output is not None:
            main = find_destination(run.filled_in(self.output), self.output_spec)
        if self.ids_output is not None:
            spec = OutputSpec(force=self.output_spec.force, safe_copy=self.output_spec.safe_copy)
            ids = find_destination(run.filled_in(self.ids_output), spec)
        return main, ids
