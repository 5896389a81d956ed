"""Picking attributes by name, and what single ones say."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from wincli.arrays import DType


def without_keys(attributes: Mapping[str, Any], *keys: str) -> dict[str, Any]:
    return {key: value for key, value in attributes.items() if key not in keys}


def only_keys(attributes: Mapping[str, Any], *keys: str) -> dict[str, Any]:
    return {key: value for key, value in attributes.items() if key in keys}


def counts_since_a_date(attributes: Mapping[str, Any]) -> bool:
    return " since " in str(attributes.get("units"))


def spells_dates(attributes: Mapping[str, Any]) -> bool:
    """As CDO's absolute time does, in which 20000131 is followed by 20000201."""
    return " as %Y%m" in str(attributes.get("units"))


def is_declared_unsigned(attributes: Mapping[str, Any], dtype: DType) -> bool:
    """Return whether signed integers stand for unsigned ones.

    `_Unsigned` says so or else, as CF has it, a valid range of a wider type that only unsigned values fill.
    """
    if dtype.kind != "i" or "_Unsigned" in attributes:
        return dtype.kind == "i" and str(attributes["_Unsigned"]).lower() == "true"
    limits = [attributes.get(key, 0) for key in ("valid_min", "valid_max")]
    ends = np.concatenate(
        [np.ravel(one) for one in ([attributes["valid_range"]] if "valid_range" in attributes else limits)]
    )
    if ends.dtype.kind not in "iu" or len(ends) != 2 or ends[0] < 0:
        return False
    # Writers of packed values often give the range in unpacked units, which says nothing of the sign.
    is_packed = dtype.itemsize > 1 and ("scale_factor" in attributes or "add_offset" in attributes)
    count = 256**dtype.itemsize
    return bool((count - 8 if is_packed else count // 2) <= int(ends[1]) < count)
