"""NeXus and Data Exchange: an attribute that lists a variable's axes, and axes given by their edges."""

import re
from typing import Any

from wincli.conventions.stored import StoredArray, StoredDataset
from wincli.geometry.naming import Dims
from wincli.mappings import without_keys
from wincli.model.variable import Variable
from wincli.records import NamedTuple
from wincli.views.edges import CellBounds, Midpoints

KEY = "nexus"


class _ListedAxes(NamedTuple):
    """A variable's `axes`, and the dimensions that it had."""

    attribute: Any
    dims: Dims


def split_edges(stored: StoredDataset) -> tuple[StoredDataset, dict[str, StoredArray]]:
    """Return the dataset with centres and bounds in place of edges, and the edges by name."""
    edges = {one.name: one for one in stored.coordinates if one.holds_edges}
    coordinates = [one for one in stored.coordinates if not one.holds_edges]
    for name, one in edges.items():
        # `target` is NeXus's note that it is another array too.
        attributes = without_keys(one.attributes, "target") | {"bounds": f"{one.base_name}_bounds"}
        bounds = StoredArray(CellBounds(one.array), f"{name}_bounds", (*one.dims, "bnds"), is_incidental=True)
        coordinates += [
            one._replace(array=Midpoints(one.array), attributes=attributes, holds_edges=False),
            bounds,
        ]
    return stored.replace(coordinates=tuple(coordinates)) if edges else stored, edges


def with_edges(stored: StoredDataset, edges: dict[str, StoredArray]) -> StoredDataset:
    """Return a copy of all cells with its edges as the file had them."""
    derived = {f"{name}_bounds" for name in edges}
    coordinates = (
        edges[one.name]._replace(dims=(None,), holds_edges=False) if one.name in edges else one
        for one in stored.coordinates
        if one.name not in derived
    )
    return stored.replace(coordinates=tuple(coordinates))


def decode(variable: Variable) -> Variable:
    if "axes" not in variable.attributes:
        return variable
    listed = _ListedAxes(variable.attributes["axes"], variable.dims)
    return variable.replace(
        attributes=without_keys(variable.attributes, "axes"), kept={**variable.kept, KEY: listed}
    )


def encode(variable: Variable) -> dict[str, Any]:
    if not (listed := variable.kept.get(KEY)):
        return {}
    if listed.dims == variable.dims:
        return {"axes": listed.attribute}
    named_them = re.split("[:,]", str(listed.attribute)) == list(listed.dims)
    is_new_axis = any(axis.lineage is None for axis in variable.grid.axes)
    can_name = named_them and variable.dims and all(variable.dims) and not is_new_axis
    return {"axes": ":".join(map(str, variable.dims))} if can_name else {}
