"""Calendars, areas, labels and a kernel, each beside its field's usual tool. CDO must be installed."""

from ..bench import Bench
from ..compare import FLOAT32, FLOAT64, Tolerance
from ..inputs import IMAGE, Input, below, cells, temperatures
from ..race import race_all
from ..tables import described, memory, peer_notes, peer_times, ratio, table
from ..workload import Peer, Workload

DAILY = Input("daily.nc", (3652, 180, 360), "f4", temperatures, (1, 180, 360))
STACK = (256, 1024, 1024)
REGIONPROPS = """
from skimage.measure import regionprops_table
columns = regionprops_table(ids, x, ("label", "area", "intensity_mean", "intensity_std", "centroid"))
np.savetxt(out, np.column_stack(list(columns.values())), delimiter=",", header=",".join(columns))
"""

WORKLOADS = (
    Workload(
        "monthly-mean",
        "monthly means, a chunk per day",
        "segment --resample month -r mean --marker 1e20",
        DAILY,
        (Peer("cdo monmean", program=("cdo", "monmean")),),
        tolerance=FLOAT32,
        suffix=".nc",
    ),
    Workload(
        "global-mean",
        "area-weighted global mean",
        "reduce-window --axes lat,lon -w all -r mean --weights area",
        DAILY,
        (Peer("cdo fldmean", program=("cdo", "fldmean")),),
        tolerance=FLOAT32,
        suffix=".nc",
    ),
    *(
        Workload(
            f"regions-{name}",
            f"count, mean, std and centroid of 8,000 labels, {title}",
            "segment --unsorted --compact --ignore-id 0 -r count,mean,std,centroid",
            Input("stack.npy", STACK, "u2", below(4096)),
            (Peer("regionprops_table", REGIONPROPS),),
            Input(f"{name}.npy", STACK, "u2", cells(fifths)),
            FLOAT64,
            ".csv",
        )
        for name, title, fifths in (("tissue", "no background", 5), ("cells", "half background", 4))
    ),
    Workload(
        "gaussian",
        "Gaussian of sigma 2, symmetric",
        "reduce-window --kernel gaussian:2 -p same --pad-mode symmetric",
        IMAGE,
        (Peer("OpenCV", "import cv2; y = cv2.GaussianBlur(x, (17, 17), 2, borderType=cv2.BORDER_REFLECT)"),),
        tolerance=Tolerance(relative=1e-5),
    ),
)


def run(bench: Bench) -> dict[str, str]:
    results = race_all(WORKLOADS, bench)
    rows = [
        described(result)
        | {
            "Peer": peer_times(result, [result.fastest]),
            "Speed-up": ratio(result.speedup, 1),
            "Peak memory": memory(result.peak_memory),
        }
        for result in results
    ]
    return {"groups": table(rows, *peer_notes(results))} if rows else {}
