"""The numbers that a coordinate stands for."""

from functools import partial

import numpy as np

from wincli import notices
from wincli.arrays import FLOAT64
from wincli.metadata.dataset import Variable
from wincli.metadata.decoding import Decoding
from wincli.sources import Source
from wincli.views.mapped import Mapped


def coordinate_decoding(coordinate: Variable) -> Decoding:
    """A dimension's coordinate has no missing cells, whatever range it declares."""
    with notices.muted():
        decoding = coordinate.decoding()
    return decoding._replace(valid=()) if coordinate.dims == (coordinate.base_name,) else decoding


def as_floats(coordinate: Variable) -> Source:
    """In float64, with NaN where it is missing. Dates become counts of their unit."""
    if not coordinate.holds_numbers:
        return Mapped(partial(np.asarray, dtype=np.int64), FLOAT64, coordinate.array)
    return Mapped(coordinate_decoding(coordinate).as_floats, FLOAT64, coordinate.array)
