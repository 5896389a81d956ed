"""The formats. Each is loaded only when it is used."""

import os
from collections.abc import Callable
from importlib import import_module
from typing import Any, NamedTuple

from wincli.errors import missing_extra

_HDF5_SIGNATURE = b"\x89HDF\r\n\x1a\n"
NPY_SIGNATURE = b"\x93NUMPY"
# Enough of a file's start to tell its format.
HEAD_BYTES = 512


class Format(NamedTuple):
    name: str
    suffixes: tuple[str, ...]
    # Classes under `wincli.formats`: a Sink, and a Container for what `recognises(path, head)`.
    sink: str
    reader: str = ""
    recognises: Callable[[str, bytes], bool] | None = None
    holds_several: bool = False
    keeps_metadata: bool = False
    # The extra that it needs, and the library that it brings.
    extra: tuple[str, str] | None = None
    is_folder: bool = False
    is_text: bool = False

    def load(self, name: str, need: str) -> Any:
        if self.extra:
            try:
                import_module(self.extra[1])
            except ImportError:
                raise missing_extra(need, self.extra[0]) from None
        module, _, attribute = name.rpartition(".")
        return getattr(import_module(f"wincli.formats.{module}"), attribute)


def _starts_with(*signatures: bytes) -> Callable[[str, bytes], bool]:
    return lambda path, head: head.startswith(signatures)


def _is_hdf5(path: str, head: bytes) -> bool:
    """The signature may follow a user block, as MATLAB's does."""
    if not head:
        return False
    with open(path, "rb") as file:
        offsets = (512 << n for n in range((os.path.getsize(path) // 512).bit_length()))
        return any(os.pread(file.fileno(), 8, offset) == _HDF5_SIGNATURE for offset in (0, *offsets))


def _is_zarr(path: str, head: bytes) -> bool:
    return any(os.path.exists(os.path.join(path, name)) for name in ("zarr.json", ".zarray", ".zgroup"))


_IS_CLASSIC = _starts_with(b"CDF\x01", b"CDF\x02", b"CDF\x05")
_HDF5_SUFFIXES = (".h5", ".hdf5", ".hdf", ".he5", ".nxs")
FORMATS = {
    row.name: row
    for row in (
        Format("npy", (".npy",), "npy.NpySink", "npy.NpyFile", _starts_with(NPY_SIGNATURE)),
        Format("npz", (".npz",), "npz.NpzSink", "npz.NpzFile", _starts_with(b"PK"), True),
        Format("h5", _HDF5_SUFFIXES, "hdf5.sink.Hdf5Sink", "hdf5.catalogue.Hdf5File", _is_hdf5, True, True),
        Format("nc", (".nc", ".nc4"), "netcdf.sink.NetcdfSink", holds_several=True, keeps_metadata=True),
        Format(
            "zarr",
            (".zarr",),
            "zarr.sink.ZarrSink",
            "zarr.catalogue.ZarrStore",
            _is_zarr,
            True,
            True,
            ("zarr", "zarr"),
            True,
        ),
        Format("cdf", (), "", "netcdf.classic.ClassicFile", _IS_CLASSIC, True, True, ("netcdf", "netCDF4")),
        Format("csv", (".csv",), "text.TextSink", is_text=True),
        Format("json", (".json",), "text.TextSink", is_text=True),
    )
}
BY_SUFFIX = {suffix: row for row in FORMATS.values() for suffix in row.suffixes}

_FOREIGN = {
    (b"\x0e\x03\x13\x01",): "an HDF4 file. Convert it with: h4toh5 IN.hdf OUT.h5",
    (b"MATLAB 5.0",): "a MATLAB 5 file. Save it in MATLAB with -v7.3, or use scipy.io.loadmat and numpy.save",
    (b"II*\0", b"MM\0*", b"II+\0"): "a TIFF image. Convert it with tifffile.imread and numpy.save",
    (b"\x89PNG", b"\xff\xd8\xff"): "a PNG or JPEG image. Convert it with imageio.imread and numpy.save",
    (b"GRIB",): "a GRIB file. Convert it with: cdo -f nc4 copy IN OUT.nc",
    (b"\x1f\x8b",): "gzip-compressed. Unpack it with gunzip, or pipe it: zcat IN.npy.gz | wincli ... -",
    tuple(bytes((0x80, n)) for n in range(2, 6)): "a pickle, which is never loaded. Save it with numpy.save",
    (b"version https://git-lfs",): "a Git LFS pointer. Fetch the real file with: git lfs pull",
}


def head_of(path: str) -> bytes:
    if os.path.isdir(path):
        return b""
    with open(path, "rb") as file:
        return file.read(HEAD_BYTES)


def format_of(path: str) -> Format | None:
    """By its content."""
    head = head_of(path)
    return next((row for row in FORMATS.values() if row.recognises and row.recognises(path, head)), None)


def foreign_kind(head: bytes) -> str | None:
    """What a file is that wincli doesn't read, and then the remedy."""
    return next((kind for signatures, kind in _FOREIGN.items() if head.startswith(signatures)), None)
