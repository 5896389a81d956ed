"""NumPy's dates and durations as CF's: counts of a unit, which formats without such types can hold."""

from functools import partial

import numpy as np

from wincli.arrays import INT64, Array
from wincli.metadata.dataset import Variable
from wincli.views.mapped import Mapped

_UNITS = {
    "D": "days",
    "h": "hours",
    "m": "minutes",
    "s": "seconds",
    "ms": "milliseconds",
    "us": "microseconds",
    "ns": "nanoseconds",
}


def _counts(unit: str, times: Array) -> Array:
    return times.astype(f"{times.dtype.kind}8[{unit}]").view(np.int64)


def as_counts(variable: Variable) -> Variable:
    """Any variable but one of dates or durations in a unit that CF knows is returned as it is."""
    dtype = variable.array.dtype
    if dtype.kind not in "mM":
        return variable
    unit = np.datetime_data(dtype)[0]
    if unit == "W" or (unit in "YM" and dtype.kind == "M"):
        unit = "D"
    if unit not in _UNITS:
        return variable
    meaning = {"units": _UNITS[unit]}
    if dtype.kind == "M":
        meaning = {"units": f"{_UNITS[unit]} since 1970-01-01", "calendar": "proleptic_gregorian"}
    counts = Mapped(partial(_counts, unit), INT64, variable.array)
    return variable._replace(array=counts, attributes={**variable.attributes, **meaning})
