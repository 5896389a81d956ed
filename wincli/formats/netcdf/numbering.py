"""The numbers by which NetCDF knows its dimensions. If they clash or have gaps, the file doesn't open."""

from typing import Any

import h5py
import numpy as np

CLASSIC = "_nc3_strict"
_OWN, _OF_AXES = "_Netcdf4Dimid", "_Netcdf4Coordinates"


def _is_dimension(node: Any) -> bool:
    return isinstance(node, h5py.Dataset) and node.is_scale


def write_down(file: h5py.File) -> None:
    """Early versions of NetCDF left the numbers to the order of creation, which editing upsets."""
    nodes = list(file.values())  # in that order, where visiting goes by name
    file.visititems(lambda _, node: nodes.append(node))
    dimensions = list(filter(_is_dimension, nodes))
    unused = max((int(one.attrs.get(_OWN, -1)) for one in dimensions), default=-1) + 1
    for dimension in dimensions:
        if _OWN not in dimension.attrs:
            dimension.attrs[_OWN] = np.int32(unused)
            unused += 1


def close_gaps(file: h5py.File) -> None:
    """Readers of the classic model count from 0, and stop where a replaced dimension was."""
    if CLASSIC in file.attrs:
        numbers = sorted(one.attrs[_OWN] for one in filter(_is_dimension, file.values()))
        for node in file.values():
            for key in {_OWN, _OF_AXES} & set(node.attrs):
                node.attrs.modify(key, np.searchsorted(numbers, node.attrs[key]))
