"""Adding an array, with its dimensions and coordinates, to a group that already holds others."""

import posixpath
import re
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from wincli import notices
from wincli.errors import WincliError
from wincli.metadata.attributes import linked_names
from wincli.metadata.variable import Variable
from wincli.storage.container import Container, Entry, main_arrays
from wincli.storage.output import Output


class Changes(NamedTuple):
    # Entries to delete first.
    stale: list[str]
    # The coordinates that the group doesn't already have.
    coordinates: list[Variable]
    # Those of the stale that nothing takes the place of.
    lost: tuple[str, ...] = ()

    def warn_of_losses(self) -> None:
        if self.lost:
            notices.warn(f"Dropped from the output with the old coordinates: {', '.join(self.lost)}.")


def plan_changes(
    output: Output,
    container: Container | None,
    entries: list[Entry],
    coordinates: tuple[Variable, ...],
    sizes: Mapping[str, int],
) -> Changes:
    """What must go and come. `sizes` are the dimensions that the result will share with the group.

    Refuses to change anything that another variable uses, and without --force to change anything at all.
    """
    name, path = output.address.name or "/", output.address.path
    group = posixpath.dirname(name)
    for entry in entries:
        if name.startswith(f"{entry.name}/") or str(entry.name).startswith(f"{name}/"):
            kind = "an array, not a group" if name.startswith(f"{entry.name}/") else "a group of other arrays"
            raise WincliError(f"{path}:{min(name, str(entry.name), key=len)} is {kind}. Choose another name.")
    beside = {entry.base_name: entry for entry in entries if posixpath.dirname(entry.name or "") == group}
    others = [entry for entry in main_arrays(entries) if entry.name != name]
    others += [entry for entry in entries if posixpath.dirname(entry.name or "") != group]
    # A variable uses the coordinates of its own group, and of those above unless its own has their name.
    names = {entry.name for entry in entries}

    def users(used: str) -> list[Entry]:
        own = posixpath.join(group, used)
        return [
            other
            for other in others
            if own in (other.name, *other.scales)
            or (
                used in (*other.dims, *linked_names(other.attributes))
                and str(other.name).startswith(group.rstrip("/") + "/")
                and (
                    posixpath.dirname(str(other.name)) == group
                    or posixpath.join(posixpath.dirname(str(other.name)), used) not in names
                )
            )
        ]

    stale: set[str] = set()

    def replace(used: str, what: str, why: str = "") -> None:
        bounded = [entry.base_name for entry in beside.values() if used in linked_names(entry.attributes)]
        if found := [user for key in (used, *bounded) for user in users(key)]:
            if posixpath.join(group, used) == name:
                raise WincliError(
                    f"{output.address} names a {what} that {found[0].name} uses. Choose another name."
                )
            raise WincliError(
                f"The result needs another {what} {used} than the one in {path}{why}, which "
                f"{found[0].name} uses. "
                f"Write to a new file, or to a group of its own: {path}:/GROUP/{posixpath.basename(name)}"
            )
        output.require_force(
            output.address if posixpath.basename(name) in beside else f"The {what} {used} in {path}"
        )
        stale.update({used} & set(beside))
        # What lies along a dimension describes the old one, and NetCDF can't open a file that outlives it.
        for key, entry in beside.items():
            if used in entry.dims and key not in stale:
                replace(key, "coordinate")

    if old := beside.get(posixpath.basename(name)):
        if old.is_coordinate or (old not in main_arrays(entries) and users(old.base_name)):
            replace(old.base_name, "coordinate")
        output.require_force(output.address)
        stale.add(old.base_name)
    for entry in beside.values():
        for dim, size in zip(entry.dims, entry.shape, strict=False):
            if dim and sizes.get(dim, size) != size:
                replace(dim, "dimension")
    for coordinate in coordinates:
        key = str(coordinate.meta.name)
        # One in a group above counts too: the new one would hide it from the variables of this group.
        old = container.near(name, key) if container and key not in stale else None
        is_shared = old and (key in beside or (users(key) and not old.problem))
        if container and old and is_shared and (difference := _difference(container, old, coordinate)):
            replace(key, "coordinate", f" (they differ in {difference})")
    fresh = [one for one in coordinates if one.meta.name in stale or one.meta.name not in beside]
    written = {posixpath.basename(name), *(one.meta.name for one in fresh)}
    lost = tuple(key for key in sorted(stale) if key not in written and not beside[key].problem)
    return Changes([posixpath.join(group, key) for key in sorted(stale)], fresh, lost)


def _difference(container: Container, entry: Entry, coordinate: Variable) -> str | None:
    if entry.problem or entry.shape != coordinate.array.shape:
        return "values"
    ours = coordinate.meta.attributes
    for key in ("units", "calendar", "scale_factor", "add_offset") if entry.shape else ours:
        if _meaning(entry.attributes.get(key)) != _meaning(ours.get(key)):
            return key
    stored = container.array(entry)
    floats = stored.dtype.kind == coordinate.array.dtype.kind == "f"
    slabs = coordinate.array.slabs()
    are_equal = all(np.array_equal(stored.read(box), values, equal_nan=floats) for box, values in slabs)
    return None if are_equal else "values"


def _meaning(value: object) -> list[str]:
    """xarray respells a time's origin when it saves: midnight is dropped, and a T goes before other hours."""
    words = (re.sub(r"(?<=\d)T(?=\d\d:)", " ", str(item)) for item in np.asarray(value, object).flat)
    return [re.sub(r" 00:00(:00(\.0*)?)?$", "", word) for word in words]


def named_dims(
    shape: tuple[int, ...], dims: tuple[str | None, ...], taken: Mapping[str, int]
) -> tuple[str, ...]:
    """Names for formats that need them: dim_0, dim_1 and so on, or dim_0_SIZE where that has another size."""
    names = []
    for axis, size in enumerate(shape):
        plain = f"dim_{axis}"
        names.append(
            (dims and dims[axis]) or (plain if taken.get(plain, size) == size else f"{plain}_{size}")
        )
    return tuple(map(str, names))


def dimension_sizes(entries: list[Entry]) -> dict[str, int]:
    return {dim: size for entry in entries for dim, size in zip(entry.dims, entry.shape, strict=False) if dim}


def shared_sizes(
    shape: tuple[int, ...], dims: tuple[str | None, ...], coordinates: tuple[Variable, ...]
) -> dict[str, int]:
    described = [(shape, dims), *((one.array.shape, one.meta.dims) for one in coordinates)]
    sizes: dict[str, int] = {}
    for lengths, names in described:
        for dim, size in zip(names, lengths, strict=False):
            if dim and sizes.setdefault(dim, size) != size:
                raise WincliError(
                    f"Two axes called {dim} end with different lengths. Write .npy, or treat both alike."
                )
    return sizes
