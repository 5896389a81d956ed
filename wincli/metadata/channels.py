"""The channels of an image, which are measured apart, and the attributes that describe each."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from wincli import notices
from wincli.geometry.boxes import MOST_CHANNELS
from wincli.metadata.axis_names import axis_letter
from wincli.metadata.dataset import Variable
from wincli.metadata.keys import without_keys

# A list of names, and OME-Zarr's names, colours and contrast limits.
NAMES, DISPLAY = "channel_names", "omero"


def channel_axis(variable: Variable) -> int | None:
    return next((axis for axis, dim in enumerate(variable.dims) if axis_letter(dim) == "c"), None)


def may_be_colour(variable: Variable) -> bool:
    """Whether a last axis without a name is as short as that of a colour image."""
    shape = variable.array.shape
    return len(shape) > 2 and not variable.dims[-1] and 1 < shape[-1] <= MOST_CHANNELS < min(shape[-3:-1])


def of_display(display: Any) -> dict[str, Any]:
    """The attributes for an image's `omero`."""
    channels = display.get("channels") if isinstance(display, dict) else None
    if not (isinstance(channels, list) and all(isinstance(one, dict) for one in channels)):
        return {}
    names = [one.get("label") for one in channels]
    return {DISPLAY: display} | ({NAMES: list(map(str, names))} if names and all(names) else {})


def channel_names(variable: Variable) -> list[str] | None:
    names = np.ravel(variable.attributes.get(NAMES, ())).astype(str).tolist()
    return names if len(names) == _count(variable) else None


def display(variable: Variable) -> Mapping[str, Any] | None:
    found = of_display(variable.attributes.get(DISPLAY)).get(DISPLAY)
    return found if found and len(found["channels"]) == _count(variable) else None


def _count(variable: Variable) -> int:
    axis = channel_axis(variable)
    return 1 if axis is None else variable.array.shape[axis]


def without_default_planes(attributes: Mapping[str, Any], letters: Iterable[str | None]) -> dict[str, Any]:
    """The plane that a viewer opens at is no longer the same along these axes, and may not exist."""
    shown = attributes.get(DISPLAY)
    if not (isinstance(shown, dict) and isinstance(shown.get("rdefs"), dict)):
        return dict(attributes)
    defaults = without_keys(shown["rdefs"], *(f"default{str(letter).upper()}" for letter in letters))
    return {**attributes, DISPLAY: {**shown, "rdefs": defaults}}


def without_channels(attributes: Mapping[str, Any]) -> dict[str, Any]:
    if {NAMES, DISPLAY} & set(attributes):
        notices.note("The channels have changed, so their names and colours are left out.")
    return without_keys(attributes, NAMES, DISPLAY)
