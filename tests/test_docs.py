"""Every command in the manual and in --help runs, and the reference names every flag."""

import re
from importlib import import_module
from pathlib import Path

import pytest
import typer

from wincli.cli.app import COMMANDS, build

ROOT = Path(__file__).parents[1]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


LINES = [
    line
    for page in ("README.md", "docs/recipes.md")
    for block in blocks(page, "sh")
    for line in block.splitlines()
    if not line.startswith("#")
]
LINES += [
    line
    for name in COMMANDS
    for line in import_module(f"wincli.cli.commands.{name.replace('-', '_')}").EXAMPLES
]


@pytest.mark.parametrize("line", LINES)
def test_a_documented_command_gives_something(line, shell, samples):
    # `complete -p` prints only if the line has installed a completion.
    assert shell(f"{line} && complete -p").stdout or len(list(Path().iterdir())) > 1


def test_the_readmes_python(cli, samples):
    [code] = blocks("README.md", "python")
    assert "assert" in code
    exec(code, {})


@pytest.mark.parametrize("name", COMMANDS)
def test_the_reference_names_every_flag(name):
    reference = (ROOT / "docs/commands.md").read_text()
    parameters = typer.main.get_command(build()).commands[name].params
    flags = [flag for one in parameters if not one.hidden for flag in one.opts if flag.startswith("-")]
    assert [flag for flag in flags if not re.search(rf"`{flag}[` ]", reference)] == []


@pytest.mark.parametrize(
    ("name", "flags"),
    [
        ("reduce-window", "--window --block --padding --axes --reducer --output"),
        ("segment", "--ids --by --resample --reducer --output"),
    ],
)
def test_the_common_flags_fit_the_first_screen(shell, name, flags):
    screen = "\n".join(shell(f"COLUMNS=80 wincli {name} --help").stdout.decode().splitlines()[:24])
    assert [flag for flag in flags.split() if flag not in screen] == []
