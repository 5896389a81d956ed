import os
import shutil
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import pytest
from hypothesis import HealthCheck, settings

from wincli.cli.app import run

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=int(os.environ.get("WINCLI_TEST_EXAMPLES", 150)),
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


class Outcome(NamedTuple):
    status: int
    stdout: bytes
    stderr: str


@pytest.fixture
def cli(tmp_path, monkeypatch, capfdbinary):
    """Runs a command in this process, in an empty folder, and checks its exit status."""
    monkeypatch.chdir(tmp_path)

    def call(command, *more, status=0):
        capfdbinary.readouterr()
        code = run([*command.split(), *map(str, more)])
        out, err = capfdbinary.readouterr()
        outcome = Outcome(code, out, err.decode())
        assert "Unexpected" not in outcome.stderr
        assert status is None or code == status, outcome.stderr
        assert not list(tmp_path.rglob(".wincli-*"))
        return outcome

    return call


@pytest.fixture
def shell(tmp_path, monkeypatch):
    """Runs a line of bash in an empty folder, with the installed command on the PATH."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")

    def call(line, status=0):
        done = subprocess.run(
            ["bash", "-o", "pipefail", "-c", line], stdin=subprocess.DEVNULL, capture_output=True, timeout=120
        )
        outcome = Outcome(done.returncode, done.stdout, done.stderr.decode())
        assert "Traceback" not in outcome.stderr
        assert status is None or outcome.status == status, outcome.stderr
        return outcome

    return call


@pytest.fixture
def samples(tmp_path):
    """A copy of samples/ in the test's folder."""
    return shutil.copytree(Path(__file__).parents[1] / "samples", tmp_path / "samples")
