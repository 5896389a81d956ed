"""The range of values over which a picture spreads its colours."""

from typing import Any

import numpy as np

from wincli.arrays import Array


def contrast(finite: Array, limits: tuple[float | None, float | None] = (None, None)) -> tuple[Any, Any]:
    """Return the 1st and the 99th percentile, so that a hot pixel blanks nothing, or else the given limits.

    Where nearly all cells are alike, as in a sparse mask, the rest are what there is to see.
    """
    if not finite.size:
        finite = np.zeros(1)
    places = [finite.size // 100, finite.size - 1 - finite.size // 100]
    low, high = np.partition(finite, places)[places]
    low, high = (finite.min(), finite.max()) if low == high else (low, high)
    low, high = (own if limit is None else limit for own, limit in zip((low, high), limits, strict=True))
    return (low, high) if low <= high else (low, low) if limits[1] is None else (high, high)
