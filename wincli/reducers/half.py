"""float16 to float32 and back. NumPy converts these a value at a time, which would be most of a run."""

from functools import cache

import numpy as np

from wincli.arrays import Array, DType

# Below this, NumPy's own conversion is quicker than setting up ours.
_MANY = 2**12


def cast(values: Array, dtype: DType) -> Array:
    """`values.astype(dtype, copy=False)`."""
    if values.size >= _MANY:
        if values.dtype == np.float16 and dtype == np.float32:
            return _all_halves().take(values.view(np.uint16), mode="wrap")
        if values.dtype == np.float32 and dtype == np.float16:
            return _narrowed(values)
    return values.astype(dtype, copy=False)


@cache
def _all_halves() -> Array:
    return np.arange(2**16, dtype=np.uint16).view(np.float16).astype(np.float32)


def _narrowed(values: Array) -> Array:
    """Adding 2^13 times a value's power of two leaves its 11 leading bits, rounded, at the low end."""
    size = np.abs(values)
    if not size.max() < 65520:  # NaN, or rounds to infinity
        return values.astype(np.float16)
    power = size.view(np.int32) & 0x7F800000
    power.clip(113 << 23, 255 << 23, out=power)  # float16's subnormals share one exponent
    power += 13 << 23
    size += power.view(np.float32)
    bits = size.view(np.int32)
    power >>= 13
    bits += power
    bits -= 126 << 10
    sign = np.signbit(values).astype(np.uint16)
    sign <<= 15
    sign |= bits.astype(np.uint16)
    return sign.view(np.float16)
