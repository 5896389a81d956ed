"""The commands as typer has them, for the help, for completion and for explaining a line that is wrong."""

import inspect
from collections.abc import Callable, Sequence
from typing import Annotated, Any

import typer

import wincli
from wincli.cli.chains import COMMANDS
from wincli.cli.flags import ABOUT_INPUT, ABOUT_REDUCERS
from wincli.cli.parameters import Parameter, call, command_module, parameters_of
from wincli.cli.rendering.terminal import Invocation
from wincli.errors import UsageError
from wincli.wording import without_secrets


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
        module = command_module(name)
        takes = set(module.command.__annotations__)
        notes = [ABOUT_INPUT] * ("source" in takes) + [ABOUT_REDUCERS] * ("reducing" in takes)
        epilog = "\n\n".join((*notes, "Examples:", *module.EXAMPLES))
        app.command(name, epilog=epilog)(_with_flags(module.command, getattr(module, "COMMON", ())))
    return app


def _with_flags(command: Callable[..., object], common: Sequence[str]) -> Callable[..., object]:
    """Return the command with the signature that typer reads. The `common` flags lead its help."""

    def expanded(**values: Any) -> object:
        return call(command, values)

    parameters = parameters_of(command)
    expanded.__doc__ = command.__doc__
    expanded.__annotations__ = {
        name: _annotation(parameters[name], name in common) for name in (*common, *parameters)
    }
    expanded.__signature__ = inspect.Signature(  # type: ignore[attr-defined]
        [
            inspect.Parameter(
                name,
                inspect.Parameter.KEYWORD_ONLY,
                default=parameters[name].default,
                annotation=kind,
            )
            for name, kind in expanded.__annotations__.items()
        ]
    )
    return expanded


def _annotation(parameter: Parameter, is_common: bool) -> Any:
    if not (flag := parameter.flag):
        return parameter.annotation
    shown: dict[str, Any] = {
        "metavar": flag.metavar,
        "help": flag.help,
        "hidden": not flag.help,
        "show_default": False,
    }
    panel = None if is_common else flag.panel
    declared = (
        typer.Option(*flag.names, rich_help_panel=panel, **shown) if flag.names else typer.Argument(**shown)
    )
    return Annotated[parameter.annotation.__origin__, declared]


def invoke(arguments: Sequence[str], invocation: Invocation) -> Any:
    """Run one command, or show its help, and return what it returns."""
    names = [name for name in arguments[:1] if name in COMMANDS]
    root: Any = typer.main.get_command(build(names or COMMANDS))
    try:
        with root.make_context("wincli", list(arguments), obj=invocation) as context:
            return root.invoke(context)
    except typer.Exit:
        return None
    except typer.TyperException as error:
        problem = f"{without_secrets(error.format_message()).rstrip('.')}.".replace("?.", "?")
        raise UsageError(f"{problem} See `{' '.join(['wincli', *names])} --help`.") from error
