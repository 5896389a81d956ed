"""Small commands, beside typer programs that do nothing but import what they can't do without."""

import sys

from ..bench import PROJECT, WINCLI, Bench
from ..process import Command, take_turns
from ..tables import ratio, table

BARE = ("an empty typer command", "import typer")
ARRAYS = ("the same, importing numpy and rich.table", "import typer, numpy, rich.table")
SAMPLE = "samples/in.npy"
OUTPUT = "out.npy"
CASES = (
    ("padding --shape 5,5 --window 2,2 --json", BARE),
    ("pool3d-shape --shape 2,5,6,7,3 --window 2 --json", BARE),
    (f"reduce-window {SAMPLE} --window 2,2 --padding same -o {OUTPUT}", ARRAYS),
)
MORE_REPEATS = 7  # these runs are short, so both noisy and cheap


def run(bench: Bench) -> dict[str, str]:
    rows = []
    paths = {SAMPLE: PROJECT / SAMPLE, OUTPUT: bench.scratch / OUTPUT}
    for arguments, (title, imports) in CASES:
        words = arguments.split()
        if not bench.wants(words[0]):
            continue
        commands = {
            "wincli": Command("wincli", (WINCLI, *(paths.get(word, word) for word in words)), paths[OUTPUT]),
            "baseline": Command(title, (sys.executable, "-c", f"{imports}; typer.run(lambda: None)")),
        }
        with bench.attempt(words[0]):
            take_turns(commands, 1)  # compiles the bytecode and warms the page cache
            times = take_turns(commands, bench.repeats * MORE_REPEATS)
            rows.append(
                {
                    "Command": f"`{arguments}`",
                    "wincli": f"{times['wincli'] * 1000:.0f} ms",
                    "Baseline": title,
                    "Its time": f"{times['baseline'] * 1000:.0f} ms",
                    "Ratio": ratio(times["wincli"], times["baseline"]),
                }
            )
    return {"startup": table(rows)}
