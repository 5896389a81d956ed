"""--subtract: each cell less the result of its own window or group."""

from functools import reduce
from typing import Any

import numpy as np

from wincli import notices
from wincli.arrays import INT64, Array, DType
from wincli.decoding import Decoding
from wincli.errors import UsageError
from wincli.geometry.boxes import Box
from wincli.geometry.tiling import Demand
from wincli.kernels.stencil import Stencil
from wincli.model.attributes import reduced_attributes
from wincli.model.packing import Packing
from wincli.model.variable import Variable
from wincli.operations.reduction import Reduction, is_short, result_encoding
from wincli.reducers.numbers import beyond_float64, convert, extremes, masked, scalar
from wincli.reducers.table import row_for
from wincli.sources import Source, Sweep, View, joint_sweep
from wincli.specs.reduction import ReductionSpec, Statistic
from wincli.stages import Stager
from wincli.views.cells import Cells, Decoded, Overlay
from wincli.views.shared import sharing_reads


class Subtraction:
    def __init__(
        self,
        spec: ReductionSpec,
        statistic: Statistic,
        variable: Variable,
        overlay: Overlay,
        stencil: Stencil | None = None,
    ) -> None:
        if row_for(statistic).yields == "number":
            raise UsageError(
                f"--subtract needs a result of the input's kind, and {statistic.name} gives a count or a "
                "place. Use another --reducer, such as mean."
            )
        bare = spec._replace(dtype=None, fill=None, marker=None)
        plain = Reduction(bare, statistic, variable, 1, overlay=overlay, stencil=stencil)
        self.spec, self.statistic, self.variable, self.overlay = spec, statistic, variable, overlay
        self.decoding = plain.decoding
        self.working = _difference_type(plain.decoding.dtype, plain.dtype, spec.dtype)
        self.may_be_missing = bool(plain.has_gaps or plain.least_cells)
        # Results in uint64 may not fit int64, though their differences do.
        kept = plain.dtype if plain.dtype == np.uint64 and self.working.kind == "i" else self.working
        marker = _missing_value(kept)
        if kept.kind in "fc" and not self.decoding.skips:
            # NaN is then a real result, so the missing ones need another marker: a huge, arbitrary number.
            marker = kept.type(np.finfo(kept).min * 0.7310586)
        # For the reduction itself, whose missing results are told by their marker.
        self.inner = bare._replace(dtype=kept, marker=marker.item())
        self.inner_decoding = Decoding(kept, kept, (marker,) if marker == marker else (), self.decoding.skips)

    def result(self, reduced: Cells, may_drop: bool = False) -> Variable:
        """`reduced` has the input's shape. If it `may_drop` cells, some have no result."""
        spec, variable = self.spec, self.variable
        dtype = self.working if spec.dtype is None else spec.dtype
        given, flag = spec.fill_value
        fill_value = _missing_value(dtype) if given is None else scalar(given, dtype, flag)
        is_marked = spec.fill is None and (self.may_be_missing or may_drop or given is not None)
        cells = Decoded(variable.array, self.decoding, self.overlay._replace(weights=None))
        encoding = result_encoding(variable, variable.encoding, spec.missing.raw or spec.marker is not None)
        return variable.replace(
            array=_Difference(cells, reduced, fill_value, warns=given is None and dtype.kind not in "fc"),
            grid=variable.grid.replace(
                channels=tuple(one.reduced("spread") for one in variable.grid.channels)
            ),
            mask=None,
            attributes=reduced_attributes(variable.attributes, "spread"),
            packing=Packing(fill=fill_value if is_marked else None),
            encoding=encoding._replace(suits_float32=is_short(variable) and spec.dtype is None),
            holds_labels=False,
            statistic=self.statistic.name,
        )


def _difference_type(cells: DType, results: DType, wanted: DType | None) -> DType:
    if cells.kind in "fc" or results.kind in "fc":
        return np.result_type(cells, results, np.float32)
    size = max(cells.itemsize, results.itemsize)
    return np.dtype("f8" if size == 8 and wanted and wanted.kind == "f" else f"i{min(2 * size, 8)}")


def _missing_value(dtype: DType) -> Any:
    return dtype.type(np.nan if dtype.kind in "fc" else extremes(dtype)[dtype.kind != "i"])


class _Difference(View):
    is_computed = True

    def __init__(self, cells: Decoded, reduced: Cells, fill_value: Any, warns: bool) -> None:
        super().__init__(
            reduced, cells.layout._replace(itemsize=fill_value.itemsize, chunks=None), fill_value.dtype
        )
        self.sources += (cells,)
        self.cells, self.reduced, self.fill_value, self.warns = cells, reduced, fill_value, warns

    def staged(self, stager: Stager) -> Source:
        reduced = self.reduced.over(*map(stager.staged, self.reduced.sources))
        cells = self.cells.suited(stager, Demand.copy(self.cells.layout))
        return _Difference(cells, reduced, self.fill_value, self.warns)

    def demand(self) -> Demand:
        demand = Demand.together([self.reduced.demand(), Demand.copy(self.cells.layout)])
        own = 5 * max(self.reduced.dtype.itemsize, self.dtype.itemsize) + self.cells.overlay.cell_bytes
        return demand._replace(per_output=demand.per_output + own)

    def sweep(self) -> Sweep | None:
        return joint_sweep([source.sweep() for source in self.sources])

    def read(self, box: Box) -> Array:
        with sharing_reads():
            (results, has_result), (values, has_value) = self.reduced.cells(box), self.cells.cells(box)
        tests = [test for test in (has_result, has_value) if test is not None and not test.all()]
        if not tests:
            return convert(_subtracted(values, results), self.dtype)
        present = reduce(np.logical_and, tests)
        differences = _subtracted(masked(values, present, 0), masked(results, present, 0))
        notices.warn(
            f"Missing results, which hold the marker {self.fill_value!s}: {{count}}.",
            int(np.count_nonzero(~present)) * self.warns,
        )
        return masked(convert(differences, self.dtype), present, self.fill_value)


def _subtracted(values: Array, results: Array) -> Array:
    """Subtract in the type of the results, but signed. Only 64-bit integers have no wider type."""
    dtype = INT64 if results.dtype == np.uint64 else results.dtype
    if values.dtype.kind in "iu" and values.itemsize == 8 and dtype.kind != "i":
        notices.warn("Values above 2^53, whose differences float64 rounds: {count}.", beyond_float64(values))
    differences = np.asarray(np.subtract(values, results, dtype=dtype, casting="unsafe"))
    if (
        dtype == np.int64
        and (abs(np.subtract(values, results, dtype=np.float64) - differences) > 2.0**62).any()
    ):
        raise UsageError("A difference doesn't fit int64. Add --dtype float64.")
    return differences
