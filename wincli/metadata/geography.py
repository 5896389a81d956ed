"""Telling latitudes and longitudes among coordinates."""

import re
from typing import Literal
from weakref import WeakKeyDictionary

from wincli.metadata.dataset import Dataset, Variable

# A full circle, in degrees.
TURN = 360
_KINDS: dict[Literal["latitude", "longitude"], str] = {"latitude": "n(orth)?", "longitude": "e(ast)?"}


# The latitudes and longitudes of each dataset, which each of its variables asks for.
_found: WeakKeyDictionary[Dataset, list[Variable]] = WeakKeyDictionary()


def geographic_kind(coordinate: Variable | None) -> Literal["latitude", "longitude"] | None:
    """By CF's units, or else by its name if it is in degrees. A rotated grid's count too."""
    if not coordinate:
        return None
    units, name = (str(coordinate.attributes.get(key, "")).lower() for key in ("units", "standard_name"))
    for kind, direction in _KINDS.items():
        is_named = name in (kind, f"grid_{kind}") or coordinate.base_name.lower() in (kind[:3], kind)
        if re.fullmatch(f"degrees?_?{direction}", units) or (is_named and units in ("degree", "degrees", "")):
            return kind
    return None


def horizontal_coordinates(dataset: Dataset, variable: Variable) -> dict[str, Variable]:
    """Its latitude and longitude by kind, as far as it has them. Those of its own axes come first."""
    own = filter(None, (dataset.axis_coordinate(variable, dim) for dim in variable.dims))
    others = (
        one for one in _geographic_members(dataset) if set(one.dims) <= set(filter(None, variable.dims))
    )
    found: dict[str, Variable] = {}
    for one in (*own, *dataset.named_by(variable, ["coordinates"]), *others):
        if (kind := geographic_kind(one)) and one.holds_numbers and one.dims and one.name != variable.name:
            found.setdefault(kind, one)
    return found


def _geographic_members(dataset: Dataset) -> list[Variable]:
    if dataset not in _found:
        _found[dataset] = [one for one in dataset.members if one.dims and geographic_kind(one)]
    return _found[dataset]
