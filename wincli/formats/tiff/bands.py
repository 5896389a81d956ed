"""Several results as the named bands of one image."""

from functools import partial

import numpy as np

from wincli.arrays import Array, DType
from wincli.decoding import Decoding
from wincli.errors import UsageError
from wincli.model.axis import Axis, Role
from wincli.model.changes import Taken
from wincli.model.channels import Channel
from wincli.model.dataset import Dataset, headings
from wincli.model.packing import Packing
from wincli.model.regridding import Regridder
from wincli.model.variable import Variable
from wincli.views.joined import joined
from wincli.views.mapped import Mapped
from wincli.views.shaped import WithLeadingAxis


def as_bands(dataset: Dataset) -> Variable:
    """Return the variables as one, with a band for each or, if they have bands, for each of theirs."""
    parts = [_with_bands_first(one.self_contained()) for one in dataset.variables]
    first = parts[0]
    if len({(one.dims[1:], one.array.shape[1:]) for one in parts}) > 1 or len(first.dims) != 3:
        raise UsageError(
            f"There are {len(parts)} results, and a TIFF holds several only as the bands of one plane. "
            "Write .h5 or .nc, or run once for each."
        )
    channels = tuple(
        Channel(_band_name(title, one, band), unit=one.attributes.get("units"))
        for title, one in zip(headings(list(dataset.variables)), parts, strict=True)
        for band in range(one.array.shape[0])
    )
    arrays, packing = [one.array for one in parts], first.packing
    if len({(one.array.dtype, repr(one.packing.declared)) for one in parts}) > 1:
        decodings = [one.decoding() for one in parts]
        dtype = np.result_type(np.float32, *(one.dtype for one in decodings))
        arrays = [
            Mapped(partial(_floats, own, dtype), dtype, array)
            for own, array in zip(decodings, arrays, strict=True)
        ]
        packing = Packing(fill=dtype.type(np.nan) if any(one.has_gaps for one in decodings) else None)
    shared = {
        key: value
        for key, value in first.attributes.items()
        if all(np.array_equal(value, one.attributes.get(key, ())) for one in parts)
    }
    grid = first.grid.with_axes({0: Axis("c", len(channels), Role.CHANNEL)}).replace(channels=channels)
    encoding = first.encoding._replace(suits_float32=all(one.encoding.suits_float32 for one in parts))
    return first.replace(
        array=joined(arrays, 0), grid=grid, packing=packing, attributes=shared, encoding=encoding
    )


def _with_bands_first(variable: Variable) -> Variable:
    shape = variable.array.shape
    spare = [axis for axis in range(len(shape) - 2) if shape[axis] == 1]
    variable = variable.taken(
        tuple(Taken(0) if axis in spare else None for axis in range(len(shape))), Regridder()
    )
    if (axis := variable.grid.channel_axis) is not None:
        return variable.transposed((axis, *(other for other in range(len(variable.dims)) if other != axis)))
    grid = variable.grid.replace(axes=(Axis("c", 1, Role.CHANNEL), *variable.grid.axes))
    return variable.viewed(WithLeadingAxis, grid=grid, encoding=variable.encoding.unchunked())


def _band_name(title: str, variable: Variable, band: int) -> str:
    own = variable.grid.channels[band].name if variable.grid.channels else None
    return title if variable.array.shape[0] == 1 else f"{own or f'band_{band + 1}'}_{title}"


def _floats(decoding: Decoding, dtype: DType, stored: Array) -> Array:
    values, present = decoding.decode(stored)
    return values.astype(dtype) if present is None else np.where(present, values, dtype.type(np.nan))
