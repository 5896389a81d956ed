"""The catalogue of an HDF5 file: its groups, links and datasets."""

import operator
import posixpath
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext, suppress
from typing import Any

import h5py

from wincli import notices
from wincli.conventions.markers import split_marker
from wincli.conventions.spacing import has_exact
from wincli.errors import WincliError
from wincli.formats.address import Address
from wincli.formats.container import BARE_DIMENSION, NOT_A_COORDINATE, Companion, Container, Entry
from wincli.formats.hdf5 import conventions, nexus, records
from wincli.formats.hdf5.access import Names, opened, own_name, reason
from wincli.formats.hdf5.array import open_array
from wincli.formats.hdf5.headers import UNREADABLE, attributes_of, describe
from wincli.formats.strings import FixedWidth
from wincli.formats.tree import Subgroup, walk
from wincli.sources import Source

# For cells and objects.
_MATLAB_STORES = ("#refs#", "#subsystem#")


class Hdf5File(Container):
    _file: h5py.File | None = None
    _kept: "_Members | None" = None

    @contextmanager
    def kept_open(self) -> Iterator[None]:
        with opened(self.path) as self._file:
            self._kept = _Members()
            try:
                yield
            finally:
                self._file = self._kept = None

    @contextmanager
    def _opened(self) -> Iterator[h5py.File]:
        with opened(self.path) if self._file is None else nullcontext(self._file) as file:
            try:
                yield file
            except UNREADABLE as error:
                if isinstance(error, WincliError):
                    raise
                raise WincliError(
                    f"{self.path} is damaged ({reason(error)}). Restore it from a good copy."
                ) from error

    def entries(self, group: str = "/") -> list[Entry]:
        # Remarks on odd attributes matter only for the array in use.
        with notices.muted(), self._opened() as file:
            root = _follow(file, group)
            if not isinstance(root, h5py.Group):
                return []
            return walk(
                Subgroup(group, root.id, handle=root),
                (self._kept or _Members()).of,
            )

    def find(self, name: str) -> Entry | None:
        name = posixpath.normpath("/" + name.strip("/"))
        with self._opened() as file:
            group = _follow(file, posixpath.dirname(name))
            if not isinstance(group, h5py.Group) or name == "/":
                return None
            found = (self._kept or _Members()).named(group, name)
            return found if isinstance(found, Entry) else None

    def group_attributes(self, group: str) -> Mapping[str, Any]:
        with self._opened() as file:
            found = _follow(file, group)
            return attributes_of(found) if isinstance(found, h5py.Group) else {}

    def groups(self, group: str) -> list[str]:
        found = [group]
        with self._opened() as file:
            file[group].visititems(
                lambda name, node: (
                    found.append(posixpath.join(group, name)) if isinstance(node, h5py.Group) else None
                )
            )
        return [path for path in found if not set(_MATLAB_STORES) & set(path.split("/"))]

    def main_name(self, group: str) -> str | None:
        with self._opened() as file, suppress(*UNREADABLE):
            return (
                nexus.signal_name(found, group) if isinstance(found := file.get(group), h5py.Group) else None
            )
        return None

    def choose(self, name: str | None) -> Entry:
        if name and (entry := self.find(name)) and entry.problem == BARE_DIMENSION:
            hidden = self.find(posixpath.join(posixpath.dirname(name), NOT_A_COORDINATE + entry.base_name))
            name = hidden.name if hidden else name
        return super().choose(name)

    def companions(self, entry: Entry) -> list[Companion]:
        """The names that a dataset gives are those of its own file and group, not of a link to it."""
        with self._opened() as file:
            dataset, name = file[entry.name], str(entry.name)
            is_external = dataset.file != file
            while isinstance(link := file.get(name, getlink=True), h5py.SoftLink) and not is_external:
                name = posixpath.normpath(posixpath.join(posixpath.dirname(name), link.path))
            home = (
                Address(dataset.file.filename, own_name(dataset)) if is_external else Address(self.path, name)
            )
        if is_external:
            return Hdf5File(home.path).companions(entry._replace(name=home.name))
        # NeXus puts the axes beside the link.
        return (name != entry.name and super().companions(entry._replace(name=name))) or super().companions(
            entry
        )

    def stored(self, dataset: h5py.Dataset, entry: Entry) -> Source:
        array = open_array(dataset, self.address(entry.name))
        return FixedWidth(array) if array.dtype.hasobject else array

    def array(self, entry: Entry) -> Source:
        if "MATLAB_class" in entry.attributes and len(entry.shape) > 1:
            notices.note(
                f"Axes are in HDF5's order; MATLAB shows them reversed, "
                f"as {'x'.join(map(str, entry.shape[::-1]))}."
            )
        with self._opened() as file:
            array = conventions.as_meant(self.stored(file[entry.name], entry), entry, file[entry.name])
        if any(map(operator.gt, entry.shape, array.shape)):
            marker = split_marker(entry.attributes, array.dtype)[1]
            return records.Extended(array, tuple(map(max, entry.shape, array.shape)), marker)
        return array


def _follow(group: h5py.Group, name: str) -> Any:
    try:
        return group.get(name)
    except UNREADABLE:  # a loop of links
        return None


class _Members:
    """Describing one takes long, and opening a dataset asks for each several times."""

    def __init__(self) -> None:
        self.names, self.found = Names(), dict[str, tuple[Entry | Subgroup | None, notices.Notices]]()

    def named(self, group: h5py.Group, name: str) -> Entry | Subgroup | None:
        if name not in self.found:
            with notices.collect() as said:
                self.found[name] = _member(group, posixpath.basename(name), name, self.names), said
        notices.repeat(self.found[name][1])
        return self.found[name][0]

    def of(self, parent: Subgroup) -> Iterator[Entry | Subgroup]:
        for place, key in enumerate(parent.handle):
            is_listed = isinstance(key, str) and key not in _MATLAB_STORES
            if is_listed and (found := self.named(parent.handle, posixpath.join(parent.name, key))):
                yield found._replace(place=place) if isinstance(found, Entry) else found


def _member(group: h5py.Group, key: str, name: str, names: Names) -> Entry | Subgroup | None:
    link = group.get(key, getlink=True)
    found = _follow(group, key)
    if isinstance(found, h5py.Dataset):
        entry = conventions.with_minc_scaling(
            conventions.with_imaris_grid(describe(found, name, names), found), found
        )
        return entry if has_exact(entry.attributes) else _with_nexus_axes(entry, found, group)
    if found is None and isinstance(link, h5py.SoftLink | h5py.ExternalLink):
        target = Address(link.filename, link.path) if isinstance(link, h5py.ExternalLink) else link.path
        return Entry(name, problem=f"a dangling link to {target}, which is missing")
    if found is None and link is not None:
        return Entry(name, problem="damaged: its header can't be read")
    if isinstance(found, h5py.Group) and "MATLAB_sparse" in found.attrs:
        return Entry(name, problem="a sparse MATLAB matrix; save it with full()")
    is_link = not isinstance(link, h5py.HardLink)
    return Subgroup(name, found.id, is_link, found) if isinstance(found, h5py.Group) else None


def _with_nexus_axes(entry: Entry, dataset: h5py.Dataset, group: h5py.Group) -> Entry:
    dims = () if entry.problem else nexus.axis_names(dataset, group, entry.base_name)
    if not any(dims) or len(dims) != len(entry.shape):
        return entry
    if any(entry.dims):  # as wincli writes them, and then the attribute says where the names came from
        return entry._replace(has_nexus_axes="axes" in entry.attributes and dims == entry.dims)
    attributes = {"axes": ":".join(dim or "." for dim in dims), **entry.attributes}
    scales = tuple(dim and posixpath.join(posixpath.dirname(entry.path), dim) for dim in dims)
    return entry._replace(dims=dims, scales=scales, attributes=attributes, has_nexus_axes=True)
