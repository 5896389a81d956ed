"""The .npz format: a zip of .npy files."""

import os
import shutil
import struct
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager

from wincli.arrays import Writer
from wincli.errors import WincliError
from wincli.geometry.boxes import Layout
from wincli.metadata.variable import Metadata, Variable
from wincli.storage import npy
from wincli.storage.address import Address
from wincli.storage.container import Container, Entry
from wincli.storage.drafts import Drafts
from wincli.storage.files import Workspace
from wincli.storage.inflow import open_stream
from wincli.storage.output import Blueprint, ContainerOutput

_LOCAL_HEADER = struct.Struct("<26xHH")


@contextmanager
def _reading(path: str) -> Iterator[zipfile.ZipFile]:
    try:
        with zipfile.ZipFile(path) as archive:
            yield archive
    except (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError) as error:
        raise WincliError(f"{path} is no whole .npz file ({error}). Save or copy it again.") from error


class NpzFile(Container):
    def __init__(self, path: str, workspace: Workspace) -> None:
        super().__init__(path)
        self.workspace = workspace

    def entries(self, group: str = "/") -> list[Entry]:
        with _reading(self.path) as archive:
            return [_describe(archive, member) for member in archive.infolist() if not member.is_dir()]

    def find(self, name: str) -> Entry | None:
        wanted = (name, name.lstrip("/"), name.lstrip("/").removesuffix(".npy"))
        return next((entry for entry in self.entries() if entry.name in wanted), None)

    def variable(self, entry: Entry) -> Variable:
        label, meta = str(Address(self.path, entry.name)), Metadata(entry.name)
        archive = self.workspace.enter_context(_reading(self.path))
        member = archive.getinfo(f"{entry.name}.npy")
        if member.compress_type != zipfile.ZIP_STORED:
            return open_stream(
                self.workspace.enter_context(archive.open(member)), label, self.workspace, meta
            )
        with open(self.path, "rb") as file:
            file.seek(member.header_offset)
            start = (
                member.header_offset
                + _LOCAL_HEADER.size
                + sum(_LOCAL_HEADER.unpack(file.read(_LOCAL_HEADER.size)))
            )
        return Variable(npy.open_file(self.path, label, start, member.file_size), meta, label)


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


class NpzOutput(ContainerOutput):
    def prepare(self, blueprint: Blueprint) -> Layout:
        self.member = self.name_after(blueprint.meta, nested=False).removesuffix(".npy") + ".npy"
        self.dtype = blueprint.dtype
        self.layout = Layout(blueprint.shape, self.dtype.itemsize, fortran=blueprint.fortran, sequential=True)
        self.check_content()
        return self.layout

    @property
    def place(self) -> tuple[str, str | None]:
        return self.path, self.member

    def check_content(self) -> None:
        if self.has_content:
            with _reading(self.content) as archive:
                if self.member in archive.namelist():
                    self.require_force(self.address)

    def disk_needed(self) -> int:
        return self.layout.nbytes + (os.path.getsize(self.path) if self.has_content else 0)

    @contextmanager
    def open(self, drafts: Drafts) -> Iterator[Writer]:
        self.take_turn(drafts)
        with zipfile.ZipFile(self.redraft(drafts), "w") as archive:
            if self.has_content:
                with _reading(self.content) as old:
                    for member in old.infolist():
                        if member.filename != self.member:
                            kept = zipfile.ZipInfo(member.filename, member.date_time)
                            kept.compress_type, kept.external_attr = (
                                member.compress_type,
                                member.external_attr,
                            )
                            with (
                                old.open(member) as source,
                                archive.open(kept, "w", force_zip64=True) as target,
                            ):
                                shutil.copyfileobj(source, target)
            with archive.open(self.member, "w", force_zip64=True) as stream:
                yield npy.stream_writer(stream, self.layout, self.dtype)
