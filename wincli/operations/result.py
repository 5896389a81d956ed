"""What an operation gives."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

from wincli.metadata.dataset import Dataset, Variable


class Result(NamedTuple):
    # Lazy, with no coordinates.
    variables: tuple[Variable, ...]
    # Adds the coordinates. That may read them and say what is lost, so only an output that keeps them asks.
    described: Callable[[], Dataset]
    # What the report and --json say.
    facts: dict[str, Any]
    # Whether the values are as the input stored them, rather than decoded.
    is_as_stored: bool = False

    @classmethod
    def of(cls, variables: tuple[Variable, ...]) -> "Result":
        return cls(variables, partial(Dataset, variables), {})
