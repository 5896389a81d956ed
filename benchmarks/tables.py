"""Markdown tables, padded so that they read as well in a terminal."""

from collections.abc import Iterable, Sequence

from .bench import MIB
from .race import Result


def table(rows: Sequence[dict[str, str]], *notes: str) -> str:
    """The keys are the headings. Each note is a paragraph below."""
    if not rows:
        return ""
    grid = [list(rows[0]), *(list(row.values()) for row in rows)]
    widths = [max(3, *map(len, column)) for column in zip(*grid, strict=True)]
    grid.insert(1, ["-" * width for width in widths])
    lines = ["| " + " | ".join(map(str.ljust, cells, widths)) + " |" for cells in grid]
    return "\n\n".join(["\n".join(lines), *filter(None, notes)])


def time(seconds: float | None) -> str:
    return "" if seconds is None else f"{seconds:.2f} s"


def ratio(numerator: float | None, denominator: float | None) -> str:
    return f"{numerator / denominator:.2f}x" if numerator and denominator else ""


def memory(size: int) -> str:
    return f"{size / MIB:.0f} MiB"


def described(result: Result) -> dict[str, str]:
    """The first columns of a table of races."""
    workload = result.workload
    return {"Workload": workload.title, "Input": str(workload.data), "wincli": time(result.wincli)}


def peer_times(result: Result, names: Iterable[str]) -> str:
    return ", ".join(
        f"{name} {time(result.peers[name])}{'†' if name in result.timed_once else ''}"
        for name in sorted(names, key=result.peers.__getitem__)
    )


def peer_notes(results: Sequence[Result]) -> list[str]:
    notes = [
        peer.tolerance.why
        for result in results
        for peer in result.workload.peers
        if peer.tolerance and peer.name in result.peers
    ]
    if any(result.timed_once for result in results):
        notes.insert(0, "† Timed once, being far slower than the fastest peer.")
    return list(dict.fromkeys(notes))
