"""The Python functions: what they return, warn of and refuse."""

import inspect

import numpy as np
import pytest

import wincli
from wincli.cli.app import build
from wincli.reducers.table import REDUCERS
from wincli.specs.reduction import REDUCER_NAMES

FILE_FLAGS = {"source", "file", "raw", "ids_output", "draw", "compare", "as_json", "context"}
FILE_FLAGS |= {
    "output",
    "force",
    "format",
    "variables",
    "table",
    "dry_run",
    "json",
    "quiet",
    "chunks",
    "compression",
    "no_safe_copy",
    "scheduler",
}


def test_the_public_names():
    assert sorted(wincli.__all__) == [
        "WincliError",
        "WincliWarning",
        "padding",
        "pool3d_shape",
        "reduce_window",
        "reverse",
        "segment",
    ]


@pytest.mark.parametrize("name", ["reduce_window", "segment", "reverse", "padding", "pool3d_shape"])
def test_every_flag_is_a_keyword(name):
    [command] = build([name.replace("_", "-")]).registered_commands
    flags = set(inspect.signature(command.callback).parameters) - FILE_FLAGS
    flags |= {"axes"} if "axis" in flags else set()
    assert flags == set(inspect.signature(getattr(wincli, name)).parameters) - {"x"}


def test_the_help_lists_every_reducer():
    assert tuple(REDUCERS) == REDUCER_NAMES


def test_shapes():
    assert wincli.padding((5, 5), window=(2, 2))["padding"] == [[0, 1], [0, 1]]
    pool = wincli.pool3d_shape((2, 5, 6, 7, 3), window=(2, 3, 4), strides=2, padding="same")
    assert pool["forward_output_shape"] == [2, 3, 3, 4, 3]


def test_the_input_is_neither_changed_nor_returned():
    x = np.arange(6.0)
    results = [wincli.reduce_window(x, 1, reducer=name) for name in ("mean", "median", "max")]
    results += [
        wincli.reverse(x, axes=()),
        wincli.reduce_window(x, 2, reducer=lambda a, b: np.add(a, b, out=b), init=1),
    ]
    assert x.tolist() == [0, 1, 2, 3, 4, 5]
    assert all(result.flags.writeable and not np.shares_memory(x, result) for result in results)


def test_warnings_point_at_the_caller():
    with pytest.warns(wincli.WincliWarning, match="Empty segments: 1") as caught:
        assert wincli.segment([1, 2], [0, 2]).tolist() == [1, 0, 2]
    assert caught[0].filename == __file__


def test_a_mask_is_never_ignored():
    with pytest.raises(wincli.WincliError, match="mask"):
        wincli.reduce_window(np.ma.masked_equal([1.0, 9.0], 9), 2)


def test_a_reducer_may_not_lose_digits():
    with pytest.raises(wincli.WincliError, match="doesn't fit the input's type int64"):
        wincli.reduce_window([1, 1], 2, reducer=np.hypot, init=0)


def test_squeeze_spares_an_axis_that_is_left_alone():
    assert wincli.reduce_window(np.ones((1, 4, 4, 3)), (1, "all", "all", 1), squeeze=True).shape == (1, 3)


def test_a_huge_window_on_a_wide_pad_is_instant():
    got = wincli.reduce_window([1, 2, 3], 10**30, padding="same", reducer="sum")
    assert got.tolist() == [6, 6, 6]


def test_a_huge_window_is_listed_once():
    x = np.arange(250_000).reshape(500, 500)
    got = wincli.reduce_window(x, 999999999, padding="same", reducer="median")
    np.testing.assert_array_equal(got, np.full(x.shape, 124999.5))


def test_a_sum_too_large_for_float16():
    x = np.float16([6e4, 6e4, 1])
    assert wincli.reduce_window(x, 2, reducer="sum", dtype="float32").tolist() == [120000, 60000]
    with pytest.warns(wincli.WincliWarning, match="too large for float16"):
        assert wincli.segment(x, [0, 0, 1]).tolist() == [np.inf, 1]
