"""No output overwrites an input or another output, and no result is taken for an input."""

import json
from pathlib import Path

import h5py
import numpy as np
import pytest
import xarray as xr
from numpy.testing import assert_array_equal

import wincli
from wincli.formats.container_sink import ContainerSink

CONTAINERS = ["all.h5", "all.nc", "all.npz", "all.zarr"]


def files():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


@pytest.fixture
def inputs(cli):
    for value, name in enumerate(("a", "a_s", "b"), 1):
        np.save(f"{name}.npy", np.full(4, value))
    Path("side").mkdir()
    Path("link").symlink_to(".")
    for name in "ab":
        np.save(f"side/{name}.npy", [0, 0, 1, 1])
    with h5py.File("m.h5", "w") as file:
        file.update({"d1": np.ones(4), "d1_max": np.ones(4), "d2": np.ones(4)})


@pytest.mark.parametrize(
    "command",
    [
        "copy *.npy -o {stem}_s.npy",
        "copy a_s.npy a.npy -o link/{stem}_s.npy",
        "copy m.h5:/d* -o m.h5:/{name}_max",
        "reduce-window m.h5:/d* -w 1 -r min,max -o m.h5:/{name}",
        "segment a.npy b.npy --ids side/b.npy -o side/{stem}.npy",
        "reduce-window a.npy b.npy -w 1 --mask side/a.npy -o side/{stem}.npy",
        "reduce-window a.npy b.npy --kernel side/b.npy -o side/{stem}.npy",
        "segment a.npy b.npy --ids 0,0,1,1 -o out/{stem}.npy --ids-output ids.npy",
        "segment a.npy b.npy --ids 0,0,1,1 -o all.h5:/{stem} --ids-output all.h5:/ids",
        "segment a.npy a_s.npy --ids 0,0,1,1 -o out/{stem}.npy --ids-output out/{stem}_s.npy",
        "segment a.npy --ids 0,0,1,1 -o out.npy --ids-output a.npy",
        "segment a.npy --ids side/a.npy -o side/a.npy",
    ],
)
def test_a_collision_is_refused_before_any_work(cli, inputs, command):
    before = files()
    cli(command, "-f", status=2)
    assert files() == before


def test_python_refuses_alike(inputs):
    with pytest.raises(wincli.WincliError, match="also an input"):
        wincli.copy("*.npy", output="{stem}_s.npy", force=True)


def test_each_input_may_be_replaced_by_its_own_result(cli, inputs):
    cli("reduce-window *.npy --block 2 -r sum -o {stem}.npy -f")
    assert [np.load(f"{name}.npy").tolist() for name in ("a", "a_s", "b")] == [[2, 2], [4, 4], [6, 6]]


@pytest.mark.parametrize(
    ("pattern", "output"),
    [
        ("*.npy", "total.npy"),
        ("*.h5", "total.h5"),
        ("*.h5:v", "total.h5:/sum"),
        ("m.npz:d*", "m.npz:dsum"),
        ("*.h5:v", "d1.h5:/sum"),
    ],
)
def test_a_rerun_does_not_take_in_its_own_output(cli, pattern, output):
    np.savez("m.npz", d1=[1, 1], d2=[2, 2])
    for value in 1, 2:
        np.save(f"d{value}.npy", [value] * 2)
        with h5py.File(f"d{value}.h5", "w") as file:
            file["v"] = [value] * 2
    for _ in range(2):
        cli(f"reduce-window {pattern} --stack --axes 0 -w all --squeeze -r sum -f -o {output}")
        assert wincli.copy(output).tolist() == [3, 3]


def test_a_pattern_of_only_the_output_runs_in_place(cli):
    np.save("d1.npy", [1, 2])
    cli("reverse d*.npy --axes 0 -f -o d1.npy")
    assert np.load("d1.npy").tolist() == [2, 1]


def test_an_output_among_several_inputs_is_pointed_out(cli, inputs):
    assert "also an input" in cli("copy a.npy b.npy --concat 0 -q -f -o b.npy").stderr
    assert not cli("copy a.npy -q -f -o a.npy").stderr


@pytest.mark.parametrize("container", CONTAINERS)
def test_a_batch_opens_its_container_once(cli, monkeypatch, container):
    for number in range(12):
        xr.Dataset({"v": ("x", [number] * 2)}, {"x": [0.0, 1]}).to_netcdf(f"f{number}.nc")
    commits, watch = [], ContainerSink.watch
    monkeypatch.setattr(ContainerSink, "watch", lambda sink: commits.append(watch(sink)) or commits[-1])
    lines = cli(f"copy f*.nc -o {container}:/{{stem}} --json").stdout.splitlines()
    assert [json.loads(line)["output"].rpartition("f")[2] for line in lines] == list(map(str, range(12)))
    assert "12 of 12" in cli(f"copy f*.nc -o {container}:/{{stem}}", status=1).stderr
    assert len(commits) == 1
    for number in range(12):
        assert_array_equal(wincli.copy(f"{container}:f{number}"), [number] * 2)


@pytest.mark.parametrize("container", ["all.h5", "all.nc", "all.zarr"])
def test_a_batch_into_one_container_blames_the_right_inputs(cli, container):
    for number in range(7):
        xr.Dataset({"v": ("x", [number] * 2)}, {"x": [0.0, 1 + (number == 4)]}).to_netcdf(f"f{number}.nc")
    Path("f2.nc").write_bytes(b"")
    errors = cli(f"copy f*.nc -q -o {container}:/{{stem}}", status=1).stderr
    assert "f2.nc is empty" in errors and "f4.nc: The result needs another coordinate" in errors
    listed = json.loads(cli(f"info {container} --json").stdout)["arrays"]
    assert {one["name"] for one in listed} == {"/x", "/f0", "/f1", "/f3", "/f5", "/f6"}


def test_an_input_stays_one_when_the_results_only_go_beside_it(cli, inputs):
    cli("copy a.npy a_s.npy b.npy -o side/{stem}.h5")
    command = "reduce-window side/*.h5 --stack --axes 0 -w all --squeeze -r sum,max -f -o"
    for _ in range(2):
        cli(command, "side/all.h5")
        assert wincli.copy("side/all.h5:data_sum").tolist() == [6] * 4
    Path("side/all.h5").unlink()
    cli(command, "side/a.h5")
    assert wincli.copy("side/a.h5:data_sum").tolist() == [6] * 4


def test_a_batch_leaves_its_container_out_of_a_pattern(cli, inputs):
    cli("copy a.npy b.npy -o side/{stem}.h5")
    for _ in range(2):
        cli("copy side/*.h5:data -f -o side/all.h5:/{stem}")
    assert set(wincli.copy("side/all.h5", variables="a,b")) == {"a", "b"}


def test_a_result_does_not_replace_its_ids_under_its_default_name(cli, inputs):
    cli("copy a.npy side/b.npy -o {stem}.h5")
    assert "also an input" in cli("segment a.h5 --ids b.h5 -f -o b.h5", status=2).stderr
