"""NumPy's dates and durations as CF's: counts of a unit, which formats without such types can hold."""

import numpy as np

from wincli.arrays import Array, Readable
from wincli.geometry.boxes import Box
from wincli.metadata.variable import Variable

_UNITS = {
    "D": "days",
    "h": "hours",
    "m": "minutes",
    "s": "seconds",
    "ms": "milliseconds",
    "us": "microseconds",
    "ns": "nanoseconds",
}


class _Counts(Readable):
    def __init__(self, times: Readable, unit: str) -> None:
        self.times, self.unit = times, unit
        self.dtype, self.layout = np.dtype(np.int64), times.layout

    def read(self, box: Box) -> Array:
        return self.times.read(box).astype(f"{self.times.dtype.kind}8[{self.unit}]").view(np.int64)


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
    meta = variable.meta._replace(attributes={**variable.meta.attributes, **meaning})
    return variable._replace(array=_Counts(variable.array, unit), meta=meta)
