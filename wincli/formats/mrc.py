"""MRC maps, stacks and tomograms, through mrcfile."""

import math
import warnings
from functools import cached_property, partial
from typing import Any

import mrcfile
import numpy as np
from mrcfile import utils

from wincli import notices
from wincli.arrays import Array, DType
from wincli.errors import UsageError, WincliError
from wincli.formats.container import Companion, Container, Entry
from wincli.formats.image_sink import ImageSink, warn_of_lost_meaning
from wincli.metadata.axis_names import IMAGE_DIM
from wincli.metadata.dataset import Spacing, Variable
from wincli.metadata.decoding import DECODING_ATTRIBUTES
from wincli.metadata.keys import is_declared_unsigned, without_keys
from wincli.metadata.units import ratio
from wincli.reducers.numbers import convert
from wincli.sources import Source
from wincli.staging.raw import RawArray
from wincli.views.mapped import Mapped
from wincli.wording import listed

# IMOD marks its files so, and the lowest bit of the next word says that its bytes are signed.
_IMOD_STAMP, _IMOD_PLACE = 1146047817, 152


class MrcFile(Container):
    has_names = False

    @cached_property
    def _header(self) -> Any:
        try:
            with (
                warnings.catch_warnings(action="ignore"),
                mrcfile.open(self.path, header_only=True, permissive=True) as file,
            ):
                utils.data_dtype_from_header(file.header)
                if min(utils.data_shape_from_header(file.header)) < 0 or file.header.nsymbt < 0:
                    raise ValueError("a negative size")
                return file.header
        except (ValueError, ZeroDivisionError) as error:
            raise WincliError(
                f"{self.label} is no MRC file that mrcfile reads ({error}). Save it again."
            ) from error

    def entries(self, group: str = "/") -> list[Entry]:
        header = self._header
        shape, dtype = utils.data_shape_from_header(header), utils.data_dtype_from_header(header)
        order = [int(header[key]) - 1 for key in ("maps", "mapr", "mapc")]
        names = ["xyz"[axis] for axis in order] if sorted(order) == [0, 1, 2] else list("zyx")
        starts = (int(header[key]) for key in ("nzstart", "nystart", "nxstart"))
        spacings = [_spacing(header, name, start) for name, start in zip(names, starts, strict=True)]
        if header.ispg == 0 and header.mz == 1:
            names[0], spacings[0] = IMAGE_DIM, None
        attributes: dict[str, Any] = {}
        if set(angles := header.cellb.tolist()) - {0, 90}:
            attributes["cell_angles"] = np.array(angles, np.float32)
        stamp, flags = np.frombuffer(header.tobytes(), header.mode.dtype, 2, _IMOD_PLACE)
        if dtype == np.int8 and stamp == _IMOD_STAMP and not flags & 1:
            attributes["_Unsigned"] = "true"
        dims, rank = (IMAGE_DIM, *names), len(shape)
        return [Entry(None, shape, dtype, dims[-rank:], attributes, spacings=(None, *spacings)[-rank:])]

    def companions(self, entry: Entry) -> list[Companion]:
        return []

    def array(self, entry: Entry) -> Source:
        assert entry.dtype
        return RawArray(self.path, _data_offset(self._header), entry.shape, entry.dtype).as_input(self.label)


def _data_offset(header: Any) -> int:
    return int(header.nbytes + header.nsymbt)


def _spacing(header: Any, name: str, start: int) -> Spacing | None:
    length, count = header.cella[name][()], int(header[f"m{name}"])
    if not (length > 0 and count > 0):
        return None
    step = float(str(np.float32(length / count)))
    # Viewers take the origin if there is one, and else the index of the first cell.
    origin = float(str(header.origin[name][()])) if any(header.origin.tolist()) else start * step
    return Spacing(step, origin, "angstrom")


class MrcSink(ImageSink):
    def stored(self, variable: Variable) -> Source:
        array, dtype = variable.array, variable.array.dtype
        if not 2 <= len(array.shape) <= 4 or 0 in array.shape or dtype.kind not in "biufc":
            raise UsageError(
                f"MRC holds numbers on 2 to 4 axes, and the result is ({listed(array.shape)}) {dtype.name}. "
                "Write .h5."
            )
        meaning = {
            key: value for key, value in variable.attributes.items() if key != "_FillValue" or value == value
        }
        if is_declared_unsigned(meaning, dtype):
            array = Mapped(np.asarray, np.dtype(f"u{dtype.itemsize}"), array)
        meaning = without_keys(meaning, "_Unsigned") if dtype.kind == "i" else meaning
        warn_of_lost_meaning(meaning, DECODING_ATTRIBUTES, "MRC")
        code = array.dtype.str[1:]
        stored = np.dtype(
            {"b1": "i1", "u1": "u2", "c16": "c8"}.get(
                code, code if code in ("i1", "i2", "u2", "f2", "c8") else "f4"
            )
        )
        if stored.name != array.dtype.name:
            notices.note(f"MRC has no {array.dtype.name}, so the result is stored as {stored}.")
        return array if stored == array.dtype else Mapped(partial(_converted, stored), stored, array)

    def begin(self, variable: Variable, spacings: tuple[Spacing | None, ...]) -> int:
        shape, dims = variable.array.shape, variable.dims
        names = [*"zyx"][-len(shape) :] if set(dims[-3:]) != set("xyz") else list(map(str, dims[-3:]))
        with mrcfile.new_mmap(
            self.file.name, shape, utils.mode_from_dtype(variable.array.dtype), overwrite=True
        ) as file:
            header, sizes = file.header, dict(zip(names[::-1], shape[::-1], strict=False))
            if len(shape) == 3 and dims[0] in (IMAGE_DIM, "stack", "t", "time"):
                file.set_image_stack()
                sizes["z"] = 1
            header.maps, header.mapr, header.mapc = (1 + "xyz".index(name) for name in ["z", *names][-3:])
            header.cellb = tuple(variable.attributes.get("cell_angles", (90, 90, 90)))
            for name, spacing in dict(zip(names[::-1], spacings[::-1], strict=False)).items():
                header[f"m{name}"] = sizes[name]
                if spacing and (scale := ratio(spacing.unit, "angstrom")):
                    header.cella[name] = abs(spacing.step) * scale * sizes[name]
                    header.origin[name] = spacing.rising(sizes[name]).origin * scale
            if not header.cella.z:  # a plane's voxels are cubes
                header.cella.z = header.cella.x / header.mx * header.mz
            return _data_offset(header)

    def finish(self, written: Source) -> None:
        """Viewers set their contrast by the statistics in the header."""
        if written.dtype.kind == "c":
            return
        lowest, highest, count, mean, squares = math.inf, -math.inf, 0, 0.0, 0.0
        for _, values in written.slabs(2**18):
            if (cells := values[np.isfinite(values)].astype(np.float64)).size:
                lowest = min(lowest, cells.min())
                highest = max(highest, cells.max())
                count = count + cells.size
                shift = cells.mean() - mean
                mean += shift * cells.size / count
                squares += cells.var() * cells.size + shift**2 * cells.size * (count - cells.size) / count
        with mrcfile.mmap(self.file.name, "r+") as file:
            if count:
                file.header.dmin, file.header.dmax, file.header.dmean = lowest, highest, mean
                file.header.rms = math.sqrt(squares / count)


def _converted(dtype: DType, values: Array) -> Array:
    stored = convert(values, dtype)
    if values.dtype.kind in "iu" and dtype.kind == "f":
        rounded = int(np.count_nonzero(stored.astype(values.dtype) != values))
        notices.warn("Integers that MRC's float32 rounds: {count}. Write .h5 to keep their digits.", rounded)
    return stored
