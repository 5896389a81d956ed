"""The command table, and the one place where errors become messages and exit statuses."""

import sys
from collections.abc import Sequence
from importlib import import_module
from typing import Annotated, Any

import typer

import wincli
from wincli import interrupts, notices
from wincli.cli.chains import THEN, ArrayCommand, check_has_no_input, split_steps
from wincli.cli.failures import explained
from wincli.cli.flags import ABOUT_INPUT, ABOUT_REDUCERS
from wincli.cli.groups import expand_groups
from wincli.cli.rendering import terminal
from wincli.errors import UsageError

COMMANDS = (
    "reduce-window",
    "segment",
    "scan",
    "calc",
    "pyramid",
    "reverse",
    "copy",
    "padding",
    "pool3d-shape",
    "info",
    "show",
    "completion",
)


def _print_version(asked: bool) -> None:
    if asked:
        from wincli.kernels.choice import kernels_name

        print(f"wincli {wincli.__version__}, kernels: {kernels_name()}")
        raise typer.Exit


def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Windowed and segment reductions on array files of any size, exactly as XLA and TensorFlow do them.

    It reads .npy, .npz, HDF5, NetCDF, Zarr, TIFF, MRC and text. An array in a file is FILE:NAME.

    `then` starts another step on the result: wincli segment a.nc --resample day then reduce-window -w 5 ...
    """


def build(names: Sequence[str] = COMMANDS) -> typer.Typer:
    app = typer.Typer(
        name="wincli",
        add_completion=False,
        callback=_root,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    for name in names:
        module = import_module(f"wincli.cli.commands.{name.replace('-', '_')}")
        takes = set(module.command.__annotations__)
        notes = [ABOUT_INPUT] * ("source" in takes) + [ABOUT_REDUCERS] * ("reducing" in takes)
        epilog = "\n\n".join((*notes, "Examples:", *module.EXAMPLES))
        app.command(name, epilog=epilog)(expand_groups(module.command, getattr(module, "COMMON", ())))
    return app


def _parsed_steps(arguments: Sequence[str], invocation: terminal.Invocation) -> list[ArrayCommand]:
    """Return the steps of a command line.

    A command that writes no array does its work here, and gives none.
    """
    # Declaring every command's flags takes longer than a small run, so only those in use are built.
    names = [name for name in COMMANDS if name in (arguments if THEN in arguments else arguments[:1])]
    root: Any = typer.main.get_command(build(names if arguments and arguments[0] in names else COMMANDS))

    def takes_value(name: str, flag: str) -> bool:
        return any(
            flag.startswith("-") and flag in one.opts and not one.is_flag
            for one in root.commands[name].params
        )

    steps, commands = split_steps(arguments or ["--help"], takes_value), []
    for number, own in enumerate(steps, 1):
        try:
            with root.make_context("wincli", list(own), obj=invocation) as context:
                command = root.invoke(context)
            if number > 1:
                check_has_no_input(command)
        except (typer.TyperException, UsageError) as error:
            if len(steps) == 1:
                raise
            raise UsageError(f"In step {number} ({own[0]}): {explained(error, own[:1])[0]}") from error
        commands += [command] if command else []
    return commands


def run(arguments: Sequence[str]) -> int:
    names = [name for name in arguments[:1] if name in COMMANDS]
    with notices.collect() as said:
        try:
            invocation = terminal.Invocation(arguments, said)
            if commands := _parsed_steps(arguments, invocation):
                from wincli.cli.session import run_commands

                run_commands(commands, invocation)
            sys.stdout.flush()
            return 0
        except typer.Exit as done:
            return done.exit_code
        except BrokenPipeError:
            return 0
        except Exception as error:
            if interrupts.received:
                raise
            message, status = explained(error, names)
    terminal.tell(terminal.remarks(said, quiet=True) + terminal.labelled("error", message))
    return status
