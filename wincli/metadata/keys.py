"""Picking attributes by name, and what single ones say."""

from collections.abc import Mapping
from typing import Any


def without_keys(attributes: Mapping[str, Any], *keys: str) -> dict[str, Any]:
    return {key: value for key, value in attributes.items() if key not in keys}


def only_keys(attributes: Mapping[str, Any], *keys: str) -> dict[str, Any]:
    return {key: value for key, value in attributes.items() if key in keys}


def counts_since_a_date(attributes: Mapping[str, Any]) -> bool:
    return " since " in str(attributes.get("units"))


def spells_dates(attributes: Mapping[str, Any]) -> bool:
    """As CDO's absolute time does, in which 20000131 is followed by 20000201."""
    return " as %Y%m" in str(attributes.get("units"))


def is_declared_unsigned(attributes: Mapping[str, Any]) -> bool:
    return str(attributes.get("_Unsigned")).lower() == "true"
