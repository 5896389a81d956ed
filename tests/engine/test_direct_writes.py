"""Results that workers put straight into the output: through a mapping, or into the chunks of HDF5."""

from unittest import mock

import h5py
import netCDF4
import numpy as np
import pytest
import tifffile

import wincli
from wincli.staging.raw import RawArray

X = np.random.default_rng(0).integers(1000, size=(70, 200, 190)).astype("f4")


def read_netcdf(path):
    with netCDF4.Dataset(path) as file:
        return file["data"][:]


def read_hdf5(path):
    with h5py.File(path) as file:
        return file["data"][...]


READERS = {"npy": np.load, "tif": tifffile.imread, "h5": read_hdf5, "nc": read_netcdf}


@pytest.fixture(params=[True, False], ids=["mapped", "written"], autouse=True)
def either_way(request):
    """The file system decides between the two ways, and both must work on any."""
    with mock.patch.object(RawArray, "_maps_huge_pages", return_value=request.param):
        yield


@pytest.mark.parametrize("suffix", READERS)
@pytest.mark.parametrize("order", "CF")
def test_contiguous_outputs(tmp_path, suffix, order):
    path = tmp_path / f"out.{suffix}"
    wincli.reduce_window(X.copy(order), (1, 2, 1), reducer="data - max", padding="same", output=path, jobs=2)
    expected = X - np.maximum(X, np.concatenate([X[:, 1:], X[:, -1:]], axis=1))
    assert np.array_equal(READERS[suffix](path), expected)


@pytest.mark.parametrize("suffix", ["h5", "nc"])
@pytest.mark.parametrize("chunks", [(1, 200, 190), (16, 200, 190), (32, 64, 50)])
def test_plain_chunks_beside_an_older_array(tmp_path, suffix, chunks):
    path = tmp_path / f"out.{suffix}"
    wincli.copy(X[:2], output=f"{path}:/older")
    wincli.reverse(X, axes=0, output=path, chunks=chunks, jobs=2)
    assert np.array_equal(READERS[suffix](path), X[::-1])
    with h5py.File(path) as file:
        assert file["data"].chunks == chunks
        assert np.array_equal(file["older"], X[:2])
