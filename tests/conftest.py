import os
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
