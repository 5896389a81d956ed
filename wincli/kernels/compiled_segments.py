"""Segments on the compiled kernels."""

import numpy as np

from wincli.arrays import Array
from wincli.kernels.choice import extension
from wincli.kernels.compiled import as_input, by_part, parts_of
from wincli.kernels.interface import Input, Part, Rows
from wincli.reducers.base import Fold, State


def fold_rows(fold: Fold, table: State, rows: Input, ids: Array, first: int, positions: Array | None) -> None:
    """Fold each row into the table's row `id - first`."""
    kernels = extension()
    assert kernels
    index = None if positions is None else positions.reshape(-1)
    kernels.fold_segments(Rows(rows, ids, index, first), parts_of(fold), by_part(fold, table))


def count_rows(counts: Array, ids: Array, first: int) -> None:
    """Add each id's rows to its count or, for boolean counts, mark that it has some."""
    if counts.dtype == bool and len(counts) <= len(ids) and counts.all():
        return
    if kernels := extension():
        part = Part("presence", "maximum" if counts.dtype == bool else "add", (np.zeros((), counts.dtype),))
        kernels.fold_segments(Rows(as_input(ids[:, None]), ids, None, first), [part], [(counts[:, None],)])
    else:
        np.add.at(counts, ids.astype(np.intp) - first, counts.dtype.type(1))
