"""Units of length and of time, as imaging formats spell them."""

from functools import lru_cache

# By UDUNITS' name, as OME-Zarr has it: the size in metres or seconds, and other spellings, OME-TIFF's first.
LENGTHS = {
    "picometer": (1e-12, ("pm",)),
    "angstrom": (1e-10, ("\u00c5", "\u212b", "A", "\\u00C5")),
    "nanometer": (1e-9, ("nm",)),
    "micrometer": (1e-6, ("\u00b5m", "\u03bcm", "um", "micron", "\\u00B5m")),
    "millimeter": (1e-3, ("mm",)),
    "centimeter": (1e-2, ("cm",)),
    "inch": (0.0254, ("in", "inches")),
    "meter": (1.0, ("m",)),
    "kilometer": (1e3, ("km",)),
}
DURATIONS = {
    "nanosecond": (1e-9, ("ns",)),
    "microsecond": (1e-6, ("\u00b5s", "us")),
    "millisecond": (1e-3, ("ms", "msec")),
    "second": (1.0, ("s", "sec")),
    "minute": (60.0, ("min",)),
    "hour": (3600.0, ("h", "hr")),
    "day": (86400.0, ("d",)),
}
_UNITS = LENGTHS | DURATIONS


def unit_name(given: object) -> str | None:
    """Return the usual name of a known unit, None for pixels, and any other as it is."""
    return _usual_name(str(given or "").strip())


@lru_cache
def _usual_name(text: str) -> str | None:
    plain = text.lower().removesuffix("s").replace("metre", "meter")
    known = (
        name
        for name, (_, others) in _UNITS.items()
        if text in others or plain in (name, *(one for one in others if one[2:]))
    )
    return next(known, None if plain in ("", "pixel") else text)


def symbol(unit: str) -> str:
    return _UNITS[unit][1][0]


def ratio(unit: str | None, other: str) -> float | None:
    """How many of the other unit make one of this, if they are of one kind."""
    kind = LENGTHS if other in LENGTHS else DURATIONS
    return float(f"{kind[unit][0] / kind[other][0]:.12g}") if unit in kind and other in kind else None
