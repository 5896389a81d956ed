"""The axis along which arrays are joined: their order on it, and its positions."""

import math
from collections.abc import Callable, Sequence
from itertools import accumulate, pairwise

import numpy as np

from wincli.errors import UsageError
from wincli.model.axis import Axis, Lineage, Spacing
from wincli.model.changes import Taken, stretches_of
from wincli.model.coordinate import Coordinate
from wincli.model.times import Clock
from wincli.model.units import ratio
from wincli.model.variable import Variable
from wincli.operations.joined_values import are_stored_alike, in_same_units, joined_coordinate


def in_order(pieces: Sequence[Variable], number: int) -> list[int]:
    """Return the order of the pieces by their positions along an axis, and refuse those that overlap.

    Text has no order, and neither has a local frame that starts anew in each piece.
    """
    axes, given = [one.grid.axes[number] for one in pieces], list(range(len(pieces)))
    lines = [axis.positions.as_counts() for axis in axes if axis.positions]
    if len(lines) < len(pieces) or not lines[0].holds_numbers or _starts_anew(pieces, number):
        return given
    extents, directions = [], set()
    decoding = lines[0].decoding() if are_stored_alike(lines) else None
    for place, (line, piece) in enumerate(zip(lines, pieces, strict=True)):
        if decoding:
            slabs = (decoding.as_floats(stored) for _, stored in line.array.slabs())
        else:
            numbers = in_same_units(lines[0], pieces[0].label, line, piece.label).floats()
            slabs = (values for _, values in numbers.slabs())
        known = (values[values == values] for values in slabs)
        if ends := [end for one in known if len(one) for end in (one[0], one.min(), one.max(), one[-1])]:
            spacing = axes[place].spacing
            directions.add(np.sign(spacing.step if spacing else ends[-1] - ends[0]))
        extents.append((min(ends, default=np.inf), max(ends, default=-np.inf), place))
    extents.sort()
    for (_, end, before), (start, _, after) in pairwise(extents):
        if start <= end:
            times = lines[0].times
            where = times.iso_dates(np.array([start]), with_time=False)[0] if times else f"{start:g}"
            problem = f"overlaps {pieces[before].label} from {where} on"
        elif {-1, 1} <= directions:
            problem = "runs another way than others"
        else:
            continue
        name = lines[0].name or f"axis {number}"
        keep_all = "keep all rows with --concat row" if axes[0].name == "row" else "use --stack"
        raise UsageError(
            f"Along {name}, {pieces[after].label} {problem}. Leave one out, {keep_all} or, to take a step "
            "that "
            "both hold from one, add --overlap first or last."
        )
    return [place for *_, place in extents[:: -1 if -1 in directions else 1]]


def unrepeated(pieces: Sequence[Variable], number: int, kept: str) -> list[Taken | None]:
    """Return the cells that each piece keeps, if not all.

    `kept` goes by the order in which they are given.
    """
    lines = [axis.positions.as_counts() for one in pieces if (axis := one.grid.axes[number]).positions]
    cuts: list[Taken | None] = [None] * len(pieces)
    if len(lines) < len(pieces) or not lines[0].holds_numbers:
        return cuts
    clock = Clock.of(lines[0].times) if lines[0].times else None
    places = [
        in_same_units(lines[0], pieces[0].label, line, piece.label).floats().read_all()
        for line, piece in zip(lines, pieces, strict=True)
    ]
    places = [clock.ticks(np.nan_to_num(one)) for one in places] if clock else places
    order = list(range(len(pieces)))[:: 1 if kept == "first" else -1]
    sizes = [len(places[piece]) for piece in order]
    _, firsts, inverse = np.unique(
        np.concatenate([places[piece] for piece in order]), return_index=True, return_inverse=True
    )
    owners = np.repeat(order, sizes)[firsts][inverse]
    for piece, own in zip(order, np.split(owners, np.cumsum(sizes)[:-1]), strict=True):
        if (own != piece).any():
            cuts[piece] = Taken(stretches_of(np.flatnonzero(own == piece)))
    return cuts


def _starts_anew(pieces: Sequence[Variable], number: int) -> bool:
    """Return whether each piece counts from the same origin, as the slabs of a microscope's volume do."""
    first, *others = (one.grid.axes[number] for one in pieces)
    if not first.spacing or (pieces[0].grid.is_on_earth and first.may_be_spatial):
        return False
    return all(_begins_at(one.spacing, first.spacing, 0) for one in others)


def _begins_at(spacing: Spacing | None, first: Spacing, cell: int) -> bool:
    """Return whether a spacing is that of the first piece, from this cell of it on."""
    if not spacing:
        return False
    scale = ratio(spacing.unit, str(first.unit)) or 1
    is_there = abs(spacing.origin * scale - first.origin - cell * first.step) < abs(first.step) / 100
    return is_there and math.isclose(spacing.step * scale, first.step, rel_tol=1e-6)


def joined_axis(
    pieces: Sequence[Variable],
    number: int,
    labels: Sequence[str],
    join_listed: Callable[[Coordinate], Coordinate | None],
) -> Axis:
    """Return the whole axis. `join_listed` joins a coordinate that each piece has."""
    axes = [one.grid.axes[number] for one in pieces]
    first, starts = axes[0], list(accumulate((axis.size for axis in axes), initial=0))
    whole = first.replace(size=starts[-1], coordinate=None)
    if _starts_anew(pieces, number):
        return whole
    is_regular = first.spacing and all(
        _begins_at(axis.spacing, first.spacing, start) for axis, start in zip(axes, starts, strict=False)
    )
    coordinate = first.coordinate and join_listed(first.coordinate)
    if is_regular:
        return whole.replace(coordinate=coordinate)
    lines = [axis.positions for axis in axes if axis.positions]
    if not coordinate and len(lines) == len(axes):
        coordinate = joined_coordinate(lines, labels, 0).replace(is_dispensable=False)
    elif not coordinate and first.spacing and not pieces[0].grid.is_on_earth:
        return whole  # the others are not calibrated, and are taken to go on as the first
    lineage = first.lineage and Lineage(first.lineage.axis, math.nan)
    return whole.replace(spacing=None, coordinate=coordinate, lineage=lineage)
