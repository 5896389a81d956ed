"""The everyday jobs and the statistics, each beside the fastest of its peers."""

from statistics import geometric_mean, median

from .. import chart, everyday, machine, stats
from ..bench import Bench
from ..publish import CHART
from ..race import Result, race_all
from ..tables import described, memory, peer_notes, peer_times, ratio, table, time

# So many times its input keeps a job's fastest peer busy for about a second, on a fast processor too.
GROWTH = {
    **dict.fromkeys(
        ("max-2x2", "max-3x3", "max-31x31", "reverse", "moving-mean", "median-5x5", "mean-15x15"), 2
    ),
    **dict.fromkeys(("bin-npy", "segment-unsorted", "nan-mean", "label-mode"), 3),
    **dict.fromkeys(("segment-sorted", "median-3x3"), 4),
}


def run(bench: Bench) -> dict[str, str]:
    workloads = (one.scaled(GROWTH.get(one.name, 1)) for one in everyday.WORKLOADS + stats.WORKLOADS)
    results = race_all(tuple(workloads), bench)
    if not results:
        return {}
    if bench.publishes:
        chart.draw(results, CHART)
    summary = f"Geometric mean: {_lead(results)}."
    if over_floor := [result.wincli / result.floor for result in results if result.floor]:
        summary += f" wincli takes {geometric_mean(over_floor):.2f} times as long as the floor."
    rows = [_row(result) for result in results]
    return {"core": table(rows, summary, *peer_notes(results)), "headline": _headline(results)}


def _row(result: Result) -> dict[str, str]:
    return described(result) | {
        "Fastest peer": peer_times(result, [result.fastest]),
        "Speed-up": ratio(result.speedup, 1),
        "Floor": time(result.floor),
        "Time ÷ floor": ratio(result.wincli, result.floor),
        "Peak memory": memory(result.peak_memory),
        "Other peers": peer_times(result, result.peers.keys() - {result.fastest}),
    }


def _lead(results: list[Result]) -> str:
    speedups = [result.speedup for result in results]
    return (
        f"**{geometric_mean(speedups):.2f} times** the speed of the fastest peer"
        f" (from {min(speedups):.2f} to {max(speedups):.2f})"
    )


def _headline(results: list[Result]) -> str:
    return (
        f"On {len(results)} jobs of 0.25 to 4 GiB, file to file on {machine.cores()} cores,"
        f" wincli runs at a geometric mean of {_lead(results)}."
        " A peer is a short script that calls OpenCV, NumPy, bottleneck or the like."
        f" The median job takes {time(median(result.wincli for result in results))},"
        f" and none uses more than {memory(max(result.peak_memory for result in results))}."
    )
