"""The groups of a segment reduction: an id for each row, and what those ids stand for."""

from typing import NamedTuple

from wincli import notices
from wincli.errors import UsageError
from wincli.metadata.dataset import Variable
from wincli.metadata.decoding import MARKER_ATTRIBUTES, Decoding, resolve_decoding
from wincli.sources import Source
from wincli.specs.reduction import MissingSpec
from wincli.specs.segment import SegmentSpec


class Grouping(NamedTuple):
    ids: Source
    decoding: Decoding
    unsorted: bool
    # The rows of the result, if the flags say; and whether there is one for each id present.
    segments: int | None
    compact: bool


def by_ids(spec: SegmentSpec, ids: Variable, missing: MissingSpec) -> Grouping:
    if ids.array.dtype.kind not in "biuf":
        raise UsageError(f"The ids hold {ids.array.dtype}, not integers. Number the groups from 0.")
    # Ids are never unpacked, and only their own markers make one missing.
    marks = {key: value for key, value in ids.attributes.items() if key in (*MARKER_ATTRIBUTES, "_Unsigned")}
    with notices.collect():
        decoding = resolve_decoding(ids.array.dtype, marks, missing._replace(nodata=()))
    return Grouping(ids.array, decoding, spec.unsorted, spec.num_segments, spec.compact)
