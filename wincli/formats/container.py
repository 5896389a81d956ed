"""What files that hold several arrays have in common: a catalogue, choosing from it, and coordinates."""

import posixpath
import shlex
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from wincli import notices
from wincli.arrays import DType
from wincli.errors import UsageError, WincliError, nearest
from wincli.formats.address import Address
from wincli.geometry.boxes import Shape
from wincli.metadata.attributes import linked_names
from wincli.metadata.dataset import Dataset, Encoding, Variable, places
from wincli.sources import Source
from wincli.staging.workspace import Workspace
from wincli.wording import shorten

_MOST_LISTED = 30
_NEWLINE = "\n", "\\n"


class Entry(NamedTuple):
    """An array as its header describes it, or why it can't be read."""

    name: str | None
    shape: Shape = ()
    dtype: DType | None = None
    dims: tuple[str | None, ...] = ()
    attributes: Mapping[str, Any] = {}
    encoding: Encoding = Encoding()
    filters: tuple[str, ...] = ()
    stored_bytes: int | None = None
    # Completes "NAME is ...".
    problem: str | None = None
    # The coordinate that the file attaches to each axis, if it does.
    scales: tuple[str | None, ...] = ()
    # Whether its first axis is an unlimited dimension, of which other variables may hold only the start.
    grows: bool = False

    @property
    def base_name(self) -> str:
        return posixpath.basename(self.name or "")

    @property
    def is_coordinate(self) -> bool:
        return self.dims[:1] == (self.base_name,) and (len(self.dims) == 1 or self.dtype == "S1")


class Container:
    def __init__(self, path: str, workspace: Workspace | None = None) -> None:
        self.path, self.workspace = path, workspace

    def entries(self, group: str = "/") -> list[Entry]:
        """Those under `group`, if there is one of that name, and perhaps others."""
        raise NotImplementedError

    def entries_around(self, *names: str | None) -> list[Entry]:
        """All, including those at and beside these even if they lie behind several links."""
        groups = sorted({"/", *(posixpath.dirname(f"/{(name or '').strip('/')}") for name in names)})
        return list({entry.name: entry for group in groups for entry in self.entries(group)}.values())

    def find(self, name: str) -> Entry | None:
        raise NotImplementedError

    def array(self, entry: Entry) -> Source:
        raise NotImplementedError

    def choose(self, name: str | None) -> Entry:
        """The entry of this name or, for the file or a group, its only array."""
        entry = None if name is None else self.find(name)
        if entry is None:
            entries = self.entries_around(name)
            group = f"/{(name or '').strip('/')}/".replace("//", "/")
            inside = [entry for entry in entries if f"/{str(entry.name).lstrip('/')}".startswith(group)]
            if name and not inside:
                names = [str(entry.name) for entry in entries]
                alike = [entry.name for entry in entries if entry.base_name == posixpath.basename(name)]
                hint = f" Did you mean {alike[0]}?" if alike else nearest(name, names)
                raise WincliError(f"{self.path} has no array {name}.{hint} It holds:{self._listing(entries)}")
            usable = [entry for entry in inside if not entry.problem]
            candidates = [entry for entry in main_arrays(inside) if not entry.problem] or usable or inside
            if not candidates:
                raise WincliError(f"{self.path} holds no arrays. Check that it is the right file.")
            if len(candidates) > 1:
                raise UsageError(
                    f"{Address(self.path, name)} holds several arrays. Name one:{self._listing(candidates)}"
                )
            entry = candidates[0]
        if entry.problem:
            raise WincliError(f"{Address(self.path, entry.name)} is {entry.problem}.")
        return entry

    def _listing(self, entries: list[Entry]) -> str:
        lines = [
            f"\n  {shlex.quote(str(Address(self.path, entry.name))).replace(*_NEWLINE)}  "
            f"{entry.problem or f'{entry.shape} {shorten(str(entry.dtype))}'}"
            for entry in entries[:_MOST_LISTED]
        ]
        if len(entries) > _MOST_LISTED:
            lines.append(f"\n  and {len(entries) - _MOST_LISTED} more, which `wincli info` lists")
        return "".join(lines) or " nothing."

    def variable(self, entry: Entry) -> Variable:
        dims = entry.dims or (None,) * len(entry.shape)
        # Where NetCDF keeps a variable that has the name of a dimension but is not its coordinate.
        name, label = entry.base_name.removeprefix("_nc4_non_coord_"), str(Address(self.path, entry.name))
        encoding = entry.encoding._replace(has_dims=any(dims))
        return Variable(self.array(entry), name, dims, entry.attributes, encoding, label)

    def dataset(self, entry: Entry) -> Dataset:
        return Dataset((self.variable(entry),), self.coordinates(entry), posixpath.dirname(entry.name or ""))

    def coordinates(self, entry: Entry) -> tuple[Variable, ...]:
        coordinates = []
        for companion in self._companions(entry):
            try:
                coordinate = self.variable(companion)
                if coordinate.array.shape != companion.shape:
                    coordinate = coordinate._replace(array=coordinate.array.corner(companion.shape))
                coordinates.append(coordinate)
            except WincliError as error:
                notices.warn(f"A coordinate is left out. {error}")
        return tuple(coordinates)

    def _companions(self, entry: Entry) -> Iterator[Entry]:
        """Coordinates, and whatever they or the array name, as far as their shapes fit."""
        sizes = {dim: size for dim, size in zip(entry.dims, entry.shape, strict=False) if dim}
        scales = entry.scales or entry.dims
        wanted = [scale or dim for scale, dim in zip(scales, entry.dims, strict=True)] + linked_names(
            entry.attributes
        )
        seen = {entry.base_name, None}
        for name in wanted:
            found = self.near(entry.name, name) if name else None
            if found is None or found.problem or found.base_name in seen:
                continue
            if name in (*entry.scales, *entry.dims) and len(found.shape) == 1:
                found = found._replace(dims=(entry.dims[scales.index(name)] if name in scales else name,))
            dims = found.dims or (None,) * len(found.shape)
            if found.grows and dims[0] in sizes:
                found = found._replace(shape=(min(found.shape[0], sizes[dims[0]]), *found.shape[1:]))
            if all(dim and sizes.get(dim, size) == size for dim, size in zip(dims, found.shape, strict=True)):
                seen.add(found.base_name)
                wanted += linked_names(found.attributes)
                yield found
            elif name in (*entry.scales, *linked_names(entry.attributes)):
                notices.note(f"{found.name} is not carried along, since its axes don't match the array's.")

    def near(self, owner: str | None, name: str) -> Entry | None:
        return next(filter(None, map(self.find, places(owner or "", name))), None)


def main_arrays(entries: list[Entry]) -> list[Entry]:
    """Those that are neither coordinates nor named by another's attributes."""
    names = {entry.name for entry in entries}
    helpers = {scale for entry in entries for scale in entry.scales if scale}
    for entry in entries:
        for link in linked_names(entry.attributes):
            helpers.update([place for place in places(entry.name or "", link) if place in names][:1])
    return [entry for entry in entries if not entry.is_coordinate and entry.name not in helpers]
