"""Stored values on their way to an output that knows nothing of NetCDF's default fill."""

from functools import partial
from typing import Any

import numpy as np

from wincli import notices
from wincli.arrays import Array
from wincli.metadata.attributes import declared_markers
from wincli.metadata.dataset import Variable
from wincli.views.mapped import Mapped


def counting_default_fill(variable: Variable) -> Variable:
    """Most variables hold none, and a declared marker would change what their NaNs mean. Hence a warning."""
    fill = variable.encoding.default_fill
    # A scalar that was never written is usually a holder of attributes, such as a grid mapping.
    if (
        fill is None
        or not variable.dims
        or fill in declared_markers(variable.attributes, variable.array.dtype)
    ):
        return variable
    return variable._replace(array=Mapped(partial(_counted, fill), variable.array.dtype, variable.array))


def _counted(fill: Any, values: Array) -> Array:
    notices.warn(
        "Cells that hold NetCDF's default fill, which this output takes for data: {count}. "
        f"Write .nc, or give the next command --nodata {fill!s}.",
        int(np.count_nonzero(values == fill)),
    )
    return values
