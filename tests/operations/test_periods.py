"""Periods, several keys and durations, against pandas and xarray."""

import io

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import wincli

# By wincli's spelling: pandas' own, and how many seconds some steps should span.
PERIODS = {
    "7s": ("7s", 200),
    "5min": ("5min", 9000),
    "5h": ("5h", 4e5),
    "day": ("24h", 9e5),
    "3d": ("72h", 3e6),
}


def table(outcome):
    return pd.read_csv(io.BytesIO(outcome.stdout))


def series(seed, span, rows=60):
    """Return values at unsorted times, of which some are repeated and some lie on whole hours."""
    rng = np.random.default_rng(seed)
    seconds = rng.integers(0, span, rows) // rng.choice([1, 60, 3600] if span > 1e5 else [1, 7], rows)
    times = pd.Timestamp("2019-12-30") + pd.to_timedelta(seconds * rng.choice([1, 60], rows) % span, "s")
    return pd.Series(rng.integers(1, 99, rows), pd.Index(times, name="time"), name="v")


@given(
    st.sampled_from(sorted(PERIODS)),
    st.integers(0, 999),
    st.sampled_from(["left", "right"]),
    st.sampled_from([0, 2]),
)
def test_periods_of_a_fixed_length(period, seed, closed, offset):
    rule, span = PERIODS[period]
    given = series(seed, int(span))
    keywords = {
        "resample": period,
        "closed": closed,
        "offset": f"{offset}h",
        "label": "end",
        "keep_empty": True,
    }
    found = wincli.segment(given.to_xarray(), reducer="count,first", **keywords)
    grouped = given.sort_index(kind="stable").resample(
        rule, closed=closed, offset=f"{offset}h", label="right"
    )
    assert_array_equal(found.time, grouped.count().index)
    assert_array_equal(found["count"], grouped.count())
    assert_array_equal(found["first"], grouped.first())


@pytest.mark.parametrize("calendar", ["standard", "noleap", "360_day", "all_leap", "julian"])
@pytest.mark.parametrize(
    ("period", "rule"),
    [
        ("month", "MS"),
        ("3month", "QS"),
        ("season", "QS-DEC"),
        ("2year", "2YS"),
        ("10d", "240h"),
        ("ONDJFMAMJJAS", "YS-OCT"),
    ],
)
def test_periods_in_every_calendar(calendar, period, rule):
    time = xr.date_range("1999-11-20 06:00", periods=900, freq="30h", calendar=calendar, use_cftime=True)
    given = xr.DataArray(np.arange(900.0), {"time": time})
    found, expected = wincli.segment(given, resample=period, label="start"), given.resample(time=rule).sum()
    assert_array_equal(found, expected)
    assert_array_equal(found.time.dt.strftime("%F %T"), expected.time.dt.strftime("%F %T"))


@pytest.fixture
def daily():
    return xr.DataArray(np.arange(1100.0), {"time": pd.date_range("2019-01-03", periods=1100)})


def test_weeks_and_some_months_of_each_year(daily):
    weeks = daily.to_series().resample("W-MON", closed="left", label="left").sum()
    found = wincli.segment(daily, resample="week", label="start")
    assert found.to_series().to_dict() == weeks.to_dict()
    winters = daily[daily.time.dt.month.isin([11, 12, 1])].resample(time="YS-NOV").sum()
    assert_array_equal(wincli.segment(daily, resample="NDJ"), winters)


@pytest.mark.parametrize(("field", "expected"), [("weekday", "%w"), ("monthday", "%m%d")])
def test_fields_of_dates(daily, field, expected):
    keys = daily.time.dt.weekday if expected == "%w" else daily.time.dt.strftime(expected).astype(int)
    assert_array_equal(wincli.segment(daily, by=f"time.{field}"), daily.groupby(keys).sum())


def test_selecting_by_a_field_and_by_the_nearest_cell(daily):
    months = daily.time.dt.month
    winter = wincli.copy(daily, select="time.month=12..2,time=2020..2021")
    assert_array_equal(winter, daily[months.isin([12, 1, 2])].sel(time=slice("2020", "2021")))
    assert_array_equal(wincli.copy(daily, select="time.weekday=0"), daily[daily.time.dt.weekday == 0])
    assert wincli.copy(daily, select="time=2019-01-04T13:00", nearest=True) == 2
    ring = xr.DataArray([1, 2, 3], {"lon": [0.0, 120, 240]})
    assert [int(wincli.copy(ring, select={"lon": lon}, nearest=True)) for lon in (350, -100)] == [1, 3]


@given(
    st.integers(0, 999),
    st.sampled_from(["90min", "1d"]),
    st.sampled_from(["mean", "median", "max"]),
    st.booleans(),
)
def test_rolling_windows_are_those_of_pandas(seed, window, reducer, is_centred):
    given = series(seed, 300_000).sort_index(kind="stable")
    found = wincli.reduce_window(
        given.to_xarray(), window, reducer=reducer, padding="same" if is_centred else "valid"
    )
    assert_allclose(
        found, given.rolling(pd.Timedelta(window.replace("d", "D")), center=is_centred).agg(reducer)
    )


@pytest.fixture
def ticks(cli):
    rng = np.random.default_rng(1)
    time = pd.Timestamp("2024-01-02 09:30") + pd.to_timedelta(rng.permutation(3000)[:400], "s")
    frame = pd.DataFrame(
        {
            "symbol": rng.choice(["B", "A", "C"], 400),
            "time": time,
            "price": rng.random(400),
            "size": rng.integers(1, 9, 400),
        }
    )
    frame.to_csv("ticks.csv", index=False)
    return frame


def test_bars_have_a_row_for_each_pair_that_is_present(cli, ticks):
    found = table(
        cli(
            "segment ticks.csv --by symbol --resample 1min -r "
            "open=first(price),high=max(price),volume=sum(size)"
        )
    )
    grouped = ticks.sort_values("time").groupby(["symbol", pd.Grouper(key="time", freq="1min")])
    expected = grouped.agg(
        open=("price", "first"), high=("price", "max"), volume=("size", "sum")
    ).reset_index()
    pd.testing.assert_frame_equal(found.astype({"time": expected.time.dtype}), expected)


def test_windows_and_scans_stay_within_a_group_and_rows_keep_their_order(cli, ticks):
    by_symbol = ticks.sort_values("time").groupby("symbol")
    found = table(cli("reduce-window ticks.csv --by symbol -w 5min -r mean(price)"))
    means = by_symbol.rolling("5min", on="time").price.mean().droplevel(0)
    assert list(found) == ["time", "symbol", "price"]
    assert_allclose(found.iloc[:, 2], means[ticks.time])
    found = table(cli("scan ticks.csv --by symbol --vars size"))
    assert_array_equal(found["sum"], by_symbol["size"].cumsum().sort_index())


def test_a_column_orders_the_rows_and_is_never_reduced(cli):
    log = pd.DataFrame({"loss": [3.0, np.nan, 5, 1], "step": [20, 30, 10, 40]})
    log.to_csv("log.csv", index=False)
    found = table(cli("scan log.csv --on step --vars loss -r ema --alpha 0.1"))
    assert_array_equal(found.step, log.step)
    assert_allclose(
        found.ema, log.sort_values("step").loss.ewm(alpha=0.1, ignore_na=True).mean().sort_index()
    )
    assert table(cli("reduce-window log.csv --on step -w 2 -p causal -r first"))["first"].tolist() == [
        5,
        3,
        5,
        1,
    ]


def test_pairs_cost_their_rows_and_not_the_product_of_their_keys(cli):
    pd.DataFrame({"a": np.arange(30_000), "b": np.arange(30_000)[::-1], "v": 1}).to_csv("a.csv", index=False)
    found = table(cli("segment a.csv --by a,b --memory 32MiB"))
    assert len(found) == 30_000 and (found.a + found.b == 29_999).all()


def test_a_swath_goes_onto_a_grid(cli):
    rng, dims = np.random.default_rng(2), ("line", "pixel")
    latitude, longitude, gas, qa = rng.uniform([-9, 0, 0, 0], [9, 12, 1, 1], (20, 9, 4)).transpose(2, 0, 1)
    places = {
        "latitude": (dims, latitude, {"units": "degrees_north"}),
        "longitude": (dims, longitude, {"units": "degrees_east"}),
    }
    xr.Dataset({"gas": (dims, gas), "qa": (dims, qa)}, places).to_netcdf("a.nc")
    cli(
        "segment a.nc:gas --by latitude,longitude --bins=-10:10:5 --bins=0:20:4 --where qa>0.5 -r "
        "mean,count -o b.nc"
    )
    found, kept, edges = xr.load_dataset("b.nc"), qa > 0.5, [np.arange(-10, 11, 5), np.arange(0, 21, 4)]
    counts, sums = (
        np.histogram2d(latitude[kept], longitude[kept], edges, weights=one)[0] for one in (None, gas[kept])
    )
    assert found.gas_mean.dims == ("latitude", "longitude") and found.latitude.units == "degrees_north"
    assert_array_equal(found.gas_count, counts)
    assert_allclose(found.gas_mean, sums / np.where(counts, counts, np.nan))


def test_keys_along_different_axes_give_a_dimension_each(daily):
    field = (daily * xr.DataArray([1, 10, 100], {"region": ("x", ["n", "s", "n"])}, "x")).astype("i4")
    found = wincli.segment(field, by="region", resample="year", reducer="max")
    assert found.dims == ("region", "time")
    assert_array_equal(found.T, field.groupby("region").max("x").resample(time="YS").max())
    pairs = wincli.segment(field.isel(x=0), by=["time.year", "time.month"], reducer="sum")
    assert_array_equal(pairs, field.isel(x=0).groupby(["time.year", "time.month"]).sum())


@pytest.mark.parametrize("start", ["2021-03-27", "2021-10-30"])
def test_local_times_across_a_change_to_daylight_saving(cli, start):
    given = pd.Series(
        1, pd.date_range(start, periods=140, freq="30min", tz="Europe/Berlin", name="time"), name="v"
    )
    given.to_csv("a.csv")
    cli("copy a.csv -o a.nc")
    for source, period, rule in (
        ("a.csv", "day", "D"),
        ("a.csv", "hour", "h"),
        ("a.nc --label start --table", "day", "D"),
    ):
        found, expected = table(cli(f"segment {source} --resample {period}")), given.resample(rule).sum()
        assert dict(zip(found.time, found["sum"], strict=True)) == {
            at.isoformat(): n for at, n in expected.items()
        }
    assert (
        table(cli("segment a.csv --by time.hour"))["sum"].tolist()
        == given.groupby(given.index.hour).sum().tolist()
    )
    day = f"{given.index[60]:%F}"
    assert len(table(cli(f"copy a.csv --select time={day}"))) == len(given[day:day])


@pytest.mark.parametrize(
    ("units", "calendar", "counts", "months"),
    [
        ("months since 1960-01-01", "standard", [0.5, 1.99, 14], [1, 2, 3]),
        ("years since 1960-03-01", "noleap", [0, 0.5, 0.75], [3, 9, 12]),
        ("days since 0000-00-00 00:00:00", "365_days", [0, 31, 364], [1, 2, 12]),
        ("days since 0000-01-01", "standard", [0, 59, 60], [1, 2, 3]),
        ("days since 2000-01-01", "standard", [0, 31 - 1e-9, 60], [1, 2, 3]),
        (
            "nanoseconds since 2000-01-01",
            "standard",
            [0, 31 * 86400 * 10**9 - 256, 60 * 86400 * 10**9],
            [1, 2, 3],
        ),
    ],
)
def test_times_are_read_as_cdo_reads_them(cli, units, calendar, counts, months):
    xr.Dataset(
        {"v": ("time", [1, 2, 3])}, {"time": ("time", counts, {"units": units, "calendar": calendar})}
    ).to_netcdf("a.nc")
    assert table(cli("segment a.nc --by time.month --table")).month.tolist() == months


@pytest.mark.parametrize(("which", "expected"), [("first", [1, 2, 3, 40]), ("last", [1, 20, 30, 40])])
def test_a_step_that_two_files_hold(cli, which, expected):
    for name, values, start in ("a", [1, 2, 3], "2000-01-01"), ("b", [20, 30, 40], "2000-01-02"):
        xr.DataArray(values, {"time": pd.date_range(start, periods=3)}, name="v").to_netcdf(f"{name}.nc")
    assert "--overlap" in cli("copy a.nc b.nc -o c.npy", status=2).stderr
    cli(f"copy a.nc b.nc --overlap {which} -o c.npy")
    assert np.load("c.npy").tolist() == expected


def test_runs_of_given_lengths():
    x = np.arange(12).reshape(3, 4)
    assert wincli.segment(x, lengths=[1, 0, 3, 0], axis=1).tolist() == [
        [0, 0, 6, 0],
        [4, 0, 18, 0],
        [8, 0, 30, 0],
    ]
    assert wincli.scan(x[0], lengths="2,2").tolist() == [0, 1, 2, 5]
    assert wincli.reverse(x, lengths=[0, 3, 4]).tolist() == [[0, 1, 2, 3], [6, 5, 4, 7], [11, 10, 9, 8]]
    long = np.arange(60_000).reshape(2, -1)
    found = wincli.reverse(long, lengths=[20_001, 30_000], memory="100KiB")
    assert_array_equal(found, [[*long[0, 20_000::-1], *long[0, 20_001:]], long[1, ::-1]])


def test_an_empty_group_is_missing_in_a_table(cli):
    np.save("a.npy", np.array([5, 7], "u1"))
    found = cli("segment a.npy --ids 0,2 -r max,mean,sum").stdout
    assert found.splitlines()[1:] == [b"0,5,5.0,5", b"1,nan,nan,0", b"2,7,7.0,7"]


def test_windows_of_steps_across_a_gap_are_warned_of(cli, daily):
    daily.drop_isel(time=[40, 41]).rename("v").to_netcdf("a.nc")
    assert "-w 3d" in cli("reduce-window a.nc -w 3 -o b.npy").stderr
    assert "gap" not in cli("reduce-window a.nc --block 4 -o c.npy").stderr


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ("segment a.nc --resample 5fortnights", "min, h, d"),
        ("segment a.nc --resample 5m", "minutes or months"),
        ("segment a.nc --resample JFA", "no consecutive months"),
        ("segment a.nc --resample 0day", "from 1"),
        ("segment a.nc --by time.month --closed right", "--resample"),
        ("segment a.nc --lengths 5,6", "add up to 11"),
        ("segment a.nc --by time.month,time.year --bins 0,5 --bins 0,6 --bins 1,2", "3 times for 2 keys"),
        ("reduce-window a.npy -w 7d", "needs a time axis"),
        ("reduce-window a.nc -w 1month", "30d"),
        ("reduce-window a.nc -w 3 --by time.year", "--padding causal"),
        ("reduce-window a.nc -w 3 -r ema", "wincli scan"),
        ("scan a.nc -r median", "reduce-window"),
        ("scan a.nc -r ema", "--alpha"),
        ("scan a.nc -r max --decay 0.5", "--reducer sum"),
        ("scan a.nc --on step", "no 'step'"),
    ],
)
def test_bad_input_names_its_cause(cli, daily, line, said):
    daily.rename("v").to_netcdf("a.nc")
    np.save("a.npy", daily.values)
    assert said in cli(line, "-o", "b.nc", status=2).stderr


def stamped_at_ends():
    edges = pd.date_range("2001-01-01", periods=25, freq="MS")
    months = xr.Dataset(
        {"v": ("time", np.arange(24.0)), "time_bnds": (("time", "nv"), np.c_[edges[:-1], edges[1:]])},
        {"time": ("time", edges[1:], {"bounds": "time_bnds"})},
    )
    months.time.encoding["units"] = "days since 2001-01-01"
    return months


@pytest.mark.parametrize(
    ("padding", "counts"), [("causal", [12, 12]), ("same", [12, 12]), ("valid", [11, 11])]
)
def test_a_moving_mean_keeps_months_that_are_stamped_at_their_ends_in_their_year(cli, padding, counts):
    stamped_at_ends().to_netcdf("a.nc")
    line = f"reduce-window a.nc -w 3 -p {padding} -r mean then segment --resample year -r count --table"
    assert table(cli(line, "--format", "csv"))["count"].tolist() == counts


def test_longitudes_go_round_into_their_bins():
    swath = xr.Dataset(
        {"v": ("cell", [1.0, 2, 4, 8])}, {"lon": ("cell", [10.0, 190, 350, 180], {"units": "degrees_east"})}
    )
    assert wincli.segment(swath, by="lon", bins="-180:180:90").v.values.tolist() == [2, 4, 1, 8]


AUTUMN = """time,v
2024-10-27T01:00+02:00,1
2024-10-27T02:00+02:00,2
2024-10-27T02:00+01:00,9
2024-10-27T03:00+01:00,4
"""


@pytest.mark.parametrize(
    ("times", "values"),
    [
        ("2024-10-27T02:00..2024-10-27T02:30", [2, 9]),
        ("2024-10-27T02:00+01:00..", [9, 4]),
        ("..2024-10-27T00Z", [1, 2]),
    ],
)
def test_an_hour_that_the_clock_shows_twice_is_selected_by_its_offset(cli, tmp_path, times, values):
    (tmp_path / "a.csv").write_text(AUTUMN)
    assert table(cli(f"copy a.csv --select time={times} --table --format csv")).v.tolist() == values


def test_the_time_of_an_extreme_has_its_offset(cli, tmp_path):
    (tmp_path / "a.csv").write_text(AUTUMN)
    found = table(cli("segment a.csv --resample day -r idxmax --table --format csv"))
    assert found["idxmax"].tolist() == ["2024-10-27T02:00:00+01:00"]


def test_xarray_keeps_its_time_zone_and_takes_timedeltas():
    hours = pd.Series(np.arange(48.0), pd.date_range("2020-01-01", periods=48, freq="h", tz="Asia/Tokyo"))
    given = xr.DataArray(hours.values, {"time": hours.index}, "time")
    days = wincli.segment(given, resample="day", label="start").to_series()
    assert list(days.items()) == list(hours.resample("D").sum().items())
    assert_array_equal(
        wincli.reduce_window(given, pd.Timedelta("3h"), reducer="sum"), hours.rolling("3h").sum()
    )


def test_a_column_of_python_strings_is_a_key():
    rows = pd.DataFrame({"site": ["a", "b", "a"], "v": [1.0, 2, 4]}).to_xarray()
    assert wincli.segment(rows, by="site", reducer="mean(v)").v.values.tolist() == [2.5, 2]


@pytest.mark.parametrize(("kept", "values"), [("first", [1, 20, 30]), ("last", [1, 2, 30])])
def test_overlap_goes_by_the_order_of_the_files(cli, kept, values):
    days = pd.date_range("2001-01-01", periods=3)
    xr.DataArray([1, 2], {"time": days[:2]}, name="v").to_netcdf("early.nc")
    xr.DataArray([20, 30], {"time": days[1:]}, name="v").to_netcdf("late.nc")
    cli(f"copy late.nc early.nc --overlap {kept} -o a.npy")
    assert np.load("a.npy").tolist() == values


def test_keys_stay_in_the_group_of_their_data(cli):
    cells = xr.Dataset({name: ("cell", [0.5, 1.5]) for name in ("a", "b", "v", "w")}).set_coords(["a", "b"])
    cells.to_netcdf("a.nc", group="product")
    cli("segment a.nc --by a,b --bins 0,1,2 --where w>1 --vars product/v -o b.nc")
    cli("segment a.nc --by a,b --bins 0,1,2 -o c.nc")
    assert xr.load_dataset("c.nc", group="product").a.values.tolist() == [0.5, 1.5]


def test_a_time_that_was_never_written_is_missing(cli):
    times = ("time", [0, 1, 9.969209968386869e36], {"units": "days since 2001-01-01"})
    xr.Dataset({"v": ("time", [1, 2, 4])}, {"time": times}).to_netcdf("a.nc")
    assert "missing key" in cli("segment a.nc --resample year -o a.npy").stderr
    assert np.load("a.npy").tolist() == [3]
