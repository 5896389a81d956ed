"""Writing HDF5 and NetCDF-4. Only the parent touches the structure; workers write or compress values."""

import os
import posixpath
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from math import prod
from typing import NamedTuple

import h5py
import numpy as np

from wincli import notices
from wincli.arrays import Array, DType, Writer, cut
from wincli.errors import UsageError, WincliError
from wincli.geometry.boxes import Box, Grid, Layout, Shape, box_shape, slices, whole
from wincli.metadata.variable import Encoding
from wincli.storage import hdf5_layouts as layouts
from wincli.storage import netcdf_names, netcdf_numbers
from wincli.storage.drafts import Drafts
from wincli.storage.encoding import resolve_encoding
from wincli.storage.hdf5_access import opened, reason, require_filters
from wincli.storage.hdf5_gzip import encode_chunk
from wincli.storage.hdf5_input import Hdf5File
from wincli.storage.neighbours import Changes, dimension_sizes, named_dims, plan_changes, shared_sizes
from wincli.storage.output import Blueprint, ContainerOutput
from wincli.storage.raw import RawArray


class _ChunkPacker(NamedTuple):
    dtype: DType
    encoding: Encoding

    def run(self, box: Box, values: Array) -> list[tuple[Shape, int, bytes]]:
        chunks = self.encoding.chunks or ()
        packed = []
        for part in Grid(values.shape, chunks):
            # HDF5 stores a chunk at the edge at full size too.
            chunk = (
                np.empty(chunks, self.dtype) if box_shape(part) == chunks else np.zeros(chunks, self.dtype)
            )
            cut(chunk, whole(box_shape(part)))[...] = cut(values, part)
            corner = tuple(outer.start + inner.start for outer, inner in zip(box, part, strict=True))
            packed.append((corner, *self._compressed(chunk)))
        return packed

    def _compressed(self, chunk: Array) -> tuple[int, bytes]:
        """A mask of the filters that declined the chunk, and its bytes."""
        encoding = self.encoding
        if encoding.compression is None:
            return 0, chunk.tobytes()
        if encoding.compression == "gzip":
            return 0, encode_chunk(chunk, encoding.level or 0, encoding.shuffle)
        require_filters([layouts.ZSTD] * (encoding.compression == "zstd"), "--compression zstd")
        # Any other filter runs inside HDF5, on a file in memory.
        with h5py.File.in_memory() as file:
            dataset = file.create_dataset("chunk", data=chunk, **layouts.dataset_options(encoding))
            return dataset.id.read_direct_chunk((0,) * chunk.ndim)  # type: ignore[no-any-return]


class _Converter(NamedTuple):
    dtype: DType

    def run(self, box: Box, values: Array) -> tuple[Box, Array]:
        return box, layouts.storable(values, self.dtype)


class Hdf5Output(ContainerOutput):
    keeps_metadata = True

    def prepare(self, blueprint: Blueprint) -> Layout:
        self.netcdf = self.address.format == "netcdf"
        self.name_after(blueprint.meta, nested=not self.netcdf)
        blueprint = blueprint._replace(meta=layouts.with_storable_coordinates(blueprint.meta, self.netcdf))
        if self.netcdf:
            parts = map(netcdf_names.allowed, str(self.address.name).split("/")[1:])
            self.address = self.address._replace(name="/".join(["", *parts]))
        self.earlier = blueprint.earlier
        self.shape = blueprint.shape
        self.dtype = layouts.hdf5_dtype(blueprint.dtype, self.netcdf)
        codecs = ("gzip", "zstd") if self.netcdf else ("gzip", "zstd", "lzf")
        if blueprint.meta.encoding.compression == "zstd" and (
            self.netcdf or blueprint.meta.encoding.zarr_format
        ):
            # Few HDF5 readers have it, so only on request or where the input already needs it.
            blueprint = blueprint._replace(
                meta=blueprint.meta._replace(encoding=blueprint.meta.encoding._replace(compression="other"))
            )
        encoding = resolve_encoding(blueprint, self.flags, codecs, always_chunked=False)
        if not self.shape or 0 in self.shape:
            encoding = Encoding()
        if prod(encoding.chunks or ()) * self.dtype.itemsize >= 2**32:
            raise UsageError(f"--chunks {self.flags.chunks} makes chunks of 4 GiB or more. Use smaller ones.")
        require_filters([layouts.ZSTD] * (encoding.compression == "zstd"), "--compression zstd")
        if self.netcdf and self.has_content:
            with opened(self.path) as file:
                layouts.check_classic_model(file, blueprint.dtype, blueprint.meta.coordinates)
        self.wanted = blueprint.meta._replace(name=self.address.name, encoding=encoding)
        # Coordinates aren't computed yet; comparing them waits for `open`.
        replaces = self._changes(with_coordinates=False).stale
        # Without a copy, the input must be done with, and an old array is kept until the new is computed.
        self.opens_late = (
            not self.flags.safe_copy
            and self.has_content
            and (bool(replaces) or self.path in blueprint.input_paths)
        )
        self.layout = Layout(self.shape, max(self.dtype.itemsize, blueprint.dtype.itemsize), encoding.chunks)
        return self.layout

    def _changes(self, with_coordinates: bool) -> Changes:
        container = Hdf5File(self.content) if self.has_content else None
        meta, entries = self.wanted, container.entries_around(self.address.name) if container else []
        if self.netcdf:
            meta = meta._replace(dims=named_dims(self.shape, meta.dims, dimension_sizes(entries)))
            meta = netcdf_names.conforming(meta, self._members())
        self.meta = meta
        self.sizes = shared_sizes(self.shape, meta.dims, meta.coordinates)
        # In plain HDF5 a name alone is only a label; axes are shared through coordinates.
        shared = self.sizes if self.netcdf else shared_sizes((), (), meta.coordinates)
        return plan_changes(self, container, entries, meta.coordinates if with_coordinates else (), shared)

    def _members(self) -> list[str]:
        """What else lies in the result's group, besides dimensions."""
        if not self.has_content:
            return []
        with opened(self.content) as file:
            group = file.get(posixpath.dirname(str(self.address.name)))
            members = group.items() if isinstance(group, h5py.Group) else ()
            others = [key for key, member in members if not getattr(member, "is_scale", False)]
        return [key for key in others if key != posixpath.basename(str(self.address.name))]

    def check_content(self) -> None:
        self.changes = self._changes(with_coordinates=True)
        self.changes.warn_of_losses()

    def disk_needed(self) -> int:
        copy = os.path.getsize(self.path) if self.has_content and self.flags.safe_copy else 0
        return copy + (0 if self.meta.encoding.compression else self.layout.nbytes)

    @contextmanager
    def open(self, drafts: Drafts) -> Iterator[Writer]:
        self.take_turn(drafts)
        self.created = False
        if self.content != self.path:
            self.draft = self.content
        elif not self.has_content:
            self.draft = self.redraft(drafts)
            h5py.File(self.draft, "w", track_order=self.netcdf, locking=False).close()
        elif self.flags.safe_copy:
            drafts.checks.append(partial(_check_unlocked, self.path))
            self.draft = self.redraft(drafts)
            shutil.copyfile(self.path, self.draft)
        else:
            self.draft = self.path
        try:
            yield self._create()
        except BaseException:
            if self.created and self.draft == self.path:
                self._undo()
            raise

    @contextmanager
    def _editing(self) -> Iterator[h5py.File]:
        try:
            with opened(self.draft, for_writing=True, locking=self.draft == self.path) as file:
                yield file
        except (OSError, RuntimeError, ValueError, KeyError) as error:
            if isinstance(error, WincliError):
                raise
            if self.draft == self.path:
                notices.warn(f"With --no-safe-copy, the failure may have damaged all of {self.address.path}.")
            # HDF5 buries the system's error in a long message of its own.
            if found := re.search(r"errno = (\d+)", str(error)):
                raise OSError(int(found[1]), os.strerror(int(found[1])), self.address.path) from error
            raise WincliError(
                f"Writing {self.address} failed: {reason(error)}. Check the disk's free space and the name."
            ) from error

    def _undo(self) -> None:
        group = os.path.dirname(str(self.meta.name))
        added = [os.path.join(group, str(one.meta.name)) for one in self.changes.coordinates]
        with suppress(Exception), self._editing() as file:
            layouts.delete(file, [str(self.meta.name), *added])

    def _create(self) -> Writer:
        meta = self.meta
        with self._editing() as file:
            if isinstance(file.get(meta.name), h5py.Group):
                raise WincliError(f"{self.address} is a group. Choose another name.")
            earlier_name = (
                self.earlier.address.name if self.earlier and self.earlier.path == self.path else None
            )
            if earlier_name and meta.name in file and file.get(meta.name) == file.get(earlier_name):
                raise UsageError(f"Through a link, {self.address} is the result itself. Choose another name.")
            for depth in range(2, str(meta.name).count("/") + 1):
                group = "/".join(str(meta.name).split("/")[:depth])
                if group in file and file[group].file != file:
                    raise WincliError(
                        f"{self.address} lies behind a link to another file. Write to that file."
                    )
            if self.netcdf:
                netcdf_numbers.write_down(file)
            layouts.delete(file, self.changes.stale)
            self.created = True
            if self.netcdf:
                layouts.create_netcdf(file, self.dtype, meta, self.changes.coordinates, self.sizes)
            else:
                layouts.create_plain(file, self.shape, self.dtype, meta, self.changes.coordinates)
            dataset = file[meta.name]
            plain_values = not self.dtype.hasobject and not self.dtype.names
            if plain_values and dataset.chunks is None and dataset.size and not dataset.id.get_storage_size():
                dataset[(0,) * dataset.ndim] = np.zeros(
                    (), self.dtype
                )  # the first write sets the space aside
            offset = dataset.id.get_offset() if dataset.size else None
        if plain_values and meta.encoding.chunks:
            return Writer(_ChunkPacker(self.dtype, meta.encoding).run, self._store_chunks)
        if plain_values and offset is not None:
            return Writer(RawArray(self.draft, offset, self.shape, self.dtype).write, suits_threads=True)
        return Writer(_Converter(self.dtype).run, self._store_box)

    def _store_chunks(self, chunks: list[tuple[Shape, int, bytes]]) -> None:
        with self._editing() as file:
            dataset = file[self.meta.name].id
            for corner, skipped, stored in chunks:
                dataset.write_direct_chunk(corner, stored, skipped)

    def _store_box(self, piece: tuple[Box, Array]) -> None:
        with self._editing() as file:
            file[self.meta.name][slices(piece[0])] = piece[1]


def _check_unlocked(path: str) -> None:
    """A program that has the file open for writing would go on writing to the replaced one."""
    with opened(path):
        pass
