"""Writing NetCDF-4: HDF5 with fewer types, stricter names and shared dimensions."""

import posixpath
from typing import Any

import h5py
import numpy as np

from wincli.arrays import DType
from wincli.errors import UsageError
from wincli.formats.container import Entry
from wincli.formats.hdf5.access import opened
from wincli.formats.hdf5.creation import delete, set_attributes
from wincli.formats.hdf5.sink import Hdf5Sink
from wincli.formats.hdf5.writers import dataset_options
from wincli.formats.neighbours import Changes, sizes_by_group, with_named_dims
from wincli.formats.netcdf import names, numbering
from wincli.metadata.attributes import split_marker
from wincli.metadata.dataset import Dataset, Encoding, Variable
from wincli.specs.output import OutputSpec

_CLASSIC_TYPES = ("i1", "i2", "i4", "f4", "f8", "S1")


class NetcdfSink(Hdf5Sink):
    inherits_group = False
    codecs = ("gzip", "zstd")
    tracks_order = True

    def stored_dtype(self, dtype: DType) -> DType:
        if dtype.kind == "U" or (dtype.kind == "S" and dtype.itemsize > 1):
            return h5py.string_dtype()  # type: ignore[no-any-return]
        if dtype.kind not in "biufS" or dtype.itemsize > 8:
            raise UsageError(f"NetCDF has no type for {dtype.name}. Write .h5 or .npy instead.")
        return np.dtype({"b1": "i1", "f2": "f4"}.get(dtype.str[1:], dtype.str[1:]))

    def keeps_zstd(self, encoding: Encoding) -> bool:
        return False

    def encoded(self, dataset: Dataset, spec: OutputSpec, budget: int) -> Dataset:
        dataset = names.with_allowed_paths(super().encoded(dataset, spec, budget))
        if self.has_content:
            with opened(self.path) as file:
                for variable in dataset.members if numbering.CLASSIC in file.attrs else ():
                    self._check_classic(variable, variable in dataset.variables)
        return dataset

    def _check_classic(self, variable: Variable, is_result: bool) -> None:
        if self.stored_dtype(variable.array.dtype).str[1:] not in _CLASSIC_TYPES:
            remedy = "Use --dtype int32 or float64, or"
            raise UsageError(
                f"The output is a classic-model NetCDF file, which has no type for "
                f"{variable.array.dtype.name}. "
                f"{remedy if is_result else f'The coordinate {variable.base_name} has that type, so'} "
                "write to a new file."
            )

    def fitted(self, entries: list[Entry]) -> tuple[Dataset, dict[str, dict[str, int]]]:
        dataset = names.conforming(with_named_dims(self.dataset, entries), self._neighbours())
        return dataset, sizes_by_group(dataset.members)

    def _neighbours(self) -> set[str]:
        """What else lies in the groups of the results, besides dimensions."""
        if not self.has_content:
            return set()
        ours = {variable.name for variable in self.dataset.variables}
        with opened(self.path) as file:
            groups = {path: file.get(path) for path in map(posixpath.dirname, ours)}
            return {
                key
                for path, group in groups.items()
                for key, member in (group.items() if isinstance(group, h5py.Group) else ())
                if not getattr(member, "is_scale", False) and posixpath.join(path, key) not in ours
            }

    def create(self, file: h5py.File, dataset: Dataset, changes: Changes) -> None:
        import h5netcdf

        numbering.write_down(file)
        delete(file, changes.stale)
        with h5netcdf.File(file, "a", phony_dims="sort") as root:
            for path, sizes in sizes_by_group(dataset.members).items():
                group = _group_at(root, path)
                for dim in [dim for dim in sizes if dim not in group.dimensions]:
                    group.dimensions[dim] = sizes[dim]
            for variable in (*changes.coordinates, *dataset.variables):
                self._create_variable(_group_at(root, posixpath.dirname(variable.name)), variable)
            newest = str(dataset.variables[0].attributes.get("history", "")).partition("\n")[0]
            history = f"{newest}\n{root.attrs.get('history', '')}".strip()
            set_attributes(root.attrs, {"history": history}, self._as_attribute)
        numbering.close_gaps(file)

    def _create_variable(self, group: Any, variable: Variable) -> None:
        dtype, options = self.stored_dtype(variable.array.dtype), dataset_options(variable.encoding)
        attributes, marker = split_marker(variable.attributes, dtype)
        made = group.create_variable(variable.base_name, variable.dims, dtype, fillvalue=marker, **options)
        set_attributes(made.attrs, attributes, self._as_attribute)

    def _as_attribute(self, value: Any) -> Any:
        if isinstance(value, np.ndarray):
            return value.astype(self.stored_dtype(value.dtype)).ravel()
        # Fixed-length text is NetCDF's `char`, the only kind that older tools read.
        return np.bytes_(value) if isinstance(value, str) and value and value.isascii() else value


def _group_at(group: Any, path: str) -> Any:
    for name in filter(None, path.split("/")):
        group = group.groups[name] if name in group.groups else group.create_group(name)
    return group
