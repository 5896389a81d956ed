"""Parquet, of which only the columns that a command uses are read."""

import json
from collections.abc import Generator, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from wincli.formats.tables.arrow import to_arrow
from wincli.formats.tables.cells import Batch, Column
from wincli.formats.tables.typed import SAMPLED_ROWS, TypedTable, plain_type

# What a cell is taken to need, which is ample for any but long text.
_BYTES_PER_CELL = 8


class ParquetFile(TypedTable):
    @contextmanager
    def _opened(self) -> Iterator[Any]:
        try:
            # Without a buffer, Arrow reads each column of a group of rows whole.
            options = {"buffer_size": 2**16, "pre_buffer": False, "page_checksum_verification": True}
            with pq.ParquetFile(self.path, **options) as file:
                yield file
        except OSError as error:
            if error.errno:
                raise
            raise self.damaged(error) from error

    def first_rows(self) -> Any:
        with self._opened() as file:
            schema = file.schema_arrow
            texts = [field.name for field in schema if pa.types.is_string(plain_type(field.type))]
            first = (
                next(file.iter_batches(SAMPLED_ROWS, columns=texts, use_threads=False), None)
                if texts
                else None
            )
        # pandas saves its index as the last columns.
        index = json.loads((schema.metadata or {}).get(b"pandas", "{}")).get("index_columns", [])
        self.ranges = [one for one in index if isinstance(one, dict) and one.get("name")]
        fields = sorted(schema, key=lambda field: field.name not in index)
        self.is_indexed = any(field.name in index for field in fields) or bool(self.ranges)
        rows = first.num_rows if first else 0
        arrays = [
            first.column(one.name) if first and one.name in texts else pa.nulls(rows, one.type)
            for one in fields
        ]
        table = pa.Table.from_arrays(arrays, schema=pa.schema(field.with_nullable(True) for field in fields))
        return self._with_index(table, 0)

    def _with_index(self, table: Any, first_row: int) -> Any:
        """Add a named index of even steps, which pandas saves only as its ends."""
        for index in self.ranges:
            values = index["start"] + index["step"] * np.arange(first_row, first_row + table.num_rows)
            table = pa.Table.from_arrays(
                [to_arrow(values), *table.columns],
                schema=table.schema.insert(0, pa.field(str(index["name"]), pa.int64())),
            )
        return table

    def batches(self, columns: Sequence[Column]) -> Generator[Batch, None, None]:
        names = [self.stored_names[column.name] for column in columns]
        rows = max(self.reading.block_bytes(len(names)) // (_BYTES_PER_CELL * max(len(names), 1)), 1)
        with self._opened() as file:
            stored = [name for name in names if all(name != one["name"] for one in self.ranges)]
            yield from self.reading.mapped(
                lambda table: self.batch_of(table, columns), self._tables(file, stored, rows)
            )

    def _tables(self, file: Any, names: list[str], rows: int) -> Iterator[Any]:
        schema, done = file.schema_arrow, 0
        for batch in file.iter_batches(rows, columns=names or schema.names[:1], use_threads=False):
            yield self._with_index(pa.Table.from_batches([batch]), done)
            done += batch.num_rows
        if not done:
            yield self._with_index(
                pa.Table.from_arrays([pa.nulls(0, one.type) for one in schema], schema.names), 0
            )
