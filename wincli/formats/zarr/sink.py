"""Writing Zarr: arrays are drafted in a store of their own, and then renamed into place."""

import os
import posixpath
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from itertools import chain
from pathlib import PurePosixPath
from typing import Any

import zarr

from wincli import notices
from wincli.errors import UsageError, WincliError
from wincli.formats.container_sink import ContainerSink
from wincli.formats.encoding import least_stored_bytes, resolve_encoding
from wincli.formats.neighbours import Changes, plan_changes, sizes_by_group, with_named_dims, without_clashes
from wincli.formats.sink import Output, same_place
from wincli.formats.zarr import commit
from wincli.formats.zarr.arrays import TileWriter, as_json, create_array, identical_array, no_late_writes
from wincli.formats.zarr.catalogue import ZarrStore, explained
from wincli.formats.zarr.levels import updated_image
from wincli.geometry.boxes import Layout, slices
from wincli.metadata.attributes import with_history
from wincli.metadata.dataset import Dataset, Variable, relinked
from wincli.metadata.references import with_references
from wincli.sources import Scope, Writer
from wincli.specs.output import OutputSpec
from wincli.stages import Delivery, Target

_ARRAY_METADATA = {2: ".zarray", 3: "zarr.json"}


class ZarrSink(ContainerSink):
    @property
    def has_content(self) -> bool:
        return os.path.exists(self.path) and not (os.path.isdir(self.path) and not os.listdir(self.path))

    def version(self) -> object:
        """A commit renames arrays and metadata into their groups, which gives those names other inodes."""
        names = (PurePosixPath(one.name or "/_") for one in self.dataset.members)
        folders = {f"{self.path}{group}" for name in names for group in name.parents}
        return {
            entry.path: entry.inode() for one in filter(os.path.isdir, folders) for entry in os.scandir(one)
        }

    def identity(self, name: str) -> str:
        return os.path.realpath(self.path + name)

    def prepare(self, outputs: Sequence[Output], budget: int) -> Delivery:
        (_, dataset), root = outputs[0], self._root()
        first = dataset.variables[0]
        # xarray opens only groups, and everything else expects a bare array at a bare address.
        self.in_group = bool(self.address.name) or isinstance(root, zarr.Group)
        self.in_group |= root is None and bool(
            dataset.variables[1:] or dataset.groups or (first.encoding.has_dims and first.name)
        )
        is_group = isinstance(root, zarr.Group)
        self.zarr_format: int = root.metadata.zarr_format if is_group else first.encoding.zarr_format or 3
        if not self.in_group and dataset.variables[1:]:
            raise WincliError(
                f"{self.shown_path} is one bare array, which can't hold several. Write to a new store."
            )
        if self.in_group:
            self.take(outputs, budget)
        else:
            self._take_bare(outputs, budget)
        self.reviewed(compares_coordinates=False)
        self.writers: list[Writer] = []
        targets = (
            Target(one.array, _layout(one), partial(self.writers.__getitem__, number))
            for number, one in enumerate(self.dataset.variables)
        )
        return Delivery(tuple(targets), self._opened, is_private=False)

    def _take_bare(self, outputs: Sequence[Output], budget: int) -> None:
        (destination, dataset), *others = outputs
        if others and not others[0][0].address.name:
            raise same_place()
        if others:
            raise UsageError(f"The result makes {self.shown_path} one bare array. Give it a name: :/NAME")
        if dataset.coordinates:
            notices.note(
                f"A bare Zarr array has no place for coordinates; {self.address}:/NAME would keep them."
            )
        bare = dataset._replace(coordinates=()).mapped(
            lambda one: one._replace(name="", attributes=with_history(one.attributes, dataset.history))
        )
        self.dataset = self.encoded(relinked(bare), destination.spec, budget)

    def encoded(self, dataset: Dataset, spec: OutputSpec, budget: int) -> Dataset:
        def encode(variable: Variable, spec: OutputSpec) -> Variable:
            if variable.array.dtype.char in "gG":
                raise UsageError(
                    f"Zarr has no type for {variable.array.dtype.name}. Write .h5 or .npy instead."
                )
            if not variable.encoding.chunks:  # as Zarr does by default
                variable = variable._replace(encoding=variable.encoding._replace(compression="zstd"))
            encoding = resolve_encoding(variable, spec, budget, ("zstd", "gzip"), always_chunked=True)
            return variable._replace(
                encoding=encoding if self.zarr_format == 3 else encoding._replace(shards=None)
            )

        dataset = _without_hidden_names(dataset)
        unchunked = (one._replace(encoding=one.encoding.unchunked()) for one in dataset.coordinates)
        return dataset._replace(
            variables=tuple(encode(one, self.spec_for(one, dataset, spec)) for one in dataset.variables),
            coordinates=tuple(encode(one, OutputSpec()) for one in unchunked),
        )

    def _root(self) -> Any:
        if not self.has_content:
            return None
        root = ZarrStore(self.path).node("") if os.path.isdir(self.path) else None
        if root is None:
            raise WincliError(
                f"{self.shown_path} exists and is no Zarr store, so it is left alone. Choose another name."
            )
        return root

    def reviewed(self, compares_coordinates: bool) -> tuple[Dataset, Changes]:
        root, dataset = self._root(), self.dataset
        if root is not None and isinstance(root, zarr.Group) != self.in_group:
            kind = (
                "a group of arrays"
                if isinstance(root, zarr.Group)
                else "one bare array, which can't hold another"
            )
            raise WincliError(f"{self.shown_path} is {kind}. Write to a new store.")
        store = ZarrStore(self.path) if root is not None and self.in_group else None
        entries = store.entries_around(*(one.name for one in dataset.variables)) if store else []
        self.updated_groups: dict[str, Mapping[str, Any]] = {}
        image = store and store.image_above(dataset.variables[0].name)
        if store and image and (attributes := updated_image(store, image, dataset)):
            self.updated_groups[image] = attributes
        # The levels of an image have the same names for axes of other lengths, and no coordinates.
        is_level = bool(image) or all(one.base_name.isdigit() for one in dataset.variables)
        if image or (is_level and not any(entry.is_coordinate for entry in entries) and entries):
            with notices.muted():
                dataset = relinked(dataset._replace(coordinates=()))
        dataset = without_clashes(self, dataset, store, entries, compares_coordinates)
        # xarray needs names on every array of a group, and only with them is a Zarr 2 fill value a marker.
        has_marker = self.zarr_format == 2 and any(
            "_FillValue" in one.attributes for one in dataset.variables
        )
        if has_marker or any(chain(*(one.dims for one in dataset.variables), *(one.dims for one in entries))):
            dataset = with_named_dims(dataset, entries)
        if not self.in_group:
            if root is not None:
                self.require_force(self.address)
            return dataset, Changes()
        sizes = sizes_by_group(dataset.coordinates if is_level else dataset.members)
        changes = plan_changes(self, dataset, store, entries, sizes, compares_coordinates)
        for name in (one.name for one in (*dataset.variables, *changes.coordinates)):
            if os.path.exists(self.path + name) and not (store and store.find(name)):
                raise WincliError(
                    f"{self.shown_path}:{name} is a group or folder, not an array. Choose another name."
                )
        return dataset, changes

    def disk_needed(self) -> int:
        return sum(least_stored_bytes(one, one.array.layout.nbytes) for one in self.dataset.variables)

    @contextmanager
    def _opened(self) -> Iterator[None]:
        self.drafts.take_turn()
        first_version = self.version()
        dataset, changes = self.reviewed(compares_coordinates=True)  # another run may have had its turn first
        draft = self.drafts.beside(self.path)
        # Without its metadata, what a killed run leaves half written is no array.
        withheld = {
            os.path.join(draft + one.name, _ARRAY_METADATA[self.zarr_format]): f"{draft}.withheld{number}"
            for number, one in enumerate(dataset.variables)
        }
        with no_late_writes():
            with explained(f"Creating {self.address} failed"):
                for variable in dataset.variables:
                    array = self._create(draft, variable)
                    original = None if self.destination.spec.codec else identical_array(array, variable.array)
                    writer = TileWriter(array, draft + variable.name, original)
                    self.writers.append(Writer(writer.run, scope=Scope.CLUSTER, holds_lock=True))
            for metadata, aside in withheld.items():
                os.rename(metadata, aside)
            yield
            if self.watch() != first_version:
                changes = self._reviewed_again(dataset)
            changes.warn_of_losses()
            with explained(f"Writing {self.address} failed"):
                for coordinate in changes.coordinates:
                    array = self._create(draft, coordinate)
                    for box, values in coordinate.array.slabs():
                        array[slices(box)] = values
                for metadata, aside in withheld.items():
                    os.rename(aside, metadata)
                self._commit(
                    draft, dataset, [one.name for one in (*changes.coordinates, *dataset.variables)], changes
                )

    def _reviewed_again(self, drafted: Dataset) -> Changes:
        """Return the changes for a store that another program has added to while the arrays were drafted."""
        root = self._root()
        with notices.muted():
            dataset, changes = self.reviewed(compares_coordinates=True)
        is_other_format = self.in_group and root is not None and root.metadata.zarr_format != self.zarr_format
        if is_other_format or [one.dims for one in dataset.members] != [one.dims for one in drafted.members]:
            raise self.changed_by_another()
        return changes

    def _create(self, draft: str, variable: Variable) -> Any:
        with suppress(WincliError):
            # The readers of the array that is replaced may know no other names for its chunks.
            if self.has_content and (old := ZarrStore(self.path).find(variable.name)):
                keys: dict[str, Any] = {
                    "chunk_keys": old.encoding.chunk_keys,
                    "zarr_format": old.encoding.zarr_format,
                }
                variable = variable._replace(encoding=variable.encoding._replace(**keys))
        is_named = any(variable.dims) or (self.in_group and not variable.dims)
        return create_array(draft + variable.name, variable, self.zarr_format, is_named)

    def _commit(self, draft: str, dataset: Dataset, names: list[str], changes: Changes) -> None:
        for path in sorted({*map(posixpath.dirname, names), *dataset.groups}) if self.in_group else ():
            group = zarr.open_group(
                draft, mode="a", path=path.strip("/"), zarr_format=self.zarr_format, use_consolidated=False
            )
            group.attrs.update(as_json(dict(dataset.groups.get(path, {}))))
        if self.in_group and self.has_content:
            commit.add_arrays(
                self.drafts, draft, self.path, names, changes.stale, as_json(self.updated_groups)
            )
            return
        if self.in_group:
            zarr.consolidate_metadata(draft)
        commit.replace_store(self.drafts, draft, self.path)


def _without_hidden_names(dataset: Dataset) -> Dataset:
    def shown(name: str) -> str:
        return re.sub(r"(^|/)(?:\.|(?=zarr\.json(?:/|$)))", r"\1_", name)

    names = {one.base_name: shown(one.base_name) for one in dataset.members}

    if len({shown(one.name) for one in dataset.members}) < len({one.name for one in dataset.members}):
        raise UsageError(
            "In Zarr a leading dot becomes _, and two names would then be one. Pick with --vars."
        )

    def renamed(one: Variable) -> Variable:
        if shown(one.name) != one.name:
            notices.note(f"Zarr keeps such names to itself, so {one.name} becomes {shown(one.name)}.")
        return one._replace(
            name=shown(one.name),
            dims=tuple(names.get(str(dim), dim) for dim in one.dims),
            attributes=with_references(one.attributes, lambda name: names.get(name, name)),
        )

    return dataset.mapped(renamed)._replace(groups={shown(path): one for path, one in dataset.groups.items()})


def _layout(variable: Variable) -> Layout:
    chunks = variable.encoding.shards or variable.encoding.chunks or None
    return Layout(variable.array.shape, variable.array.dtype.itemsize, chunks)
