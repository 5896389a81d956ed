"""Inputs are opened anew for each tile, so each read checks that the file is still the same."""

import os

from wincli.errors import WincliError


class Stamp:
    def __init__(self, path: str) -> None:
        self.path = path
        self.first = _size_and_time(path)
        self.size = self.first[0]

    def check(self, descriptor: int | None = None) -> None:
        if _size_and_time(self.path if descriptor is None else descriptor) != self.first:
            raise WincliError(
                f"{self.path} changed while it was being read. Run again once nothing writes it."
            )


def _size_and_time(file: str | int) -> tuple[int, int]:
    status = os.stat(file)
    return status.st_size, status.st_mtime_ns
