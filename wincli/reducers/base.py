"""The two kinds of reducer: folds, whose partial results combine, and listings, which need every cell."""

from collections.abc import Iterable
from typing import Any, NamedTuple, Protocol

import numpy as np

from wincli.arrays import Array, DType
from wincli.reducers.half import cast
from wincli.reducers.numbers import masked

# A partial result: one array per field, all of one shape.
State = tuple[Array, ...]


class Field(NamedTuple):
    dtype: DType
    identity: Any
    # How the field combines, if it does so on its own.
    ufunc: np.ufunc | None = None


class Groups(Protocol):
    """A division of rows into groups."""

    def reduce(self, ufunc: np.ufunc, values: Array, identity: Any) -> Array: ...

    def spread(self, per_group: Array) -> Array: ...


class Reducer:
    """A reducer, bound to the type of its input."""

    dtype: DType
    # Whether `finish` reads the number of cells.
    needs_count = False
    # Whether results are positions, so that `lift` reads each cell's index.
    needs_index = False
    # Whether cells must come in row-major order.
    needs_order = False
    # Whether --dtype follows, so that `finish` may return a wider type than `dtype`.
    is_converted = False


class Fold(Reducer):
    """Commutative and associative, so axes, blocks and shares of rows can be reduced apart."""

    fields: tuple[Field, ...]
    # Whether a cell may be counted twice, which lets partial windows overlap.
    idempotent = False

    def lift(self, values: Array, index: Array | None) -> State:
        """The state of each cell alone. A field may be narrower than its dtype; see `widened`."""
        return (values,)

    def finish(self, state: State, count: Array) -> Array:
        raise NotImplementedError

    def combine(self, first: State, second: State) -> State:
        return tuple(field.ufunc(a, b) for field, a, b in zip(self.fields, first, second, strict=True))  # type: ignore[misc]

    def merge_cells(self, state: State, groups: Groups) -> State:
        """Combine the single cells of each group. Needed only if some field has no ufunc."""
        raise NotImplementedError

    def lift_present(self, values: Array, index: Array | None, present: Array | None) -> State:
        return self.lift(values, index)

    def widened(self, state: State) -> State:
        return tuple(cast(a, field.dtype) for field, a in zip(self.fields, state, strict=True))

    def for_windows(self, state: State) -> State:
        """The state in the types that a window kernel should work in."""
        return self.widened(state)

    def identity(self, shape: tuple[int, ...]) -> State:
        return tuple(np.full(shape, field.identity, field.dtype) for field in self.fields)

    def combine_all(self, states: Iterable[State]) -> State | None:
        """Combine pairwise, as a binary counter does, so that rounding grows with the log of the number."""
        stack: list[State] = []
        for number, state in enumerate(states, 1):
            for _ in range((number & -number).bit_length() - 1):
                state = self.combine(stack.pop(), state)
            stack.append(state)
        while len(stack) > 1:
            stack[-2:] = [self.combine(*stack[-2:])]
        return stack[0] if stack else None

    @property
    def is_plain(self) -> bool:
        """Whether each field combines on its own, by a ufunc."""
        return all(field.ufunc for field in self.fields)

    @property
    def record(self) -> DType:
        """The type of a state when it is stored."""
        return np.dtype([("", field.dtype) for field in self.fields])


class Counted(Fold):
    """A fold over cells of which some are absent, with a last field that counts the others."""

    def __init__(self, inner: Fold, count_dtype: DType) -> None:
        self.inner = inner
        self.dtype = inner.dtype
        self.needs_index = inner.needs_index
        self.fields = (*inner.fields, Field(count_dtype, 0, np.add))

    def lift_present(self, values: Array, index: Array | None, present: Array | None) -> State:
        assert present is not None
        fields = zip(self.inner.fields, self.inner.widened(self.inner.lift(values, index)), strict=True)
        return (*(masked(a, present, field.identity) for field, a in fields), present.view(np.uint8))

    def combine(self, first: State, second: State) -> State:
        return (*self.inner.combine(first[:-1], second[:-1]), first[-1] + second[-1])

    def merge_cells(self, state: State, groups: Groups) -> State:
        count = groups.reduce(np.add, state[-1].astype(self.fields[-1].dtype), 0)
        return (*self.inner.merge_cells(state[:-1], groups), count)

    def finish(self, state: State, count: Array) -> Array:
        return self.inner.finish(state[:-1], count)


class Listing(Reducer):
    # The result for no cells.
    empty: Any
    # Bytes that `reduce` needs for each cell, besides copies of it.
    scratch = 2

    def reduce(self, cells: Array, present: Array | None) -> Array:
        """One result per column of `cells`, whose rows are in row-major order. May change `cells`."""
        raise NotImplementedError


def to_records(state: State, record: DType) -> Array:
    if len(state) == 1:
        return state[0].astype(record[0], copy=False).view(record)
    records = np.empty_like(state[0], record)
    for name, values in zip(record.names or (), state, strict=True):
        records[name] = values
    return records


def from_records(records: Array) -> State:
    # Packed fields are unaligned, which NumPy is slow on.
    return tuple(np.require(records[name], requirements="A") for name in records.dtype.names or ())
