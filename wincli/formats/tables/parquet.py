"""Parquet, of which only the columns that a command uses are read."""

import json
from collections.abc import Generator, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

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
        fields = sorted(schema, key=lambda field: field.name not in index)
        self.is_indexed = any(field.name in index for field in fields)
        rows = first.num_rows if first else 0
        arrays = [
            first.column(one.name) if first and one.name in texts else pa.nulls(rows, one.type)
            for one in fields
        ]
        return pa.Table.from_arrays(arrays, schema=pa.schema(field.with_nullable(True) for field in fields))

    def batches(self, columns: Sequence[Column]) -> Generator[Batch, None, None]:
        names = [self.stored_names[column.name] for column in columns]
        rows = max(self.reading.block_bytes(len(names)) // (_BYTES_PER_CELL * max(len(names), 1)), 1)
        with self._opened() as file:
            if not (names and file.metadata.num_rows):
                empty = pa.Table.from_arrays(
                    [pa.nulls(0, one.type) for one in file.schema_arrow], file.schema_arrow.names
                )
                yield self.batch_of(empty, columns)._replace(rows=file.metadata.num_rows)
                return
            stored = (
                pa.Table.from_batches([one])
                for one in file.iter_batches(rows, columns=names, use_threads=False)
            )
            yield from self.reading.mapped(lambda table: self.batch_of(table, columns), stored)
