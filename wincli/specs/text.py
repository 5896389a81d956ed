"""How a text file is laid out, as far as the flags say. The rest is guessed."""

import codecs
from typing import Literal

from wincli.errors import UsageError
from wincli.records import NamedTuple
from wincli.specs import parsing

_NAMED_CHARACTERS = {"tab": "\t", "\\t": "\t", "space": " ", "spaces": " ", "comma": ",", "semicolon": ";"}
_DECIMAL_MARKS = {".": ".", ",": ",", "point": ".", "dot": ".", "comma": ","}


class TextSpec(NamedTuple):
    delimiter: str | None = None
    # The line that has the names, from 1.
    header: int | Literal["none"] | None = None
    decimal: str | None = None
    # As strptime takes it.
    date_format: str | None = None
    encoding: str | None = None


GUESSED = TextSpec()


def parse_text(
    delimiter: str | None = None,
    header: int | str | None = None,
    decimal: str | None = None,
    date_format: str | None = None,
    encoding: str | None = None,
) -> TextSpec:
    if delimiter is not None:
        delimiter = _NAMED_CHARACTERS.get(delimiter.lower(), delimiter)
        if len(delimiter) != 1 or not delimiter.isascii() or delimiter.isalnum() or delimiter in '"\r\n':
            raise UsageError(
                f"--delimiter {delimiter!r} is not one punctuation mark. Write ';', tab or space."
            )
    if decimal is not None and decimal.lower() not in _DECIMAL_MARKS:
        raise UsageError(f"--decimal {decimal!r} is no decimal mark. Write point or comma.")
    if date_format is not None and "%" not in date_format:
        raise UsageError(f"--date-format {date_format} has no field. Write it like %d/%m/%Y or %m/%d/%y.")
    line = (
        None
        if header is None or parsing.canonical(header) == "none"
        else parsing.integer(header, "--header", 1)
    )
    return TextSpec(
        delimiter,
        None if header is None else line or "none",
        decimal and _DECIMAL_MARKS[decimal.lower()],
        date_format,
        encoding and _codec_name(encoding),
    )


def _codec_name(encoding: str) -> str:
    try:
        "".encode(encoding)  # which, unlike a look-up, refuses codecs that are not for text
        return codecs.lookup(encoding).name
    except (LookupError, ValueError):
        raise UsageError(f"--encoding {encoding} is unknown. Try utf-16, cp1252 or latin-1.") from None
