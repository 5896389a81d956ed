"""Saying what a format has no place for."""

from collections.abc import Collection, Iterable

from wincli import notices
from wincli.model.variable import Variable


def foreign_losses(variable: Variable, held: Collection[str] = ()) -> list[str]:
    """Return what other conventions than the `held` ones have kept, and only their own formats can hold."""
    kept = (one for key, one in variable.kept.items() if key not in held)
    return [loss for one in kept for loss in getattr(one, "contents", ())]


def warn_of_losses(format_name: str, lost: Iterable[str], remedy: str = "") -> None:
    if lost := list(dict.fromkeys(lost)):
        listed = " and ".join(filter(None, (", ".join(lost[:-1]), lost[-1])))
        notices.warn(f"{format_name} has no place for {listed}. {remedy}".strip())


def image_losses(variable: Variable, held: Collection[str] = ()) -> list[str]:
    """Return what a picture loses of its place and its channels, if only the `held` fields of
    those are written.
    """
    grid = variable.grid
    words = {
        "name": "the names of the channels",
        "colour": "the colours of the channels",
        "palette": "the palette",
    }
    lost = [
        text
        for field, text in words.items()
        if field not in held and any(getattr(one, field) for one in grid.channels)
    ]
    return lost + ["the coordinate system"] * bool(grid.system) + ["the rotation"] * bool(grid.rotation)
