"""The user's own reducer."""

import importlib
import os
import sys
import types
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from wincli.arrays import Array, DType
from wincli.errors import UsageError, WincliError, nearest
from wincli.reducers.base import Listing

Function = Callable[[Array, Array], Any]


class NamedFunction:
    """MODULE:FUNCTION or FILE.py:FUNCTION. It carries the file's text, so workers need not see the file."""

    def __init__(self, address: str) -> None:
        self.address = address
        place = address.rpartition(":")[0]
        self.source: bytes | None = None
        self.folder = os.getcwd()
        if place.endswith(".py"):
            path = Path(place).expanduser()
            if not path.is_file():
                raise UsageError(f"--reducer {address}: there is no file {place}. Check the path.")
            self.source, self.folder = path.read_bytes(), str(path.resolve().parent)
        _load(self.address, self.source, self.folder)

    def __call__(self, accumulator: Array, cells: Array) -> Any:
        return _load(self.address, self.source, self.folder)(accumulator, cells)


@cache
def _load(address: str, source: bytes | None, folder: str) -> Function:
    place, _, name = address.rpartition(":")
    if folder not in sys.path:
        sys.path.append(folder)
    try:
        if source is None:
            module = importlib.import_module(place)
        else:
            module = sys.modules["wincli_reducer"] = types.ModuleType("wincli_reducer")
            module.__file__ = os.path.join(folder, os.path.basename(place))
            exec(compile(source, place, "exec"), vars(module))
    except (Exception, SystemExit) as error:
        raise UsageError(f"--reducer {address}: loading {place} failed with {_describe(error)}") from error
    function: Function | None = getattr(module, name, None)
    if not callable(function):
        raise UsageError(
            f"--reducer {address}: {place} has no function {name!r}.{nearest(name, dir(module))}"
        )
    return function


def _describe(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}".rstrip(".: ") + "."


class Custom(Listing):
    needs_order = True

    def __init__(self, function: Function, name: str, dtype: DType, init: Any) -> None:
        self.function = function
        self.name = name
        self.dtype = dtype
        self.empty = init

    def reduce(self, cells: Array, present: Array | None) -> Array:
        total = np.full(cells.shape[1], self.empty, self.dtype)
        for row, values in enumerate(cells):
            if present is None or present[row].all():
                total[:] = self._call(total, values)
            elif present[row].any():
                total[present[row]] = self._call(total[present[row]], values[present[row]])
        return total

    def _call(self, total: Array, values: Array) -> Array:
        try:
            result = np.asarray(self.function(total, values))
        except WincliError:
            raise
        except (Exception, SystemExit) as error:
            raise WincliError(
                f"The reducer {self.name} raised {_describe(error)} "
                "It must take two arrays and work element by element, as numpy.maximum does."
            ) from error
        if result.shape != total.shape or result.dtype.kind not in "biufc":
            raise WincliError(
                f"The reducer {self.name} returned {result.dtype} of shape {result.shape} for two arrays of "
                f"shape {total.shape}. It must return one number for each pair of elements."
            )
        if result.dtype == self.dtype or (
            self.dtype.kind in "fc" and np.can_cast(result.dtype, self.dtype, "same_kind")
        ):
            return result
        kept = result.real.astype(self.dtype)
        if (lost := kept != result).any():
            raise WincliError(
                f"The reducer {self.name} returned {result[lost][0]}, which doesn't fit the input's type "
                f"{self.dtype}. Convert the input first, with: reduce-window -w 1 --dtype float64"
            )
        return kept
