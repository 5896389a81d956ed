"""Kernels allocate their temporaries freely, which is cheap only if freed memory stays in the process."""

import numpy as np


def keep_freed_memory() -> None:
    """glibc serves blocks from its heap, without page faults, up to the largest size it has seen freed."""
    np.empty(30 * 2**20, np.uint8)
    # This one lies in the heap, for which NumPy then asks the system for huge pages.
    np.empty(29 * 2**20, np.uint8)
