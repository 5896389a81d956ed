"""Formats that wincli doesn't read, and what to do about each."""

import re
import zlib
from contextlib import suppress


def _by_python(package: str, module: str, values: str) -> str:
    code = f"import numpy, {module}; numpy.save('OUT.npy', {values})"
    return f'Convert its values, without any spacing, with: pip install {package}; python -c "{code}"'


_NIFTI = "a NIfTI image. " + _by_python("nibabel", "nibabel", "nibabel.load('IN').dataobj")
_KINDS = {
    rb"\x0e\x03\x13\x01": "an HDF4 file. Convert it with: h4toh5 IN.hdf OUT.h5",
    rb"MATLAB 5\.0": "a MATLAB 5 file. Save it in MATLAB with -v7.3, or use scipy.io.loadmat and numpy.save",
    rb"SIMPLE  =": "a FITS file. " + _by_python("astropy", "astropy.io.fits as fits", "fits.getdata('IN')"),
    rb".{344}n[+i]1\0|.{4}n[+i]2\0": _NIFTI,
    rb".{128}DICM": "a DICOM image. " + _by_python("pydicom", "pydicom", "pydicom.dcmread('IN').pixel_array"),
    rb"\x89PNG|\xff\xd8\xff": "a PNG or JPEG image. "
    + _by_python("imageio", "imageio.v3 as iio", "iio.imread('IN')"),
    rb"NRRD000": "an NRRD image. " + _by_python("pynrrd", "nrrd", "nrrd.read('IN')[0]"),
    rb"GRIB.{3}[\x01\x02]": "a GRIB file. Convert it with: cdo -f nc4 copy IN OUT.nc",
    rb"PAR1[\x00-\x1f]": "a Parquet table. Convert it with pandas.read_parquet(IN).to_csv(OUT, index=False)",
    rb"\xd0\xcf\x11\xe0": "a spreadsheet. Save it as CSV UTF-8",
    rb"\x1f\x8b": "gzip-compressed. Unpack it with gunzip, or pipe it: zcat IN | wincli ... -",
    rb"BZh\d1AY": "bzip2-compressed. Unpack it with bunzip2, or pipe it: bzcat IN | wincli ... -",
    rb"\x80[\x02-\x05]": "a pickle, which is never loaded. Save it with numpy.save",
    rb"version https://git-lfs": "a Git LFS pointer. Fetch the real file with: git lfs pull",
    rb"\xff\xfe|\xfe\xff": "UTF-16 text. Save it as UTF-8, or: iconv -f UTF-16 -t UTF-8 IN | wincli ... -",
    rb"\s*(\{\s*\"|\[\s*[-\[{\d])": "JSON, which wincli only writes. Save it as CSV or .npy",
    rb"(?i)\s*<(!doctype|html|\?xml)": "a web page or XML, and holds no array. Check the download",
}


def foreign_kind(head: bytes) -> str | None:
    """What a file is that wincli doesn't read, and then the remedy."""
    if head.startswith(b"\x1f\x8b"):
        with suppress(zlib.error):
            # Unpacking would only lead to another refusal.
            if inner := foreign_kind(zlib.decompressobj(31).decompress(head, 512)):
                return f"gzip-compressed, and {inner}"
    return next((kind for start, kind in _KINDS.items() if re.match(start, head, re.DOTALL)), None)


def zipped_kind(members: list[str]) -> str | None:
    """Likewise, of a zip file that has these."""
    names = {member.rpartition("/")[2] for member in members}
    if any(name.endswith(".npy") for name in names) or not names:
        return None
    if marks := [
        member for member in members if member.rpartition("/")[2] in ("zarr.json", ".zarray", ".zgroup")
    ]:
        inside = min(marks, key=lambda member: member.count("/")).rpartition("/")[0]
        return (
            f"a zipped Zarr store. Unpack it with: unzip IN -d OUT.zarr, and read OUT.zarr/{inside}".rstrip(
                "/"
            )
        )
    if "workbook.xml" in names or "content.xml" in names:
        return "a spreadsheet. Save it as CSV UTF-8"
    return "a zip file with no .npy array in it. Unpack it with unzip"
