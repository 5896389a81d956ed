"""Completion scripts, one module per shell, written from the commands themselves."""

SHELLS = ("bash", "zsh", "fish")
