"""Which kernels run: the fastest that were built and that the processor has, unless WINCLI_KERNELS says."""

import os
from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING

from wincli.errors import WincliError
from wincli.specs import parsing

if TYPE_CHECKING:
    from wincli.kernels.interface import Extension

VARIABLE = "WINCLI_KERNELS"
# The fastest first.
NAMES = ("avx2", "baseline", "numpy")


def kernels_name() -> str:
    return _choose(os.environ.get(VARIABLE))


def extension() -> "Extension | None":
    return _load(kernels_name())


def lacks_extension() -> bool:
    """Whether NumPy's kernels run for want of any others."""
    return not os.environ.get(VARIABLE) and not extension()


@cache
def _choose(forced: str | None) -> str:
    if not forced:
        return next(filter(_can_run, NAMES))
    name = parsing.choice(forced, VARIABLE, NAMES)
    if not _can_run(name):
        usable = " or ".join(filter(_can_run, NAMES))
        raise WincliError(f"{VARIABLE}={name}: those kernels weren't built, or can't run here. Use {usable}.")
    return name


def _can_run(name: str) -> bool:
    if name == "avx2" and not ((baseline := _load("baseline")) and baseline.has_avx2()):
        return False
    return name == "numpy" or _load(name) is not None


@cache
def _load(name: str) -> "Extension | None":
    try:
        return None if name == "numpy" else import_module(f"wincli.kernels.native.{name}")
    except ImportError:
        return None
