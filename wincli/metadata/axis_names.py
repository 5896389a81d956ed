"""What the name of a dimension says about its axis."""

import re

# The pictures of an MRC stack.
IMAGE_DIM = "image"
# In OME's order, each with the names that mean it. tifffile's `s` is a pixel's colours or a GeoTIFF's bands.
AXIS_NAMES = {
    "t": ("t", "time", IMAGE_DIM),
    "c": ("c", "channel", "s"),
    "z": ("z",),
    "y": ("y", "lat", "latitude"),
    "x": ("x", "lon", "longitude"),
}


def axis_letter(dim: str | None) -> str | None:
    return next((letter for letter, names in AXIS_NAMES.items() if str(dim).lower() in names), None)


def is_spatial(dim: str | None) -> bool:
    return axis_letter(dim) not in ("t", "c")


def is_nameless(dim: str | None) -> bool:
    """Writers that need a name make one up."""
    return not dim or bool(re.fullmatch(r"(phony_)?dim_\d+", dim))
