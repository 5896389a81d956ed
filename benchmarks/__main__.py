"""Time wincli beside the best short scripts for the same jobs.

A whole suite at full scale rewrites its figures in docs/performance.md and README.md.
"""

import argparse
import importlib
import sys
import tempfile
from pathlib import Path

from . import machine
from .bench import WINCLI, Bench, say
from .publish import headline, publish

PUBLISHED = ("core", "files", "tables", "formulas", "calls", "startup")
# These look for slow corners. Scaling is last because its files push every other input out of the page cache.
SUITES = (*PUBLISHED, "cliffs", "windows", "cluster", "scaling")


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    add = parser.add_argument
    add("suites", nargs="*", metavar="SUITE", help=f"any of {', '.join(SUITES)} (default: the first six)")
    add("-k", "--only", action="append", default=[], metavar="TEXT", help="workloads whose name has TEXT")
    add("--repeats", type=int, default=5, help="timed runs of each command (default: 5)")
    add("--scale", type=float, default=1, help="shrink the inputs to this share of their size, for trying")
    add("--quick", action="store_true", help="only wincli, the fastest peer and the floor, for tuning")
    data = Path(tempfile.gettempdir(), "wincli-bench")
    add("--data", type=Path, default=data, metavar="DIR", help="where inputs are kept (default: %(default)s)")
    options = parser.parse_args()
    if unknown := set(options.suites) - set(SUITES):
        parser.error(f"no suite is named {', '.join(sorted(unknown))}; choose from {', '.join(SUITES)}")
    if options.repeats < 1 or not 0 < options.scale <= 1:
        parser.error("--repeats must be at least 1, and --scale above 0 and at most 1")
    if not WINCLI.exists():
        parser.error(f"{WINCLI} is missing; install wincli in this environment")
    return options


def main() -> int:
    options = parse()
    data = options.data.resolve()
    data.mkdir(parents=True, exist_ok=True)
    failures, measured, leads = [], False, {}
    for suite in (name for name in SUITES if name in (options.suites or PUBLISHED)):
        say(suite)
        # Beside the inputs, so that --data chooses the disk for reading and writing alike.
        with tempfile.TemporaryDirectory(prefix="scratch-", dir=data) as scratch:
            bench = Bench(data, Path(scratch), options.scale, options.repeats, options.quick, options.only)
            blocks = importlib.import_module(f".suites.{suite}", __package__).run(bench)
        failures += bench.failures
        if blocks.get(suite):
            measured = True
            print(f"\n## {suite}\n\n{blocks[suite]}\n", flush=True)
        if bench.publishes and suite in PUBLISHED:
            leads |= bench.leads
            for name, block in (blocks | {"machine": machine.describe()}).items():
                publish(name, block)
    if leads.keys() == {"core", "files", "tables"}:
        publish("headline", headline(leads["core"], leads["files"] | leads["tables"]))
    if failures:
        say(f"Failed: {', '.join(failures)}")
    elif not measured:
        say(f"No workload's name has {' or '.join(options.only)}")
    return 0 if measured and not failures else 1


if __name__ == "__main__":
    try:
        sys.exit(main())
    except KeyboardInterrupt:
        sys.exit(130)
