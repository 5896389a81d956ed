"""What every kind of output does, and what those that hold several arrays share."""

import os
import posixpath
from contextlib import AbstractContextManager
from functools import partial
from typing import NamedTuple

from wincli.arrays import DType, Writer
from wincli.errors import UsageError, WincliError
from wincli.geometry.boxes import Layout, Shape
from wincli.metadata.variable import Metadata
from wincli.storage.address import Address
from wincli.storage.drafts import Drafts


class OutputFlags(NamedTuple):
    format: str | None = None
    force: bool = False
    chunks: str | None = None
    compression: str | None = None
    safe_copy: bool = True


class Blueprint(NamedTuple):
    """The array that is to be written."""

    shape: Shape
    dtype: DType
    meta: Metadata
    # Whether it is cheaper to produce in Fortran order.
    fortran: bool
    budget: int
    # The real paths of the files that are read to compute it.
    input_paths: tuple[str, ...]
    input_dims: tuple[str | None, ...]
    # Another output of this run, which is written first.
    earlier: "Output | None" = None


class Output:
    keeps_metadata = False
    # Whether the whole result must be ready, and the input done with, before `open`.
    opens_late = False
    # Whether no other process can notice that it is open: it takes no lock, and has no reader.
    is_private = False

    def __init__(self, address: Address, flags: OutputFlags) -> None:
        self.address = address
        self.flags = flags
        # A link is followed, so that it is the file that gets replaced.
        self.path = os.path.realpath(address.path)

    @property
    def folder(self) -> str | None:
        """Where spools go; None for the system's temporary folder."""
        return os.path.dirname(self.path)

    @property
    def place(self) -> tuple[str, str | None]:
        """Equal for two outputs that would overwrite each other, however they are spelled."""
        return self.path, self.address.name

    def check_place(self) -> None:
        """Refuse, before the input is even opened, a place that can't be written."""
        folder = os.path.dirname(self.address.path.rstrip("/")) or "."
        if not os.path.isdir(os.path.dirname(self.path)):
            raise WincliError(f"The folder {folder} for {self.address} doesn't exist. Create it first.")
        if not os.access(os.path.dirname(self.path), os.W_OK):
            raise WincliError(f"The folder {folder} for {self.address} is read-only. Write somewhere else.")
        if os.path.isdir(self.path) and self.address.format != "zarr":
            raise WincliError(f"{self.address.path} is a folder. Give the output a file name.")

    def prepare(self, blueprint: Blueprint) -> Layout:
        """Check that the array can be written here, and say how its tiles must arrive."""
        raise NotImplementedError

    def disk_needed(self) -> int:
        """Bytes that are sure to be needed in `folder`."""
        return 0

    def open(self, drafts: Drafts) -> AbstractContextManager[Writer]:
        """The output is whole when the context ends, and appears when the drafts are published."""
        raise NotImplementedError

    def require_force(self, what: object) -> None:
        if not self.flags.force:
            raise WincliError(f"{what} already exists. Add --force to replace it, or choose another name.")


class ContainerOutput(Output):
    def __init__(self, address: Address, flags: OutputFlags) -> None:
        super().__init__(address, flags)
        # What is added to: the container or, after an earlier output of this run, its draft.
        self.content = self.path

    def name_after(self, meta: Metadata, nested: bool = True) -> str:
        """Settle the array's name: as given, else the input's, else `data`."""
        inherited = (meta.name or "").strip("/") if nested else posixpath.basename(meta.name or "")
        inherited = inherited.replace("_nc4_non_coord_", "")
        given = self.address.name or ""
        if not given or given.endswith("/"):
            given += (posixpath.basename(inherited) if given else inherited) or "data"
        parts = [part for part in given.split("/") if part not in ("", ".")]
        if not parts or ".." in parts:
            raise UsageError(f"{self.address} names no array. Write it like {self.address.path}:/result.")
        if any(parts[-1] == coordinate.meta.name for coordinate in meta.coordinates):
            raise UsageError(f"{self.address} has the name of one of its own coordinates. Choose another.")
        name = "/".join(parts)
        self.address = self.address._replace(name=name if self.address.format == "npz" else f"/{name}")
        return name

    @property
    def has_content(self) -> bool:
        """An empty file, as mktemp leaves, has nothing to keep."""
        return os.path.exists(self.content) and os.path.getsize(self.content) > 0

    def check_place(self) -> None:
        super().check_place()
        if os.path.exists(self.path) and not os.access(self.path, os.W_OK):
            raise WincliError(
                f"{self.address.path} is read-only. Make it writable, or write to another file."
            )

    def check_content(self) -> None:
        """Refuse what would harm the arrays that are there."""
        raise NotImplementedError

    def take_turn(self, drafts: Drafts) -> None:
        drafts.take_turn()
        self.content = drafts.files.get(self.path, self.path)
        self.check_content()  # again: another run may have had its turn first

    def redraft(self, drafts: Drafts) -> str:
        """A draft for the whole file, which is then replaced only if nobody else has changed it."""
        drafts.checks.append(partial(self._check_unchanged, self._identity()))
        return drafts.of_file(self.path)

    def _identity(self) -> tuple[int, ...]:
        if not os.path.exists(self.path):
            return ()
        status = os.stat(self.path)
        return status.st_mtime_ns, status.st_size, status.st_ino

    def _check_unchanged(self, before: tuple[int, ...]) -> None:
        """Other programs don't know our lock, and what they add to the file would be lost with it."""
        if self._identity() != before:
            raise WincliError(
                f"Another program changed {self.path} during the run, so it is left as it is. Run again."
            )
