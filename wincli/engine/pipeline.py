"""One run of a command, for the command line and Python alike: open, compute and write."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from wincli.engine.collisions import check_run, matches
from wincli.engine.file_job import FileJob
from wincli.engine.inputs import Inputs
from wincli.engine.outputs import dataset_for
from wincli.engine.request import Request, Run
from wincli.formats.address import Address
from wincli.formats.destination import Destination
from wincli.formats.sink import Output
from wincli.metadata.dataset import Dataset
from wincli.operations.datasets import Result


class Caller(NamedTuple):
    """What the command line and Python each do in their own way."""

    new_job: Callable[[Sequence[Destination]], AbstractContextManager[FileJob]]
    # Takes a result that has no output: it draws a preview, or computes arrays.
    take_unsaved: Callable[[FileJob, Result], Any]
    # Whether `take_unsaved` can show several variables side by side.
    shows_tables: bool = False


class Outcome(NamedTuple):
    """What a run has done."""

    result: Result
    # Where the result went, with the name that it was given there.
    address: Address | None
    plan: list[dict[str, Any]]
    unsaved: Any = None


# Writes the outputs of a run, and returns where each went.
Deliver = Callable[[FileJob, Sequence[Output]], Sequence[Address]]


def run_once(request: Request, caller: Caller, run: Run, deliver: Deliver = FileJob.deliver) -> Outcome:
    main, ids = request.destinations(run)
    destinations = [one for one in (main, ids) if one]
    check_run(request, run)
    with folders_for(destinations if run.fields else ()), caller.new_job(destinations) as job:
        is_previewed = caller.shows_tables and not main
        inputs = Inputs(job, run, request.selecting, main, is_previewed, partial(matches, request, run))
        result, unsaved = request.work(inputs), None
        outputs: list[Output] = []
        if main:
            outputs.append((main, dataset_for(main, result, request.command, request.reducing)))
        elif request.is_dry:
            job.pretend([variable.array for variable in result.variables])
        else:
            unsaved = caller.take_unsaved(job, result)
        if ids and result.labels:
            labels = Result.unchanged(Dataset((result.labels,)))
            outputs.append((ids, dataset_for(ids, labels, request.command, request.reducing)))
        addresses = deliver(job, outputs)
        return Outcome(result, addresses[0] if main else None, job.plan_facts(), unsaved)


@contextmanager
def folders_for(destinations: Iterable[Destination]) -> Iterator[None]:
    """Make the folders of a batch's outputs, which may be named after its inputs. Remove any left empty."""
    with ExitStack() as made:
        for destination in destinations:
            for folder in reversed(Path(destination.path).parents):
                if not folder.exists():
                    folder.mkdir(exist_ok=True)
                    made.callback(_remove_if_empty, folder)
        yield


def _remove_if_empty(folder: Path) -> None:
    with suppress(OSError):
        folder.rmdir()
