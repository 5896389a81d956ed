"""Files that differ from another in their values and their dates alone, as the frames of one camera do.

Finding that two headers are alike takes a small part of the time that decoding one does.
"""

import copy
import os
from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cache, partial
from typing import Any

from wincli.formats.address import Address
from wincli.formats.registry import FORMATS, format_of
from wincli.model.coordinate import Coordinate
from wincli.model.dataset import Dataset
from wincli.model.values import Values
from wincli.model.variable import Variable
from wincli.sources import Source, View, input_files, walk_all
from wincli.staging.raw import RawArray
from wincli.staging.stamp import Stamp

_MOST_COMPARED = 2**20
# Applies a function to each of some paths, perhaps on several cores.
Mapper = Callable[[Callable[[Any], Any], Sequence[Any]], Iterable[Any]]


class Original:
    """An opened file, whose dataset serves for each of its twins."""

    def __init__(self, dataset: Dataset, address: Address) -> None:
        self.dataset, self.address = dataset, address
        self._names_in = cache(lambda folder: sorted(map(str.lower, os.listdir(folder or "."))))
        # Opening a file never reads its dates, unless it finds a spacing in them.
        spaced = {axis.coordinate for one in dataset.variables for axis in one.grid.axes if axis.spacing}
        self.dates = {one for one in dataset.coordinates if one.times and one not in spaced}
        # The stored arrays in which twins may differ, with the label of each.
        self.free = {
            array: one.label
            for one in (*dataset.variables, *(part for dates in self.dates for part in dates.with_bounds()))
            for array in _stored_arrays(one)
        }

    def twins(self, addresses: Sequence[Address], mapper: Mapper) -> dict[Address, Dataset]:
        """Return the dataset at each of these addresses that is a twin's."""
        path = os.path.abspath(self.address.path)
        files = {one for own in input_files(self.dataset.arrays()) for one in own}
        if self.dataset.attached or self.dataset.is_table or not files <= {path, os.path.realpath(path)}:
            return {}
        candidates = [one for one in addresses if one.name == self.address.name and os.path.isfile(one.path)]
        found = dict(self._with_equal_bytes(candidates))
        if format_of(path) == FORMATS["h5"]:
            found |= self._with_equal_headers([one for one in candidates if one not in found], mapper)
        return found

    def _with_equal_bytes(self, addresses: Sequence[Address]) -> Iterator[tuple[Address, Dataset]]:
        """Yield the twins that have the same bytes wherever the free arrays don't lie."""
        arrays = [
            one for one in self.free if type(one) is RawArray and one.end - one.offset == one.layout.nbytes
        ]
        gaps, position, size = [], 0, os.path.getsize(self.address.path)
        for start, end in (*sorted((one.offset, one.end) for one in arrays), (size, size)):
            gaps.append(range(position, start))
            position = max(position, end)
        if len(arrays) < len(self.free) or sum(map(len, gaps)) > _MOST_COMPARED:
            return
        header = self._bytes_in(self.address.path, gaps)
        for address in addresses if header else ():
            stamp = Stamp(os.path.abspath(address.path))
            if self._bytes_in(address.path, gaps) == header:
                yield address, self._twin(address, {one: _moved(one, stamp) for one in arrays})

    def _bytes_in(self, path: str, gaps: Sequence[range]) -> tuple[int, list[bytes]] | None:
        """Return a file's size and its bytes in the gaps, or None if another file may describe it too."""
        folder, name = os.path.split(path)
        names, stem = self._names_in(folder), os.path.splitext(name)[0].lower()
        # Sidecars, such as a.tfw and a.tif.aux.xml, sort between these two.
        if bisect_left(names, f"{stem}/") - bisect_left(names, f"{stem}.") > 1:
            return None
        with open(path, "rb", buffering=0) as file:
            parts = [os.pread(file.fileno(), len(gap), gap.start) for gap in gaps if gap]
            return file.seek(0, os.SEEK_END), parts

    def _with_equal_headers(self, addresses: Sequence[Address], mapper: Mapper) -> dict[Address, Dataset]:
        """Return the twins of an HDF5 file that describe their arrays alike, however those are stored."""
        from wincli.formats.hdf5.likeness import likeness

        def name_of(label: str) -> str:
            return label.removeprefix(f"{self.address.path}:")

        free = {array: name_of(label) for array, label in self.free.items()}
        fixed = (one for one in self.dataset.coordinates if one not in self.dates)
        describe = partial(
            likeness, set(free.values()), {name_of(part.label) for one in fixed for part in one.with_bounds()}
        )
        # An array that is made of several stored ones, or lacks some records, is more than its dataset.
        are_plain = all(not isinstance(one.array, View) for one in self.dataset.variables)
        if not (addresses and are_plain and len(set(free.values())) == len(free)):
            return {}
        own = describe(self.address.path)
        others = mapper(describe, [one.path for one in addresses]) if own else [None] * len(addresses)
        return {
            address: self._twin(address, {array: other.arrays[name] for array, name in free.items()})
            for address, other in zip(addresses, others, strict=True)
            if own and other and other.description == own.description
        }

    def _twin(self, address: Address, arrays: Mapping[Source, Source]) -> Dataset:
        """Return the dataset with other arrays in place of the free ones."""

        def rebuilt(source: Source) -> Source:
            return source.over(*map(rebuilt, source.sources)) if isinstance(source, View) else arrays[source]

        def fields(values: Values) -> dict[str, object]:
            label = address.path + values.label.removeprefix(self.address.path)
            return {"array": rebuilt(values.array), "label": label}

        dates = {given: given.mapped(lambda one: one.replace(**fields(one))) for given in self.dates}

        def coordinate(given: Coordinate) -> Coordinate:
            return dates.get(given, given)

        def variable(given: Variable) -> Variable:
            grid = given.grid.mapped(coordinate) if dates else given.grid
            return given.replace(**fields(given), mask=given.mask and rebuilt(given.mask), grid=grid)

        variables, loose = map(variable, self.dataset.variables), map(coordinate, self.dataset.loose)
        return self.dataset.replace(variables=tuple(variables), loose=tuple(loose))


def _stored_arrays(values: Values) -> Iterator[Source]:
    mask = values.mask if isinstance(values, Variable) else None
    return (one for one in walk_all(filter(None, (values.array, mask))) if not isinstance(one, View))


def _moved(array: RawArray, stamp: Stamp) -> RawArray:
    """Return the same bytes of another file."""
    twin = copy.copy(array)
    twin.path, twin.files, twin.stamp = stamp.path, (stamp.path,), stamp
    return twin
