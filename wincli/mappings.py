"""Picking entries of a dictionary, such as attributes, by name."""

from collections.abc import Mapping
from typing import Any


def without_keys(attributes: Mapping[str, Any], *keys: str) -> dict[str, Any]:
    return {key: value for key, value in attributes.items() if key not in keys}


# The default of a field that holds a mapping. Nothing changes one of those in place.
NOTHING: Mapping[str, Any] = {}


def only_keys(attributes: Mapping[str, Any], *keys: str) -> dict[str, Any]:
    return {key: value for key, value in attributes.items() if key in keys}
