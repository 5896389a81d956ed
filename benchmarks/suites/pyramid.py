"""Four levels of a volume, from Zarr to OME-Zarr, with the same chunks and codec throughout."""

from ..bench import Bench
from ..compare import Tolerance
from ..inputs import Input, poisson
from ..race import race_all
from ..tables import described, memory, peer_notes, peer_times, ratio, table
from ..workload import Peer, Workload

STORE = Input("counts.zarr", (256, 1024, 1024), "u2", poisson, chunks=(128, 128, 128))
# Each level is made from the one before, which is the least work.
TENSORSTORE = """
import tensorstore as ts, json
level = ts.open({"driver": "zarr3", "kvstore": f"file://{x}"}).result()
like = json.load(open(f"{x}/zarr.json"))
for number in range(4):
    source = ts.downsample(level, [2, 2, 2], "mean") if number else level
    metadata = {key: like[key] for key in ("chunk_grid", "codecs", "data_type")} | {"shape": source.shape}
    spec = {"driver": "zarr3", "kvstore": f"file://{out}/{number}", "metadata": metadata}
    level = ts.open(spec | {"context": {"file_io_sync": False}}, create=True).result()
    level.write(source).result()
"""
NGFF_ZARR = """
import dask.array, ngff_zarr as nz
image = nz.to_ngff_image(dask.array.from_zarr(x), dims="zyx")
levels = nz.to_multiscales(image, [2, 4, 8], nz.Methods.DASK_BIN_SHRINK, chunks=128)
nz.to_ngff_zarr(out, levels, version="0.5")
"""
WORKLOAD = Workload(
    "pyramid",
    "four levels, zstd",
    "pyramid --levels 4",
    STORE,
    (Peer("TensorStore", TENSORSTORE), Peer("ngff-zarr", NGFF_ZARR)),
    tolerance=Tolerance(absolute=2, why="A peer rounds at each level, so the last may differ by 2."),
    suffix=".ome.zarr",
)


def run(bench: Bench) -> dict[str, str]:
    results = race_all((WORKLOAD,), bench)
    rows = [
        described(result)
        | {
            "Fastest peer": peer_times(result, [result.fastest]),
            "Speed-up": ratio(result.speedup, 1),
            "Peak memory": memory(result.peak_memory),
            "Other peer": peer_times(result, [name for name in result.peers if name != result.fastest]),
        }
        for result in results
    ]
    return {"pyramid": table(rows, *peer_notes(results))} if rows else {}
