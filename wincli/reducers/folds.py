"""The reducers whose partial results combine."""

from typing import Any

import numpy as np

from wincli import notices
from wincli.arrays import Array, DType
from wincli.reducers.base import Field, Fold, Groups, State
from wincli.reducers.half import cast
from wincli.reducers.numbers import extremes, masked

_INT64 = np.dtype(np.int64)
_NO_INDEX = np.iinfo(np.int64).max


def _narrowed(wide: Array, fold: Fold) -> Array:
    """A result in its own type. One too large for that stays wide for --dtype, or is warned of."""
    values = cast(wide, fold.dtype)
    may_overflow = fold.dtype.kind in "fc" and wide.itemsize > values.itemsize
    if may_overflow and np.isinf(values).any():
        overflowed = np.isinf(values) & np.isfinite(wide)
        if fold.is_converted:
            return np.where(overflowed, wide, values)
        notices.warn(
            f"Results too large for {fold.dtype}, and so infinite: {{count}}. Add --dtype float64.",
            int(overflowed.sum()),
        )
    return values


class Pairwise(Fold):
    """min, max, sum, prod, and, or, xor: one ufunc, and `init` folded in once at the end."""

    def __init__(self, field: Field, dtype: DType, init: Any = None, idempotent: bool = False) -> None:
        self.fields = (field,)
        self.dtype = dtype
        self.init = init
        self.idempotent = idempotent

    def finish(self, state: State, count: Array) -> Array:
        values = state[0]
        if self.init is not None:
            wide = values.astype(
                np.promote_types(values.dtype, self.dtype) if self.dtype.kind in "fc" else self.dtype
            )
            (values,) = self.combine((self.init,), (wide,))
        return _narrowed(values, self)


class HalfExtreme(Fold):
    """min and max of float16, on integers that sort as the floats do: NumPy has no fast float16 loops."""

    idempotent = True
    dtype = np.dtype(np.float16)

    def __init__(self, largest: bool, init: Any) -> None:
        self.init = init
        self.pick = np.maximum if largest else np.minimum
        identity = _ordered(np.array([-np.inf if largest else np.inf], np.float16).view(np.int16))[0]
        self.fields = (Field(np.dtype(np.int16), identity, self.pick),)
        # Both ends of the integers stand for a NaN; this is the one that always wins.
        self.nan = extremes(np.dtype(np.int16))[largest]

    def lift(self, values: Array, index: Array | None) -> State:
        bits = values.view(np.int16)
        is_number = bits & 0x7FFF <= 0x7C00
        return (_ordered(bits) if is_number.all() else masked(_ordered(bits), is_number, self.nan),)

    def finish(self, state: State, count: Array) -> Array:
        values = _ordered(state[0]).view(np.float16)
        return values if self.init is None else self.pick(self.init, values)


def _ordered(bits: Array) -> Array:
    """Flips the magnitude of negative values, and is its own inverse."""
    keys: Array = bits >> 15
    keys &= 0x7FFF
    keys ^= bits
    return keys


class Mean(Fold):
    needs_count = True

    def __init__(self, accumulator: DType, dtype: DType) -> None:
        self.fields = (Field(accumulator, 0, np.add),)
        self.dtype = dtype

    def finish(self, state: State, count: Array) -> Array:
        total = state[0] if state[0].dtype.kind in "fc" else state[0].astype(self.dtype)
        divisor = count.astype(total.real.dtype)
        if total.dtype.kind == "c":
            # Complex division would turn an infinite part into NaN in the other.
            mean = np.empty_like(total, self.dtype)
            mean.real, mean.imag = total.real / divisor, total.imag / divisor
            return mean
        # Only what a kernel made is writeable; the input never is.
        return cast(np.divide(total, divisor, out=total if total.flags.writeable else None), self.dtype)


class IntegerMean(Mean):
    """From an exact sum with room for twice the cells. `rounded` is for an integer --dtype."""

    def __init__(self, accumulator: DType, cells: int, rounded: bool) -> None:
        super().__init__(accumulator, np.dtype(np.float64))
        self.cells = cells
        self.rounded = rounded

    def for_windows(self, state: State) -> State:
        # Detectors store 12 or 14 bits in 16, and a sum that stays in the stored type moves half the bytes.
        values = state[0]
        might_fit = values.dtype.kind == "u" and self.cells < 1 << 4 * values.itemsize
        if might_fit and (int(values.max()) + 1) * self.cells <= 1 << 8 * values.itemsize:
            return state
        return self.widened(state)

    def finish(self, state: State, count: Array) -> Array:
        if not self.rounded or count.size != 1 or not (cells := count.item()):
            return super().finish(state, count)
        # Half to even: an odd quotient lifts an exact half over the next multiple.
        nudged: Array = state[0] + (cells - 1) // 2
        if cells % 2 == 0:
            nudged += state[0] // cells & 1
        nudged //= cells
        return nudged


class TruncatedMean(Fold):
    """TensorFlow's integer mean, from a sum kept exact in 16-bit limbs, the most significant first."""

    needs_count = True

    def __init__(self, dtype: DType) -> None:
        self.dtype = dtype
        self.fields = (Field(_INT64, 0, np.add),) * max(1, dtype.itemsize // 2)

    def lift(self, values: Array, index: Array | None) -> State:
        if len(self.fields) == 1:
            return (values,)
        top, *lower = (values >> shift for shift in range(16 * len(self.fields) - 16, -1, -16))
        return (top, *(limb & 0xFFFF for limb in lower))

    def finish(self, state: State, count: Array) -> Array:
        divisor = np.maximum(count.astype(np.int64), 1)
        floor, remainder = np.divmod(state[0], divisor)
        for limb in state[1:]:
            digit, remainder = np.divmod((remainder << 16) + limb, divisor)
            floor = (floor << 16) + digit  # may wrap on the way; the true quotient fits the type
        floor = floor.astype(self.dtype)
        return floor + ((floor < 0) & (remainder > 0))


class Count(Fold):
    """The cells are counted for every reducer, so this one adds only a placeholder."""

    needs_count = True
    dtype = _INT64
    fields = (Field(np.dtype(bool), False, np.logical_or),)

    def lift(self, values: Array, index: Array | None) -> State:
        return (np.zeros_like(values, bool),)

    def finish(self, state: State, count: Array) -> Array:
        return np.broadcast_to(count, state[0].shape).astype(np.int64)


class Variance(Fold):
    """Chan's update on (count, anchor, mean - anchor, sum of squared deviations).

    The anchor is one of the cells. Keeping the mean relative to it loses no digits to a large common offset
    (test_variance_keeps_its_digits_far_from_zero).
    """

    def __init__(self, dtype: DType, ddof: float, root: bool) -> None:
        self.dtype = dtype
        self.ddof = ddof
        self.root = root
        self.fields = (Field(np.promote_types(dtype, np.float64), 0),) * 4

    def lift(self, values: Array, index: Array | None) -> State:
        anchor = values.astype(self.fields[0].dtype, copy=False)
        zero = anchor - anchor  # NaN where the cell is not finite
        return np.broadcast_to(anchor.dtype.type(1), anchor.shape), anchor, zero, zero

    def combine(self, first: State, second: State) -> State:
        (count_a, anchor, offset_a, squares_a), (count_b, anchor_b, offset_b, squares_b) = first, second
        if count_a.size and not any(count_a.strides + count_b.strides):
            # Away from edges and gaps every count is the same, and the weights are scalars.
            count_a, count_b = count_a.flat[0], count_b.flat[0]
        if not count_a.all():
            anchor = np.where(count_a > 0, anchor, anchor_b)
        count = count_a + count_b
        share = count_b / np.maximum(count, 1)
        delta = anchor_b - anchor
        delta += offset_b
        delta -= offset_a
        offset = delta * share
        squares = offset * count_a
        squares *= delta
        squares += squares_a
        squares += squares_b
        offset += offset_a
        return np.broadcast_to(count, delta.shape), anchor, offset, squares

    def merge_cells(self, state: State, groups: Groups) -> State:
        counts, cells = state[:2]
        has_gaps = any(counts.strides)  # else they are still the ones that `lift` broadcast
        count = groups.reduce(np.add, counts if has_gaps else counts[:, :1], 0)
        anchor = groups.reduce(np.maximum, masked(cells, counts > 0, -np.inf) if has_gaps else cells, -np.inf)
        anchor = np.where(count > 0, anchor, 0)

        def less(values: Array, per_group: Array) -> Array:
            spread = groups.spread(per_group)
            np.subtract(values, spread, out=spread)
            return np.multiply(spread, counts, out=spread) if has_gaps else spread

        offsets = less(cells, anchor)
        offset = groups.reduce(np.add, offsets, 0) / np.maximum(count, 1)
        deviations = less(offsets, offset)
        return count, anchor, offset, groups.reduce(np.add, np.square(deviations, out=deviations), 0)

    def finish(self, state: State, count: Array) -> Array:
        cells, _, _, squares = state
        if cells.size and not any(cells.strides):
            cells = cells.flat[0]
        variance = squares / np.where(cells > self.ddof, cells - self.ddof, np.nan)
        return _narrowed(np.sqrt(variance) if self.root else variance, self)


class ArgExtreme(Fold):
    """(value, index): NaN beats every number, and the lower index wins a tie."""

    needs_index = True
    idempotent = True
    dtype = _INT64

    def __init__(self, value_dtype: DType, largest: bool) -> None:
        self.pick = np.maximum if largest else np.minimum
        self.fields = (Field(value_dtype, extremes(value_dtype)[not largest]), Field(_INT64, _NO_INDEX))

    def lift(self, values: Array, index: Array | None) -> State:
        assert index is not None
        return values, np.broadcast_to(index, values.shape)

    def combine(self, first: State, second: State) -> State:
        best = self.pick(first[0], second[0])
        return best, np.minimum(_index_if_best(first, best), _index_if_best(second, best))

    def merge_cells(self, state: State, groups: Groups) -> State:
        state = self.widened(state)
        best = groups.reduce(self.pick, state[0], self.fields[0].identity)
        return best, groups.reduce(np.minimum, _index_if_best(state, groups.spread(best)), _NO_INDEX)

    def finish(self, state: State, count: Array) -> Array:
        return np.where(state[1] == _NO_INDEX, -1, state[1])


def _index_if_best(state: State, best: Array) -> Array:
    values, index = state
    lost = (values != best) & (values == values)
    return index | lost * _NO_INDEX  # type: ignore[no-any-return]
