import os
import re
from pathlib import Path
from shlex import quote

import h5py
import numpy as np
import pytest

from wincli.cli.shells import SHELLS

COMPLETIONS = Path(__file__).parents[1] / "completions"


@pytest.fixture(autouse=True)
def files(tmp_path):
    with h5py.File(tmp_path / "my model.h5", "w") as file:
        file["dense/kernel:0"] = file["sea temp"] = [1]
        file["dangling"] = h5py.SoftLink("/nowhere")
    np.savez(tmp_path / "a.npz", alpha=[1], beta=[2])
    np.save(tmp_path / "a.npy", [1])


@pytest.mark.parametrize("name", SHELLS)
def test_the_saved_scripts_are_current(cli, name):
    saved = (COMPLETIONS / f"wincli.{name}").read_bytes()
    assert cli(f"completion {name}").stdout == saved, "Run `make generated`."


def test_an_unknown_shell(cli):
    assert "bash, zsh, fish" in cli("completion tcsh", status=2).stderr


@pytest.mark.parametrize(
    ("typed", "names"),
    [
        ("my model.h5:", ["my model.h5:/dense/kernel:0", "my model.h5:/sea temp"]),
        ("my model.h5:dense/kernel:", ["my model.h5:dense/kernel:0"]),
        ("my model.h5::/s", ["my model.h5::/sea temp"]),
        ("a.npz:", ["a.npz:alpha", "a.npz:beta"]),
        *((typed, []) for typed in ("a.npz", "a.npz:x", "a.npy:", "absent.h5:", "broken.h5:", "pipe:", "-:")),
    ],
)
def test_array_names(cli, typed, names):
    os.mkfifo("pipe")
    Path("broken.h5").write_bytes(b"\x89HDF\r\n\x1a\n")
    outcome = cli("completion", f"--arrays={typed}")
    assert (outcome.stdout.decode().splitlines(), outcome.stderr) == (names, "")


@pytest.mark.parametrize(
    ("line", "replies"),
    [
        ("re", ["reduce-window", "reverse"]),
        ("padding --d", ["--draw"]),
        ("padding -w ", []),
        ("padding -p SA", ["same", "same-lower"]),
        ("pool3d-shape -p sa", ["same"]),
        ("segment --reducer=me", ["mean", "median"]),
        ("reduce-window --pad-mode none,w", ["none,wrap"]),
        ("reverse -f my", ["my model.h5"]),
        ("segment a.npy --ids=a.npz:b", ["beta"]),
        (r"reverse a.npy -o my\ model.h5:/sea\ ", [r"/sea\ temp"]),
        (r"show my\ model.h5:/dense/kernel:", ["0"]),
        ("show 'my model.h5:s", ["my model.h5:sea temp"]),
    ],
)
def test_bash(shell, line, replies):
    # What readline would replace: all after an open quote, else after the last word break.
    replaced = re.split("'" if "'" in line else r"(?<!\\)[ :=]", line)[-1]
    outcome = shell(
        f"source {quote(str(COMPLETIONS / 'wincli.bash'))}; COMP_LINE={quote(f'wincli {line}')}; "
        f"COMP_POINT=${{#COMP_LINE}}; _wincli wincli {quote(replaced)}; "
        'for reply in "${COMPREPLY[@]}"; do echo "$reply"; done'
    )
    assert (outcome.stdout.decode().splitlines(), outcome.stderr) == (replies, "")
