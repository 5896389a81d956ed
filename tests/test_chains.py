"""A chain gives what its steps give through files, and says which step a mistake is in."""

import json
import os
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import wincli

RX5DAY = (
    "segment pr.nc --resample day -r sum then reduce-window --axes time -w 5 -r sum "
    "then segment --resample year -r max"
)
STEPS = [
    "segment --resample day -r sum",
    "segment --resample month -r mean --weights time",
    "segment --resample month -r min,max",
    "segment --by time.month -r mean --subtract",
    "segment --by lat --bins -90,0,90 -r mean",
    "reduce-window --axes time -w 3 -p same -r mean",
    "reduce-window --axes time --block 2 --ceil-mode -r median",
    "reduce-window --axes lat,lon --block 2 --ceil-mode -r mean --weights area",
    "reduce-window --axes lon -w 3 -p same --pad-mode wrap -r max",
    "reduce-window --axes lon -w all --squeeze -r count",
    "reverse --axes lat",
    "copy --select lon=-100..100",
    "copy --select time=2001-01",
    "copy --index time=::2",
    "copy --index lat=1",
]


@pytest.fixture
def rain(cli):
    """Packed six-hourly totals with gaps, from December to February."""
    edges = np.arange(4 * 50 + 1) * 6.0
    values = np.random.default_rng(1).integers(0, 400, (len(edges) - 1, 4, 6)) / 4
    values[3:40, 1, 2] = np.nan
    time = ("time", edges[1:], {"units": "hours since 2000-12-20", "bounds": "time_bnds"})
    lat, lon = (
        ("lat", [-45.0, -15, 15, 45], {"units": "degrees_north"}),
        ("lon", np.arange(30.0, 360, 60), {"units": "degrees_east"}),
    )
    data = {
        "pr": (("time", "lat", "lon"), values, {"units": "mm"}),
        "time_bnds": (("time", "nv"), np.stack([edges[:-1], edges[1:]], 1)),
    }
    packing = {"pr": {"dtype": "i2", "scale_factor": 0.25, "_FillValue": -999}}
    xr.Dataset(data, {"time": time, "lat": lat, "lon": lon}).to_netcdf(
        "pr.nc", encoding=packing, unlimited_dims=["time"]
    )
    return values


def without_history(path):
    dataset = xr.load_dataset(path, decode_times=False, mask_and_scale=False, decode_coords=False)
    for one in (dataset, *dataset.variables.values()):
        one.attrs.pop("history", None)
    return dataset


@settings(max_examples=40)
@given(st.lists(st.sampled_from(STEPS), min_size=2, max_size=4), st.sampled_from(["1GiB", "1MiB"]))
def test_a_chain_equals_its_steps_through_files(cli, rain, steps, memory):
    for path in Path().glob("out*.nc"):
        os.remove(path)
    source, status = "pr.nc", 0
    for number, step in enumerate(steps, 1):
        if status := cli(f"{step} {source} -o out{number}.nc", status=None).status:
            break
        source = f"out{number}.nc"
    first, *later = steps
    said = cli(
        " then ".join([f"{first} pr.nc --memory {memory}", *later]), "-o", "out.nc", status=status
    ).stderr
    if status:
        assert f"In step {number} " in said and not Path("out.nc").exists()
        return
    chained, stepped = without_history("out.nc"), without_history(source)
    xr.testing.assert_allclose(chained, stepped, rtol=1e-12, atol=1e-9)
    for name, variable in stepped.variables.items():
        assert (chained[name].dtype, chained[name].attrs) == (variable.dtype, variable.attrs) or str(
            chained[name].attrs
        ) == str(variable.attrs), name
    assert chained.encoding["unlimited_dims"] == stepped.encoding["unlimited_dims"]


def wettest_five_days(rain):
    """Each five days count in the year of their middle one."""
    days = pd.DataFrame(rain.reshape(len(rain), -1)).groupby(np.arange(len(rain)) // 4).sum(min_count=1)
    days.index = pd.date_range("2000-12-20", periods=len(days))
    totals = days.rolling(5, min_periods=1, center=True).sum()[2:-2]
    return totals.groupby(totals.index.year).max().to_numpy().reshape(-1, *rain.shape[1:])


def test_the_wettest_five_days_of_each_year(cli, rain):
    facts = json.loads(cli(f"{RX5DAY} -o rx5day.nc --json").stdout)
    assert_allclose(xr.load_dataset("rx5day.nc").pr, wettest_five_days(rain))
    assert (facts["input_shape"], facts["output_shape"]) == ([200, 4, 6], [2, 4, 6])
    assert [step["output_shape"][0] for step in facts["steps"]] == [50, 46, 2]
    assert " then " in xr.load_dataset("rx5day.nc").history


def test_from_python(rain):
    later = [
        partial(wincli.reduce_window, window=5, axes="time", reducer="sum"),
        lambda days: wincli.segment(days, resample="year", reducer="max"),
    ]
    assert_allclose(wincli.segment("pr.nc", resample="day", then=later), wettest_five_days(rain))
    with xr.open_dataset("pr.nc") as data:
        result = wincli.segment(data, resample="day", then=later)
    assert_allclose(result.pr, wettest_five_days(rain))
    assert result.time.dt.year.values.tolist() == [2000, 2001]
    for wrong, words in (
        (str, "functions that pass"),
        (partial(wincli.copy, output="a.nc"), "whole chain"),
        (partial(wincli.reverse, axes="z"), "step 2"),
    ):
        with pytest.raises(wincli.WincliError, match=words):
            wincli.copy("pr.nc", then=wrong)


@pytest.mark.parametrize(
    ("rest", "words"),
    [
        ("then reduce-window -w 2 --axes depth", "In step 2 (reduce-window): --axes: 'depth' is unknown"),
        ("then copy then reduce-window --widow 2", "In step 3 (reduce-window): No such option"),
        ("then reduce-window", "In step 2 (reduce-window): No window"),
        ("then segmant", "Did you mean segment?"),
        ("then", "Nothing follows"),
        ("then copy pr.nc", "Only the first step names inputs"),
        ("then copy --stack", "belong to the first step"),
        ("then pyramid then copy", "must be the last step"),
        ("then copy --vars tas", "gives no tas"),
        ("then copy -o other.nc", "for the whole chain"),
    ],
)
def test_a_mistake_is_found_before_any_work(cli, rain, rest, words):
    Path("own.py").write_text("def fails(a, b):\n    raise RuntimeError('it ran')\n")
    said = cli(
        f"reduce-window pr.nc --axes lon -w 2 -r own.py:fails --init 0 -o out.nc {rest}", status=2
    ).stderr
    assert words in said and not Path("out.nc").exists()


def test_then_is_a_word_only_between_steps(cli):
    Path("then").write_text("then,v\n1,1\n1,2\n2,4\n")
    table = cli("segment ./then --by then --format csv then reverse --axes 0 --table").stdout
    assert table.split() == [b"then,v", b"2,4", b"1,3"]


def test_later_steps_pick_and_group_by_the_results(cli):
    np.save("a.npy", [1, 5, 1, 7, 2, 3])
    line = "reduce-window a.npy --block 2 -r min,max then"
    assert json.loads(cli(f"{line} copy --vars data_max --format json").stdout) == [5, 7, 3]
    assert json.loads(cli(f"{line} segment --by data_min --format json").stdout) == [12, 3]
    cli("segment a.npy --ids 4,4,9,9,9,9 --compact --ids-output ids.npy then reverse --axes 0 -o out.npy")
    assert (np.load("out.npy").tolist(), np.load("ids.npy").tolist()) == ([13, 6], [4, 9])


def test_a_chain_ends_in_a_pyramid_and_may_begin_with_a_pipe(shell):
    values = np.random.default_rng(0).integers(0, 99, (3, 16, 16), "u2")
    np.save("a.npy", values)
    shell(
        "cat a.npy | wincli reduce-window - --axes 0 -w all --squeeze then pyramid --levels 2 -r max -o a.h5"
    )
    assert_array_equal(wincli.copy("a.h5:1"), values.reshape(3, 8, 2, 8, 2).max((0, 2, 4)))


def test_a_warning_comes_before_the_work(cli):
    np.save("a.npy", np.ones(4))
    Path("own.py").write_text("def add(a, b):\n    print('working')\n    return a + b\n")
    said = cli("reduce-window a.npy -w 2 --pad-value 0 -r own.py:add --init 0 -o out.npy").stderr
    assert said.count("has no effect") == 1 and said.index("has no effect") < said.index("working")
