"""One call of a Python function, run as the command would be."""

import inspect
import os
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any, TypedDict

from wincli import notices
from wincli.engine.batches import Attempt, run_batch
from wincli.engine.executors import in_threads
from wincli.engine.file_job import FileJob
from wincli.engine.inputs import Work
from wincli.engine.job import Job
from wincli.engine.outputs import without_attributes
from wincli.engine.pipeline import Caller, run_once
from wincli.engine.request import Request, Run
from wincli.errors import UsageError, WincliError, WincliWarning
from wincli.formats.address import is_address
from wincli.formats.objects import is_lazy
from wincli.operations.datasets import Result
from wincli.specs.inputs import InputSpec, parse_inputs
from wincli.specs.limits import parse_limits
from wincli.specs.output import ORDINARY_OUTPUT, OutputSpec, parse_output
from wincli.specs.reduction import ReductionSpec, parse_reduction

Sizes = int | str | Sequence[int | str]
# An array or, for several results, a dictionary of them by name.
Values = Any


class Files(TypedDict, total=False):
    """The keywords that every function of an array has, for the flags about inputs and outputs."""

    index: Any
    select: str | Mapping[str, Any] | None
    variables: str | Sequence[str] | None
    concat: int | str | None
    stack: bool
    anonymous: bool
    output: str | os.PathLike[str] | None
    force: bool
    table: bool
    chunks: Sizes | None
    compression: str | None


@contextmanager
def as_warnings() -> Iterator[None]:
    """What a run warns of becomes Python's warnings, from the caller's line."""
    with notices.collect() as said:
        yield
    for text in said.warnings:
        warnings.warn(text, WincliWarning, stacklevel=4)


def _taken_by(function: Callable[..., object], arguments: Mapping[str, Any]) -> dict[str, Any]:
    return {
        name: arguments[name] for name in arguments.keys() & inspect.signature(function).parameters.keys()
    }


class Call:
    def __init__(self, function: Callable[..., Values], arguments: Mapping[str, Any]) -> None:
        """`arguments` are by name, with the `Files` under "files"."""
        if unknown := sorted(arguments["files"].keys() - Files.__annotations__.keys()):
            raise TypeError(f"{function.__name__}() got an unexpected keyword argument {unknown[0]!r}")
        self.function, self.arguments = function, {**arguments, **arguments["files"]}

    def reduction(self, default: str) -> ReductionSpec:
        is_masked = self.arguments["mask"] is not None
        return parse_reduction(default, is_masked=is_masked, **_taken_by(parse_reduction, self.arguments))

    def run(
        self, work: Work, reducing: ReductionSpec | None = None, kind: OutputSpec = ORDINARY_OUTPUT
    ) -> Values:
        arguments = self.arguments
        selecting = parse_inputs(**_taken_by(parse_inputs, arguments))
        spec = parse_output(kind, **_taken_by(parse_output, arguments))
        limits = parse_limits(arguments["jobs"], arguments["memory"])
        given, output = self._inputs(selecting), self._output()
        side_inputs = [arguments.get(name) for name in ("ids", "mask", "weights", "footprint", "kernel")]
        request = Request(
            given, selecting, work, reducing, side_inputs, output, spec, limits, self._as_text()
        )
        # Whatever is read in tiles gets its spools on the disk.
        in_memory = not (
            output or any(map(is_address, given)) or any(map(is_lazy, (*given, *arguments.values())))
        )
        caller = Caller(
            partial(FileJob, limits=limits, parallel=in_threads, spools_in_memory=in_memory),
            partial(_values, are_several=bool(reducing and reducing.has_several_results)),
        )
        if not request.is_batch:
            return run_once(request, caller, Run(given)).unsaved
        if not all(map(is_address, given)):
            raise UsageError(f"output={output!r} is named after the input, so that must be an address.")
        run_batch(request, caller, _reported)
        return None

    def _inputs(self, spec: InputSpec) -> Sequence[Any]:
        """A list is one array, unless it is to be joined or holds addresses."""
        x: Any = list(given) if isinstance(given := self.arguments["x"], Iterator) else given
        is_list = isinstance(x, list | tuple) and len(x) > 0
        return list(x) if is_list and (spec.stack or spec.concat or all(map(is_address, x))) else [x]

    def _output(self) -> str | None:
        if not isinstance(output := self.arguments.get("output"), str | os.PathLike | None):
            raise UsageError(
                f"output is a {type(output).__name__}. Give an address, such as 'out.h5:/binned'."
            )
        return os.fspath(output) if output else None

    def _as_text(self) -> str:
        """For the output's history: the arguments that are not defaults, nor arrays."""
        defaults = {key: one.default for key, one in inspect.signature(self.function).parameters.items()}
        given = {
            key: os.fspath(one) if isinstance(one, os.PathLike) else one
            for key, one in self.arguments.items()
        }
        plain = {
            key: repr(one) for key, one in given.items() if isinstance(one, str | int | float | tuple | slice)
        }
        changed = (f"{key}={text}" for key, text in plain.items() if text != repr(defaults.get(key)))
        return f"wincli.{self.function.__name__}({', '.join(changed)})"


def _reported(attempt: Attempt) -> str:
    """Pass on the warnings of one run of a batch, and return what the final error says of it."""
    notices.repeat(attempt.said)
    if attempt.error and not isinstance(attempt.error, WincliError | OSError):
        raise attempt.error
    return f"\n{attempt.run.inputs[0]}: {attempt.error}" if attempt.error else ""


def _values(job: Job, result: Result, are_several: bool) -> Values:
    variables = without_attributes(result, "To decode them, use reduce_window with a window of 1.")
    arrays = job.computed([variable.array for variable in variables])
    if len({one.name for one in variables}) > 1:
        names = [one.name + f"_{one.statistic}" * (are_several and bool(one.statistic)) for one in variables]
        return dict(zip(names, arrays, strict=True))
    return dict(zip((one.statistic for one in variables), arrays, strict=True)) if are_several else arrays[0]
