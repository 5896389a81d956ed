"""What some programs mean by an HDF5 dataset, beyond what its type and shape say."""

import operator
import posixpath
import re

import h5py
import numpy as np

from wincli import notices
from wincli.arrays import DType
from wincli.wording import listed

_BIG_DATA_VIEWER = re.compile(r"/t\d+/s\d+/\d+/cells")


def implied_attributes(name: str, dtype: DType) -> dict[str, str]:
    """BigDataViewer stores uint16 as int16."""
    return {"_Unsigned": "true"} if _BIG_DATA_VIEWER.fullmatch(name) and dtype.str[1:] == "i2" else {}


def warn_of_unapplied(dataset: h5py.Dataset, label: str) -> None:
    group = dataset.parent
    if "image-max" in group and posixpath.basename(dataset.name) == "image" and dataset.dtype.kind in "iu":
        notices.warn(
            f"{label} is a MINC2 image, whose scaling by image-min and image-max is not applied: the "
            "values are as stored. Convert it with nibabel to get the real ones."
        )
    true_shape = _imaris_shape(group)[-dataset.ndim :]
    if len(true_shape) == dataset.ndim and any(map(operator.lt, true_shape, dataset.shape)):
        crop = ",".join(f":{size}" for size in true_shape)
        notices.warn(
            f"{label} is an Imaris image of shape {listed(true_shape)} (its ImageSize), padded with zeros to "
            f"{listed(dataset.shape)}. The zeros count as data, unless --index {crop} leaves them out."
        )


def _imaris_shape(group: h5py.Group) -> list[int]:
    """Imaris writes a number as an array of characters."""
    given = (
        np.ravel(group.attrs[key]).astype(bytes)
        for axis in "ZYX"
        if (key := f"ImageSize{axis}") in group.attrs
    )
    try:
        return [int(b"".join(characters)) for characters in given]
    except (ValueError, OSError, TypeError):
        return []
