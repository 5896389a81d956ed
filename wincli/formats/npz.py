"""The .npz format: a zip of .npy files."""

import io
import os
import shutil
import struct
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from typing import Any

from wincli.errors import WincliError
from wincli.formats import npy
from wincli.formats.address import Address
from wincli.formats.container import Container, Entry
from wincli.formats.container_sink import ContainerSink
from wincli.formats.foreign import zipped_kind
from wincli.formats.sink import Output
from wincli.geometry.boxes import Layout
from wincli.sources import Source, Writer
from wincli.stages import Delivery, Target
from wincli.staging.inflow import StreamedArray

_LOCAL_HEADER = struct.Struct("<26xHH")


@contextmanager
def _explained(path: str) -> Iterator[None]:
    try:
        yield
    except (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError) as error:
        raise WincliError(f"{path} is no whole .npz file ({error}). Save or copy it again.") from error


@contextmanager
def _reading(path: str) -> Iterator[zipfile.ZipFile]:
    with _explained(path), zipfile.ZipFile(path) as archive:
        yield archive


class _Inflating:
    """The values of a deflated member. It is open only while they are read, since there may be thousands."""

    def __init__(self, path: str, member: zipfile.ZipInfo, label: str) -> None:
        self.path, self.member, self.files = path, member, ExitStack()
        self.stream: Any = None
        with _reading(path) as archive, archive.open(member) as stream:
            self.layout, self.dtype = npy.read_header(stream, label)
            self.start = stream.tell()

    def readinto1(self, buffer: memoryview) -> int:
        with _explained(self.path):
            if not self.stream:
                self.stream = self.files.enter_context(
                    self.files.enter_context(_reading(self.path)).open(self.member)
                )
                self.stream.seek(self.start)
            read: int = self.stream.readinto1(buffer)
            if self.stream.tell() == self.member.file_size:
                self.close()
        return read

    def close(self) -> None:
        self.files.close()
        self.stream = self.stream and io.BytesIO()


class NpzFile(Container):
    def entries(self, group: str = "/") -> list[Entry]:
        with _reading(self.path) as archive:
            if kind := zipped_kind(archive.namelist()):
                raise WincliError(f"{self.label} is {kind}.")
            return [_describe(archive, member) for member in archive.infolist() if not member.is_dir()]

    def find(self, name: str) -> Entry | None:
        wanted = (name, name.lstrip("/"), name.lstrip("/").removesuffix(".npy"))
        return next((entry for entry in self.entries() if entry.name in wanted), None)

    def array(self, entry: Entry) -> Source:
        assert self.workspace
        label = self.address(entry.name)
        with _reading(self.path) as archive:
            member = archive.getinfo(f"{entry.name}.npy")
        if member.compress_type != zipfile.ZIP_STORED:
            stream = self.workspace.enter_context(closing(_Inflating(self.path, member, label)))
            return StreamedArray(stream, label, self.workspace.new_folder(), stream.layout, stream.dtype)
        with open(self.path, "rb") as file:
            file.seek(member.header_offset)
            start = (
                member.header_offset
                + _LOCAL_HEADER.size
                + sum(_LOCAL_HEADER.unpack(file.read(_LOCAL_HEADER.size)))
            )
        return npy.open_file(self.path, label, start, member.file_size)


def _describe(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> Entry:
    name = member.filename.removesuffix(".npy")
    if name == member.filename or member.flag_bits & 1:
        return Entry(name, problem="no .npy array" if name == member.filename else "encrypted")
    try:
        with archive.open(member) as stream:
            layout, dtype = npy.read_header(stream, "a member that")
    except WincliError as error:
        return Entry(name, problem=str(error).rstrip("."))
    filters = () if member.compress_type == zipfile.ZIP_STORED else ("deflate",)
    return Entry(name, layout.shape, dtype, filters=filters, stored_bytes=member.compress_size)


class NpzSink(ContainerSink):
    def identity(self, name: str) -> str:
        """The name of its member."""
        return name.lstrip("/").removesuffix(".npy") + ".npy"

    def prepare(self, outputs: Sequence[Output], budget: int) -> Delivery:
        self.take(outputs, budget)
        self.address = self.address._replace(name=self.address.name and self.address.name.lstrip("/"))
        self.members = {self.identity(one.name): one.array for one in self.dataset.variables}
        self._check_free()
        layouts = {
            name: one.layout._replace(chunks=None, sequential=True) for name, one in self.members.items()
        }
        targets = (
            Target(self.members[name], one, partial(self._writer, name, one)) for name, one in layouts.items()
        )
        return Delivery(tuple(targets), self._opened, is_private=False)

    def _check_free(self) -> None:
        if self.has_content:
            with _reading(self.path) as archive:
                for member in sorted(set(archive.namelist()) & set(self.members)):
                    self.require_force(Address(self.shown_path, member.removesuffix(".npy")))

    def disk_needed(self) -> int:
        kept = os.path.getsize(self.path) if self.has_content else 0
        return kept + sum(array.layout.nbytes for array in self.members.values())

    @contextmanager
    def _opened(self) -> Iterator[None]:
        self.drafts.take_turn()
        self._check_free()  # another run may have had its turn first
        with zipfile.ZipFile(self.redraft(), "w") as self.archive, ExitStack() as self.current:
            if self.has_content:
                with _reading(self.path) as old:
                    for member in old.infolist():
                        if member.filename not in self.members:
                            self._keep(old, member)
            yield

    def _keep(self, old: zipfile.ZipFile, member: zipfile.ZipInfo) -> None:
        kept = zipfile.ZipInfo(member.filename, member.date_time)
        kept.compress_type, kept.external_attr = member.compress_type, member.external_attr
        with old.open(member) as source, self.archive.open(kept, "w", force_zip64=True) as target:
            shutil.copyfileobj(source, target)

    def _writer(self, member: str, layout: Layout) -> Writer:
        self.current.close()  # a zip takes one member at a time
        stream = self.current.enter_context(self.archive.open(member, "w", force_zip64=True))
        return npy.stream_writer(stream, layout, self.members[member].dtype)
