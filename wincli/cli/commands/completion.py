from contextlib import suppress
from importlib import import_module
from typing import Annotated, Any

import typer

from wincli.cli.rendering import terminal
from wincli.cli.shells import SHELLS
from wincli.specs import parsing

EXAMPLES = (
    "source <(wincli completion bash)",
    "wincli completion zsh > _wincli",
    "wincli completion fish > wincli.fish",
)


def _answer(function: str, question: str | None) -> None:
    if question is not None:
        # A message would land in the middle of the line being typed.
        with suppress(Exception):
            found = getattr(import_module("wincli.cli.shells.lookup"), function)(question)
            terminal.answer("".join(f"{one}\n" for one in found))
        raise typer.Exit


def _asked(flag: str, function: str) -> Any:
    def callback(question: str | None) -> None:
        _answer(function, question)

    return typer.Option(flag, callback=callback, is_eager=True, hidden=True)


def command(
    shell: Annotated[str, typer.Argument(metavar="SHELL", help="bash, zsh or fish.", show_default=False)],
    # How the scripts ask for the names in a file.
    arrays: Annotated[str | None, _asked("--arrays", "addresses")] = None,
    names: Annotated[str | None, _asked("--names", "names_in")] = None,
) -> None:
    """Print a script that completes commands, flags, and the names in a file.

    bash: add `source <(wincli completion bash)` to ~/.bashrc.

    zsh: add `source <(wincli completion zsh)` to ~/.zshrc, after compinit.

    fish: save it as ~/.config/fish/completions/wincli.fish.
    """
    from wincli.cli.shells.outline import outline

    writer = import_module(f"wincli.cli.shells.{parsing.choice(shell, 'SHELL', SHELLS)}")
    terminal.answer(writer.script(*outline()))
