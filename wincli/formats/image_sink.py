"""The sink of an image format: a header with the spacing, and then the values as they are."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

from wincli import notices
from wincli.errors import UsageError
from wincli.formats.single_sink import SingleSink
from wincli.geometry.boxes import Layout
from wincli.metadata.dataset import Dataset, Spacing, Variable
from wincli.metadata.grid_mappings import is_map, with_well_known_text
from wincli.metadata.spacing import spacings_of
from wincli.sources import Source, View, Writer
from wincli.stages import Target
from wincli.staging.raw import RawArray


class ImageSink(SingleSink):
    def stored(self, variable: Variable) -> Source:
        """Its values in a type that the format has."""
        raise NotImplementedError

    def begin(self, variable: Variable, spacings: tuple[Spacing | None, ...]) -> int:
        """Write all but the values, and return where those go."""
        raise NotImplementedError

    def finish(self, written: Source) -> None:
        """Once they are there."""

    def target(self, dataset: Dataset) -> Target:
        suffix, spec = self.destination.format.suffixes[0], self.destination.spec
        if dataset.variables[1:]:
            raise UsageError(
                f"There are {len(dataset.variables)} results, and a {suffix} holds one. "
                "Write .h5, or run once for each."
            )
        if spec.codec not in (None, "none") or isinstance(spec.chunks, tuple):
            raise UsageError(
                f"A {suffix} is written without --compression or --chunks. Drop them, or write .h5."
            )
        array = self.stored(dataset.variables[0])
        layout = Layout(array.shape, array.dtype.itemsize)
        self.least_bytes = layout.nbytes
        return Target(array, layout, partial(self._writer, dataset, array))

    def _writer(self, dataset: Dataset, array: Source) -> Writer:
        [variable], dtype = dataset.variables, array.dtype.newbyteorder("=")
        attributes = (
            with_well_known_text(dataset, variable) if is_map(dataset, variable) else variable.attributes
        )
        described = variable._replace(array=View(array, dtype=dtype), attributes=attributes)
        self.written = RawArray(
            self.file.name, self.begin(described, spacings_of(dataset, variable)), array.shape, dtype
        )
        self.written.reserve()
        return Writer(self.written.write)

    @contextmanager
    def _opened(self) -> Iterator[None]:
        with super()._opened():
            yield
            self.finish(self.written)


def warn_of_lost_meaning(attributes: Mapping[str, Any], keys: Sequence[str], format_name: str) -> None:
    if lost := [key for key in keys if key in attributes]:
        notices.warn(
            f"{format_name} can't carry the {', '.join(lost)} of these values. "
            "Write .h5 to keep their meaning."
        )
