"""Statistics, beside the library that people use for each and an alternative."""

from ..bench import Bench
from ..compare import FLOAT32, FLOAT64, Tolerance
from ..inputs import Input, cubes, with_gaps
from ..race import Result, race_all
from ..tables import described, memory, peer_notes, peer_times, ratio, table, time
from ..workload import Peer, Workload
from .core import MOVING, SERIES, bottleneck, scipy

USUAL = {"xarray", "SciPy", "pandas"}  # the libraries that wincli must match; the rest are for reference

# Sized so that the slower peer takes 5 to 15 seconds.
GAPS = Input("gaps.npy", (16384, 16384), "f4", with_gaps)
PHOTO = Input("photo.npy", (4096, 8192), "f4")
SMALL_PHOTO = Input("photo.npy", (2048, 8192), "f4")
SHORT_SERIES = Input("series.npy", (2**24,), "f8", SERIES.fill)
LABELS = Input("labels.npy", (256, 1024, 1024), "u4", cubes)
INTENSITY = Input("intensity.npy", LABELS.shape, "f4")

TIES = Tolerance(
    share=0.12,
    why="tinybrain breaks a tie by position, and wincli and SciPy by the smallest label,"
    " so it may differ in the blocks that a border halves.",
)
RUNNING_VARIANCE = Tolerance(relative=1e-6)  # the peers update one variance along the whole series

XARRAY = "import xarray as xr; y = xr.DataArray(x, dims=('y', 'x')).coarsen(y=2, x=2).mean().values"
SCIPY_MODE = """from scipy import stats
d, h, w = (size // 2 for size in x.shape)
y = stats.mode(x.reshape(d, 2, h, 2, w, 2).transpose(0, 2, 4, 1, 3, 5).reshape(d, h, w, 8), axis=-1).mode"""
TINYBRAIN_MODE = "import tinybrain; y = tinybrain.downsample_segmentation(x.T, (2, 2, 2))[0].T"
# A RangeIndex spares flox factorising the labels, but only works on signed ones.
FLOX = """import flox, pandas as pd
labels = pd.RangeIndex(int(ids.max()) + 1)
y = flox.groupby_reduce(x, ids.view('i4'), func='mean', expected_groups=labels)[0]"""


def pandas(call: str) -> Peer:
    return Peer("pandas", f"import pandas as pd; y = pd.Series(x, copy=False).rolling(1000, 1).{call}")


def median_filter(size: int, data: Input) -> Workload:
    opencv = Peer("OpenCV", f"import cv2; y = cv2.medianBlur(x, {size})")
    peers = (opencv, scipy(f"median_filter(x, {size}, mode='nearest')"))
    arguments = f"reduce-window -w {size} -p same -r median --pad-mode edge"  # OpenCV has no other border
    return Workload(f"median-{size}x{size}", f"median {size}x{size}", arguments, data, peers)


# fmt: off
WORKLOADS = (
    Workload("nan-mean", "mean of 2x2 blocks, 30% NaN", "reduce-window --block 2 -r mean --skip-nan", GAPS,
             (Peer("xarray", XARRAY),), tolerance=FLOAT32),
    median_filter(3, PHOTO),
    median_filter(5, SMALL_PHOTO),
    Workload("moving-std", "moving std of 1000", f"{MOVING} -r std", SERIES,
             (bottleneck("std"), pandas("std(ddof=0)")), tolerance=RUNNING_VARIANCE),
    Workload("moving-median", "moving median of 1000", f"{MOVING} -r median", SHORT_SERIES,
             (bottleneck("median"), pandas("median()")), tolerance=FLOAT64),
    Workload("label-mode", "mode of 2x2x2 blocks", "reduce-window --block 2 -r mode", LABELS,
             (Peer("tinybrain", TINYBRAIN_MODE, TIES), Peer("SciPy", SCIPY_MODE))),
    Workload("label-mean", "mean per label", "segment --unsorted -r mean", INTENSITY,
             (scipy("mean(x, ids, np.arange(ids.max() + 1))"), Peer("flox", FLOX)), LABELS, FLOAT32),
)
# fmt: on


def run(bench: Bench) -> dict[str, str]:
    results = race_all(WORKLOADS, bench)
    return {"stats": table([_row(result) for result in results], *peer_notes(results))}


def _row(result: Result) -> dict[str, str]:
    usual, other = result.peers.keys() & USUAL, result.peers.keys() - USUAL
    return described(result) | {
        "Usual library": peer_times(result, usual),
        "Speed-up": _speedup(result, usual),
        "Other peer": peer_times(result, other),
        "Speed-up over it": _speedup(result, other),
        "Floor": time(result.floor),
        "Peak memory": memory(result.peak_memory),
    }


def _speedup(result: Result, peers: set[str]) -> str:
    return ratio(min((result.peers[name] for name in peers), default=None), result.wincli)
