"""Python's arrays as datasets. One of xarray's brings its dimension names and its coordinates."""

from typing import Any

import numpy as np

from wincli.errors import UsageError
from wincli.metadata.dataset import Dataset, Variable
from wincli.metadata.references import REFERENCES
from wincli.sources import MemoryArray


def as_dataset(x: Any, label: str = "the array") -> Dataset:
    if type(x) is not np.ndarray and np.ma.is_masked(x):
        raise UsageError(
            f"The mask of {label} would be ignored. Pass its .filled(VALUE), and nodata=VALUE to reduce."
        )
    if not (hasattr(x, "dims") and hasattr(x, "coords")):
        return Dataset((Variable.plain(_held(x), label=label),))
    links = {key: value for key, value in (x.encoding | x.attrs).items() if key in REFERENCES}
    variable = Variable(_held(x), "", tuple(map(str, x.dims)), links, label=label)
    return Dataset((variable,), tuple(_coordinate(str(name), one) for name, one in x.coords.items()))


def _held(x: Any) -> MemoryArray:
    values = np.asarray(x).view()
    values.flags.writeable = False
    return MemoryArray(values)


def _coordinate(name: str, given: Any) -> Variable:
    values, attributes = np.asarray(given), dict(given.attrs)
    if values.dtype == object and values.size and hasattr(first := values.flat[0], "calendar"):
        import cftime

        attributes |= {"units": "microseconds since 1970-01-01", "calendar": first.calendar}
        values = cftime.date2num(values, attributes["units"], first.calendar)
    elif values.dtype == object:
        values = values.astype(str)
    return Variable(_held(values), name, tuple(map(str, given.dims)), attributes, label=name)
