"""Formulas through the command, against xarray, pandas and NumPy: their values, types, names and mistakes."""

import json

import numpy as np
import pandas as pd
import pytest
import tifffile
import xarray as xr
from numpy.lib.stride_tricks import sliding_window_view
from numpy.testing import assert_allclose, assert_array_equal

import wincli

rng = np.random.default_rng(7)


@pytest.fixture
def weather(cli):
    time, dims = pd.date_range("2000-01-01", periods=800), ("time", "lat", "lon")
    fields = {name: (dims, rng.normal(size=(800, 3, 4)).astype("f4"), {"units": "m s-1"}) for name in "uv"}
    dataset = xr.Dataset(fields, {"time": time, "lat": [-60.0, 0, 30], "lon": [0.0, 10, 20, 30]})
    dataset.u[5:9, 0, 0] = np.nan
    dataset.to_netcdf("a.nc")
    return dataset


def test_a_formula_of_two_variables_gives_only_its_result(cli, weather):
    cli("segment a.nc --resample month -o b.nc -r", "speed=mean(hypot(u, v))")
    found = xr.load_dataset("b.nc", decode_coords="all")
    assert list(found) == ["speed"] and found.speed.dtype == "f4" and "units" not in found.speed.attrs
    assert_allclose(found.speed, np.hypot(weather.u, weather.v).resample(time="MS").mean(), rtol=1e-5)


@pytest.mark.parametrize("source", ["a.nc", "a.nc:u", "a.nc --vars u"])
def test_a_formula_reaches_variables_that_are_not_picked(cli, weather, source):
    cli(f"reduce-window {source} --over time -o b.npy -r", "max(u - v)")
    assert_array_equal(np.load("b.npy"), (weather.u - weather.v).max("time"))


def test_a_formula_of_data_runs_on_each_variable(cli, weather):
    cli("reduce-window a.nc --over time -o b.nc -r", "span=max - min,std/mean")
    found = xr.load_dataset("b.nc")
    assert list(found) == ["u_span", "u_std_mean", "v_span", "v_std_mean"]
    assert found.v_span.units == "m s-1" and "units" not in found.v_std_mean.attrs
    assert_array_equal(found.u_span, weather.u.max("time") - weather.u.min("time"))


def test_anomalies_from_a_base_period(cli, weather):
    cli("segment a.nc:u --by time.month --base time=2001..2001 -o b.nc -r", "data - mean")
    normals = weather.u.sel(time="2001").groupby("time.month").mean()
    found = xr.load_dataset("b.nc").u
    assert_allclose(found, weather.u.groupby("time.month") - normals, atol=1e-6)
    assert_array_equal(found.time, weather.time)


def test_trends_and_correlations_with_a_series_of_another_file(cli, weather):
    series = weather.v[:, 0, 0].drop_vars(["lat", "lon"])
    series.to_netcdf("series.nc")
    cli("reduce-window a.nc --over time --with s=series.nc -o b.nc -r", "trend=slope(u, time),r=corr(u, s)")
    found, days = xr.load_dataset("b.nc"), weather.u.astype(float).assign_coords(time=np.arange(800))
    assert_allclose(found.trend, days.polyfit("time", 1).polyfit_coefficients[0], rtol=1e-9)
    assert_allclose(found.r, xr.corr(weather.u.astype(float), series.astype(float), "time"), rtol=1e-9)


@pytest.mark.parametrize("by_groups", [False, True])
def test_a_large_mean_spoils_no_comoment(by_groups):
    a, b = rng.integers(-512, 512, (2, 5000)) / 64
    keywords = {
        "reducer": "c=cov(data, b),r=corr(data, b),s=slope(data, b)",
        "with_": {"b": b + 1e9},
        "ddof": 1,
    }
    call, how = (wincli.segment, np.zeros(5000, int)) if by_groups else (wincli.reduce_window, "all")
    found = call(a + 1e9, how, memory="256KiB", **keywords)
    expected = np.cov(a, b)[0, 1], np.corrcoef(a, b)[0, 1], np.polyfit(b, a, 1)[0]
    assert_allclose(np.ravel(list(found.values())), expected, rtol=1e-10)


def test_a_condition_on_coordinates_and_a_formula_for_weights(cli, weather):
    where = "lat >= 0 and time.month in (6, 7) and time >= '2001-01-01'"
    said = cli(
        "reduce-window a.nc:v -w all -r mean --weights cos(radians(lat)) -o b.npy --where", where
    ).stderr
    kept = (weather.lat >= 0) & weather.time.dt.month.isin([6, 7]) & (weather.time.dt.year >= 2001)
    assert_allclose(
        np.load("b.npy"), weather.v.where(kept).weighted(np.cos(np.radians(weather.lat))).mean(), rtol=1e-5
    )
    assert f"--where left out {100 * (1 - float(kept.mean())):.3g}% of the cells" in said


@pytest.mark.parametrize(("flag", "value"), [("--where", 0), ("--mask", 1)])
def test_leaving_out_every_cell_is_warned_of(cli, flag, value):
    np.save("a.npy", np.ones((2, 3)))
    np.save("m.npy", np.full(3, value))
    assert f"{flag} left out every cell" in cli(f"reduce-window a.npy -w all {flag} m.npy -q -o b.npy").stderr


def test_masked_pooling_of_hidden_states(cli):
    hidden, attention = rng.normal(size=(4, 6, 5)), np.arange(6) < np.array([[6], [1], [3], [4]])
    np.save("h.npy", hidden)
    np.save("m.npy", attention.astype(int))
    cli("reduce-window h.npy --over 1 --where m.npy -r mean -o b.npy")
    assert_allclose(np.load("b.npy"), hidden.mean(axis=1, where=attention[..., None]))


def test_a_moving_percentile_as_a_baseline():
    traces = rng.random((40, 3)) + 1
    windows = sliding_window_view(np.pad(traces, [(4, 4), (0, 0)], constant_values=np.nan), 9, 0)
    base = np.nanpercentile(windows, 8.5, axis=-1)
    found = wincli.reduce_window(traces, 9, axes=0, padding="same", reducer="(data - p8.5) / p8.5")
    assert_allclose(found, (traces - base) / base, atol=1e-12)


def test_a_softmax_over_groups():
    scores, ids = rng.normal(size=(50, 2)) * 500, rng.integers(0, 5, 50)
    found = wincli.segment(scores, ids, unsorted=True, reducer="exp(data - max) / sum(exp(data - max))")
    expected = (
        pd.DataFrame(scores).groupby(ids).transform(lambda x: np.exp(x - np.logaddexp.reduce(x.values)))
    )
    assert_allclose(found, expected, atol=1e-12)


def test_a_table_of_labels(cli):
    image, labels = rng.integers(1, 255, (9, 8)).astype("u1"), rng.integers(0, 3, (9, 8)).astype("u2") * 70
    tifffile.imwrite("a.tif", image)
    tifffile.imwrite("l.tif", labels)
    cli("segment a.tif --labels l.tif -o b.csv -r", "n=count,std/mean,row=sum(y*data)/sum(data)")
    found, rows = pd.read_csv("b.csv"), np.indices(image.shape)[0]
    assert list(found) == ["id", "n", "std/mean", "row"] and list(found.id) == [70, 140]
    assert_allclose(found.row, [np.average(rows, weights=image * (labels == one)) for one in (70, 140)])


def test_rows_are_grouped_by_a_formula():
    x = rng.random((7, 9))
    rings = np.hypot(*np.indices(x.shape) - np.array([3, 4])[:, None, None]) // 2
    found = wincli.segment(x, by="hypot(axis_0 - 3, axis_1 - 4)", bins="0:6:2", reducer="mean")
    assert_allclose(found, [x[rings == ring].mean() for ring in range(3)])


def test_columns_of_text_and_with_odd_names(cli, tmp_path):
    (tmp_path / "a.csv").write_text("run,kind,max,2m temp\n1,a,5,1\n1,b,7,2\n2,a,3,4\n2,a,9,3\n")
    formulas = """t=at_max(data["2m temp"], data["max"]),n=sum(kind == 'a')"""
    assert cli("segment a.csv --by run -r", formulas).stdout == b"run,t,n\n1,2,1\n2,3,2\n"


def test_directions_are_averaged_round_the_circle():
    about = {"standard_name": "wind_from_direction", "units": "degree"}
    angles = xr.DataArray(np.array([350, 10, 80, 100, 340, 350], "f4"), dims="t", attrs=about, name="d")
    found = wincli.reduce_window(angles, block=2, reducer="mean")
    assert found.values.tolist() == [0, 90, 345] and found.attrs == about | {"cell_methods": "t: mean"}
    assert wincli.reduce_window(angles, block=2, subtract=True).values.tolist() == [-10, 10, -10, 10, -5, 5]


def test_calc_corrects_a_flat_field_and_is_a_step(cli):
    raw, dark, flat = (
        rng.integers(100, 200, (3, 4, 5), "u2"),
        rng.integers(0, 99, (4, 5), "u2"),
        np.full((4, 5), 300, "u2"),
    )
    for name, array in {"raw": raw, "dark": dark, "flat": flat}.items():
        np.save(name, array)
    formula = "-log((data - dark) / (flat - dark))"
    cli(
        "calc raw.npy --with dark=dark.npy --with flat=flat.npy -e",
        formula,
        *["then", "reduce-window", "--over", "0", "-o", "b.npy"],
    )
    assert_allclose(np.load("b.npy"), (-np.log((raw - dark * 1.0) / (flat - dark))).max(axis=0))


@pytest.mark.parametrize(
    ("own", "other", "formula", "expected"),
    [
        ("u1", "u1", "data - b", "i8"),
        ("u1", "u1", "data / b", "f8"),
        ("f4", "i2", "data * b + 0.5", "f4"),
        ("f4", "i4", "data * b", "f8"),
        ("f2", "f2", "data + b", "f8"),
        ("u8", "u8", "data - b", "i8"),
        ("f4", "f4", "data < b", "?"),
    ],
)
def test_the_type_of_a_result(own, other, formula, expected):
    data, b = np.array([1, 200]), np.array([100, 2])
    found = wincli.calc(data.astype(own), formula, with_={"b": b.astype(other)})
    assert found.dtype == expected
    assert_allclose(found, eval(formula))


@pytest.mark.parametrize(
    "formula", ["data * data", "data + data", "data ** 2", "data << 2", "1 // (data - data)"]
)
def test_an_integer_never_wraps(formula):
    with pytest.raises(wincli.WincliError, match="overflows int64"):
        wincli.calc(np.array([1, 2**62]), formula)


def test_only_a_cell_that_is_used_can_fail():
    assert wincli.calc(np.array([0, 2]), "where(data != 0, 6 // data, -1)").tolist() == [-1, 3]


@pytest.mark.parametrize(
    ("formula", "said", "marked"),
    [
        ("mean(uu) + 1", "Did you mean u?", "uu"),
        ("1 + meen(u)", "Did you mean mean?", "meen"),
        ("max(u, v)", "maximum(a, b)", "max(u, v)"),
        ("mean(u.year)", "holds no dates", "u.year"),
        ("u.mean()", "no methods", "u.mean()"),
        ("mean(u) if u else v", "where(condition", "mean(u) if u else v"),
        ("mean(u > 'a')", "text with a number", "u > 'a'"),
        ("mean(u) + 9999999999999999999", "below 2^63", "9999999999999999999"),
        ("mean(u) * 9**9**9", "overflows", "9**9**9"),
        ("u * 2", "wincli calc", "u * 2"),
        ("mean(u), u - mean(u)", "reduced shape", "u - mean(u)"),
        ("mean(__import__('os'))", "no function __import__", "__import__"),
    ],
)
def test_a_mistake_is_marked(cli, weather, formula, said, marked):
    error = cli("segment a.nc --resample year -o b.nc -r", formula, status=2).stderr
    *_, shown, mark = error.splitlines()
    assert said in " ".join(error.split()) and shown[mark.index("^") : len(mark)] == marked


@pytest.mark.parametrize(
    "formula", ["mean + " * 2000 + "1", "-" * 500 + "mean", "mean(" * 9 + "data" + ")" * 9, "(" * 4000]
)
def test_a_formula_past_a_limit_is_refused(formula):
    with pytest.raises(wincli.WincliError, match=r"limit|deep|nested"):
        wincli.reduce_window(np.ones(3), 1, reducer=f"1 * {formula}")


def test_a_dry_run_names_each_result(cli, weather):
    line = "segment a.nc --resample year --dry-run -r frost=sum(v<0)"
    assert "frost: 3 x 3 x 4 int64" in cli(line).stderr
    assert json.loads(cli(line, "--json").stdout)["results"][0]["variable"] == "frost"


def test_arithmetic_needs_no_stage_of_its_own(cli):
    np.save("a.npy", np.ones((3000, 3000), "f4"))
    line = "reduce-window a.npy --with b=a.npy -w 3 -p same --memory 16MiB --dry-run --json -r"
    plan = json.loads(cli(line, "(data - mean(data * b)) / std + sqrt(b)").stdout)["plan"]
    assert len(plan) == 1 and plan[0]["memory"] <= 2**24


@pytest.mark.parametrize("window", ["--over 0", "--block 4,1"])
def test_cells_wait_for_the_results_of_their_blocks(cli, window):
    np.save("a.npy", x := rng.random((4, 6)))
    cli(f"reduce-window a.npy {window} -r data-mean -o b.npy")
    assert_allclose(np.load("b.npy"), x - x.mean(axis=0))


def test_a_missing_count_is_nan_in_xarray(weather):
    found = wincli.calc(weather.u, "data < 0", skip_nan=True)
    assert_array_equal(found, (weather.u < 0).where(weather.u.notnull()))


def test_a_table_beside_a_grid_is_matched_by_its_dates(cli, weather):
    series = weather.v[:, 0, 0].astype(float)
    series.to_series()[::-1].to_csv("s.csv")
    cli("reduce-window a.nc --over time --with s=s.csv -r corr(u,s) -o b.npy")
    assert_allclose(np.load("b.npy"), xr.corr(weather.u.astype(float), series, "time"))
    series.to_series().shift(1, "D").to_csv("s.csv")
    assert "2000-01-02" in cli("reduce-window a.nc --over time --with s=s.csv -r corr(u,s)", status=2).stderr


@pytest.mark.parametrize(
    ("formula", "said"),
    [
        ("time.month >= 6 & time.month <= 8", "brackets"),
        ("lat=u * 2", "its coordinate"),
        ("class == 1", 'data["class"]'),
    ],
)
def test_a_likely_slip_is_refused(cli, weather, formula, said):
    assert said in cli("calc a.nc -o b.nc -e", formula, status=2).stderr


def test_an_axis_by_its_number_is_the_index(weather):
    assert wincli.calc(weather.u, "axis_1 + 0 * lat")[0, :, 0].values.tolist() == [0, 1, 2]
