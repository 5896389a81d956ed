"""Writing Zarr. Tiles hold whole chunks or shards, so workers write them without locks."""

import asyncio
import base64
import json
import math
import os
import posixpath
import struct
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple

import numpy as np
import zarr
from zarr.core.sync import sync

from wincli import notices
from wincli.arrays import Array, DType, Writer
from wincli.errors import UsageError, WincliError
from wincli.geometry.boxes import Box, Layout, Shape, slices
from wincli.metadata.attributes import split_marker, with_links_to
from wincli.metadata.variable import Encoding, Metadata
from wincli.storage import zarr_commit
from wincli.storage.container import Entry
from wincli.storage.drafts import Drafts
from wincli.storage.encoding import resolve_encoding
from wincli.storage.neighbours import Changes, dimension_sizes, named_dims, plan_changes, shared_sizes
from wincli.storage.output import Blueprint, ContainerOutput, OutputFlags
from wincli.storage.zarr_input import CONCURRENCY, DIMENSIONS, ZarrStore, explained

_ARRAY_METADATA = {2: ".zarray", 3: "zarr.json"}
_SETTLE_SECONDS = 10
_WAITER = "wincli-settling"


@contextmanager
def _no_late_writes() -> Iterator[None]:
    """After an error or Ctrl-C, Zarr's own thread writes on, and would make a removed folder anew."""

    async def settled() -> None:
        if waiter := asyncio.current_task():
            waiter.set_name(_WAITER)
        # On a cluster several threads may be waiting so, and must not wait for each other.
        while writes := [task for task in asyncio.all_tasks() if task.get_name() != _WAITER]:
            await asyncio.gather(*writes, return_exceptions=True)

    try:
        yield
    except BaseException:
        with suppress(TimeoutError):  # on a cluster, that thread may be busy with the work of others
            sync(settled(), timeout=_SETTLE_SECONDS)
        raise


class _TileWriter(NamedTuple):
    array: Any
    path: str

    def run(self, box: Box, values: Array) -> None:
        if not os.path.isdir(self.path):
            # Zarr would make the folder anew: on a disk that only this worker sees, or after a cancelled run.
            raise WincliError(f"A worker can't see {self.path}. Put the output where every worker can write.")
        zarr.config.set(CONCURRENCY)
        with _no_late_writes(), explained(f"Writing {self.path} failed"):
            self.array[slices(box)] = values


class ZarrOutput(ContainerOutput):
    keeps_metadata = True

    @property
    def has_content(self) -> bool:
        return os.path.exists(self.path) and not (os.path.isdir(self.path) and not os.listdir(self.path))

    @property
    def place(self) -> tuple[str, str | None]:
        return os.path.realpath(self.path + (self.address.name or "")), None

    def prepare(self, blueprint: Blueprint) -> Layout:
        meta, root = blueprint.meta, self._root()
        self.blueprint = blueprint
        if blueprint.dtype.char in "gG":
            raise UsageError(f"Zarr has no type for {blueprint.dtype.name}. Write .h5 or .npy instead.")
        if "/." in f"/{self.address.name}":
            raise UsageError(
                f"{self.address} has a name that starts with a dot, which Zarr hides. Drop the dot."
            )
        other = blueprint.earlier
        self.earlier = other if isinstance(other, ZarrOutput) and other.path == self.path else None
        if self.earlier and not self.earlier.in_group and self.address.name:
            raise UsageError(f"The result makes {self.address.path} one bare array. Give it a name: :/NAME")
        # xarray opens only groups, and everything else expects a bare array at a bare address.
        self.in_group: bool = (
            bool(self.address.name)
            or isinstance(root, zarr.Group)
            or bool(self.earlier and self.earlier.in_group)
            or (root is None and any(blueprint.input_dims) and bool(meta.name))
        )
        if self.in_group:
            self.name_after(meta, nested=False)
        elif meta.coordinates:
            notices.note(
                f"A bare Zarr array has no place for coordinates; {self.address}:/NAME would keep them."
            )
            meta = meta._replace(coordinates=(), attributes=with_links_to(meta.attributes, ()))
        self.version: int = (
            root.metadata.zarr_format if isinstance(root, zarr.Group) else meta.encoding.zarr_format or 3
        )
        if self.earlier:
            self.version = self.earlier.version
        if self.flags.compression is None and not meta.encoding.chunks:
            meta = meta._replace(encoding=Encoding(compression="zstd"))  # as Zarr does by default
        encoding = resolve_encoding(
            blueprint._replace(meta=meta), self.flags, ("zstd", "gzip"), always_chunked=True
        )
        self.meta = meta._replace(encoding=encoding if self.version == 3 else encoding._replace(shards=None))
        self.changes = self._changes(with_coordinates=False)
        self.layout = Layout(
            blueprint.shape, blueprint.dtype.itemsize, self.meta.encoding.shards or encoding.chunks or None
        )
        return self.layout

    def _once_published(self, entries: list[Entry]) -> list[Entry]:
        """What the store will hold, for a second array that is published along with this one."""
        added = [Entry(self.address.name, self.blueprint.shape, None, self.dims, self.meta.attributes)]
        added += [
            Entry(self._beside(meta.name), array.shape, array.dtype, meta.dims, meta.attributes)
            for array, meta, *_ in self.meta.coordinates
        ]
        gone = {*self.changes.stale, *(entry.name for entry in added)}
        return [entry for entry in entries if entry.name not in gone] + added

    def _root(self) -> Any:
        if not self.has_content:
            return None
        root = ZarrStore(self.path).node("") if os.path.isdir(self.path) else None
        if root is None:
            raise WincliError(
                f"{self.address.path} exists and is no Zarr store, so it is left alone. Choose another name."
            )
        return root

    def _changes(self, with_coordinates: bool) -> Changes:
        root, meta = self._root(), self.meta
        if root is not None and isinstance(root, zarr.Group) != self.in_group:
            kind = "one bare array, which can't hold another" if self.in_group else "a group of arrays"
            raise WincliError(f"{self.address.path} is {kind}. Write to a new store.")
        store = ZarrStore(self.path) if root is not None and self.in_group else None
        entries = store.entries_around(self.address.name) if store else []
        if self.earlier and self.earlier.address.name != self.address.name:
            entries = self.earlier._once_published(entries)
        self.dims: tuple[str | None, ...] = meta.dims
        # xarray needs names on every array of a group, and only with them is a Zarr 2 fill value a marker.
        taken = dimension_sizes(entries)
        if any(meta.dims) or taken or (self.version == 2 and "_FillValue" in meta.attributes):
            self.dims = named_dims(self.blueprint.shape, meta.dims, taken)
        if not self.in_group:
            if root is not None:
                self.require_force(self.address)
            return Changes([], [])
        sizes = shared_sizes(self.blueprint.shape, self.dims, meta.coordinates)
        changes = plan_changes(self, store, entries, meta.coordinates if with_coordinates else (), sizes)
        for name in (str(self.address.name), *(self._beside(one.meta.name) for one in changes.coordinates)):
            if os.path.exists(self.path + name) and not (store and store.find(name)):
                raise WincliError(
                    f"{self.address.path}:{name} is a group or folder, not an array. Choose another name."
                )
        return changes

    def _beside(self, name: str | None) -> str:
        return posixpath.join(posixpath.dirname(str(self.address.name)), str(name))

    def check_content(self) -> None:
        self.changes = self._changes(with_coordinates=True)
        self.changes.warn_of_losses()

    def disk_needed(self) -> int:
        return 0 if self.meta.encoding.compression else self.layout.nbytes

    @contextmanager
    def open(self, drafts: Drafts) -> Iterator[Writer]:
        self.take_turn(drafts)
        name, is_whole_store = self.address.name or "", not (self.in_group and self.has_content)
        draft = drafts.folders.get(self.path) or drafts.beside(self.path)
        with _no_late_writes():
            with explained(f"Creating {self.address} failed"):
                meta = self.meta._replace(dims=self.dims)
                array = self._create(draft, name, self.blueprint.shape, self.blueprint.dtype, meta)
            # Without its metadata, what a killed run leaves half written is no array.
            metadata = os.path.join(draft + name, _ARRAY_METADATA[self.version])
            os.rename(metadata, f"{draft}.withheld")
            yield Writer(_TileWriter(array, draft + name).run, shared=True)
            with explained(f"Writing {self.address} failed"):
                names = [*self._write_coordinates(draft), name]
                os.rename(f"{draft}.withheld", metadata)
                if self.in_group:
                    group = posixpath.dirname(name).strip("/")
                    zarr.open_group(
                        draft, mode="a", path=group, zarr_format=self.version, use_consolidated=False
                    )
                if not is_whole_store:
                    zarr_commit.add_arrays(drafts, draft, self.path, names, self.changes.stale)
                    return
                if self.in_group:
                    zarr.consolidate_metadata(draft)
                    drafts.folders[self.path] = draft
                zarr_commit.replace_store(drafts, draft, self.path)

    def _write_coordinates(self, draft: str) -> list[str]:
        names = [self._beside(coordinate.meta.name) for coordinate in self.changes.coordinates]
        for name, (values, meta, *_) in zip(names, self.changes.coordinates, strict=True):
            blueprint = self.blueprint._replace(shape=values.shape, dtype=values.dtype, meta=Metadata())
            encoding = resolve_encoding(
                blueprint, OutputFlags(compression="zstd"), ("zstd",), always_chunked=True
            )
            own = meta.encoding
            encoding = encoding._replace(
                zarr_format=own.zarr_format, chunk_keys=own.chunk_keys, fill_value=own.fill_value
            )
            array = self._create(draft, name, values.shape, values.dtype, meta._replace(encoding=encoding))
            for box, slab in values.slabs():
                array[slices(box)] = slab
        return names

    def _chunk_keys(self, name: str, encoding: Encoding) -> Mapping[str, Any] | None:
        """Those of the array that is replaced, whose readers may know no others; else the input's."""
        with suppress(WincliError):
            if self.has_content and (old := ZarrStore(self.path).find(name)):
                encoding = old.encoding
        return encoding.chunk_keys if encoding.zarr_format == self.version else None

    def _create(self, store: str, name: str, shape: Shape, dtype: DType, meta: Metadata) -> Any:
        attributes, marker = split_marker(meta.attributes, dtype)
        attributes = {key: _as_json(value) for key, value in attributes.items()}
        named = bool(meta.dims) or (self.in_group and not shape)
        if self.version == 2 and named:
            attributes[DIMENSIONS] = list(meta.dims)
        if self.version == 3 and marker is not None:
            attributes["_FillValue"] = _encoded_marker(marker)
        encoding = meta.encoding
        # On a named Zarr 2 array, xarray takes any fill value for a marker.
        fill = marker if encoding.fill_value is None or (self.version == 2 and named) else encoding.fill_value
        compressors: dict[str, Any] | None = None
        if encoding.compression and self.version == 2:
            compressors = {"id": encoding.compression, "level": encoding.level}
        elif encoding.compression:
            extra = {"checksum": False} if encoding.compression == "zstd" else {}
            compressors = {"name": encoding.compression, "configuration": {"level": encoding.level, **extra}}
        return zarr.create_array(
            store + name,
            shape=shape,
            dtype=dtype,
            chunks=encoding.chunks or (),
            shards=encoding.shards,
            compressors=compressors,
            fill_value=fill,
            chunk_key_encoding=self._chunk_keys(name, encoding),
            zarr_format=self.version,
            attributes=attributes,
            dimension_names=meta.dims if self.version == 3 and meta.dims else None,
            # With no fill value, Zarr 2 leaves an absent chunk undefined.
            config={"write_empty_chunks": self.version == 2 and fill is None},
        )


def _as_json(value: Any) -> Any:
    """JSON has no NaN or infinity, so they are spelled as Zarr spells such a fill value."""
    if isinstance(value, np.ndarray | np.generic):
        if value.dtype.kind not in "biuf":
            return str(value)
        value = value.item() if value.size == 1 else value.tolist()
    if isinstance(value, dict):
        return {key: _as_json(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_as_json, value))
    return json.dumps(value) if isinstance(value, float) and not math.isfinite(value) else value


def _encoded_marker(marker: Any) -> Any:
    """As xarray writes it in Zarr 3, where JSON has no NaN."""
    if marker.dtype.kind == "c":
        return [_encoded_marker(marker.real), _encoded_marker(marker.imag)]
    return base64.b64encode(struct.pack("<d", marker)).decode() if marker.dtype.kind == "f" else marker.item()
