"""NetCDF's classic formats (CDF-1, CDF-2 and CDF-5), through the netCDF4 library."""

import os
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property
from math import prod
from typing import Any

import netCDF4
import numpy as np

from wincli.arrays import Array
from wincli.errors import WincliError, cut_short
from wincli.formats.container import Container, Entry
from wincli.formats.hdf5.records import implied_marker
from wincli.geometry.boxes import Box, Layout, slices
from wincli.metadata.dataset import Encoding
from wincli.sources import Source, Stored
from wincli.staging.stamp import Stamp

# The library is not safe in threads.
_one_at_a_time = threading.Lock()


@contextmanager
def _opened(path: str) -> Iterator[Any]:
    with _one_at_a_time:
        try:
            file = netCDF4.Dataset(path)
        except OSError as error:
            raise WincliError(
                f"{path} is a damaged NetCDF file ({error.strerror}). Copy it again."
            ) from error
        with file:
            file.set_auto_maskandscale(False)
            file.set_auto_chartostring(False)
            yield file


class _ClassicArray(Stored):
    holds_lock = True

    def __init__(self, path: str, entry: Entry) -> None:
        assert entry.dtype
        self.files = (os.path.abspath(path),)
        self.stamp = Stamp(os.path.abspath(path))
        self.name = entry.base_name
        self.dtype, self.layout = entry.dtype, Layout(entry.shape, entry.dtype.itemsize)

    def read_cells(self, box: Box) -> Array:
        self.stamp.check()
        with _opened(self.files[0]) as file:
            return np.asarray(file.variables[self.name][slices(box) or ...], self.dtype)


class ClassicFile(Container):
    @cached_property
    def _entries(self) -> dict[str, Entry]:
        with _opened(self.path) as file:
            entries = {name: _describe(variable) for name, variable in file.variables.items()}
        # The library reads what a file lacks as zeros.
        if (found := os.path.getsize(self.path)) < (
            least := sum(one.stored_bytes or 0 for one in entries.values())
        ):
            raise cut_short(self.label, found, least)
        return entries

    def entries(self, group: str = "/") -> list[Entry]:
        return list(self._entries.values())

    def find(self, name: str) -> Entry | None:
        return self._entries.get(name.strip("/"))

    def group_attributes(self, group: str) -> Mapping[str, Any]:
        with _opened(self.path) as file:
            return _attributes(file) if group == "/" else {}

    def array(self, entry: Entry) -> Source:
        return _ClassicArray(self.path, entry)


def _attributes(node: Any) -> dict[str, Any]:
    return {key: node.getncattr(key) for key in node.ncattrs()}


def _describe(variable: Any) -> Entry:
    dtype, attributes = variable.dtype, _attributes(variable)
    is_coordinate = variable.dimensions == (variable.name,)
    return Entry(
        f"/{variable.name}",
        variable.shape,
        dtype,
        variable.dimensions,
        attributes,
        Encoding(default_fill=None if is_coordinate else implied_marker(dtype, attributes)),
        stored_bytes=prod(variable.shape) * dtype.itemsize,
        unlimited=tuple(dim.isunlimited() for dim in variable.get_dims()),
    )
