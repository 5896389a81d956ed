"""A line that wincli reads by itself means what typer makes of it."""

import typer
from hypothesis import given
from hypothesis import strategies as st

from wincli.cli.chains import STEPS
from wincli.cli.parameters import command_module, names_by_flag, read_line
from wincli.cli.typer_app import build

COMMANDS = typer.main.get_command(build(STEPS)).commands
WORDS = st.sampled_from(["a.npy", "-", "-1", "2,2", "", "a=b", "--", "-x"])


@given(st.sampled_from(STEPS), st.data())
def test_the_two_readings_agree(name, data):
    command = command_module(name).command
    flags = st.sampled_from(sorted(names_by_flag(command)))
    pieces = st.tuples(flags, WORDS) | st.tuples(flags) | st.tuples(st.builds("{}={}".format, flags, WORDS))
    words = ["in.npy", *(word for piece in data.draw(st.lists(pieces, max_size=4)) for word in piece)]
    if (values := read_line(command, words)) is not None:
        expected = COMMANDS[name].make_context(name, list(words)).params
        assert values == {
            key: list(one) or None if isinstance(one, tuple) else one for key, one in expected.items()
        }
