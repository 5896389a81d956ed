"""Files that differ from another in their values and their dates alone, as the frames of one camera do.

Comparing the other bytes of two files takes a small part of the time that decoding a header does.
"""

import copy
import os
from bisect import bisect_left
from collections.abc import Iterator
from functools import cache

from wincli.formats.address import Address
from wincli.model.coordinate import Coordinate
from wincli.model.dataset import Dataset
from wincli.model.values import Values
from wincli.model.variable import Variable
from wincli.sources import Source, View, input_files, walk_all
from wincli.staging.raw import RawArray
from wincli.staging.stamp import Stamp

_MOST_COMPARED = 2**20


class Original:
    """An opened file, whose dataset serves for each of its twins."""

    def __init__(self, dataset: Dataset, address: Address) -> None:
        self.dataset, self.address = dataset, address
        self._names_in = cache(lambda folder: sorted(map(str.lower, os.listdir(folder or "."))))
        # Opening a file never reads these, unless it finds a spacing in them.
        spaced = {axis.coordinate for one in dataset.variables for axis in one.grid.axes if axis.spacing}
        self.dates = {one for one in dataset.coordinates if one.times and one not in spaced}
        self.gaps = self._gaps_between_values()
        self.header = None if self.gaps is None else self._header(address.path)

    def twin(self, address: Address) -> Dataset | None:
        """Return the dataset at an address, if that is a twin's."""
        if not self.header or address.name != self.address.name or not os.path.isfile(address.path):
            return None
        stamp = Stamp(os.path.abspath(address.path))
        if self._header(address.path) != self.header:
            return None

        def fields(values: Values) -> dict[str, object]:
            label = address.path + values.label.removeprefix(self.address.path)
            return {"array": _moved(values.array, stamp), "label": label}

        @cache
        def coordinate(given: Coordinate) -> Coordinate:
            return given.mapped(lambda one: one.replace(**fields(one))) if given in self.dates else given

        def variable(given: Variable) -> Variable:
            grid = given.grid.mapped(coordinate) if self.dates else given.grid
            return given.replace(**fields(given), mask=given.mask and _moved(given.mask, stamp), grid=grid)

        dataset = self.dataset
        variables, loose = tuple(map(variable, dataset.variables)), tuple(map(coordinate, dataset.loose))
        return dataset.replace(variables=variables, loose=loose)

    def _free_arrays(self) -> Iterator[Source]:
        """Yield the arrays in which twins may differ."""
        for variable in self.dataset.variables:
            yield from filter(None, (variable.array, variable.mask))
        yield from (one.array for dates in self.dates for one in dates.with_bounds())

    def _gaps_between_values(self) -> list[range] | None:
        """Return the bytes that twins must share, or None if the values don't lie in plain stretches."""
        path = os.path.abspath(self.address.path)
        if self.dataset.attached or input_files(self.dataset.arrays()) != [(path,)]:
            return None
        stretches = []
        for array in (one for one in walk_all(self._free_arrays()) if not isinstance(one, View)):
            if type(array) is not RawArray or array.end - array.offset != array.layout.nbytes:
                return None
            stretches.append((array.offset, array.end))
        gaps, position, size = [], 0, os.path.getsize(path)
        for start, end in (*sorted(stretches), (size, size)):
            gaps.append(range(position, start))
            position = max(position, end)
        return gaps if sum(map(len, gaps)) <= _MOST_COMPARED else None

    def _header(self, path: str) -> tuple[int, list[bytes]] | None:
        """Return a file's size and its bytes in the gaps, or None if another file may describe it too."""
        folder, name = os.path.split(path)
        names, stem = self._names_in(folder), os.path.splitext(name)[0].lower()
        # Sidecars, such as a.tfw and a.tif.aux.xml, sort between these two.
        if bisect_left(names, f"{stem}/") - bisect_left(names, f"{stem}.") > 1:
            return None
        with open(path, "rb", buffering=0) as file:
            parts = [os.pread(file.fileno(), len(gap), gap.start) for gap in self.gaps or () if gap]
            return file.seek(0, os.SEEK_END), parts


def _moved(source: Source, stamp: Stamp) -> Source:
    """Return the same view of the same bytes in another file."""
    if isinstance(source, View):
        return source.over(*(_moved(one, stamp) for one in source.sources))
    assert isinstance(source, RawArray)
    twin = copy.copy(source)
    twin.path, twin.files, twin.stamp = stamp.path, (stamp.path,), stamp
    return twin
