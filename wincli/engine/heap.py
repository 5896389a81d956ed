"""Kernels allocate their temporaries freely, which is cheap only if freed memory stays in the process."""

import ctypes

import numpy as np

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3
_LARGEST_BLOCK = 30 * 2**20


def keep_freed_memory() -> None:
    """Overrides MALLOC_TRIM_THRESHOLD_, which Dask sets for its workers and which triples a kernel's time."""
    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):  # only glibc has it
        mallopt(_M_MMAP_THRESHOLD, _LARGEST_BLOCK)
        mallopt(_M_TRIM_THRESHOLD, 2 * _LARGEST_BLOCK)
    # This lies in the heap, for which NumPy then asks the system for huge pages.
    np.empty(_LARGEST_BLOCK - 2**20, np.uint8)
