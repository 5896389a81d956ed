"""Outputs that are one array in one file or stream: .npy, CSV and JSON."""

import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from typing import BinaryIO

from wincli.arrays import Writer
from wincli.errors import UsageError
from wincli.geometry.boxes import Layout
from wincli.storage import npy
from wincli.storage.address import STREAM, Address
from wincli.storage.drafts import Drafts
from wincli.storage.output import Blueprint, Output, OutputFlags
from wincli.storage.raw import RawArray


def is_stream(path: str) -> bool:
    """Standard output, a pipe or a device: written to, never replaced."""
    if path in (STREAM, "/dev/stdout") or path.startswith("/dev/fd/"):
        return True
    return os.path.exists(path) and not (stat.S_ISREG(mode := os.stat(path).st_mode) or stat.S_ISDIR(mode))


class SingleOutput(Output):
    def __init__(self, address: Address, flags: OutputFlags, format_name: str) -> None:
        super().__init__(address, flags)
        self.format_name = format_name
        self.streams = is_stream(address.path)
        self.is_private = not self.streams
        self.is_stdout = address.path in (STREAM, "/dev/stdout")

    @property
    def folder(self) -> str | None:
        return None if self.streams else super().folder

    def check_place(self) -> None:
        if self.is_stdout and self.format_name == "npy" and os.isatty(1):
            raise UsageError(
                "A .npy stream would garble the terminal. Pipe it, or use -o FILE or --format csv."
            )
        if not self.streams:
            super().check_place()
            self._check_free()

    def _check_free(self) -> None:
        if os.path.exists(self.path):
            self.require_force(self.address)

    def prepare(self, blueprint: Blueprint) -> Layout:
        shape, self.dtype = blueprint.shape, blueprint.dtype
        if self.format_name == "npy":
            self.layout = Layout(
                shape, self.dtype.itemsize, fortran=blueprint.fortran, sequential=self.streams
            )
            return self.layout
        from wincli.storage.text import TextEncoder

        self.text = TextEncoder.checked(self.format_name, shape, self.dtype)
        self.layout = Layout(shape, 2)  # a digit and a separator at the least
        return Layout(shape, self.text.most_bytes, sequential=True)

    def disk_needed(self) -> int:
        return 0 if self.streams else self.layout.nbytes

    @contextmanager
    def open(self, drafts: Drafts) -> Iterator[Writer]:
        if self.streams:
            with open(1 if self.is_stdout else self.address.path, "wb", closefd=not self.is_stdout) as stream:
                npy.widen_pipe(stream)
                yield self._in_order(stream)
            return
        draft = drafts.of_file(self.path)
        drafts.checks.append(self._check_free)
        if self.format_name == "npy":
            with open(draft, "wb") as file:
                offset = file.write(npy.header(self.layout, self.dtype))
            array = RawArray(draft, offset, self.layout.shape, self.dtype, self.layout.fortran)
            array.allocate()
            yield Writer(array.write, suits_threads=True)
        else:
            with open(draft, "wb") as file:
                yield self._in_order(file)

    def _in_order(self, stream: BinaryIO) -> Writer:
        if self.format_name == "npy":
            return npy.stream_writer(stream, self.layout, self.dtype)
        stream.write(self.text.without_values())
        return Writer(self.text.encode, stream.write)
