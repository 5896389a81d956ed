"""Reading and writing HDF5: names, layouts, types, and files that are damaged or something else."""

import os
import subprocess
import sys
from pathlib import Path

import h5py
import hdf5plugin
import netCDF4
import numpy as np
import psutil
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from numpy.testing import assert_array_equal

X = np.arange(35, dtype="i4").reshape(5, 7)
FLIP = "reverse in.h5 --axes 0"
# Importing netCDF4 offers its own plugins, which are built for another copy of HDF5.
hdf5plugin.register(force=True)


def save(values=X, name="v", path="in.h5", **options):
    with h5py.File(path, "a") as file:
        file.create_dataset(name, data=values, **options)


def read(name="v", path="out.h5"):
    with h5py.File(path) as file:
        return file[name][()]


def layout(path="out.h5"):
    with h5py.File(path) as file:
        settings = file["v"].id.get_create_plist()
        codes = {settings.get_filter(index)[0] for index in range(settings.get_nfilters())}
        names = {1: "gzip", 32000: "lzf", 32015: "zstd"}
        return file["v"].chunks, next((name for code, name in names.items() if code in codes), None)


def result(cli, command, *more):
    cli(command, *more, "-fo", "out.npy")
    return np.load("out.npy")


def refusal(cli, command=FLIP, status=1):
    message = cli(command, "-qo", "never.npy", status=status).stderr
    assert not Path("never.npy").exists()
    return message


@pytest.mark.parametrize("name", [":/a b/[b]é:0", "::/a b/[b]é:0", ":a b/[b]é:0", ":/a b", ""])
def test_addresses(cli, name):
    save(name="a b/[b]é:0", path="12:30.dat")
    cli("reverse --axes 0 -o out.h5", f"12:30.dat{name}")
    assert_array_equal(read("a b/[b]é:0"), X[::-1])


def test_only_array_rule(cli):
    for name in "v", "x", "area", "crs", "x_bnds":
        save(X if name == "v" else np.arange(5), name)
    with h5py.File("in.h5", "a") as file:
        file["x"].make_scale()
        file["x"].attrs["bounds"] = "x_bnds"
        file["v"].dims[0].attach_scale(file["x"])
        file["v"].attrs.update(coordinates="area", grid_mapping="crs")
    assert_array_equal(result(cli, FLIP), X[::-1])
    save(name="g/other")
    message = refusal(cli, status=2)
    assert "in.h5:/v" in message and "in.h5:/g/other" in message and "crs" not in message
    assert "Did you mean /g/other" in refusal(cli, "reverse in.h5:other --axes 0")


@pytest.mark.parametrize("flags", ["", "--no-safe-copy"])
@pytest.mark.parametrize("options", [{}, {"libver": "latest"}, {"userblock_size": 512}])
def test_adding_and_replacing_keep_the_rest(cli, flags, options):
    with h5py.File("in.h5", "w", **options) as file:
        file["v"] = X
        file["link"] = h5py.SoftLink("/v")
        file["broken"] = h5py.ExternalLink("gone.h5", "/v")
        file.attrs["title"] = "mine"
    os.chmod("in.h5", 0o640)
    cli(f"reverse in.h5:v --axes 0 -o in.h5:/g/new {flags}")
    assert "--force" in cli(f"reverse in.h5:v --axes 1 -o in.h5 {flags}", status=1).stderr
    cli(f"reduce-window in.h5:v --block 2 -fo in.h5 {flags}")
    with h5py.File("in.h5") as file:
        assert_array_equal(file["g/new"], X[::-1])
        assert_array_equal(file["link"], X[1::2, 1::2])
        assert file.attrs["title"] == "mine" and "broken" in list(file)
    assert os.stat("in.h5").st_mode & 0o777 == 0o640


@pytest.mark.parametrize("output", ["in.h5:/g", "in.h5:/g/v/x", "in.h5:/empty", "in.h5:/far/v", "notes.h5"])
def test_force_destroys_nothing_else(cli, output):
    save(name="g/v")
    save(path="far.h5")
    with h5py.File("in.h5", "a") as file:
        file.create_group("empty")
        file["far"] = h5py.ExternalLink("far.h5", "/")
    Path("notes.h5").write_text("notes")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    cli(f"reverse in.h5:/g/v --axes 0 -fo {output}", status=1)
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_scale_with_another_name_follows_and_is_protected(cli):
    save()
    save(np.arange(5.0), "axes/depth_um")
    with h5py.File("in.h5", "a") as file:
        file["axes/depth_um"].make_scale()
        file["v"].dims[0].attach_scale(file["axes/depth_um"])
        file["v"].dims[0].label = "z"
    cli("reduce-window in.h5 --axes z --block 2 -o out.h5")
    with h5py.File("out.h5") as file:
        assert file["v"].dims[0].label == "z"
        assert_array_equal(file["v"].dims[0][0], [0.5, 2.5])
    assert "uses" in cli("reverse out.h5 --axes z -fo out.h5:w", status=1).stderr
    cli("reduce-window in.h5 --axes z --block 2 -o out.nc")
    with netCDF4.Dataset("out.nc") as file:
        assert file["v"].dimensions[0] == "z"
        assert_array_equal(file["depth_um"][:], [0.5, 2.5])


def test_pyramid_of_an_array_with_labelled_axes(cli):
    save()
    with h5py.File("in.h5", "a") as file:
        file["v"].dims[0].label, file["v"].dims[1].label = "yx"
    cli("reduce-window in.h5 --axes y,x --block 2 -r mode -o in.h5:half")
    assert_array_equal(read("half", "in.h5"), X[:4:2, :6:2])


@pytest.mark.parametrize("compression", ["none", "gzip:9", "lzf", "zstd"])
@pytest.mark.parametrize("dtype", [">f8", "u1", "?", "c8"])
def test_chunks_and_compression(cli, compression, dtype):
    values = np.random.default_rng(0).integers(0, 256, (9, 50)).astype(dtype)
    values[:4] = 0
    save(values)
    cli(f"{FLIP} -o out.h5 --chunks 4,16 --compression {compression}")
    assert_array_equal(read(), values[::-1], strict=True)
    assert layout() == ((4, 16), None if compression == "none" else compression.partition(":")[0])
    cli("reverse out.h5 --axes 0 -o again.h5")
    assert layout("again.h5") == layout()
    assert_array_equal(read(path="again.h5"), values)


def test_inherited_chunks_fit_the_result(cli):
    save(chunks=(4, 4), compression="gzip")
    cli("reduce-window in.h5 --block 2 -o out.h5")
    assert layout() == ((2, 3), "gzip")
    cli("reduce-window in.h5 --axes 0 -w all --squeeze -fo out.h5 --compression none")
    assert layout() == ((4,), None)
    cli("reduce-window in.h5 -w all --squeeze -fo out.h5")
    assert read() == 34
    cli("reduce-window in.h5 -w 6 -fo out.h5")
    assert read().shape == (0, 2)


@pytest.mark.parametrize(
    "flags", ["--chunks 0", "--chunks 1,2,3", "--compression gzip:10", "--compression rar"]
)
def test_bad_storage_flags(cli, flags):
    save()
    assert flags.split()[0] in cli(f"{FLIP} -o out.h5 {flags}", status=2).stderr


@pytest.mark.parametrize(
    "options",
    [{}, {"compression": "gzip"}, {"compression": "gzip", "shuffle": True}, {"fletcher32": True}],
)
def test_unwritten_and_edge_chunks(cli, options):
    with h5py.File("in.h5", "w") as file:
        dataset = file.create_dataset("v", (150, 170), ">f4", chunks=(64, 80), fillvalue=7, **options)
        dataset[100:, 90:] = np.arange(80)
        file.create_dataset("blank", (3,), "i2", fillvalue=5)
    assert_array_equal(result(cli, "reverse in.h5:v --axes 0"), read(path="in.h5")[::-1])
    assert_array_equal(result(cli, "reverse in.h5:blank --axes 0"), [5, 5, 5])


@pytest.mark.parametrize(("chunks", "jobs"), [((500, 500), 1), ((1100, 7), 2), ((3, 1300), 1)])
def test_halos_across_chunks_in_little_memory(cli, chunks, jobs):
    values = np.random.default_rng(0).integers(0, 9, (1100, 1300)).astype(">i4")
    save(values, chunks=chunks, compression="gzip", compression_opts=1, shuffle=True)
    flags = f"--memory {8 * jobs}MiB -j {jobs} --chunks 150,170 --compression gzip:1"
    cli(f"reduce-window in.h5 -w 3 -p same --pad-mode wrap -r sum -o out.h5 {flags}")
    rows = sliding_window_view(np.pad(values, 1, "wrap"), 3, 0).sum(-1)
    assert_array_equal(read(), rows[:, :-2] + rows[:, 1:-1] + rows[:, 2:])
    cli(f"reverse in.h5 --axes 0,1 -fo out.h5 {flags}")
    assert_array_equal(read(), values[::-1, ::-1])


def test_chunk_too_large_for_the_budget(cli):
    save(np.zeros((2000, 2000), "f4"), chunks=(2000, 2000), compression="lzf")
    assert "--memory" in cli("reduce-window in.h5 -w 2 --memory 8MiB -o out.npy", status=None).stderr
    assert not Path("out.npy").exists()


@pytest.mark.parametrize("flags", ["", "--chunks 2 --compression gzip"])
@pytest.mark.parametrize(
    "values",
    [
        np.array([b"a", b"bcd", b""]),
        np.array(["å".encode(), b"bcd", b""], h5py.string_dtype()),
        np.array([(1, 2.5, b"x"), (3, 4.5, b"yz")], np.dtype([("a", "u1"), ("b", ">f8"), ("c", "S2")], True)),
        np.array([(1, [2, 3]), (4, [5, 6])], [("a", "i2"), ("b", "f4", 2)]),
        np.array([0, 1, 1], h5py.enum_dtype({"off": 0, "on": 1}, "u1")),
    ],
)
def test_strings_and_records_are_reversed(cli, values, flags):
    save(values)
    cli(f"{FLIP} -o out.h5 {flags}")
    assert_array_equal(read(), values[::-1])
    assert h5py.check_enum_dtype(read().dtype) == h5py.check_enum_dtype(values.dtype)


def test_record_with_variable_length_text(cli):
    values = np.array([(1, b"a"), (2, b"bc")], [("n", "i4"), ("s", h5py.string_dtype())])
    save(values)
    outcome = cli(f"{FLIP} -o out.h5", status=None)
    assert "ragged" in outcome.stderr if outcome.status else read().tolist() == values[::-1].tolist()


def test_types_that_do_not_fit(cli):
    save(np.array([b"a", b"b"]))
    assert "text" in refusal(cli, "reduce-window in.h5 -w 2", status=2)
    np.save("in.npy", np.array(["2000-01-01"], "M8[D]"))
    assert "datetime64" in cli("reverse in.npy --axes 0 -o out.h5", status=2).stderr


def test_array_element_type_becomes_trailing_axes(cli):
    with h5py.File("in.h5", "w") as file:
        file.create_dataset("v", (5,), np.dtype(("i4", (7,))), chunks=(2,))[...] = X
    cli("reverse in.h5 --axes 1 -o out.h5")
    assert_array_equal(read(), X[:, ::-1])


def test_integers_of_reduced_precision(cli):
    kind = h5py.h5t.STD_I16LE.copy()
    kind.set_precision(12)
    with h5py.File("in.h5", "w") as file:
        h5py.Dataset(h5py.h5d.create(file.id, b"v", kind, h5py.h5s.create_simple((2,))))[:] = [-5, 7]
    assert_array_equal(result(cli, FLIP), [7, -5])


def test_matlab(cli):
    with h5py.File("in.mat", "w", userblock_size=512) as file:
        file["x"] = X
        file["z"] = np.array([[(1, 2), (3, 4)]], [("real", "f8"), ("imag", "f8")])
        file["e"] = np.zeros(2, "u8")
        file["e"].attrs["MATLAB_empty"] = np.uint8(1)
        file["x"].attrs["MATLAB_class"] = np.bytes_("int32")
    with open("in.mat", "r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file")
    assert "7x5" in cli("reverse in.mat:x --axes 0 -o out.h5").stderr
    assert_array_equal(read("x"), X[::-1])
    assert_array_equal(result(cli, "reduce-window in.mat:z -w 1,2 -r mean"), [[2 + 3j]])
    assert "empty" in refusal(cli, "reverse in.mat:e --axes 0")


@pytest.mark.parametrize("name", ["Blosc", "LZ4", "Zstd", "Bitshuffle"])
def test_plugin_filters(cli, name):
    values = np.tile(X, (9, 9))
    save(values, chunks=(20, 20), **getattr(hdf5plugin, name)())
    cli(f"{FLIP} -o out.h5")
    assert_array_equal(read(), values[::-1])
    assert layout()[1] == ("zstd" if name == "Zstd" else "gzip")


def test_plugin_is_loaded_on_demand_or_asked_for(shell, monkeypatch):
    monkeypatch.delenv("HDF5_PLUGIN_PATH", raising=False)
    save(**hdf5plugin.Bitshuffle())
    shell(f"wincli {FLIP} -o out.npy")
    assert_array_equal(np.load("out.npy"), X[::-1])
    Path("hdf5plugin.py").write_text("raise ImportError")
    message = shell(f"PYTHONPATH=. wincli {FLIP} -o never.npy", status=1).stderr
    assert "bitshuffle" in message and "wincli[filters]" in message


def test_virtual_dataset(cli):
    Path("run").mkdir()
    plan = h5py.VirtualLayout((3, *X.shape), X.dtype)
    for index in range(2):
        save(X + index, path=f"run/{index}.h5", compression="gzip")
        plan[index] = h5py.VirtualSource(f"{index}.h5", "v", X.shape)
    with h5py.File("run/all.h5", "w") as file:
        file.create_virtual_dataset("v", plan, fillvalue=100)
    command = "reduce-window run/all.h5 --axes 0 -w all --squeeze -r sum"
    assert_array_equal(result(cli, command), 2 * X + 101)
    with h5py.File("run/1.h5", "a") as file:
        file.move("v", "renamed")
    assert "1.h5:v is missing" in refusal(cli, command)
    os.remove("run/1.h5")
    assert "1.h5:v is missing" in refusal(cli, command)


def test_links(cli):
    save(path="far.h5")
    with h5py.File("in.h5", "w") as file:
        file["far"] = h5py.ExternalLink("far.h5", "/v")
        file["soft"] = h5py.SoftLink("/nowhere")
        file["loop"] = h5py.SoftLink("/loop")
        file["up"] = file["/"]
    assert_array_equal(result(cli, "reverse in.h5:far --axes 0"), X[::-1])
    os.remove("far.h5")
    for name, target in ("far", "far.h5"), ("soft", "/nowhere"), ("loop", "/loop"):
        assert f"dangling link to {target}" in refusal(cli, f"reverse in.h5:{name} --axes 0")


def test_values_in_an_external_raw_file(cli):
    save(external=[("values.bin", 16, h5py.h5f.UNLIMITED)])
    assert_array_equal(result(cli, FLIP), X[::-1])
    os.remove("values.bin")
    refusal(cli)


@pytest.mark.parametrize("options", [{"compression": "gzip"}, {"fletcher32": True}])
@pytest.mark.parametrize("size", [10, 100])
def test_corrupt_chunk(cli, size, options):
    save(np.random.default_rng(0).random((200, 100)), chunks=(size, size), **options)
    with h5py.File("in.h5") as file:
        offset = file["v"].id.get_chunk_info(1).byte_offset
    with open("in.h5", "r+b") as file:
        file.seek(offset + 300)
        file.write(b"damage")
    assert "corrupt" in refusal(cli)


def test_truncated_file(cli):
    save()
    os.truncate("in.h5", os.path.getsize("in.h5") - 8)
    assert "cut short" in refusal(cli)


def test_file_locked_by_a_writer(cli):
    save()
    np.save("in.npy", X)
    script = "import h5py; file = h5py.File('in.h5', 'a'); print(flush=True); input()"
    with subprocess.Popen([sys.executable, "-c", script], stdin=-1, stdout=-1) as writer:
        writer.stdout.readline()
        assert "locked" in refusal(cli)
        assert "locked" in cli("reverse in.npy --axes 0 -o in.h5:new", status=1).stderr
        writer.communicate(b"\n")


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"\x0e\x03\x13\x01\0\0", ("HDF4", "h4toh5")),
        (b"MATLAB 5.0 MAT-file", ("MATLAB 5", "-v7.3")),
        (b"1,2\n3,4\n", ("text", ".csv")),
        (b"", ("empty",)),
    ],
)
def test_other_formats_are_named(cli, content, words):
    Path("in.h5").write_bytes(content)
    message = refusal(cli)
    assert all(word in message for word in words)


def test_netcdf3_output_is_named_and_left_alone(cli):
    save()
    netCDF4.Dataset("old.nc", "w", format="NETCDF3_CLASSIC").close()
    assert "NetCDF-3" in cli(f"{FLIP} -fo old.nc", status=1).stderr
    assert Path("old.nc").read_bytes().startswith(b"CDF")


def test_read_only_folder(cli):
    folder = Path("archive")
    folder.mkdir()
    save(path="archive/in.h5", compression="gzip")
    (folder / "in.h5").chmod(0o444)
    os.utime(folder, ns=(0, 0))  # shows a write even for root, whom permissions don't stop
    folder.chmod(0o555)
    try:
        assert_array_equal(result(cli, "reverse archive/in.h5 --axes 0"), X[::-1])
        assert folder.stat().st_mtime_ns == 0
    finally:
        folder.chmod(0o755)


def test_force_never_takes_an_odd_neighbour_with_it(cli):
    with h5py.File("a.h5", "w") as file:
        file.create_dataset("x", data=np.arange(4.0)).make_scale("x")
        for name, dtype in (("v", "f8"), ("ragged", h5py.vlen_dtype("i4"))):
            file.create_dataset(name, (4,), dtype).dims[0].attach_scale(file["x"])
    assert "/ragged uses" in cli("reduce-window a.h5:v --block 2 -fo a.h5:v", status=1).stderr


def test_kept_gaps_are_declared_in_a_count(cli):
    np.save("x.npy", [1, 2, -9, 4])
    cli("reduce-window x.npy -w 3 -p same -r count --nodata -9 --keep-missing -o out.h5")
    with h5py.File("out.h5") as file:
        assert (file["data"][:].tolist(), file["data"].attrs["_FillValue"]) == ([2, 2, -9, 1], -9)


@pytest.mark.parametrize("most_cached", [2**24, 1000])
def test_chunks_of_one_column_are_not_read_value_by_value(cli, monkeypatch, most_cached):
    monkeypatch.setattr("wincli.formats.hdf5.array._MOST_CACHED", most_cached)
    values = np.random.default_rng(0).random((50_000, 4))
    save(values, chunks=(20_000, 1))
    before = psutil.Process().io_counters().read_count
    assert_array_equal(result(cli, FLIP), values[::-1])
    assert psutil.Process().io_counters().read_count - before < values.size / 20


@pytest.mark.parametrize("user_block", [0, 512])
@pytest.mark.parametrize("dtype", ["<f4", ">i2"])
@pytest.mark.parametrize("chunks", [(1, 150, 330), (3, 100, 128), (7, 150, 40)])
def test_large_unfiltered_chunks_with_ragged_edges_and_gaps(cli, chunks, dtype, user_block):
    values = np.random.default_rng(0).integers(0, 999, (7, 150, 330)).astype(dtype)
    with h5py.File("in.h5", "w", userblock_size=user_block) as file:
        file.create_dataset("whole", data=values, chunks=chunks)
        gaps = file.create_dataset("gaps", values.shape, dtype, chunks=chunks, fillvalue=-7)
        gaps[:2, :, :100] = values[:2, :, :100]
        expected = {"whole": values, "gaps": gaps[()]}
    for name, stored in expected.items():
        for memory in ("1MiB", "1GiB"):
            cli(f"reduce-window in.h5:{name} -w 1 -p -1:0,-3:-1,0:-5 --memory {memory} -j 2 -f -o out.npy")
            np.testing.assert_array_equal(np.load("out.npy"), stored[1:, 3:-1, :-5])


@pytest.mark.parametrize("libver", ["earliest", "latest"])
@pytest.mark.parametrize("maxshape", [(256, None), (None, 900), (None, None), (512, 2000), None])
def test_large_unfiltered_chunks_in_every_kind_of_index(cli, libver, maxshape):
    values = np.arange(256 * 900, dtype="f4").reshape(256, 900)
    with h5py.File("in.h5", "w", libver=libver) as file:
        file.create_dataset("x", data=values, chunks=(128, 128), maxshape=maxshape)
    for columns in (900, 256, 128):
        cli(f"reduce-window in.h5 -w 1 -p 0:0,0:{columns - 900} -f -o out.npy")
        np.testing.assert_array_equal(np.load("out.npy"), values[:, :columns])
