"""Text for people. Tables are rich's; every other line is plain, so no path or number is ever folded or cut."""

import io
import os
import sys
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, NamedTuple, TextIO

from wincli.notices import Notices

if TYPE_CHECKING:
    from rich.console import Console

_LABEL_COLOURS = {"error": "1;31", "warning": "1;35", "note": "36"}


class Invocation(NamedTuple):
    arguments: Sequence[str]
    said: Notices


def has_colour(stream: TextIO) -> bool:
    return stream.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"


def has_unicode(stream: TextIO) -> bool:
    # Python switches to UTF-8 in the C locale, which says nothing of the terminal.
    locale = os.environ.get("LC_ALL") or os.environ.get("LC_CTYPE") or os.environ.get("LANG") or ""
    return (stream.encoding or "").lower().startswith("utf") and locale not in ("C", "POSIX")


def width_of(stream: TextIO) -> int:
    """Output that goes to no terminal has no right edge."""
    if not stream.isatty():
        return sys.maxsize
    return os.get_terminal_size(stream.fileno()).columns or 80


def printable(text: str) -> str:
    """Names come from files, and may hold escape codes or bytes of no encoding."""
    return "".join(char if char.isprintable() or char == "\n" else ascii(char)[1:-1] for char in text)


def labelled(label: str, text: str) -> str:
    shown = f"\x1b[{_LABEL_COLOURS[label]}m{label}:\x1b[0m" if has_colour(sys.stderr) else f"{label}:"
    return f"{shown} {printable(text)}\n"


def remarks(said: Notices, quiet: bool) -> str:
    notes = [] if quiet else [labelled("note", text) for text in said.notes]
    return "".join(notes + [labelled("warning", text) for text in said.warnings])


def tell(text: str) -> None:
    """To standard error in one write, so that the commands of a pipeline don't interleave."""
    sys.stderr.write(text)
    sys.stderr.flush()


def answer(text: str) -> None:
    encoding = sys.stdout.encoding or "utf-8"
    sys.stdout.write(text.encode(encoding, "backslashreplace").decode(encoding))
    sys.stdout.flush()


def recorder(stream: TextIO) -> "Console":
    """A console that renders for `stream`, into a StringIO, at any width."""
    from rich.console import Console

    colour = has_colour(stream)
    return Console(
        file=io.StringIO(),
        width=10**5,
        force_terminal=colour,
        color_system="auto" if colour else None,
        markup=False,
        highlight=False,
        emoji=False,
    )


def table(stream: TextIO, headers: Sequence[str], rows: Iterable[Sequence[object]], left: int = 1) -> str:
    """The first `left` columns align left. Columns that pass the terminal's edge continue in a table below."""
    from rich import box
    from rich.cells import cell_len
    from rich.table import Table

    cells = [[printable(str(cell)) for cell in row] for row in (headers, *rows)]
    widths = [max(cell_len(row[column]) for row in cells) + 2 for column in range(len(headers))]
    groups = [[0]]
    for column in range(1, len(headers)):
        if len(groups[-1]) > 1 and sum(widths[shown] for shown in (*groups[-1], column)) - 2 > width_of(
            stream
        ):
            groups.append([0])
        groups[-1].append(column)
    console = recorder(stream)
    rule = (
        box.SIMPLE_HEAD
        if has_unicode(stream)
        else box.Box("    \n    \n -- \n    \n    \n    \n    \n    \n", ascii=True)
    )
    for group in groups:
        grid = Table(box=rule, show_edge=False, pad_edge=False, padding=(0, 1, 0, 0))
        for column in group:
            grid.add_column(cells[0][column], justify="left" if column < left else "right", no_wrap=True)
        for row in cells[1:]:
            grid.add_row(*(row[column] for column in group))
        console.print(grid)
    assert isinstance(console.file, io.StringIO)
    return "".join(line.rstrip() + "\n" for line in console.file.getvalue().splitlines())
