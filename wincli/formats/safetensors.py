"""safetensors. Its library checks and lists a file, and the values are read and written where they lie.

The library's own reads and writes would hold each tensor in memory, and give NumPy no bfloat16.
"""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property, partial
from math import prod
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open

from wincli import notices
from wincli.arrays import Array
from wincli.errors import UsageError, WincliError
from wincli.formats.address import Address
from wincli.formats.container import Container, Entry
from wincli.formats.container_sink import ContainerSink
from wincli.formats.sink import Output
from wincli.geometry.boxes import Layout, Shape
from wincli.records import NamedTuple
from wincli.sources import Source, Writer
from wincli.stages import Delivery, Target
from wincli.staging.raw import RawArray
from wincli.views.mapped import Mapped

_TYPES = {
    "BOOL": np.dtype(bool),
    **{f"{kind}{8 * size}": np.dtype(f"<{kind.lower()}{size}") for kind in "UI" for size in (1, 2, 4, 8)},
    **{f"F{8 * size}": np.dtype(f"<f{size}") for size in (2, 4, 8)},
    "C64": np.dtype("<c8"),
}
_BFLOAT16, _FLOAT32 = "BF16", np.dtype(np.float32)
_METADATA = "__metadata__"


class _Tensor(NamedTuple):
    kind: str
    shape: Shape
    # In the file.
    offset: int = 0

    @property
    def bits(self) -> int:
        """The bits of one cell, which the name of its type tells."""
        return int(found[0]) if (found := re.search(r"\d+", self.kind)) else 8

    @property
    def nbytes(self) -> int:
        return prod(self.shape) * self.bits // 8


class SafetensorsFile(Container):
    @cached_property
    def contents(self) -> tuple[dict[str, _Tensor], dict[str, str] | None]:
        """The tensors, which follow each other without gaps, and the file's metadata."""
        with open(self.path, "rb") as stored:
            offset, tensors = 8 + int.from_bytes(stored.read(8), "little"), {}
        try:
            with safe_open(self.path, "numpy") as file:
                for name in file.offset_keys():
                    part = file.get_slice(name)
                    tensors[name] = _Tensor(part.get_dtype(), tuple(part.get_shape()), offset)
                    offset += tensors[name].nbytes
                return tensors, file.metadata()
        except SafetensorError as error:
            raise WincliError(
                f"{self.label} is a damaged or cut-short safetensors file ({error}). Save or copy it again."
            ) from error

    def entries(self, group: str = "/") -> list[Entry]:
        return list(filter(None, map(self.find, self.contents[0])))

    def find(self, name: str) -> Entry | None:
        tensors = self.contents[0]
        name = name if name in tensors else name.lstrip("/")
        if not (tensor := tensors.get(name)):
            return None
        if tensor.kind == _BFLOAT16:
            return Entry(name, tensor.shape, _FLOAT32, filters=("bfloat16",), stored_bytes=tensor.nbytes)
        problem = f"of the type {tensor.kind}, which NumPy lacks. Save it as bfloat16 or float32"
        return Entry(
            name, tensor.shape, _TYPES.get(tensor.kind), problem=None if tensor.kind in _TYPES else problem
        )

    def array(self, entry: Entry) -> Source:
        tensor = self.contents[0][str(entry.name)]
        stored = RawArray(self.path, tensor.offset, tensor.shape, _TYPES.get(tensor.kind, _TYPES["U16"]))
        stored.as_input(self.address(entry.name))
        return Mapped(_from_bfloat16, _FLOAT32, stored) if tensor.kind == _BFLOAT16 else stored


def _from_bfloat16(bits: Array) -> Array:
    """A bfloat16 is the upper half of a float32."""
    return np.asarray(np.left_shift(bits, 16, dtype=np.uint32)).view(np.float32)


class SafetensorsSink(ContainerSink):
    def identity(self, name: str) -> str:
        return name.lstrip("/")

    def prepare(self, outputs: Sequence[Output], budget: int) -> Delivery:
        self.take(outputs, budget)
        self.addresses = [one._replace(name=one.name and one.name.lstrip("/")) for one in self.addresses]
        self.arrays = {self.identity(one.name): one.array for one in self.dataset.variables}
        self.tensors = {name: _described(name, array) for name, array in self.arrays.items()}
        self._existing()
        targets = (
            Target(array, Layout(array.shape, array.dtype.itemsize), partial(self._writer, name))
            for name, array in self.arrays.items()
        )
        return Delivery(tuple(targets), self._opened, is_private=False)

    def _existing(self) -> tuple[dict[str, _Tensor], dict[str, str] | None]:
        """Return the tensors of the file that stay, and its metadata."""
        tensors, metadata = SafetensorsFile(self.path).contents if self.has_content else ({}, None)
        for name in sorted(tensors.keys() & self.tensors.keys()):
            self.require_force(Address(self.shown_path, name))
            if tensors[name].kind == _BFLOAT16:
                notices.note(f"{name} was bfloat16, and is now {self.arrays[name].dtype.name}.")
        return {name: one for name, one in tensors.items() if name not in self.tensors}, metadata

    def disk_needed(self) -> int:
        return sum(one.nbytes for one in (self._existing()[0] | self.tensors).values())

    @contextmanager
    def _opened(self) -> Iterator[None]:
        self.drafts.take_turn()
        self.watch()
        kept, metadata = self._existing()  # another run may have had its turn first
        header, self.offsets = _header(kept | self.tensors, metadata)
        self.draft = self.drafts.of_file(self.path)
        with open(self.draft, "wb") as file:
            file.write(header)
            for name, tensor in kept.items():
                file.seek(self.offsets[name])
                file.writelines(
                    part.data
                    for _, part in RawArray(self.path, tensor.offset, (tensor.nbytes,), _TYPES["U8"]).slabs()
                )
        yield

    def _writer(self, name: str) -> Writer:
        tensor = self.tensors[name]
        return RawArray(self.draft, self.offsets[name], tensor.shape, _TYPES[tensor.kind]).writer()


def _described(name: str, array: Source) -> _Tensor:
    kind = next((kind for kind, dtype in _TYPES.items() if dtype == array.dtype.newbyteorder("<")), None)
    if not kind or name == _METADATA:
        raise UsageError(f"safetensors can't hold {name}, of the type {array.dtype}. Write .npz or .h5.")
    return _Tensor(kind, array.shape)


def _header(
    tensors: Mapping[str, _Tensor], metadata: Mapping[str, str] | None
) -> tuple[bytes, dict[str, int]]:
    """Return a file's start, and where each tensor goes.

    The widest types come first, and so all are aligned.
    """
    listing: dict[str, Any] = {}
    end = 0
    for name, tensor in sorted(tensors.items(), key=lambda pair: -pair[1].bits):
        listing[name] = {
            "dtype": tensor.kind,
            "shape": tensor.shape,
            "data_offsets": (end, end + tensor.nbytes),
        }
        end += tensor.nbytes
    text = json.dumps(({_METADATA: metadata} if metadata else {}) | listing, separators=(",", ":")).encode()
    text += b" " * (-len(text) % 8)
    offsets = {name: 8 + len(text) + one["data_offsets"][0] for name, one in listing.items()}
    return len(text).to_bytes(8, "little") + text, offsets
