"""Which statistics are asked for, and which cells are missing."""

import sys
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING, Any, NamedTuple

from wincli import notices
from wincli.errors import UsageError
from wincli.specs import parsing
from wincli.specs.parsing import Number

if TYPE_CHECKING:
    from wincli.arrays import DType

# The rows of `reducers/table.py`, which --help lists without loading NumPy.
REDUCER_NAMES = (
    *("min", "max", "sum", "prod", "mean", "and", "or", "xor"),
    *("count", "var", "std", "median", "quantile", "mode", "argmin", "argmax"),
)
DTYPE_NAMES = (
    *("bool", "int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64"),
    *("float16", "float32", "float64", "complex64", "complex128"),
)
_OTHER_NAMES = {"average": "mean", "avg": "mean", "add": "sum", "product": "prod", "any": "or", "all": "and"}


class Statistic(NamedTuple):
    """One entry of --reducer."""

    name: str
    # A key of the table, or the user's function.
    reducer: str | Callable[[Any, Any], Any]
    quantile: float | None = None


class MissingSpec(NamedTuple):
    skip_nan: bool = False
    nodata: tuple[Number, ...] = ()
    # Whether the file's own attributes are ignored.
    raw: bool = False


class ReductionSpec(NamedTuple):
    statistics: tuple[Statistic, ...]
    init: Number | None = None
    dtype: "DType | None" = None
    tf_types: bool = False
    ddof: float = 0
    missing: MissingSpec = MissingSpec()
    min_count: int | None = None
    fill: Number | None = None
    is_default: bool = False

    @classmethod
    def of(cls, reducer: str, dtype: "DType | None" = None) -> "ReductionSpec":
        return cls((Statistic(reducer, reducer),), dtype=dtype)


def parse_reduction(
    default: str,
    reducer: object = None,
    init: object = None,
    dtype: object = None,
    tf_types: bool = False,
    ddof: object = None,
    quantile: object = None,
    skip_nan: bool = False,
    nodata: object = None,
    min_count: object = None,
    fill: object = None,
    raw: bool = False,
) -> ReductionSpec:
    fraction = None if quantile is None else _real(quantile, "--quantile", 1)
    markers = () if nodata is None else (parsing.number(nodata, "--nodata"),)
    return ReductionSpec(
        (_statistic(default if reducer is None else reducer, fraction),),
        None if init is None else parsing.number(init, "--init"),
        None if dtype is None else _dtype(dtype),
        tf_types,
        0 if ddof is None else _real(ddof, "--ddof", float("inf")),
        MissingSpec(skip_nan, markers, raw),
        None if min_count is None else parsing.integer(min_count, "--min-count", 0),
        None if fill is None else parsing.number(fill, "--fill"),
        reducer is None,
    )


def _statistic(given: object, quantile: float | None) -> Statistic:
    if callable(given):
        return Statistic(getattr(given, "__name__", str(given)), given)
    if ":" in str(given):
        from wincli.specs.user_function import UserFunction

        return Statistic(str(given), UserFunction(str(given)))
    if meant := _OTHER_NAMES.get(parsing.canonical(given)):
        raise UsageError(f"--reducer: {str(given)!r} is unknown. Did you mean {meant}?")
    name = parsing.choice(given, "--reducer", REDUCER_NAMES, ", or your own as FILE.py:FUNCTION")
    if name == "quantile" and quantile is None:
        raise UsageError("--reducer quantile needs to know which. Add one, such as --quantile 0.9.")
    if name == "median" and quantile not in (None, 0.5):
        notices.warn("--quantile has no effect on a median. Use --reducer quantile.")
    return Statistic(name, name, 0.5 if name == "median" else quantile)


def _real(value: object, flag: str, most: float) -> float:
    number = parsing.number(value, flag)
    if isinstance(number, complex) or not 0 <= number <= most:
        allowed = "a fraction from 0 to 1, such as 0.9" if most == 1 else "0 or more"
        raise UsageError(f"{flag} {value} is out of range. Use {allowed}.")
    return min(number, sys.float_info.max)


def _dtype(value: Any) -> "DType":
    import numpy as np

    with suppress(TypeError, ValueError, SyntaxError):
        dtype: DType = np.dtype(value.strip().lower() if isinstance(value, str) else value)
        if dtype.kind in "biufc":
            return dtype.newbyteorder("=")
    return np.dtype(parsing.choice(value, "--dtype", DTYPE_NAMES))
