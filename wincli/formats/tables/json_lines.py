"""JSON Lines: an object on each line. A key may first appear on any line, so the file is parsed twice."""

import json
import re
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing
from functools import cached_property
from typing import Any

import pyarrow as pa
import pyarrow.json

from wincli.errors import WincliError
from wincli.formats.tables.blocks import Block, TextStream
from wincli.formats.tables.cells import Batch, Column
from wincli.formats.tables.typed import SAMPLED_ROWS, TypedTable


class JsonLinesFile(TypedTable):
    @cached_property
    def _stream(self) -> TextStream:
        return TextStream(self.path, self.label, self.reading.text.encoding)

    def _blocks(self) -> Iterator[Block]:
        return (one for one in self._stream.blocks(self.reading.block_bytes()) if not one.data.isspace())

    @cached_property
    def _schema(self) -> Any:
        with closing(
            self.reading.mapped(lambda block: self._parsed(block).schema, self._blocks())
        ) as schemas:
            own = [pa.schema(map(_with_dates_as_text, schema)) for schema in schemas]
        try:
            return pa.unify_schemas(own, promote_options="permissive")
        except pa.ArrowException as error:
            raise WincliError(
                f"A key of {self.label} has values of several types ({error}). Mend it."
            ) from error

    def first_rows(self) -> Any:
        if not (table := self._parsed(next(self._blocks()), self._schema)).num_columns:
            raise WincliError(f"The lines of {self.label} have no keys. Check the step that wrote it.")
        return table.slice(0, SAMPLED_ROWS)

    def batches(self, columns: Sequence[Column]) -> Generator[Batch, None, None]:
        names = [self.stored_names[column.name] for column in columns]
        outer = {name[: found.start()] for name in names for found in re.finditer(r"\.|$", name)}
        schema = pa.schema(
            [field for field in self._schema if field.name in outer] or [self._schema.field(0)]
        )
        return self.reading.mapped(
            lambda block: self.batch_of(self._parsed(block, schema), columns), self._blocks()
        )

    def _parsed(self, block: Block, schema: Any = None) -> Any:
        try:
            return pa.json.read_json(
                pa.BufferReader(block.data),
                pa.json.ReadOptions(use_threads=False, block_size=len(block.data) + 1),
                pa.json.ParseOptions(
                    explicit_schema=schema, unexpected_field_behavior="ignore" if schema else "infer"
                ),
            )
        except pa.ArrowInvalid as error:
            raise self._refusal(block, str(error)) from error

    def _refusal(self, block: Block, reason: str) -> WincliError:
        lines = [
            pair for pair in enumerate(self._stream.lines_in(block), block.first_line) if pair[1].strip()
        ]
        found = re.search(r" in row (\d+)", reason)
        line = lines[min(int(found[1]), len(lines) - 1)][0] if found else None
        for number, text in lines if line is None else ():
            try:
                json.loads(text)
            except (ValueError, RecursionError):
                line = line or number
        reason = reason.removeprefix("JSON parse error: ").partition(" in row ")[0].rstrip(".")
        return WincliError(
            f"Line {line or block.first_line} of {self.label} is no row of JSON Lines ({reason}). Mend or "
            "remove it."
        )


def _with_dates_as_text(field: Any) -> Any:
    """Arrow would read dates itself, and drop their offsets from UTC."""
    if pa.types.is_struct(field.type):
        return field.with_type(pa.struct(map(_with_dates_as_text, field.type)))
    return field.with_type(pa.string()) if pa.types.is_timestamp(field.type) else field
