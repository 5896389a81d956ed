"""Writing HDF5: in a copy of the file, unless --no-safe-copy says otherwise."""

import os
import posixpath
import re
import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from itertools import chain
from math import prod
from typing import Any

import h5py

from wincli import notices
from wincli.arrays import DType
from wincli.conventions.datasets import Form, encode
from wincli.conventions.spacing import GRID_ATTRIBUTES
from wincli.conventions.stored import StoredArray, StoredDataset, relinked
from wincli.errors import UsageError, WincliError
from wincli.formats.address import Address
from wincli.formats.container import Entry
from wincli.formats.container_sink import ContainerSink
from wincli.formats.encoding import least_stored_bytes, resolve_encoding
from wincli.formats.foreign import foreign_kind
from wincli.formats.hdf5 import nexus
from wincli.formats.hdf5.access import opened, reason, require_filters
from wincli.formats.hdf5.catalogue import Hdf5File
from wincli.formats.hdf5.creation import create_datasets, delete, set_attributes
from wincli.formats.hdf5.writers import ZSTD, fill, writer_for
from wincli.formats.neighbours import Changes, plan_changes, sizes_by_group, without_clashes
from wincli.formats.registry import FORMATS, format_of, head_of
from wincli.formats.sink import Output
from wincli.geometry.boxes import Layout
from wincli.model.coordinate import Coordinate
from wincli.model.dataset import Dataset
from wincli.model.encoding import Encoding
from wincli.sources import Writer, input_files
from wincli.specs.output import OutputSpec
from wincli.stages import Delivery, Target
from wincli.staging.stamp import file_version


class Hdf5Sink(ContainerSink):
    format_name = "HDF5"
    inherits_group = True
    codecs: tuple[str, ...] = ("gzip", "zstd", "lzf")
    tracks_order = False

    def check_place(self) -> None:
        super().check_place()
        if self.has_content and (found := format_of(self.path)) != FORMATS["h5"]:
            other = "a NetCDF-3 file" if found == FORMATS["cdf"] else "not HDF5"
            kind = (foreign_kind(head_of(self.path)) or other).partition(". ")[0]
            raise WincliError(
                f"{self.shown_path} is {kind}, so nothing can be added to it. "
                "Remove it, or choose another name."
            )

    @property
    def is_in_place(self) -> bool:
        return self.has_content and not self.destination.spec.safe_copy

    def stored_dtype(self, dtype: DType) -> DType:
        if dtype.kind == "U":
            return h5py.string_dtype()  # type: ignore[no-any-return]
        try:
            h5py.h5t.py_create(dtype, logical=True)
        except TypeError:
            raise UsageError(f"HDF5 has no type for {dtype}. Write .npy instead.") from None
        return dtype

    def keeps_zstd(self, encoding: Encoding) -> bool:
        """Few HDF5 readers have it, so only on request or where the input already needs it."""
        return not encoding.zarr_format

    def stored(self, dataset: Dataset, spec: OutputSpec) -> StoredDataset:
        """NumPy's dates become counts, except in a lone array, which is then refused."""
        is_lone_copy = not (dataset.has_several or dataset.variables[0].statistic)
        dataset = dataset.mapped(lambda one: one if is_lone_copy else one.as_counts(), Coordinate.as_counts)
        return encode(dataset, self.format_name, Form.LEVEL if spec.is_pyramid else Form.COORDINATES)

    def encoded(self, dataset: StoredDataset, spec: OutputSpec, budget: int) -> StoredDataset:
        coordinates = []
        sizes_by_group(dataset.members)  # refuses two axes of one name
        # Only a chunked array can grow.
        dataset = dataset.replace(unlimited=frozenset()) if spec.chunks == "none" else dataset
        for coordinate in dataset.coordinates:
            try:
                self.stored_dtype(coordinate.array.dtype)
                is_packed = coordinate.dims[1:] and coordinate.encoding.compression
                own = coordinate._replace(encoding=coordinate.encoding if is_packed else Encoding())
                coordinates.append(own._replace(encoding=self._encoding(own, dataset, OutputSpec(), budget)))
            except UsageError:
                notices.warn(
                    f"The coordinate {coordinate.base_name} is left out: "
                    f"this format has no type for {coordinate.array.dtype.name}."
                )
        variables = tuple(
            one._replace(encoding=self._encoding(one, dataset, self.spec_for(one, dataset, spec), budget))
            for one in dataset.variables
        )
        return relinked(dataset.replace(variables=variables, coordinates=tuple(coordinates)))

    def _encoding(
        self, variable: StoredArray, dataset: StoredDataset, spec: OutputSpec, budget: int
    ) -> Encoding:
        shape, itemsize = variable.array.shape, self.stored_dtype(variable.array.dtype).itemsize
        if variable.encoding.compression == "zstd" and not self.keeps_zstd(variable.encoding):
            variable = variable._replace(encoding=variable.encoding._replace(compression="other"))
        encoding = resolve_encoding(
            variable,
            spec,
            budget,
            self.codecs,
            always_chunked=not dataset.unlimited.isdisjoint(variable.dims),
        )
        if not shape or 0 in shape:
            return Encoding()
        if prod(encoding.chunks or ()) * itemsize >= 2**32:
            raise UsageError("--chunks makes chunks of 4 GiB or more. Use smaller ones.")
        require_filters([ZSTD] * (encoding.compression == "zstd"), "--compression zstd")
        return encoding

    def prepare(self, outputs: Sequence[Output], budget: int) -> Delivery:
        self.take(outputs, budget)
        # Coordinates aren't computed yet, and are compared once the file is opened.
        _, changes = self._review(compares_coordinates=False)
        self.writers: list[Writer] = []
        variables = self.dataset.variables
        self.targets = tuple(
            Target(one.array, self._layout(one), partial(self.writers.__getitem__, number))
            for number, one in enumerate(variables)
        )
        # Without a copy, the input must be done with, and an old array is kept until the new is computed.
        inputs = map(os.path.realpath, chain.from_iterable(input_files(one.array for one in variables)))
        opens_late = self.is_in_place and (bool(changes.stale) or self.path in inputs)
        return Delivery(
            self.targets, self._opened, is_private=False, opens_late=opens_late, needs=self.coordinate_arrays
        )

    def _layout(self, variable: StoredArray) -> Layout:
        shape, dtype = variable.array.shape, variable.array.dtype
        itemsize, encoding = max(self.stored_dtype(dtype).itemsize, dtype.itemsize), variable.encoding
        return Layout(shape, itemsize, encoding.chunks, has_plain_chunks=not encoding.compression)

    def _review(self, compares_coordinates: bool) -> tuple[StoredDataset, Changes]:
        container = Hdf5File(self.path) if self.has_content else None
        entries = container.entries_around(*(one.name for one in self.dataset.variables)) if container else []
        dataset = without_clashes(self, self.dataset, container, entries, compares_coordinates)
        dataset, sizes = self.fitted(dataset, entries)
        return dataset, plan_changes(self, dataset, container, entries, sizes, compares_coordinates)

    def fitted(
        self, dataset: StoredDataset, entries: list[Entry]
    ) -> tuple[StoredDataset, dict[str, dict[str, int]]]:
        """The dataset as it can lie beside these, and the dimensions that each group will share."""
        # In plain HDF5 a name alone is only a label; axes are shared through coordinates.
        return dataset, sizes_by_group(dataset.coordinates)

    def disk_needed(self) -> int:
        copy = os.path.getsize(self.path) if self.has_content and self.destination.spec.safe_copy else 0
        pairs = zip(self.dataset.variables, self.targets, strict=True)
        return copy + sum(least_stored_bytes(one, target.layout.nbytes) for one, target in pairs)

    @contextmanager
    def _opened(self) -> Iterator[None]:
        self.drafts.take_turn()
        self.watch()
        # Again, since another run may have had its turn first.
        dataset, changes = self._review(compares_coordinates=True)
        changes.warn_of_losses()
        self.draft = self._drafted()
        with self._editing() as file:
            taken: set[tuple[Any, str]] = set()
            for variable in dataset.variables:
                self._check_room_for(variable.name, file, taken)
        try:
            with self._editing() as file:
                groups = _groups_to_describe(file, dataset, changes)
                self.create(file, dataset.replace(groups=groups), changes)
                for coordinate in changes.coordinates:
                    fill(file[coordinate.name], coordinate.array)
                for one in dataset.variables:
                    dtype = self.stored_dtype(one.array.dtype)
                    self.writers.append(writer_for(file[one.name], dtype, one.encoding, self._editing))
            yield
        except BaseException:
            if self.draft == self.path:
                with suppress(Exception), self._editing() as file:
                    delete(
                        file,
                        [one.name for one in (*dataset.variables, *changes.coordinates) if one.name in file],
                    )
            raise

    def create(self, file: h5py.File, dataset: StoredDataset, changes: Changes) -> None:
        """Make the changes, and leave the new arrays empty."""
        delete(file, changes.stale)
        create_datasets(file, dataset, (*dataset.variables, *changes.coordinates), self.stored_dtype)
        for path, attributes in dataset.groups.items():
            set_attributes(file.require_group(path).attrs, attributes)
        if self.shown_path.lower().endswith(".nxs"):
            nexus.make_plottable(file, dataset)

    def version(self) -> object:
        # A run in place changes the file itself, so only its being replaced is another's doing.
        return file_version(self.path)[:1] if self.is_in_place else super().version()

    def _drafted(self) -> str:
        if self.is_in_place:
            return self.path
        draft = self.drafts.of_file(self.path)
        if self.has_content:
            self.drafts.checks.insert(0, partial(_check_unlocked, self.path))
            return shutil.copyfile(self.path, draft)
        h5py.File(draft, "w", track_order=self.tracks_order, locking=False).close()
        return draft

    def _check_room_for(self, name: str, file: h5py.File, taken: set[tuple[Any, str]]) -> None:
        """Refuse a name that can't be written. `taken` gathers the group and the key of each result."""
        address, (group, key) = Address(self.shown_path, name), posixpath.split(name)
        if isinstance(file.get(name), h5py.Group):
            raise WincliError(f"{address} is a group. Choose another name.")
        place = file.get(group, group), key
        if place in taken:
            raise UsageError(f"Through a link, {address} is the result itself. Choose another name.")
        taken.add(place)
        for depth in range(2, name.count("/") + 1):
            above = "/".join(name.split("/")[:depth])
            if above in file and file[above].file != file:
                raise WincliError(f"{address} lies behind a link to another file. Write to that file.")

    @contextmanager
    def _editing(self) -> Iterator[h5py.File]:
        try:
            with opened(self.draft, for_writing=True, locking=self.draft == self.path) as file:
                yield file
        except (OSError, RuntimeError, ValueError, KeyError) as error:
            if isinstance(error, WincliError):
                raise
            if self.draft == self.path:
                notices.warn(f"With --no-safe-copy, the failure may have damaged all of {self.shown_path}.")
            # HDF5 buries the system's error in a long message of its own.
            if found := re.search(r"errno = (\d+)", str(error)):
                raise OSError(int(found[1]), os.strerror(int(found[1])), self.shown_path) from error
            raise WincliError(
                f"Writing {self.address} failed: {reason(error)}. Check the disk's free space and the name."
            ) from error


def _check_unlocked(path: str) -> None:
    """A program that has the file open for writing would go on writing to the replaced one."""
    with opened(path) as file:
        # Within one process HDF5 takes no lock, but shares the open file and its mode.
        if file.mode != "r":
            raise WincliError(
                f"{path} is open for writing in this program. Close it first, or write another."
            )


def _groups_to_describe(
    file: h5py.File, dataset: StoredDataset, changes: Changes
) -> dict[str, Mapping[str, Any]]:
    """New ones get their attributes. Others keep theirs, but for those of a grid that is no longer there."""
    is_new, groups = not len(file) and not len(file.attrs), {}
    for path, attributes in dataset.groups.items():
        if is_new or path not in file:
            groups[path] = attributes
        elif changes.replaces_all:
            outdated = GRID_ATTRIBUTES & set(file[path].attrs)
            for key in outdated:
                del file[path].attrs[key]
            groups[path] = {key: attributes[key] for key in outdated & set(attributes)}
    return groups
