"""What the reader of a table is told of a run, since it reads values as it opens the file."""

from collections.abc import Callable, Generator, Iterable, Sequence
from typing import Any

from wincli.records import NamedTuple
from wincli.specs.limits import DEFAULT_LIMITS
from wincli.specs.text import GUESSED, TextSpec

# What a block of text grows to while it is parsed, converted and waiting for its turn.
_GROWTH = 24
_SMALLEST_BLOCK, _USUAL_BLOCK = 2**17, 2**20


def _one_by_one(task: Callable[[Any], Any], items: Iterable[Any], jobs: int) -> Generator[Any, None, None]:
    yield from map(task, items)


class TableReading(NamedTuple):
    # By column, the forms of dates that the joined files have settled. None says that none settles them.
    date_forms: dict[str | None, set[str | None]]
    # The columns in which one of those files has codes, which are then text in all.
    codes: set[str]
    text: TextSpec = GUESSED
    budget: int = DEFAULT_LIMITS.memory
    jobs: int = 1
    executor: Callable[[Callable[[Any], Any], Iterable[Any], int], Generator[Any, None, None]] = _one_by_one
    # The files that are joined. They share one reading of their dates.
    paths: Sequence[str] = ()

    @property
    def workers(self) -> int:
        return max(1, min(self.jobs, self.budget // (_GROWTH * _SMALLEST_BLOCK)))

    def block_bytes(self, columns: int = 1) -> int:
        """Return how much to read at a time. Each column of a block costs some time of its own."""
        wanted = _USUAL_BLOCK * (1 + columns // 64)
        return max(_SMALLEST_BLOCK, min(wanted, self.budget // (_GROWTH * self.workers)))

    def mapped(self, task: Callable[[Any], Any], items: Iterable[Any]) -> Generator[Any, None, None]:
        """Yield the results of a task in order, as several threads work them out."""
        return self.executor(task, items, self.workers)
