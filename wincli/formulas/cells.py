"""Arithmetic on blocks of cells, of which some may be missing. Each function pickles."""

from collections.abc import Callable, Iterable
from functools import partial, reduce
from typing import Any

import numpy as np

from wincli import notices
from wincli.arrays import Array, DType
from wincli.decoding import Decoding
from wincli.model.comparison import as_text
from wincli.records import NamedTuple
from wincli.reducers.numbers import beyond_float64


class Block(NamedTuple):
    # An array, or a Python number or text.
    values: Any
    present: Array | None = None
    # Where an integer has overflowed or was divided by 0. That is an error only in a cell that is used.
    faulty: Array | None = None


def _joint(ufunc: np.ufunc, masks: Iterable[Array | None]) -> Array | None:
    known = [mask for mask in masks if mask is not None]
    return reduce(ufunc, known) if known else None


def decoded(decoding: Decoding | None, stored: Array) -> Block:
    return Block(*decoding.decode(stored)) if decoding else Block(as_text(stored))


def applied(function: Callable[..., Any], *blocks: Block) -> Block:
    """Return a function of the values, which is missing wherever one of them is."""
    present = _joint(np.logical_and, (one.present for one in blocks))
    return Block(
        function(*(one.values for one in blocks)),
        present,
        _joint(np.logical_or, (one.faulty for one in blocks)),
    )


def checked(function: Callable[..., Any], is_faulty: Callable[..., Array], *blocks: Block) -> Block:
    """Apply a function of integers. `is_faulty` takes its result and its operands."""
    result = applied(function, *blocks)
    faulty = np.asarray(is_faulty(result.values, *(one.values for one in blocks)))
    return result._replace(faulty=_joint(np.logical_or, (result.faulty, faulty))) if faulty.any() else result


def has_wrapped(ufunc: np.ufunc, result: Array, *operands: Any) -> Array:
    """A wrapped result lies 2^64 or more from its estimate in floats, and a true one far nearer."""
    return np.asarray(~(abs(ufunc(*operands, dtype=np.float64) - result) < 2.0**62))


def power(base: Any, exponent: Any) -> Any:
    return np.power(base, np.maximum(exponent, 0), dtype=np.int64)


def is_wrong_power(result: Array, base: Any, exponent: Any) -> Array:
    return np.asarray(has_wrapped(np.power, result, base, exponent) | np.less(exponent, 0))


def is_wrong_quotient(result: Array, dividend: Any, divisor: Any) -> Array:
    return np.asarray(np.equal(divisor, 0) | (np.equal(divisor, -1) & np.equal(dividend, -(2**63))))


def is_wrong_remainder(result: Array, dividend: Any, divisor: Any) -> Array:
    return np.asarray(np.equal(divisor, 0))


def is_wrong_left_shift(result: Array, number: Any, places: Any) -> Array:
    return np.asarray(np.less(places, 0) | (np.right_shift(result, places, dtype=np.int64) != number))


def is_wrong_right_shift(result: Array, number: Any, places: Any) -> Array:
    return np.asarray(np.less(places, 0))


def is_negative(result: Array, *operands: Any) -> Array:
    return np.asarray(result < 0)


def cast(dtype: DType, values: Any) -> Array:
    return np.asarray(values).astype(dtype, copy=False)


def rounded(dtype: DType, digits: int, values: Any) -> Array:
    return np.round(cast(dtype, values), digits)


def paired(first: Any, second: Any) -> Array:
    """Return two numbers in one cell, as the reducers of pairs take them."""
    for values in map(np.asarray, (first, second)):
        if values.dtype.kind in "iu" and values.itemsize == 8:
            notices.warn(
                "Integers above 2^53 are rounded to float64 in a reducer of two operands.",
                beyond_float64(values),
            )
    pairs = np.empty(np.broadcast_shapes(np.shape(first), np.shape(second)), np.complex128)
    pairs.real, pairs.imag = first, second
    return pairs


def is_nan(block: Block) -> Block:
    """A missing cell counts as NaN, so that where(isnan(data), 0, data) fills gaps."""
    nans = np.not_equal(block.values, block.values)
    return Block(nans if block.present is None else nans | ~block.present, None, block.faulty)


def chosen(dtype: DType, condition: Block, first: Block, second: Block | None = None) -> Block:
    """Return where(): a cell is missing or faulty only if the operand that it takes is."""
    takes_first = np.asarray(condition.values, bool)
    if second is None:
        present = _joint(np.logical_and, (condition.present, takes_first, first.present))
        faulty = None if first.faulty is None else takes_first & first.faulty
        return Block(cast(dtype, first.values), present, _joint(np.logical_or, (condition.faulty, faulty)))
    values = np.where(takes_first, cast(dtype, first.values), cast(dtype, second.values))

    def either(own: Array | None, other: Array | None, usual: bool) -> Array | None:
        if own is None and other is None:
            return None
        # NumPy's logical functions are many times slower with one value than with an array of it.
        full = partial(np.full, takes_first.shape)
        own, other = (full(usual) if one is None else one if one.ndim else full(one) for one in (own, other))
        return np.asarray(takes_first & own | ~takes_first & other)

    return Block(
        values,
        _joint(np.logical_and, (condition.present, either(first.present, second.present, True))),
        _joint(np.logical_or, (condition.faulty, either(first.faulty, second.faulty, False))),
    )
