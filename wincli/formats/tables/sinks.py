"""Writing a table as CSV, JSON, JSON Lines or Parquet. Workers convert the rows of each tile."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from math import prod
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from wincli.arrays import Array, cut
from wincli.errors import UsageError
from wincli.formats.destination import refuse_terminal
from wincli.formats.single_sink import SingleSink
from wincli.formats.tables.arrow import ArrowArray, concatenated, ends_and_bytes, strings, to_arrow
from wincli.formats.tables.tabulation import Column, Table, tabulate
from wincli.formats.tables.text_sink import as_words, check_type
from wincli.formats.tables.words import Part, cell_parts, date_parts, distinct_values, in_turn
from wincli.geometry.boxes import Box, Grid, Layout, Shape, leading_tile, shifted, whole
from wincli.model.dataset import Dataset
from wincli.model.times import UNIX_TIME, Clock, TimeUnits
from wincli.records import NamedTuple
from wincli.sources import Writer
from wincli.stages import Target

# What a cell takes as text, in its column and in its row.
_BYTES_PER_CELL = 64
_ROWS_AT_A_TIME = 2**14
# Tiles are gathered until they make a group of rows of this size.
_ROW_GROUP_BYTES = 2**24


def _table_and_layout(dataset: Dataset, format_name: str) -> tuple[Table, Layout]:
    table = tabulate(dataset)
    for source in table.records.sources:
        check_type(format_name, source.dtype)
    row_bytes = _BYTES_PER_CELL * len(table.columns) + 2 * table.records.dtype.itemsize
    return table, Layout(table.records.shape, row_bytes, sequential=True)


def _for_each_row(column: Column, values: ArrowArray, shape: Shape) -> ArrowArray:
    places = column.places(shape)
    return values if places is None else pc.take(values, to_arrow(places))


class _TextEncoder(NamedTuple):
    format_name: str
    shape: Shape
    columns: tuple[Column, ...]

    @property
    def _headings(self) -> list[str]:
        return as_words(self.format_name != "csv", np.array([column.heading for column in self.columns]))

    @property
    def separators(self) -> list[str]:
        """What stands before each cell of a row, and after the last."""
        if self.format_name == "csv":
            return ["", *[","] * (len(self.columns) - 1), "\n"]
        keys = (f"{',' if place else '{'}{heading}:" for place, heading in enumerate(self._headings))
        return [*keys, "}\n" if self.format_name == "jsonl" else "},\n"]

    def start(self) -> bytes:
        if self.format_name == "csv":
            return (",".join(self._headings) + "\n").encode(errors="surrogateescape")
        return b"" if self.format_name == "jsonl" else b"[]\n" if 0 in self.shape else b"["

    def encode(self, box: Box, records: Array) -> bytes:
        """Return the text of a tile, which is made in pieces that stay in the cache."""
        pieces = Grid(records.shape, leading_tile(records.shape, _ROWS_AT_A_TIME))
        placed = (
            (tuple(map(shifted, piece, (own.start for own in box))), cut(records, piece)) for piece in pieces
        )
        return b"".join(self._text(*piece) for piece in placed)

    def _text(self, box: Box, records: Array) -> bytes:
        is_json, parts = self.format_name != "csv", list[Part]()
        for column, before in zip(self.columns, self.separators, strict=False):
            own, rows = cell_parts(column, column.stored(box, records), is_json), column.places(records.shape)
            parts += [Part.constant(before)] if before else []
            parts += own if rows is None else [part.taken(rows) for part in own]
        text = ends_and_bytes(in_turn([*parts, Part.constant(self.separators[-1])], records.size))[
            1
        ].tobytes()
        is_last = all(own.stop == size for own, size in zip(box, self.shape, strict=True))
        return text[:-2] + b"]\n" if is_last and self.format_name == "json" else text


def text_target(sink: SingleSink, dataset: Dataset) -> Target:
    table, layout = _table_and_layout(dataset, sink.destination.format.name)
    encoder = _TextEncoder(sink.destination.format.name, table.records.shape, table.columns)
    sink.least_bytes = 2 * prod(table.records.shape) * len(table.columns)

    def writer() -> Writer:
        sink.file.write(encoder.start())
        return Writer(encoder.encode, sink.file.write)

    return Target(table.records, layout, writer)


def _typed(column: Column, stored: Array) -> ArrowArray:
    """Return a column's values in Arrow's own types, with null for those that are missing."""
    values, present = column.decoded(stored)
    kind = values.dtype.kind
    if column.times:
        return _instants(
            column, column.times, values if present is None else np.where(present, values, 0), present
        )
    if kind in "SU":
        distinct, places = distinct_values(values)
        texts = np.strings.decode(distinct, "utf-8", "replace") if kind == "S" else distinct
        return pc.take(
            strings([text.encode(errors="replace").decode() for text in texts.tolist()]), to_arrow(places)
        )
    if kind not in "mM":
        is_number = values == values if present is None else present & (values == values)
        return to_arrow(values, None if is_number.all() else is_number)
    unit = np.datetime_data(values.dtype)[0]
    if kind == "M" and unit in "YMWD":
        return to_arrow(values.astype("M8[D]").astype(np.int32), present, pa.date32())
    unit = unit if unit in ("ms", "us", "ns") else "s"
    counts = values.astype(f"{kind}8[{unit}]").view(np.int64)
    return to_arrow(counts, present, pa.timestamp(unit) if kind == "M" else pa.duration(unit))


def _instants(column: Column, times: TimeUnits, counts: Array, present: Array | None) -> ArrowArray:
    """Return timestamps or, for a calendar that Parquet lacks, such as that of 360 days, ISO text."""
    if not times.shares_calendar(UNIX_TIME):
        parts = date_parts(column, counts)
        words = concatenated(*(in_turn([part], len(counts)) for part in parts))
        return pc.take(words, to_arrow(np.arange(len(counts)), present))
    clock = Clock.of(times)
    return to_arrow(
        clock.since_1970(clock.ticks(counts)), present, pa.timestamp("us", "UTC" if clock.zone else None)
    )


def _record_batch(columns: tuple[Column, ...], box: Box, records: Array) -> Any:
    arrays = [_for_each_row(one, _typed(one, one.stored(box, records)), records.shape) for one in columns]
    fields = (
        pa.field(
            one.heading,
            array.type,
            metadata={
                key: str(value) for key, value in one.attributes.items() if not (one.times and key == "units")
            },
        )
        for one, array in zip(columns, arrays, strict=True)
    )
    return pa.RecordBatch.from_arrays(arrays, schema=pa.schema(fields))


class ParquetSink(SingleSink):
    least_bytes = 0

    def check_place(self) -> None:
        refuse_terminal(self.destination)
        super().check_place()

    def targets(self, dataset: Dataset) -> list[Target]:
        if self.destination.spec.codec in ("lzf", "lzw"):
            raise UsageError(
                f"Parquet has no {self.destination.spec.codec}. Use --compression zstd, gzip or none."
            )
        self.table, layout = _table_and_layout(dataset, "parquet")
        self.waiting: list[Any] = []
        return [Target(self.table.records, layout, self._writer)]

    def _writer(self) -> Writer:
        import pyarrow.parquet as pq

        spec, records = self.destination.spec, self.table.records
        example = np.zeros((1,) * len(records.shape), records.dtype)
        schema = _record_batch(self.table.columns, whole(example.shape), example).schema
        self.parquet = self.stack.enter_context(
            pq.ParquetWriter(
                self.file,
                schema,
                compression=spec.codec or "snappy",
                compression_level=spec.level,
                write_page_checksum=True,
                use_dictionary=[field.name for field in schema if not pa.types.is_floating(field.type)],
            )
        )
        return Writer(partial(_record_batch, self.table.columns), self._add)

    def _add(self, batch: Any) -> None:
        self.waiting.append(batch)
        if sum(one.nbytes for one in self.waiting) >= min(_ROW_GROUP_BYTES, self.budget // 32):
            self._flush()

    def _flush(self) -> None:
        if self.waiting:
            self.parquet.write_table(pa.Table.from_batches(self.waiting))
            self.waiting.clear()

    @contextmanager
    def _opened(self) -> Iterator[None]:
        with super()._opened(), ExitStack() as self.stack:
            yield
            self._flush()
