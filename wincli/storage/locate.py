"""From an address to its format: an input's by its content, an output's by its suffix."""

import io
import os
from typing import IO

from wincli import parsing
from wincli.errors import UsageError, WincliError, missing_extra, nearest
from wincli.metadata.variable import Metadata, Variable
from wincli.storage import npy
from wincli.storage.address import CONTAINER_FORMATS, FORMAT_BY_SUFFIX, STREAM, Address, parse_address
from wincli.storage.container import Container, Entry
from wincli.storage.files import Workspace
from wincli.storage.output import Output, OutputFlags
from wincli.storage.single import SingleOutput, is_stream

_HDF5_MAGIC = b"\x89HDF\r\n\x1a\n"
_ZARR_METADATA = ("zarr.json", ".zarray", ".zgroup")
_FOREIGN = {
    (b"CDF\x01", b"CDF\x02", b"CDF\x05"): "a NetCDF-3 file. Convert it with: nccopy -k nc4 IN.nc OUT.nc",
    (b"\x0e\x03\x13\x01",): "an HDF4 file. Convert it with: h4toh5 IN.hdf OUT.h5",
    (b"MATLAB 5.0",): "a MATLAB 5 file. Save it in MATLAB with -v7.3, or use scipy.io.loadmat and numpy.save",
    (b"II*\0", b"MM\0*", b"II+\0"): "a TIFF image. Convert it with tifffile.imread and numpy.save",
    (b"\x89PNG", b"\xff\xd8\xff"): "a PNG or JPEG image. Convert it with imageio.imread and numpy.save",
    (b"GRIB",): "a GRIB file. Convert it with: cdo -f nc4 copy IN OUT.nc",
    (b"\x1f\x8b",): "gzip-compressed. Unpack it with gunzip, or pipe it: zcat IN.npy.gz | wincli ... -",
    (
        b"\x80\x02",
        b"\x80\x03",
        b"\x80\x04",
        b"\x80\x05",
    ): "a pickle, which is never loaded. Save it with numpy.save",
    (b"version https://git-lfs",): "a Git LFS pointer. Fetch the real file with: git lfs pull",
}


def open_input(text: str, workspace: Workspace) -> Variable:
    """Reads headers only, except to find the longest of variable-length strings."""
    address = parse_address(text)
    found = _open(address, workspace)
    if isinstance(found, Container):
        return found.with_coordinates(found.choose(address.name))
    if address.name:
        raise UsageError(
            f"{address.path} is a .npy file, whose one array has no name. Drop ':{address.name}'."
        )
    return found


def catalogue(text: str, workspace: Workspace) -> tuple[str, list[Entry]]:
    """The file's path, and its entries: all, or those at or under the name in the address."""
    address = parse_address(text)
    found = _open(address, workspace)
    if not isinstance(found, Container):
        array = found.array
        return address.path, [Entry(None, array.shape, array.dtype, stored_bytes=array.layout.nbytes)]
    prefix = f"{(address.name or '').strip('/')}/".lstrip("/")
    entries = [
        entry
        for entry in found.entries_around(address.name)
        if f"{entry.name}/".lstrip("/").startswith(prefix)
    ]
    return found.path, entries if entries or not prefix else [found.choose(address.name)]


def _open(address: Address, workspace: Workspace) -> Container | Variable:
    path = address.path
    if path == STREAM or is_stream(path):
        return _open_stream(path, workspace)
    if os.path.isdir(path):
        if not any(os.path.exists(os.path.join(path, name)) for name in _ZARR_METADATA):
            raise WincliError(f"{path} is a folder, and no finished Zarr store. Name a file or a store.")
        _require_zarr(f"Reading {path}")
        from wincli.storage.zarr_input import ZarrStore

        return ZarrStore(path)
    if not os.path.exists(path):
        folder, name = os.path.split(path)
        hint = nearest(name, os.listdir(folder or ".")) if os.access(folder or ".", os.R_OK) else ""
        raise WincliError(f"There is no file {path}.{hint or ' Check the path.'}")
    with open(path, "rb") as file:
        head = file.read(512)
        if head.startswith(npy.MAGIC):
            return Variable(npy.open_file(path, path), label=path)
        if head.startswith(b"PK"):
            from wincli.storage.npz import NpzFile

            return NpzFile(path, workspace)
        if _is_hdf5(file):
            from wincli.storage.hdf5_input import Hdf5File

            return Hdf5File(path)
    raise _foreign(path, head)


def _is_hdf5(file: IO[bytes]) -> bool:
    """The signature may follow a user block, as MATLAB's does."""
    blocks = (512 << n for n in range((os.fstat(file.fileno()).st_size // 512).bit_length()))
    return any(os.pread(file.fileno(), 8, offset) == _HDF5_MAGIC for offset in (0, *blocks))


def _open_stream(path: str, workspace: Workspace) -> Variable:
    label = "standard input" if path == STREAM else path
    if path == STREAM and os.isatty(0):
        raise UsageError("The input is -, but nothing is piped in. Pipe a .npy stream, or name a file.")
    stream = workspace.enter_context(open(0 if path == STREAM else path, "rb", closefd=path != STREAM))  # noqa: SIM115
    assert isinstance(stream, io.BufferedReader)
    npy.widen_pipe(stream)
    head = stream.peek(512)[:512]
    if head.startswith((_HDF5_MAGIC, b"PK")):
        raise WincliError(
            f"Only .npy can come through a pipe, and {label} is HDF5 or .npz. Name the file itself."
        )
    if not head or not npy.MAGIC.startswith(head[: len(npy.MAGIC)]):
        raise _foreign(label, head)
    from wincli.storage.inflow import open_stream

    return open_stream(stream, label, workspace, Metadata())


def _named(head: bytes) -> str | None:
    return next((kind for magic, kind in _FOREIGN.items() if head.startswith(magic)), None)


def _foreign(label: str, head: bytes) -> WincliError:
    if not head:
        return WincliError(f"{label} is empty. Check the step that should have written it.")
    kind = _named(head)
    if kind is None and npy.MAGIC.startswith(head):
        kind = "cut short inside its .npy header. Save or copy it again"
    if kind is None and (head.startswith((b"\xff\xfe", b"\xfe\xff")) or min(head) >= ord("\t")):
        kind = "a text file, not an array. Convert it with: numpy.save(OUT, numpy.loadtxt(IN, delimiter=','))"
    return WincliError(f"{label} is {kind or 'not .npy, .npz, HDF5 or Zarr. Convert it with numpy.save'}.")


def _require_zarr(need: str) -> None:
    try:
        import zarr  # noqa: F401
    except ImportError:
        raise missing_extra(need, "zarr") from None


def choose_output(text: str, flags: OutputFlags) -> Output:
    address = parse_address(text, for_output=True)
    asked = flags.format and parsing.choice(flags.format, "--format", ("npy", "csv", "json"))
    if asked and address.format and asked != address.format:
        raise UsageError(f"--format {asked} contradicts the suffix of {address.path}. Change one of them.")
    format_name = address.format or asked or ("npy" if is_stream(address.path) else None)
    if format_name is None:
        raise UsageError(
            f"The suffix of the output {text!r} names no format. Use one of {', '.join(FORMAT_BY_SUFFIX)}."
        )
    if format_name not in CONTAINER_FORMATS:
        if address.name:
            raise UsageError(f"{address.path} holds one array, without a name. Drop ':{address.name}'.")
        if os.path.isfile(address.path) and not is_stream(address.path):
            with open(address.path, "rb") as file:
                if _is_hdf5(file) or file.read(4) == b"PK\x03\x04":
                    raise WincliError(
                        f"{address.path} holds named arrays, despite its suffix. Choose another name."
                    )
        return SingleOutput(address, flags, format_name)
    if is_stream(address.path):
        raise UsageError(
            f"{address.path} is a pipe or device, which takes only .npy, CSV or JSON. Name a file."
        )
    if format_name == "npz":
        from wincli.storage.npz import NpzOutput

        return NpzOutput(address, flags)
    if format_name == "zarr":
        _require_zarr(f"Writing {address.path}")
        from wincli.storage.zarr_output import ZarrOutput

        return ZarrOutput(address, flags)
    if os.path.isfile(address.path) and os.path.getsize(address.path):
        with open(address.path, "rb") as file:
            if not _is_hdf5(file):
                found = _named(file.read(512))
                kind = f"{address.path} is {found.partition('. ')[0] if found else 'not HDF5'}"
                raise WincliError(
                    f"{kind}, so nothing can be added to it. Remove it, or choose another name."
                )
    from wincli.storage.hdf5_output import Hdf5Output

    return Hdf5Output(address, flags)
