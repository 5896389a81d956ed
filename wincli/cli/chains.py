"""`then`: several commands on one line, of which each takes the result of the one before."""

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypeVar

from wincli.cli.flags import OutputOptions, ScaleOptions
from wincli.cli.parameters import command_module, takes_value
from wincli.errors import UsageError, nearest
from wincli.records import NamedTuple

if TYPE_CHECKING:
    from wincli.engine.steps import Step
    from wincli.geometry.naming import Dims

THEN = "then"
STEPS = ("reduce-window", "segment", "scan", "calc", "reverse", "copy", "pyramid")
COMMANDS = (
    *("reduce-window", "segment", "scan", "calc", "pyramid", "reverse", "copy"),
    *("padding", "pool3d-shape", "info", "show", "completion"),
)
# Stands where a later step would name its input, which its command requires.
EARLIER_RESULT = "\0"
Options = TypeVar("Options", OutputOptions, ScaleOptions)


class ArrayCommand(NamedTuple):
    """What a command that writes an array returns, for the whole line to be run at once."""

    inputs: list[str]
    step: "Step"
    outputs: OutputOptions
    scale: ScaleOptions
    # Draws the step's table and settings from its facts.
    summary: "Callable[[dict[str, Any], Dims], str] | None" = None


def split_steps(arguments: Sequence[str]) -> list[list[str]]:
    """Return the arguments of each step. After a flag that takes a value, `then` is that value."""
    steps: list[list[str]] = [[]]
    for argument in arguments:
        own = steps[-1]
        if (
            own
            and argument == THEN
            and own[0] in STEPS
            and not takes_value(command_module(own[0]).command, own[-1])
        ):
            steps.append([])
        elif not own and len(steps) > 1 and argument not in STEPS:
            raise _no_step(len(steps), argument)
        else:
            own.append(argument)
    if len(steps) > 1 and not steps[-1]:
        raise _no_step(len(steps), "")
    return [steps[0], *([name, EARLIER_RESULT, *flags] for name, *flags in steps[1:])]


def _no_step(number: int, word: str) -> UsageError:
    found = f"{word!r} can't follow `then`.{nearest(word, STEPS)}" if word else "Nothing follows `then`."
    return UsageError(
        f"In step {number}: {found} Use one of {', '.join(STEPS)}. A file called then is written ./then."
    )


def check_has_no_input(command: ArrayCommand) -> None:
    if named := [one for one in command.inputs if one != EARLIER_RESULT]:
        raise UsageError(
            f"It takes the result of the step before, and so not {named[0]}. "
            "Only the first step names inputs."
        )


def merged(groups: Sequence[Options]) -> Options:
    """Return the flags that belong to the whole chain, wherever they stand."""
    defaults: Mapping[str, Any] = groups[0]._field_defaults
    values = {}
    for name, default in defaults.items():
        given = list(
            dict.fromkeys(getattr(group, name) for group in groups if getattr(group, name) != default)
        )
        if len(given) > 1:
            raise UsageError(
                f"--{name.replace('_', '-')} is given as {given[0]} and as {given[1]}, "
                "but is for the whole chain. Keep one."
            )
        values[name] = given[0] if given else default
    return groups[0]._replace(**values)
