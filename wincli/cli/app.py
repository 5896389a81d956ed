"""The command table, and the one place where errors become messages and exit statuses."""

import sys
from collections.abc import Sequence
from importlib import import_module
from typing import Annotated

import typer

import wincli
from wincli import interrupts, notices
from wincli.cli.failures import explained
from wincli.cli.flags import ABOUT_INPUT, ABOUT_REDUCERS
from wincli.cli.groups import expand_groups
from wincli.cli.rendering import terminal

COMMANDS = (
    "reduce-window",
    "segment",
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


def run(arguments: Sequence[str]) -> int:
    # Declaring every command's flags takes longer than a small run, so only the one in use is built.
    names = [name for name in arguments[:1] if name in COMMANDS]
    command = typer.main.get_command(build(names or COMMANDS))
    with notices.collect() as said:
        try:
            invocation = terminal.Invocation(arguments, said)
            with command.make_context("wincli", list(arguments) or ["--help"], obj=invocation) as context:
                command.invoke(context)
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
