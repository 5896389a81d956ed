import os
from contextlib import suppress
from importlib import import_module
from typing import Annotated

import typer

from wincli.cli.rendering import terminal
from wincli.cli.shells import SHELLS
from wincli.specs import parsing

EXAMPLES = (
    "source <(wincli completion bash)",
    "wincli completion zsh > _wincli",
    "wincli completion fish > wincli.fish",
)


def _addresses(typed: str) -> list[str]:
    """Those that complete FILE:NAME, with the file, the colons and the leading slash as they were typed."""
    from wincli.formats.address import parse_address
    from wincli.formats.opening import catalogue
    from wincli.staging.workspace import Workspace

    address = parse_address(typed)
    # Opening a pipe would block, or eat its data.
    if not (os.path.isfile(address.path) or os.path.isdir(address.path)):
        return []
    with Workspace() as workspace:
        _, entries = catalogue(address.path, workspace)
    names = [entry.name for entry in entries if entry.name and not entry.problem and entry.name.isprintable()]
    begun = address.name or ""
    if begun:
        names = ["/" * begun.startswith("/") + name.lstrip("/") for name in names]
    file = typed.removesuffix(begun)
    return [file + name for name in names if name.startswith(begun) and file.endswith(":")]


def _print_addresses(typed: str | None) -> None:
    if typed is not None:
        # A message would land in the middle of the line being typed.
        with suppress(Exception):
            terminal.answer("".join(f"{address}\n" for address in _addresses(typed)))
        raise typer.Exit


def command(
    shell: Annotated[str, typer.Argument(metavar="SHELL", help="bash, zsh or fish.", show_default=False)],
    # How the scripts ask for the arrays in a file.
    arrays: Annotated[
        str | None, typer.Option("--arrays", callback=_print_addresses, is_eager=True, hidden=True)
    ] = None,
) -> None:
    """Print a script that completes commands, flags and array names.

    bash: add `source <(wincli completion bash)` to ~/.bashrc.

    zsh: add `source <(wincli completion zsh)` to ~/.zshrc, after compinit.

    fish: save it as ~/.config/fish/completions/wincli.fish.
    """
    from wincli.cli.shells.outline import outline

    writer = import_module(f"wincli.cli.shells.{parsing.choice(shell, 'SHELL', SHELLS)}")
    terminal.answer(writer.script(*outline()))
