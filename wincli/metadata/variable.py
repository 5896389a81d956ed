"""An array with its description."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from wincli.arrays import Inflow, Readable
from wincli.geometry.boxes import Shape


class Encoding(NamedTuple):
    """How an array is stored, as far as an output can take that over."""

    chunks: Shape | None = None
    # gzip, zstd or lzf; "other" for any other codec.
    compression: str | None = None
    level: int | None = None
    shuffle: bool = False
    shards: Shape | None = None
    zarr_format: int | None = None
    # Zarr's: how the files of chunks are named, and what an unwritten chunk holds.
    chunk_keys: Mapping[str, Any] | None = None
    fill_value: Any = None


class Metadata(NamedTuple):
    name: str | None = None
    attributes: Mapping[str, Any] = {}
    # One per axis, or empty.
    dims: tuple[str | None, ...] = ()
    # Coordinates, their bounds and the grid mapping; each has a name, and names for its dimensions.
    coordinates: tuple["Variable", ...] = ()
    encoding: Encoding = Encoding()


class Variable(NamedTuple):
    array: Readable
    meta: Metadata = Metadata()
    # The address, as users write it.
    label: str = "the array"
    # Set for a stream, whose values must be fetched before `array` can be read.
    inflow: Inflow | None = None
