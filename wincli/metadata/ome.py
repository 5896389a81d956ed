"""OME-Zarr's `multiscales`: the axes of an image, and where the cells of each level lie."""

import copy
from collections.abc import Mapping
from typing import Any, NamedTuple

from wincli.errors import UsageError, WincliError
from wincli.geometry.naming import Dims
from wincli.metadata import channels
from wincli.metadata.axis_names import AXIS_NAMES, axis_letter
from wincli.metadata.dataset import Spacing
from wincli.metadata.units import DURATIONS, LENGTHS, unit_name
from wincli.specs.pyramid import OME_VERSIONS
from wincli.wording import listed

_TYPES = {"t": "time", "c": "channel", "z": "space", "y": "space", "x": "space"}
# Some writers repeat these on each array.
REPEATED = ("axes", "path", "coordinateTransformations")


class Image(NamedTuple):
    dims: tuple[str, ...]
    # By the path of each level, the finest first.
    levels: dict[str, tuple[Spacing, ...]]
    version: str
    # How viewers show its channels.
    display: Any = None


def is_image(attributes: Mapping[str, Any]) -> bool:
    return "multiscales" in _own(attributes)


def is_collection(attributes: Mapping[str, Any]) -> bool:
    """bioformats2raw keeps each image in a numbered group."""
    return "bioformats2raw.layout" in _own(attributes)


def _own(attributes: Mapping[str, Any]) -> Mapping[str, Any]:
    inner = attributes.get("ome")
    return inner if isinstance(inner, dict) else attributes


def read_image(attributes: Mapping[str, Any], label: str) -> Image:
    try:
        own = _own(attributes)
        first = own["multiscales"][0]
        if (version := str(own.get("version", first.get("version", "0.4")))) not in OME_VERSIONS:
            raise WincliError(
                f"{label} is OME-Zarr {version}, and wincli knows {' and '.join(OME_VERSIONS[::-1])}"
            )
        axes, levels = first["axes"], {}
        for level in first["datasets"]:
            spacings = [Spacing(unit=unit_name(axis.get("unit"))) for axis in axes]
            for step in (
                *level["coordinateTransformations"],
                *(first.get("coordinateTransformations") or ()),
            ):
                spacings = _transformed(spacings, step, label)
            levels[level["path"].strip("/")] = tuple(spacings)
        next(iter(levels))
        return Image(tuple(str(axis["name"]) for axis in axes), levels, version, own.get(channels.DISPLAY))
    except (KeyError, IndexError, TypeError, ValueError, AttributeError, StopIteration) as error:
        raise WincliError(
            f"The multiscales of {label} are malformed ({type(error).__name__}: {error})"
        ) from error


def _transformed(spacings: list[Spacing], step: Mapping[str, Any], label: str) -> list[Spacing]:
    kind = step["type"]
    if kind == "identity":
        return spacings
    if kind not in ("scale", "translation") or kind not in step:
        where = " kept in a file" * ("path" in step)
        raise WincliError(f"{label} has the transformation {kind}{where}, which wincli doesn't know")
    pairs = zip(spacings, map(float, step[kind]), strict=True)
    if kind == "scale":
        return [Spacing(one.step * by, one.origin * by, one.unit) for one, by in pairs]
    return [one._replace(origin=one.origin + by) for one, by in pairs]


def axis_order(dims: Dims) -> list[int]:
    """The axes in OME's order. One with another name counts as z."""
    return sorted(range(len(dims)), key=lambda axis: list(AXIS_NAMES).index(axis_letter(dims[axis]) or "z"))


def axis_names(dims: Dims, label: str) -> tuple[str, ...]:
    """OME's for these. An axis with another name, or none, takes the last that is free before the next."""
    names, order = list[str](), list(AXIS_NAMES)
    for dim in reversed(dims):
        name = axis_letter(dim) or (order[-1] if order else "")
        if name not in order:
            break
        names.insert(0, name)
        order = order[: order.index(name)]
    if len(names) < len(dims) or sum(_TYPES[name] == "space" for name in names) < 2:
        is_out_of_order = axis_order(dims) != list(range(len(dims)))
        other = ", or reorder them with `wincli pyramid --transpose`" * is_out_of_order
        raise UsageError(
            "OME-Zarr takes 2 to 5 axes in the order t,c,z,y,x, of which 2 or 3 are spatial, and "
            f"{label} has ({listed(dim or '?' for dim in dims)}). Write .h5 instead{other}."
        )
    return tuple(names)


def image_attributes(image: Image, name: str, method: str | None) -> dict[str, Any]:
    axes = []
    for dim, (_, _, unit) in zip(image.dims, next(iter(image.levels.values())), strict=True):
        has_unit = unit in {"space": LENGTHS, "time": DURATIONS}.get(_TYPES[dim], ())
        axes.append({"name": dim, "type": _TYPES[dim]} | ({"unit": str(unit)} if has_unit else {}))
    multiscale = {"name": name, "axes": axes, "datasets": _datasets(image)} | (
        {"type": method} if method else {}
    )
    shown = {channels.DISPLAY: image.display} if image.display else {}
    if image.version == "0.4":
        return {"multiscales": [{"version": image.version, **multiscale}], **shown}
    return {"ome": {"version": image.version, "multiscales": [multiscale], **shown}}


def with_levels(attributes: Mapping[str, Any], image: Image) -> dict[str, Any]:
    """An image's attributes, with these levels in place of its own."""
    changed = copy.deepcopy(dict(attributes))
    first = _own(changed)["multiscales"][0]
    first["datasets"] = _datasets(image)
    first.pop("coordinateTransformations", None)  # the levels now hold it
    return changed


def _datasets(image: Image) -> list[dict[str, Any]]:
    return [
        {
            "path": path,
            "coordinateTransformations": [
                {"type": "scale", "scale": [float(one.step) for one in spacings]},
                {"type": "translation", "translation": [float(one.origin) for one in spacings]},
            ],
        }
        for path, spacings in image.levels.items()
    ]
