"""Names that NetCDF allows. HDF5 would store any other, and NetCDF could then not open the file."""

import posixpath
import re
import unicodedata
from collections.abc import Collection

from wincli import notices
from wincli.metadata.attributes import with_links_renamed
from wincli.metadata.variable import Metadata

_MOST_BYTES = 255


def allowed(name: str, taken: Collection[str] = ()) -> str:
    """The name itself, or one like it that is not `taken`."""
    plain = re.sub(r"[/\x00-\x1f\x7f\ud800-\udfff]", "_", unicodedata.normalize("NFC", name).strip(" "))
    plain = re.sub(r"^(?![A-Za-z0-9_\x80-\U0010ffff])", "_", plain)
    candidate, number = _shortened(plain, _MOST_BYTES), 0
    while candidate in taken:
        number += 1
        candidate = f"{_shortened(plain, _MOST_BYTES - 8)}_{number}"
    if candidate != name:
        notices.note(f"NetCDF can't take the name {name!r} there, so it becomes {candidate!r}.")
    return candidate


def _shortened(name: str, most_bytes: int) -> str:
    return name.encode()[:most_bytes].decode(errors="ignore").rstrip(" ")


def conforming(meta: Metadata, members: Collection[str]) -> Metadata:
    """With allowed names for dimensions, coordinates and attributes.

    `members` are the groups and variables beside it that are not the coordinate of a dimension.
    """
    described = [meta, *(one.meta for one in meta.coordinates)]
    dims = [dim for one in described for dim in one.dims if dim]
    names = dict.fromkeys([*dims, *(str(one.name) for one in described[1:])])
    # A dimension is stored under its name, which only a variable that starts with that dimension can share.
    clashes = {name for one in described if (name := posixpath.basename(str(one.name))) not in one.dims[:1]}
    clashes |= set(members)
    renamed: dict[str, str] = {}
    for name in names:
        taken = {*names, *renamed.values()} - {name}
        renamed[name] = allowed(name, taken | clashes if name in dims else taken)

    def conform(one: Metadata) -> Metadata:
        attributes: dict[str, object] = {}
        for key, value in with_links_renamed(one.attributes, renamed).items():
            attributes[allowed(key, {*one.attributes, *attributes} - {key})] = value
        return one._replace(dims=tuple(dim and renamed[dim] for dim in one.dims), attributes=attributes)

    coordinates = tuple(
        one._replace(meta=conform(one.meta)._replace(name=renamed[str(one.meta.name)]))
        for one in meta.coordinates
    )
    return conform(meta)._replace(coordinates=coordinates)
