"""An output such as out/{stem}.h5, which runs each input on its own."""

import os
import posixpath
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

from wincli.errors import UsageError, WincliError
from wincli.formats.address import Address
from wincli.formats.destination import Destination
from wincli.formats.patterns import all_addresses
from wincli.specs.inputs import InputSpec
from wincli.staging.workspace import Workspace
from wincli.wording import counted

_FIELD = re.compile(r"\{(stem|name)\}")


class Run(NamedTuple):
    # Addresses, patterns or Python's arrays.
    inputs: Sequence[Any]
    # In a batch: what {stem} and {name} stand for.
    fields: Mapping[str, str] = {}

    def filled_in(self, given: Any) -> Any:
        if not (self.fields and isinstance(given, str | os.PathLike)):
            return given
        return _FIELD.sub(lambda field: self.fields[field[1]], os.fspath(given))


def is_batch(output: str | None) -> bool:
    return bool(_FIELD.search(output or ""))


def batch_runs(inputs: Sequence[Any], output: str, spec: InputSpec) -> list[Run]:
    if spec.concat or spec.stack:
        raise UsageError(
            f"-o {output} runs each input on its own, so there is nothing to join. Drop one of the two."
        )
    with Workspace() as workspace:
        addresses = all_addresses(inputs, workspace, spec.anonymous)
    runs, taken = [], dict[str, Address]()
    for address in addresses:
        stem = os.path.splitext(os.path.basename(address.path.rstrip("/")))[0].removesuffix(".ome")
        runs.append(Run([address], {"stem": stem, "name": posixpath.basename(address.name or "") or "data"}))
        if (place := runs[-1].filled_in(output)) in taken:
            remedy = (
                "Put {name} in the output"
                if address.path == taken[place].path
                else "Run each folder on its own"
            )
            raise UsageError(f"{taken[place]} and {address} would both go to {place}. {remedy}.")
        taken[place] = address
    return runs


def run_each(runs: Sequence[Run], attempt: Callable[[Run], str | None]) -> None:
    """`attempt` gives None for a run that is done, and else what the final error is to add about it."""
    if failures := [failure for failure in map(attempt, runs) if failure is not None]:
        raise WincliError(
            f"{len(failures):,} of {counted(len(runs), 'input')} failed. "
            f"Any others are done.{''.join(failures)}"
        )


@contextmanager
def folders_for(destinations: Iterable[Destination]) -> Iterator[None]:
    """Those of a batch may be named after its inputs, so it makes them. One that stays empty is removed."""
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
