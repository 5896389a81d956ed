"""Scans and windows of any lengths, against the literal reduction of each result's own cells."""

import statistics
from itertools import product, takewhile

import numpy as np
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import wincli

MISSING = -99
# Each takes the cells that are present, in their order.
FOLDS = {
    "sum": sum,
    "min": min,
    "max": max,
    "count": len,
    "mean": statistics.fmean,
    "var": statistics.pvariance,
    "first": lambda cells: cells[0],
    "last": lambda cells: cells[-1],
    "rms": lambda cells: statistics.fmean(one * one for one in cells) ** 0.5,
}
HOLISTIC = {
    "median": statistics.median,
    "p25": lambda cells: np.percentile(cells, 25),
    "mode": lambda cells: min(statistics.multimode(cells)),
}
RECURRENCES = {
    "decayed": lambda cells: sum(one * 0.5**age for age, one in enumerate(reversed(cells))),
    "ema": lambda cells: np.average(cells[::-1], weights=0.75 ** np.arange(len(cells))),
}


@st.composite
def arrays(draw, most_rows):
    """Return an array, the axis of its rows, a generator, and flags that no result depends on."""
    shape = draw(st.lists(st.integers(1, 3), max_size=2))
    axis = draw(st.integers(0, len(shape)))
    shape.insert(axis, draw(st.integers(1, most_rows)))
    rng = np.random.default_rng(draw(st.integers(0, 2**16)))
    x = rng.integers(0, 9, shape).astype(
        draw(st.sampled_from(["i2", "i8", "f4", "f8"])), draw(st.sampled_from("CF"))
    )
    keywords = {"memory": draw(st.sampled_from(["1GiB", "48KiB"])), "jobs": draw(st.sampled_from([1, 2]))}
    if draw(st.booleans()):
        x[rng.random(shape) < 0.3] = MISSING
        keywords["nodata"] = MISSING
    return x, axis, rng, keywords | {"dtype": "float64"}


def reduced(name, cells):
    present = [one for one in cells if one != MISSING]
    if name == "streak":
        return len(list(takewhile(lambda one: one not in (0, MISSING), reversed(cells))))
    return (FOLDS | HOLISTIC | RECURRENCES)[name](present) if present or name == "count" else np.nan


def along(x, axis, name, rows_of):
    def of_line(line):
        return np.array([reduced(name, line[rows_of(row)].tolist()) for row in range(len(line))], float)

    return np.apply_along_axis(of_line, axis, x)


def some_ids(kind, rng, rows):
    ids = rng.integers(-(kind == "with gaps"), 3, rows)
    return {"none": np.zeros(rows, int), "sorted": np.sort(ids)}.get(kind, ids)


ID_KINDS = st.sampled_from(["none", "sorted", "unsorted", "with gaps"])


@given(arrays(150), st.sampled_from([*FOLDS, *RECURRENCES, "streak"]), ID_KINDS, st.booleans())
def test_a_scan(kernels, job, name, kind, reverse):
    x, axis, rng, keywords = job
    ids = some_ids(kind, rng, x.shape[axis])
    keywords |= {"decayed": {"reducer": "sum", "decay": 0.5}, "ema": {"reducer": "ema", "alpha": 0.25}}.get(
        name, {"reducer": name}
    )
    found = wincli.scan(x, axis=axis, ids=None if kind == "none" else ids, reverse=reverse, **keywords)

    def rows_of(row):
        rows = range(len(ids) - 1, row - 1, -1) if reverse else range(row + 1)
        return [one for one in rows if ids[one] == ids[row] >= 0]

    assert_allclose(found, along(x, axis, name, rows_of), rtol=1e-6, atol=1e-9)


@given(
    arrays(80),
    st.sampled_from([*FOLDS, *HOLISTIC]),
    ID_KINDS,
    st.integers(1, 60),
    st.booleans(),
    st.booleans(),
)
def test_windows_by_duration(kernels, job, name, kind, hours, is_centred, is_sorted):
    x, axis, rng, keywords = job
    ids, times = some_ids(kind, rng, x.shape[axis]), rng.integers(0, 100, x.shape[axis])
    times = np.sort(times) if is_sorted else times
    dims = ["time" if one == axis else f"d{one}" for one in range(x.ndim)]
    labelled = xr.DataArray(x, {"time": ("time", times, {"units": "hours since 2000-01-01"})}, dims)
    keywords |= {
        "padding": "same" if is_centred else "causal",
        "ids": None if kind == "none" else ids,
        "memory": "1MiB",
    }
    found = wincli.reduce_window(labelled, f"{hours}h", reducer=name, **keywords)

    def rows_of(row):
        rows = sorted((one for one in range(len(ids)) if ids[one] == ids[row] >= 0), key=times.__getitem__)
        if is_centred:
            return [one for one in rows if -hours / 2 < times[one] - times[row] <= hours / 2]
        return [
            one for one in rows if times[one] > times[row] - hours and (times[one], one) <= (times[row], row)
        ]

    assert_allclose(found, along(x, axis, name, rows_of), rtol=1e-6, atol=1e-9)


@given(arrays(120), st.sampled_from([*FOLDS, *HOLISTIC]), ID_KINDS, st.integers(1, 50), st.booleans())
def test_windows_within_groups(kernels, job, name, kind, width, is_centred):
    x, axis, rng, keywords = job
    ids, keywords["memory"] = some_ids(kind, rng, x.shape[axis]), "1MiB"
    found = wincli.reduce_window(
        x, width, axes=axis, ids=ids, padding="same" if is_centred else "causal", reducer=name, **keywords
    )

    def rows_of(row):
        rows = [one for one in range(len(ids)) if ids[one] == ids[row]]
        start = rows.index(row) - ((width - 1) // 2 if is_centred else width - 1)
        return rows[max(start, 0) : start + width] if ids[row] >= 0 else []

    assert_allclose(found, along(x, axis, name, rows_of), rtol=1e-6, atol=1e-9)


@given(arrays(30), st.sampled_from([*FOLDS, *HOLISTIC]), st.data())
def test_adaptive_pooling(kernels, job, name, data):
    x, _, _, keywords = job
    sizes = [data.draw(st.integers(1, size + 2)) for size in x.shape]
    found = wincli.reduce_window(x, output_size=sizes, reducer=name, **keywords | {"memory": "256KiB"})
    spans = (
        [slice(i * n // m, -(-(i + 1) * n // m)) for i in range(m)]
        for n, m in zip(x.shape, sizes, strict=True)
    )
    assert_allclose(
        found.ravel(),
        [reduced(name, x[box].ravel().tolist()) for box in product(*spans)],
        rtol=1e-6,
        atol=1e-9,
    )


@pytest.mark.parametrize("shape", [(60_000,), (900, 70)])
def test_a_scan_in_stages_has_the_same_bits_for_any_jobs(kernels, shape):
    x = np.random.default_rng(0).normal(size=shape)
    found = [wincli.scan(x, memory="200KiB", jobs=jobs) for jobs in (1, 3)]
    assert_array_equal(*found)
    assert_allclose(found[0], np.cumsum(x, axis=0), atol=1e-9)


def test_a_huge_value_or_a_nan_spoils_only_its_own_windows(kernels):
    x = np.ones(5000)
    x[[100, 3000]] = 1e20, np.nan
    for reducer, usual in ("sum", 40), ("median", 1):
        found = wincli.reduce_window(x, 40, ids=np.zeros(5000, int), padding="causal", reducer=reducer)
        assert (
            (found[140:3000] == usual).all()
            and np.isnan(found[3000:3040]).all()
            and (found[3040:] == usual).all()
        )


def test_places_count_in_the_rows_as_they_are_stored(kernels):
    x, ids = np.array([5, 1, 3, 9, 7, 2]), [1, 0, 1, 0, 1, 0]
    assert wincli.scan(x, "argmax", ids=ids).tolist() == [0, 1, 0, 3, 4, 3]
    assert wincli.scan(x, "idxmin", reverse=True).tolist() == [1, 1, 5, 5, 5, 5]
    assert wincli.reduce_window(x, 2, ids=ids, padding="causal", reducer="argmin").tolist() == [
        0,
        1,
        2,
        1,
        2,
        5,
    ]


def test_formulas_and_weights_go_with_scans_and_spans(kernels):
    x, ids = np.array([3.0, 1, 4, 1, 5, 9]), [0, 1, 0, 1, 0, 1]
    assert wincli.scan(x, "data - max").tolist() == [0, -2, 0, -3, 0, 0]
    assert wincli.scan(x, where="data > 2").tolist() == [3, 3, 7, 7, 12, 21]
    within = {"window": 2, "ids": ids, "padding": "causal"}
    assert wincli.reduce_window(x, reducer="sum", weights="axis_0", **within).tolist()[2:] == [8, 4, 28, 48]
    assert wincli.reduce_window(x, reducer="slope(data, axis_0)", **within).tolist()[2:] == [0.5, 0, 0.5, 4]
