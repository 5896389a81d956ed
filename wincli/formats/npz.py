"""The .npz format: a zip of .npy files."""

import os
import shutil
import struct
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial

from wincli.errors import WincliError
from wincli.formats import npy
from wincli.formats.address import Address
from wincli.formats.container import Container, Entry
from wincli.formats.sink import ContainerSink, Output
from wincli.geometry.boxes import Layout
from wincli.sources import Source, Writer
from wincli.stages import Delivery, Target

_LOCAL_HEADER = struct.Struct("<26xHH")


@contextmanager
def _reading(path: str) -> Iterator[zipfile.ZipFile]:
    try:
        with zipfile.ZipFile(path) as archive:
            yield archive
    except (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError) as error:
        raise WincliError(f"{path} is no whole .npz file ({error}). Save or copy it again.") from error


class NpzFile(Container):
    def entries(self, group: str = "/") -> list[Entry]:
        with _reading(self.path) as archive:
            return [_describe(archive, member) for member in archive.infolist() if not member.is_dir()]

    def find(self, name: str) -> Entry | None:
        wanted = (name, name.lstrip("/"), name.lstrip("/").removesuffix(".npy"))
        return next((entry for entry in self.entries() if entry.name in wanted), None)

    def array(self, entry: Entry) -> Source:
        assert self.workspace
        label = self.address(entry.name)
        archive = self.workspace.enter_context(_reading(self.path))
        member = archive.getinfo(f"{entry.name}.npy")
        if member.compress_type != zipfile.ZIP_STORED:
            return npy.open_stream(self.workspace.enter_context(archive.open(member)), label, self.workspace)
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
