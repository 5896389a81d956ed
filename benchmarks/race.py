"""The method: run everything once and compare the results, then time the commands by turns."""

from dataclasses import dataclass

from .bench import Bench
from .compare import compare, opened
from .process import Command, peak_memory, remove, seconds, take_turns
from .workload import Workload, floor_command, peer_command, wincli_command

# A peer this many times slower than the fastest can't win on a second try, and would take most of the run.
OUT_OF_THE_RACE = 3


@dataclass(frozen=True)
class Checked:
    """A workload whose results agree, ready to be timed."""

    workload: Workload
    wincli: Command
    peers: dict[str, Command]
    floor: Command | None
    first_seconds: dict[str, float]  # of each peer
    peak_memory: int
    bytes_moved: int  # read and written, uncompressed


@dataclass(frozen=True)
class Result:
    workload: Workload
    wincli: float
    peers: dict[str, float]
    timed_once: set[str]
    floor: float | None
    peak_memory: int

    @property
    def fastest(self) -> str:
        return min(self.peers, key=self.peers.__getitem__)

    @property
    def speedup(self) -> float:
        return self.peers[self.fastest] / self.wincli


def check(workload: Workload, bench: Bench, *, all_peers: bool) -> Checked:
    workload = workload.scaled(bench.scale)
    files = workload.fetch(bench)
    ours, theirs = (bench.scratch / (stem + workload.suffix) for stem in ("wincli", "peer"))
    wincli = wincli_command(workload, files, ours)
    peers, first_seconds = {}, {}
    try:
        peak = peak_memory(wincli)
        with opened(ours) as result:
            result_bytes = result.nbytes
        for peer in workload.peers if all_peers else workload.peers[:1]:
            peers[peer.name] = peer_command(peer, files, theirs)
            first_seconds[peer.name] = seconds(peers[peer.name])
            compare(ours, theirs, peer.tolerance or workload.tolerance, peer.name)
    finally:
        remove(ours)
        remove(theirs)
    # Inflating is unavoidable work that the floor doesn't do, so a compressed input has none.
    floor = None if workload.data.chunks else floor_command(files, result_bytes, bench.scratch / "floor")
    bytes_moved = result_bytes + sum(source.nbytes for source in workload.inputs.values())
    return Checked(workload, wincli, peers, floor, first_seconds, peak, bytes_moved)


def race(workload: Workload, bench: Bench) -> Result:
    checked = check(workload, bench, all_peers=not bench.quick)
    limit = OUT_OF_THE_RACE * min(checked.first_seconds.values())
    slow = {name: time for name, time in checked.first_seconds.items() if time > limit}
    commands = {"wincli": checked.wincli} | {n: c for n, c in checked.peers.items() if n not in slow}
    if checked.floor:
        commands["floor"] = checked.floor
    times = take_turns(commands, bench.repeats)
    wincli, floor = times.pop("wincli"), times.pop("floor", None)
    return Result(checked.workload, wincli, times | slow, set(slow), floor, checked.peak_memory)


def race_all(workloads: tuple[Workload, ...], bench: Bench) -> list[Result]:
    results = []
    for workload in workloads:
        if bench.wants(workload.name):
            with bench.attempt(workload.name):
                results.append(race(workload, bench))
    return results
