"""Gzip and shuffle, done here: libdeflate is much faster than HDF5's zlib, and runs in any worker."""

from math import prod

import deflate
import numpy as np

from wincli.arrays import Array, DType
from wincli.geometry.boxes import Shape


def decode_chunk(stored: bytes, shape: Shape, dtype: DType, gzipped: bool, shuffled: bool) -> Array:
    """Raises ValueError for a damaged chunk."""
    try:
        data = np.frombuffer(
            deflate.zlib_decompress(stored, prod(shape) * dtype.itemsize) if gzipped else stored, np.uint8
        )
    except deflate.DeflateError as error:
        raise ValueError("it doesn't inflate") from error
    if shuffled and dtype.itemsize > 1:
        planes = data.reshape(dtype.itemsize, -1)
        if dtype.itemsize == 2:
            # Arithmetic on whole planes is vectorized, where interleaving bytes is not.
            pairs = planes[1].astype("<u2")
            pairs <<= 8
            pairs |= planes[0]
            data = pairs.view(np.uint8)
        else:
            data = np.empty_like(data)
            for place, plane in enumerate(planes):
                data[place :: dtype.itemsize] = plane
    return data.view(dtype).reshape(shape)


def encode_chunk(chunk: Array, level: int, shuffle: bool) -> bytes:
    data = chunk.reshape(-1).view(np.uint8)
    if shuffle:
        data = np.ascontiguousarray(data.reshape(-1, chunk.itemsize).T)
    return bytes(deflate.zlib_compress(data, level))
