"""NeXus and Data Exchange: which array is the signal, and what its axes are called."""

import posixpath
import re
from typing import Any

import h5py
import numpy as np

from wincli.conventions.stored import StoredDataset
from wincli.mappings import without_keys

_NO_AXIS = "."
_ABOUT_A_SIGNAL = ("errors", "uncertainties", "weights", "mask")


def axis_names(dataset: h5py.Dataset, group: h5py.Group, key: str) -> tuple[str | None, ...]:
    """Return the names in a dataset's `axes` or its group's, if there is one for each axis."""
    names, signals = _words(dataset, "axes"), [*_words(group, "signal"), *_words(group, "auxiliary_signals")]
    signal = [group.get(name) for name in signals[:1]]
    if not names and signal and isinstance(signal[0], h5py.Dataset):
        axes, indices = _words(group, "axes"), _words(group, f"{key}_indices")
        if key in axes:
            return ()
        # Errors and further signals have the signal's shape, and other fields say which axes they lie along.
        if indices and all(index.isdigit() and int(index) < len(axes) for index in indices):
            names = [axes[int(index)] for index in indices]
        elif key.removesuffix("_errors") in axes:
            names = [key.removesuffix("_errors")]
        elif dataset.shape == signal[0].shape and (key in signals or key.endswith(_ABOUT_A_SIGNAL)):
            names = axes
    is_usable = len(names) == dataset.ndim and not any("/" in name for name in names)
    return tuple(None if name == _NO_AXIS else name for name in names) if is_usable else ()


def signal_name(group: h5py.Group, path: str) -> str | None:
    """The path of the array that a viewer would plot."""
    for _ in range(3):  # the file, an entry, its data
        has_class = (
            {key for key in group if _words(group.get(key), "NX_class")[:1] in (["NXentry"], ["NXdata"])}
            if _may_be_nexus(group)
            else set()
        )
        old_style = (
            [key for key in group if _words(group.get(key), "signal") == ["1"]]
            if _words(group, "NX_class") == ["NXdata"]
            else []
        )
        exchanged = ["data"] if posixpath.basename(path) == "exchange" else []
        for key in (*_words(group, "signal"), *old_style, *exchanged):
            if isinstance(group.get(key), h5py.Dataset):
                return posixpath.join(path, key)
        keys = [*_words(group, "default"), *(has_class if len(has_class) == 1 else ()), "exchange"]
        if not (key := next((key for key in keys if isinstance(group.get(key), h5py.Group)), "")):
            break
        group, path = group[key], posixpath.join(path, key)
    return None


def _may_be_nexus(group: h5py.Group) -> bool:
    """Opening every member of a large file takes long."""
    return "NX_class" in group.attrs or len(group) <= 16


def make_plottable(file: h5py.File, dataset: StoredDataset) -> None:
    """Makes the group of each result an NXdata, unless it is something else or has another signal."""
    results = [one for one in dataset.variables if one.statistic] or list(dataset.variables)
    for signal in results:
        group = file[posixpath.dirname(signal.name)]
        has_signal = any(key in group for key in _words(group, "signal") if key != signal.base_name)
        if _words(group, "NX_class") not in ([], ["NXdata"], ["NXroot"]) or has_signal or not signal.dims:
            continue
        if not signal.statistic and _words(group, "signal") == [signal.base_name]:
            continue  # it is as the input had it
        found = [dataset.axis_coordinate(signal, dim) for dim in signal.dims]
        axes = [one.base_name if one and file[one.name].parent == group else _NO_AXIS for one in found]
        alike = [
            one.base_name for one in results if one.dims == signal.dims and file[one.name].parent == group
        ]
        group.attrs.update(NX_class="NXdata", signal=signal.base_name, axes=axes)
        group.attrs.update({f"{name}_indices": axis for axis, name in enumerate(axes) if name != _NO_AXIS})
        if others := [name for name in alike if name != signal.base_name and not name.endswith("errors")]:
            group.attrs["auxiliary_signals"] = others
        while group.name != "/":
            group, key = group.parent, posixpath.basename(group.name)
            defaults = {"default": key, "NX_class": "NXroot" if group.name == "/" else "NXentry"}
            group.attrs.update(without_keys(defaults, *group.attrs))


def _words(node: Any, key: str) -> list[str]:
    try:
        items = np.ravel(node.attrs.get(key, [])).tolist()
    except (AttributeError, OSError, TypeError):
        return []
    texts = (item.decode(errors="replace") if isinstance(item, bytes) else str(item) for item in items)
    return [word.strip(" []") for text in texts for word in re.split("[:,]", text) if word.strip(" []")]
