"""What 0.1.0 did with the commands of its manual, and the files that it wrote."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from outcomes import arrays_in, fingerprint, results
from recorded import RELEASED, RELEASED_COMMANDS

import wincli


def assert_holds(old, new):
    """An object may have gained keys."""
    if isinstance(old, dict):
        for key, value in old.items():
            assert_holds(value, new[key])
    elif old and isinstance(old, list):
        for pair in zip(old, new, strict=True):
            assert_holds(*pair)
    else:
        assert old == [] or new == (pytest.approx(old, rel=1e-6) if isinstance(old, float) else old)


@pytest.mark.parametrize("line", RELEASED_COMMANDS)
def test_a_command_gives_what_it_did(cli, shell, samples, line):
    old = RELEASED_COMMANDS[line]
    run, command = (shell, line) if set(line) & set("|&'>$") else (cli, line.removeprefix("wincli "))
    if old["facts"]:
        flags = " --json" + " --dry-run" * ("plan" in old["facts"])
        assert_holds(old["facts"], json.loads(run(command + flags).stdout))
    outcome = run(command, status=old["status"])
    assert outcome.stdout or old["results"] or old["status"]
    assert_holds(
        old["results"], {name: fingerprint(values) for name, values in results(outcome.stdout).items()}
    )


@pytest.mark.parametrize("name", ["a.npy", "a.npz", "a.h5", "a.nc", "bare.zarr", "group.zarr"])
def test_a_file_opens_whole_and_takes_another_array(cli, name):
    (shutil.copytree if name.endswith("zarr") else shutil.copy)(RELEASED / name, name)
    stored = arrays_in(Path(name))
    if name not in ("a.npy", "bare.zarr"):
        cli(f"reverse {name} --axes= -o {name}:again")
    for key, values in stored.items():
        np.testing.assert_array_equal(wincli.copy(f"{name}:{key}".rstrip(":")), values, strict=True)
