"""The part of an array that an index such as `3,:,::2` names."""

from collections.abc import Sequence

from wincli import parsing
from wincli.errors import UsageError
from wincli.geometry.boxes import Shape

# One entry per axis. As in NumPy, an integer drops its axis.
Selection = tuple[int | range, ...]

_MOST_CHANNELS = 4


def select(index: str | None, shape: Shape) -> Selection:
    """Axes that `index` leaves out, at its end or at `...`, are taken whole."""
    text = (index or "").strip(" []()").removesuffix(",")
    words = [word.strip() for word in text.split(",")] if text else []
    gap = words.index("...") if "..." in words else len(words)
    before, after = words[:gap], words[gap + 1 :]
    unnamed = len(shape) - len(before) - len(after)
    if unnamed < 0:
        raise UsageError(
            f"--index {index} has too many entries for an array of rank {len(shape)}. Give one per axis."
        )
    return tuple(
        _entry(word, axis, shape[axis]) for axis, word in enumerate((*before, *[":"] * unnamed, *after))
    )


def _entry(word: str, axis: int, size: int) -> int | range:
    if ":" not in word:
        position = parsing.integer(word, "--index")
        if not -size <= position < size:
            remedy = f"Use {-size} to {size - 1}." if size else "Use a colon."
            raise UsageError(f"--index: {position} is outside axis {axis}, of length {size}. {remedy}")
        return position % size
    parts = [parsing.integer(part, "--index") if part.strip() else None for part in word.split(":")]
    if len(parts) > 3 or parts[2:] == [0]:
        raise UsageError(f"--index: {word} is no slice. Write START:STOP:STEP, with a step other than 0.")
    return range(size)[slice(*parts)]


def kept(selection: Selection) -> tuple[range, ...]:
    return tuple(cells for cells in selection if isinstance(cells, range))


def narrowed(selection: Selection, parts: Sequence[slice]) -> Selection:
    """`parts` has a slice for each axis that is kept."""
    remaining = iter(parts)
    return tuple(cells[next(remaining)] if isinstance(cells, range) else cells for cells in selection)


def middle_plane(selection: Selection) -> Selection:
    """Keeps the last two long axes, so that an RGB image is shown as an image, and the middle of the rest."""
    lengths = {axis: len(cells) for axis, cells in enumerate(selection) if isinstance(cells, range)}
    candidates = [axis for axis, length in lengths.items() if length > 1]
    plane = sorted(candidates, key=lambda axis: lengths[axis] > _MOST_CHANNELS)[-2:]
    return tuple(
        cells[len(cells) // 2] if isinstance(cells, range) and axis not in plane else cells
        for axis, cells in enumerate(selection)
    )


def index_text(selection: Selection, shape: Shape) -> str:
    """The inverse of `select`."""
    return ",".join(
        _slice_text(cells, size) if isinstance(cells, range) else str(cells)
        for cells, size in zip(selection, shape, strict=True)
    )


def _slice_text(cells: range, size: int) -> str:
    if not cells:
        return "0:0"
    start = "" if cells.start == (0 if cells.step > 0 else size - 1) else cells.start
    stop = cells.stop if 0 <= cells.stop < size else ""
    return f"{start}:{stop}" + f":{cells.step}" * (cells.step != 1)
