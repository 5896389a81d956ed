"""The levels of a pyramid in HDF5, where attributes say where their cells lie."""

from contextlib import suppress

import numpy as np

from wincli.formats.container import Entry
from wincli.metadata.axis_names import is_spatial
from wincli.metadata.dataset import Spacing, Variable
from wincli.metadata.keys import without_keys
from wincli.metadata.units import ratio

_KEYS = ("axes", "scale", "translation", "axis_units")


def with_spacing_attributes(level: Variable) -> Variable:
    """Its axes lose their names, which no array of another length could share."""
    if not level.spacings:
        return level
    steps, origins, units = zip(*level.spacings, strict=True)
    values = (
        ":".join(map(str, level.dims)),
        np.array(steps, float),
        np.array(origins, float),
        [unit or "" for unit in units],
    )
    attributes = {**level.attributes, **dict(zip(_KEYS, values, strict=True))}
    spatial = [one for dim, one in zip(level.dims, level.spacings, strict=True) if is_spatial(dim)]
    scales = [ratio(one.unit, "micrometer") for one in spatial]
    if spatial and all(scales):  # as Fiji and ilastik read it
        attributes["element_size_um"] = np.array(
            [abs(one.step) * (scale or 1) for one, scale in zip(spatial, scales, strict=True)]
        )
    return level._replace(dims=(None,) * len(level.dims), attributes=attributes)


def with_spacings(entry: Entry) -> Entry:
    if not set(_KEYS) <= set(entry.attributes):
        return entry
    axes, *others = (entry.attributes[key] for key in _KEYS)
    with suppress(ValueError, TypeError):
        found = zip(entry.shape, str(axes).split(":"), *map(np.ravel, others), strict=True)
        by_dim = {
            dim: Spacing(float(step), float(origin), str(unit) or None)
            for _, dim, step, origin, unit in found
        }
        attributes = without_keys(entry.attributes, *_KEYS)
        return entry._replace(
            dims=tuple(by_dim), spacings=tuple(by_dim.values()), attributes=attributes, is_level=True
        )
    return entry
