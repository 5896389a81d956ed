"""Writing Zarr: arrays are drafted in a store of their own, and then renamed into place."""

import os
import posixpath
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from itertools import chain
from pathlib import PurePosixPath
from typing import Any

import zarr

from wincli import notices
from wincli.arrays import Array
from wincli.conventions import ome
from wincli.conventions.datasets import Form, encode
from wincli.conventions.gdal import system_attribute, with_bands_first
from wincli.conventions.history import with_history
from wincli.conventions.losses import warn_of_losses
from wincli.conventions.references import with_references
from wincli.conventions.stored import StoredArray, StoredDataset, relinked
from wincli.errors import UsageError, WincliError
from wincli.formats.address import rooted
from wincli.formats.container_sink import ContainerSink
from wincli.formats.encoding import least_stored_bytes, resolve_encoding
from wincli.formats.neighbours import Changes, plan_changes, sizes_by_group, with_named_dims, without_clashes
from wincli.formats.sink import Output, same_place
from wincli.formats.zarr import commit
from wincli.formats.zarr.arrays import TileWriter, as_json, create_array, identical_array, no_late_writes
from wincli.formats.zarr.catalogue import ZarrStore, explained
from wincli.formats.zarr.levels import updated_image
from wincli.geometry.boxes import Box, Layout, slices
from wincli.model.dataset import Dataset, has_several_statistics
from wincli.model.variable import Variable
from wincli.sources import Scope, Writer
from wincli.specs.output import OutputSpec
from wincli.stages import Delivery, Target

_ARRAY_METADATA = {2: ".zarray", 3: "zarr.json"}


def are_images(dataset: Dataset) -> bool:
    """Return whether the variables are the levels of OME-Zarr images that are taken whole, with
    their groups.
    """
    statistics = (one.statistic for one in dataset.variables)
    return (
        bool(dataset.groups)
        and not has_several_statistics(statistics)
        and any(map(_is_level, dataset.variables))
    )


def _is_level(variable: Variable) -> bool:
    level = variable.kept.get(ome.KEY)
    return bool(
        level and level.image.dims == variable.dims and f"/{variable.name}".endswith(f"/{level.path}")
    )


def _is_described(variable: Variable) -> bool:
    """Return whether an array is one for xarray, which opens only groups, rather than a bare one."""
    has_names = all(variable.dims) and bool(
        variable.dims or variable.grid.coordinates or "cell_methods" in variable.attributes
    )
    return bool(variable.name and has_names) or variable.grid.system is not None


class ZarrSink(ContainerSink):
    # The names of the results that an image's `multiscales` describe.
    levels: frozenset[str] = frozenset()
    # The new attributes of groups that may exist.
    updated_groups: dict[str, Mapping[str, Any]]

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
        self.in_group |= root is None and bool(dataset.has_several or dataset.groups or _is_described(first))
        is_group = isinstance(root, zarr.Group)
        self.zarr_format: int = root.metadata.zarr_format if is_group else first.encoding.zarr_format or 3
        if not self.in_group and dataset.has_several:
            raise WincliError(
                f"{self.shown_path} is one bare array, which can't hold several. Write to a new store."
            )
        self.results, store = dataset.variables, ZarrStore(self.path)
        self.image = (
            store.image_above(rooted(self.address.name or first.name or "data")) if is_group else None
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
        return Delivery(tuple(targets), self._opened, is_private=False, needs=self.coordinate_arrays)

    def _take_bare(self, outputs: Sequence[Output], budget: int) -> None:
        (destination, dataset), *others = outputs
        if others and not others[0][0].address.name:
            raise same_place()
        if others:
            raise UsageError(f"The result makes {self.shown_path} one bare array. Give it a name: :/NAME")
        bare = encode(
            dataset, "A bare Zarr array", Form.ATTRIBUTES, remedy=f"{self.address}:/NAME would keep that."
        ).mapped(lambda one: one._replace(name="", attributes=with_history(one.attributes, dataset.history)))
        self.dataset = self.encoded(bare, destination.spec, budget)

    def stored(self, dataset: Dataset, spec: OutputSpec) -> StoredDataset:
        if self.image and not are_images(dataset):
            return encode(dataset, "OME-Zarr", in_multiscales={one.name for one in dataset.variables})
        dataset = dataset.mapped(with_bands_first)
        images = defaultdict(list)
        for variable in filter(_is_level, dataset.variables if are_images(dataset) else ()):
            images[variable.name.removesuffix(variable.kept[ome.KEY].path).rstrip("/") or "."].append(
                variable
            )
        self.levels = frozenset(one.name for levels in images.values() for one in levels)
        stored = encode(dataset, "OME-Zarr" if images else "Zarr", in_multiscales=self.levels)
        groups = dict(stored.groups)
        for group, levels in images.items():
            attributes, lost = ome.encode(levels)
            groups[group] = {**groups.get(group, {}), **attributes}
            warn_of_losses("OME-Zarr", lost)
        # GDAL's driver looks for the coordinate system on the array itself.
        pairs = zip(stored.variables, dataset.variables, strict=True)
        variables = (
            one._replace(attributes={**one.attributes, **system_attribute(own.grid)}) for one, own in pairs
        )
        return stored.replace(variables=tuple(variables), groups=groups)

    def encoded(self, dataset: StoredDataset, spec: OutputSpec, budget: int) -> StoredDataset:
        def encoded(variable: StoredArray, spec: OutputSpec) -> StoredArray:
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
        return dataset.replace(
            variables=tuple(encoded(one, self.spec_for(one, dataset, spec)) for one in dataset.variables),
            coordinates=tuple(encoded(one, OutputSpec()) for one in unchunked),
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

    def reviewed(self, compares_coordinates: bool) -> tuple[StoredDataset, Changes]:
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
        self.updated_groups = {}
        if store and self.image and not self.levels:
            results = zip(dataset.variables, self.results, strict=False)
            if attributes := updated_image(
                store, self.image, [own.replace(name=one.name) for one, own in results]
            ):
                self.updated_groups[self.image] = attributes
        # The levels of an image have the same names for axes of other lengths, and no coordinates.
        is_level = bool(self.image or self.levels) or all(
            one.base_name.isdigit() for one in dataset.variables
        )
        if is_level and entries and not any(entry.is_coordinate for entry in entries):
            with notices.muted():
                dataset = relinked(dataset.replace(coordinates=()))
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
                    write = self.tile_writer(self._create(draft, variable), draft, variable)
                    self.writers.append(Writer(write, scope=Scope.CLUSTER, holds_lock=True))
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

    def tile_writer(self, array: Any, draft: str, variable: StoredArray) -> Callable[[Box, Array], None]:
        """Return what writes the tiles of an array that has been created in the draft."""
        original = None if self.destination.spec.codec else identical_array(array, variable.array)
        return TileWriter(array, draft + variable.name, original).run

    def _reviewed_again(self, drafted: StoredDataset) -> Changes:
        """Return the changes for a store that another program has added to while the arrays were drafted."""
        root = self._root()
        with notices.muted():
            dataset, changes = self.reviewed(compares_coordinates=True)
        is_other_format = self.in_group and root is not None and root.metadata.zarr_format != self.zarr_format
        if is_other_format or [one.dims for one in dataset.members] != [one.dims for one in drafted.members]:
            raise self.changed_by_another()
        return changes

    def _create(self, draft: str, variable: StoredArray) -> Any:
        with suppress(WincliError):
            # The readers of the array that is replaced may know no other names for its chunks.
            if self.has_content and (old := ZarrStore(self.path).find(variable.name)):
                keys: dict[str, Any] = {
                    "chunk_keys": old.encoding.chunk_keys,
                    "zarr_format": old.encoding.zarr_format,
                }
                variable = variable._replace(encoding=variable.encoding._replace(**keys))
        is_named = any(variable.dims) or (self.in_group and not variable.dims)
        return create_array(
            draft + variable.name, variable, self.zarr_format, is_named, bool(self.image or self.levels)
        )

    def _commit(self, draft: str, dataset: StoredDataset, names: list[str], changes: Changes) -> None:
        for path in (
            sorted({*map(posixpath.dirname, names), *dataset.groups, *self.updated_groups})
            if self.in_group
            else ()
        ):
            group = zarr.open_group(
                draft, mode="a", path=path.strip("/"), zarr_format=self.zarr_format, use_consolidated=False
            )
            group.attrs.update(as_json(dict(self.updated_groups.get(path) or dataset.groups.get(path, {}))))
        if self.in_group and self.has_content:
            commit.add_arrays(
                self.drafts, draft, self.path, names, changes.stale, as_json(self.updated_groups)
            )
            return
        if self.in_group:
            zarr.consolidate_metadata(draft)
        commit.replace_store(self.drafts, draft, self.path)


def _without_hidden_names(dataset: StoredDataset) -> StoredDataset:
    def shown(name: str) -> str:
        return re.sub(r"(^|/)(?:\.|(?=zarr\.json(?:/|$)))", r"\1_", name)

    names = {one.base_name: shown(one.base_name) for one in dataset.members}

    if len({shown(one.name) for one in dataset.members}) < len({one.name for one in dataset.members}):
        raise UsageError(
            "In Zarr a leading dot becomes _, and two names would then be one. Pick with --vars."
        )

    def renamed(one: StoredArray) -> StoredArray:
        if shown(one.name) != one.name:
            notices.note(f"Zarr keeps such names to itself, so {one.name} becomes {shown(one.name)}.")
        return one._replace(
            name=shown(one.name),
            dims=tuple(names.get(str(dim), dim) for dim in one.dims),
            attributes=with_references(one.attributes, lambda name: names.get(name, name)),
        )

    return dataset.mapped(renamed).replace(groups={shown(path): one for path, one in dataset.groups.items()})


def _layout(variable: StoredArray) -> Layout:
    chunks = variable.encoding.shards or variable.encoding.chunks or None
    return Layout(variable.array.shape, variable.array.dtype.itemsize, chunks)
