"""xarray's objects, in and out of Python."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from wincli.arrays import Array
from wincli.conventions import datasets, markers
from wincli.conventions.gdal import is_mapping
from wincli.conventions.references import BOUNDS, REFERENCES, referenced
from wincli.conventions.stored import StoredArray
from wincli.formats.assembly import assemble
from wincli.formats.container import Container, Entry
from wincli.formats.netcdf.fills import implied_marker
from wincli.formats.objects import Sliced, held
from wincli.mappings import only_keys, without_keys
from wincli.model.dataset import Dataset
from wincli.model.packing import Packing
from wincli.model.times import counts_since_a_date
from wincli.model.zones import Zone
from wincli.sources import Source
from wincli.specs.variables import VariablesSpec

# What a DataArray is called while it stands beside its coordinates.
_ARRAY = "the values"


class _Variables(Container):
    """The variables of an xarray object, as the file that it would be saved to has them."""

    def __init__(self, x: Any, label: str, budget: int, is_side_input: bool) -> None:
        super().__init__(label)
        self.budget, self.is_dataset = budget, hasattr(x, "data_vars")
        self.attributes = dict(x.attrs) if self.is_dataset else {}
        data = (
            {name: one.variable for name, one in x.data_vars.items()}
            if self.is_dataset
            else {_ARRAY: getattr(x, "variable", x)}
        )
        # Weights such as cos(x.lat) have the name of their own coordinate. In a result the two would clash.
        own_name = None if self.is_dataset or is_side_input else getattr(x, "name", None)
        coordinates = {
            name: one.variable for name, one in getattr(x, "coords", {}).items() if name != own_name
        }
        self.found: dict[str, tuple[Entry, Source]] = {}
        for name, variable in coordinates.items():
            self._add(str(name), variable, *_coordinate(variable))
        extents = {
            name for one in coordinates.values() for name in referenced(one.encoding | one.attrs, BOUNDS)
        }
        for name, variable in data.items():
            along = [
                str(key)
                for key, one in coordinates.items()
                if key not in one.dims and set(one.dims) <= set(variable.dims)
            ]
            if name in extents:
                self._add(str(name), variable, *_coordinate(variable))
            else:
                # Arithmetic drops the link to a grid mapping, and rioxarray then finds it among
                # the coordinates.
                mappings = [
                    key for key in along if not coordinates[key].dims and is_mapping(coordinates[key].attrs)
                ]
                link = (
                    {"grid_mapping": mappings[0]}
                    if len(mappings) == 1 and "grid_mapping" not in variable.encoding
                    else {}
                )
                self._add(str(name), variable, self._values(variable), link | _with_bands(variable), along)
        named = {name for entry, _ in self.found.values() for name in referenced(entry.attributes)}
        unattached = [str(name) for name, one in coordinates.items() if name not in (*one.dims, *named)]
        self.attributes |= {"coordinates": " ".join(unattached)} if unattached and self.is_dataset else {}

    def _add(
        self, name: str, variable: Any, array: Source, attributes: dict[str, Any], along: Sequence[str] = ()
    ) -> None:
        attributes = _with_packing(variable, only_keys(variable.encoding, *REFERENCES) | attributes)
        others = [
            key for key in along if key not in referenced(attributes, ["grid_mapping", "cell_measures"])
        ]
        attributes = without_keys(attributes, "coordinates") | (
            {"coordinates": " ".join(others)} if others else {}
        )
        dims = tuple(map(str, variable.dims))
        entry = Entry(f"/{name}", array.shape, array.dtype, dims, attributes, place=len(self.found))
        self.found[name] = entry._replace(default_fill=_default_fill(variable)), array

    def _values(self, variable: Any) -> Source:
        if not isinstance(variable.dtype, np.dtype) or variable.dtype.hasobject:
            return _coordinate(variable)[0]
        stored = variable.encoding.get("preferred_chunks") or {}
        chunks = (
            tuple(map(max, variable.chunks))
            if variable.chunks
            else tuple(stored.get(dim, 0) for dim in variable.dims)
        )
        return Sliced(variable, chunks, self.budget, variable.shape, variable.dtype)

    def address(self, name: str | None) -> str:
        return self.label if name in (None, f"/{_ARRAY}") else str(name).lstrip("/")

    def group_attributes(self, group: str) -> Mapping[str, Any]:
        return self.attributes

    def entries(self, group: str = "/") -> list[Entry]:
        return [entry for entry, _ in self.found.values()]

    def find(self, name: str) -> Entry | None:
        return self.found[name.lstrip("/")][0] if name.lstrip("/") in self.found else None

    def array(self, entry: Entry) -> Source:
        return self.found[entry.path[1:]][1]


def of_xarray(x: Any, label: str, budget: int, wanted: VariablesSpec) -> Dataset:
    container = _Variables(x, label, budget, is_side_input=wanted.extent == "one")
    if container.is_dataset:
        return assemble(container, None, wanted)
    dataset = assemble(container, _ARRAY, wanted)
    return dataset.replace(
        variables=(dataset.variables[0].replace(name=str(getattr(x, "name", None) or "")),)
    )


def _with_bands(variable: Any) -> dict[str, Any]:
    """Return the attributes, with the names and units that rioxarray lists for each band as those
    of channels.
    """
    attributes = dict(variable.attrs)
    for key, own in ("long_name", "channel_names"), ("units", "channel_units"):
        if isinstance(texts := attributes.get(key), tuple) and len(texts) == variable.sizes.get("band"):
            attributes[own] = [text or "" for text in attributes.pop(key)]
    return attributes


def _with_packing(variable: Any, attributes: dict[str, Any]) -> dict[str, Any]:
    """Return the attributes as they hold for values that xarray may have masked and unpacked."""
    encoding, dtype = variable.encoding, variable.dtype
    if dtype.kind == "f" and any(encoding.get(key) is not None for key in markers.MARKER_ATTRIBUTES):
        attributes = attributes | {
            "_FillValue": dtype.type(np.nan)
        }  # xarray has put that in the marker's place
    ranged = only_keys(attributes, *markers.RANGE_ATTRIBUTES)
    if not (ranged and only_keys(encoding, "scale_factor", "add_offset")):
        return attributes
    packing = markers.decode(only_keys(encoding, "scale_factor", "add_offset", "_Unsigned") | ranged)[1]
    decoding = packing.resolved(np.dtype(encoding.get("dtype", dtype)))[0]
    attributes = without_keys(attributes, *ranged)
    if decoding.valid:
        # Half a step beyond each end, so that no rounding decides.
        ends = np.add(decoding.valid, (-0.5, 0.5) if decoding.stored.kind != "f" else 0, dtype=np.float64)
        attributes["valid_range"] = np.sort(ends * float(decoding.scale or 1) + float(decoding.offset or 0))
    return attributes


def _default_fill(variable: Any) -> Any:
    """Return NetCDF's, which xarray unpacks like any value.

    Only its NetCDF engines note a variable's source.
    """
    encoding = variable.encoding
    if not isinstance(variable.dtype, np.dtype):
        return None
    stored, packing = np.dtype(encoding.get("dtype", variable.dtype)), markers.decode(encoding)[1]
    if (
        "source" not in encoding
        or variable.dtype.kind != "f"
        or not (packing.is_scaled or stored == variable.dtype)
    ):
        return None
    fill, unpacking = (
        implied_marker(stored, variable.attrs | encoding),
        Packing(scale=packing.scale, offset=packing.offset),
    )
    return None if fill is None else unpacking.resolved(stored)[0].decode(np.array([fill]))[0][0]


def _coordinate(variable: Any) -> tuple[Source, dict[str, Any]]:
    """Return the values of a coordinate in a type that files have, and its attributes."""
    values, offsets = _in_utc(variable) if hasattr(variable.dtype, "tz") else (np.asarray(variable), {})
    attributes = dict(variable.attrs) | offsets
    if values.dtype == object and values.size and hasattr(first := values.flat[0], "calendar"):
        import cftime

        unit = "microseconds" if any(date.microsecond for date in values.flat) else "seconds"
        # The file's own units, if they hold these dates exactly.
        for units in filter(None, (variable.encoding.get("units"), f"{unit} since 1970-01-01")):
            counts = cftime.date2num(values, units, first.calendar)
            if np.all(cftime.num2date(counts, units, first.calendar) == values):
                break
        values, attributes = counts, attributes | {"units": units, "calendar": first.calendar}
    elif values.dtype == object:
        words = [one.decode() if isinstance(one, bytes) else str(one) for one in values.flat]
        values = np.array(words, str).reshape(values.shape)
    elif values.dtype.kind == "M" and np.array_equal(values.astype("M8[s]"), values, equal_nan=True):
        values = values.astype("M8[s]")  # CDO and netCDF4 know no nanoseconds
    return held(values), attributes


def _in_utc(variable: Any) -> tuple[Array, dict[str, Any]]:
    """Return the times of a time zone in UTC, and the attribute that has their offsets."""
    index = variable.to_index()
    utc, local = (np.asarray(one, "M8[us]") for one in (index.tz_convert(None), index.tz_localize(None)))
    known = ~np.isnat(utc)
    if not known.any():
        return utc, {}
    zone = Zone.observed(utc[known].astype(np.int64), (local - utc)[known].astype(np.int64))
    return utc, {"utc_offsets": zone.text}


def to_xarray(
    dataset: Dataset, names: Sequence[str], compute: Callable[[Sequence[Source]], list[Array]], given: Any
) -> Any:
    """Return an xarray Dataset of the variables under these names.

    `given` is the object that they came from.
    """
    import xarray as xr

    named = (one.replace(name=name) for one, name in zip(dataset.variables, names, strict=True))
    stored = datasets.encode(dataset.replace(variables=tuple(named)), "xarray")
    values = compute([one.array for one in stored.members])
    variables = {
        one.name: _as_variable(xr, one, array) for one, array in zip(stored.members, values, strict=True)
    }
    held_by_caller = getattr(given, "variables", None) or getattr(given, "coords", {})
    if not any("_FillValue" in one.attrs for one in (given, *held_by_caller.values())):
        # xarray marks gaps with NaN, and would take the marker of an integer result for a number.
        results = (one.name for one in stored.variables if one.statistic and one.array.dtype.kind in "iu")
        variables |= {name: _with_nan(xr, variables[name]) for name in results}
    # Times that the caller had as numbers stay numbers.
    are_numbers = any(counts_since_a_date(one.attrs) for one in (given, *held_by_caller.values()))
    result = xr.decode_cf(
        xr.Dataset(variables, attrs=dict(stored.attributes)),
        mask_and_scale=False,
        decode_times=not are_numbers,
        decode_timedelta=False,
        concat_characters=False,
    )
    result = result.set_coords([one.name for one in stored.coordinates if one.name in result.data_vars])
    zones = [one.dtype.tz for one in held_by_caller.values() if hasattr(one.dtype, "tz")]
    for name, index in result.indexes.items() if zones else ():
        if "utc_offsets" in result[name].attrs:
            result = result.assign_coords({name: index.tz_localize("UTC").tz_convert(zones[0])})
    return result


def _as_variable(xr: Any, stored: StoredArray, values: Array) -> Any:
    dims = [dim or f"dim_{axis}" for axis, dim in enumerate(stored.dims)]
    attributes, encoding = dict(stored.attributes), {}
    if (marker := attributes.get("_FillValue")) is not None and np.all(marker != marker):
        encoding["_FillValue"] = attributes.pop("_FillValue")  # where xarray keeps it for masked values
    if "band" in dims and "channel_names" in attributes and "long_name" not in attributes:
        attributes["long_name"] = tuple(attributes.pop("channel_names"))  # as rioxarray lists them
    return xr.Variable(dims, values, attributes, encoding)


def _with_nan(xr: Any, variable: Any) -> Any:
    marker = variable.attrs.get("_FillValue")
    if marker is None or counts_since_a_date(variable.attrs) or not (variable.values == marker).any():
        return variable
    values = np.where(variable.values == marker, np.nan, variable.values)
    return xr.Variable(variable.dims, values, without_keys(variable.attrs, "_FillValue"))
