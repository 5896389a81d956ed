"""Telling latitudes and longitudes among coordinates."""

import re
from typing import Literal

from wincli.metadata.dataset import Variable

_KINDS: dict[Literal["latitude", "longitude"], str] = {"latitude": "n(orth)?", "longitude": "e(ast)?"}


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
