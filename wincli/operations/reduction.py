"""What windows and segments share: the reducer bound to the input, and the rules for the final values."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from wincli import notices
from wincli.arrays import FLOAT64, Array
from wincli.errors import UsageError
from wincli.kernels.compiled import is_common
from wincli.kernels.interface import Finalizing
from wincli.kernels.stencil import Stencil
from wincli.model.attributes import reduced_attributes, with_cell_method
from wincli.model.axis import Axis
from wincli.model.encoding import Encoding
from wincli.model.grid import Grid
from wincli.model.packing import Packing
from wincli.model.values import Values
from wincli.model.variable import Variable
from wincli.reducers.base import Fold, Reducer, State, Weighted
from wincli.reducers.numbers import beyond_float64, convert, extremes, fitted, masked, scalar
from wincli.reducers.table import REDUCERS, Request, Row, row_for
from wincli.sources import Source
from wincli.specs.reduction import SCAN_REDUCERS, ReductionSpec, Statistic
from wincli.views.cells import NO_OVERLAY, Overlay
from wincli.wording import listed, shorten

_KIND_NAMES = {"biu": "integers and bool", "biuf": "real numbers", "biufc": "numbers"}


class Reduction:
    def __init__(
        self,
        spec: ReductionSpec,
        statistic: Statistic,
        source: Values,
        cells: int,
        has_holes: bool = False,
        keeps_missing: bool = False,
        yields: str | None = None,
        overlay: Overlay = NO_OVERLAY,
        stencil: Stencil | None = None,
    ) -> None:
        """`cells` bounds the cells in one result. `keeps_missing` carries gaps over to results."""
        check_numeric(source)
        self.name, self.statistic, row = statistic.name, statistic, row_for(statistic)
        spec = _own_part(spec, row)
        is_packed = spec.missing.raw and source.packing.is_scaled
        self.yields = yields or ("other units" if is_packed and row.yields != "number" else row.yields)
        self.decoding = source.decoding(spec.missing)
        values = self.decoding.dtype
        if values.kind not in row.kinds:
            usable = [name for name, other in REDUCERS.items() if values.kind in other.kinds]
            raise UsageError(
                f"The reducer {self.name} takes {_KIND_NAMES[row.kinds]}, but {source.label} holds {values}. "
                f"Use --reducer with one of {', '.join(usable)}."
            )
        if spec.init is not None and not row.folds_pairs:
            raise UsageError(
                f"--init {spec.init} has no meaning for {self.name}, which folds no pairs. Drop it."
            )

        self.is_weighted = row.takes_weights and bool(overlay.weights or (stencil and stencil.factors))
        if self.is_weighted and overlay.weights and row.folds_pairs:
            self.yields = "other units"  # times those of the weights
        # Weighted integers are no longer whole.
        taken = FLOAT64 if self.is_weighted and values.kind in "biu" else values
        request = Request(
            taken, cells, spec.tf_types, spec.init, spec.ddof, statistic.quantile, spec.dtype, statistic.decay
        )
        reducer = row.bind(request)
        reducer.is_converted = spec.dtype is not None
        is_rounded = request.outruns_float64 and row.yields == "value" and reducer.dtype.kind == "f"
        self.may_lose_digits = is_rounded and spec.dtype is None
        has_missing = self.decoding.has_gaps or bool(overlay.present)
        self.has_gaps = has_holes or has_missing or self.is_weighted
        self.keeps_missing = keeps_missing and has_missing
        if self.is_weighted:
            assert isinstance(reducer, Fold)
            self.reducer: Reducer = Weighted(reducer, cells)
        else:
            self.reducer = reducer.counting(cells) if self.has_gaps else reducer
        self.dtype = np.dtype((reducer.dtype if spec.dtype is None else spec.dtype).str)
        if (
            self.yields == "cell"
            and self.dtype == values
            and source.array.dtype.metadata
            and spec.init is None
        ):
            self.dtype = np.dtype(self.dtype, metadata=dict(source.array.dtype.metadata))  # an enum's names
        # What an empty sorted and an empty unsorted segment give.
        self.empty_values = [
            rule(reducer.dtype) if rule and spec.init is None else None
            for rule in (row.empty_sorted, row.empty_unsorted)
        ]
        # Whether the weights of some cells may add up to 0, and yet divide.
        self.may_cancel = bool(stencil and stencil.has_negative_taps) and reducer.formula == "mean"
        # A smaller total is only the rounding of a kernel's weights.
        self.least_weight = (
            2.0**-40 * abs(stencil.factors[0]).sum()
            if stencil and self.may_cancel and not overlay.weights
            else 0
        )
        self._resolve_missing(spec, self.may_cancel or (self.is_weighted and bool(overlay.weights)))

    def _resolve_missing(self, spec: ReductionSpec, needs_weight: bool) -> None:
        self.has_own_marker, self.is_converted = (
            spec.missing.raw or spec.marker is not None,
            spec.dtype is not None,
        )
        self.has_fill, is_count = (
            spec.fill is not None,
            self.statistic.reducer == "streak" or self.reducer.formula == "count",
        )
        in_force = self.decoding.skips or spec.marker is not None
        least = int(in_force) if spec.min_count is None else spec.min_count
        # A result with fewer cells than this is replaced by `fill_value`.
        self.least_cells = 0 if is_count else max(least, self.has_fill, needs_weight)
        # A valid range or default fill puts no rule in force, but a result left with no cell is missing.
        self.marks_emptied = self.decoding.has_gaps and not (in_force or is_count) and spec.min_count is None
        self.fill_value, self.warns_of_gaps = self._fill_value(spec), spec.marker is None
        # The fill value, if it means "missing" to whoever reads the output.
        may_be_missing = self.least_cells or self.keeps_missing or self.marks_emptied
        is_marker = may_be_missing and not (self.has_fill or self.reducer.gives_index)
        self.marker = self.fill_value if is_marker else None

    def _fill_value(self, spec: ReductionSpec) -> Any:
        remedy, decoding = ", or change the type with --dtype", self.decoding
        if spec.fill is not None:
            return scalar(spec.fill, self.dtype, "--fill", remedy)
        if self.reducer.gives_index:
            return fitted(-1, self.dtype)
        if spec.marker is not None:
            return scalar(spec.marker, self.dtype, "--marker", remedy)
        if self.dtype.kind in "fc":
            return self.dtype.type(np.nan)
        if decoding.markers:
            return fitted(decoding.markers[0].item(), self.dtype)
        lowest, highest = extremes(self.dtype)
        if decoding.valid and self.dtype.kind != "b":
            return self.dtype.type(
                highest
                if (self.dtype.kind == "u" and decoding.valid[1] < highest) or decoding.valid[0] <= lowest
                else lowest
            )
        return None

    @property
    def row(self) -> Row:
        """The reducer's row of the table. It is looked up each time, since a row doesn't pickle."""
        return row_for(self.statistic)

    @property
    def needs_count(self) -> bool:
        """Whether `finalize` reads the number of cells that were offered."""
        return self.marks_emptied if self.has_gaps else self.reducer.needs_count or self.least_cells > 0

    def finalizing(self, may_be_empty: bool) -> Finalizing | None:
        """`finalize` as the compiled kernels take it, if they can, for windows that may hold no cell."""
        reducer = self.reducer
        if self.may_cancel or (self.marks_emptied and may_be_empty):
            return None
        if not reducer.formula or not is_common(self.dtype) or self.dtype.kind == "b" != reducer.dtype.kind:
            return None
        fill_value = None if self.fill_value is None else np.array(self.fill_value, self.dtype)
        is_bounded = reducer.formula in ("mean", "quantile") and self.decoding.dtype == self.dtype
        is_bounded &= self.dtype.itemsize < 8  # float64 can round those past the end
        least = min(max(self.least_cells, self.marks_emptied), 2**63)
        if reducer.lacks_nan and not least:
            least, fill_value = 1, None  # so that a result of no cells comes back to `finalize`
        return Finalizing(reducer.formula, reducer.dtype, reducer.ddof, least, fill_value, is_bounded)

    def finalize(
        self, state: State, offered: Array, empty: Any = None, missing: Array | None = None
    ) -> Array:
        """Results from states of so many cells, missing ones included.

        `empty` replaces those of no cells; `missing` marks more as missing.
        """
        count = state[-1] if self.has_gaps else offered
        count = masked(count, abs(state[-2]) > self.least_weight, 0) if self.may_cancel else count
        values = self.reducer.finalize(state, count)
        if self.marks_emptied and not count.all():
            emptied = (count == 0) & (offered != 0)
            missing = emptied if missing is None else missing | emptied
        if empty is not None and not count.all():
            values = masked(values, count != 0, empty)
        elif self.reducer.lacks_nan and not (self.least_cells or self.marks_emptied) and not count.all():
            convert(np.array(np.nan), self.dtype)  # refuses
        if self.least_cells and count.size and count.min() < self.least_cells:
            too_few = count < self.least_cells
            missing = too_few if missing is None else missing | too_few
        if missing is None or not missing.any():
            return self.checked(convert(values, self.dtype), 0)
        if self.fill_value is None:
            raise UsageError(
                f"Some results are missing, and {self.dtype} has no value to mark them. "
                "Give one with --fill VALUE, or use --dtype float64 to get NaN."
            )
        if values.dtype != self.dtype:
            values = convert(masked(values, ~missing, 0), self.dtype)
        gaps = int(np.count_nonzero(np.broadcast_to(missing, values.shape)))
        return self.checked(masked(values, ~missing, self.fill_value), gaps)

    def checked(self, values: Array, gaps: int) -> Array:
        """Final results, of which `gaps` are missing, once any doubt about them is voiced."""
        if self.may_lose_digits:
            notices.warn(
                "Results above 2^53, which float64 rounds: {count}. "
                f"--dtype {self.decoding.dtype} keeps their digits.",
                beyond_float64(values),
            )
        if self.marker is not None and self.marker == self.marker:
            notices.warn(
                f"Missing results, which hold the marker {self.marker!s}: {{count}}.",
                gaps * self.warns_of_gaps,
            )
            notices.warn(
                f"Real results that equal the missing-value marker {self.marker!s}: {{count}}. "
                "Tell them apart with --dtype float64 or --fill.",
                int(np.count_nonzero(values == self.marker)) - gaps,
            )
        return values

    @property
    def packing(self) -> Packing:
        return Packing(fill=self.marker)

    def result(
        self, source: Variable, array: Source, grid: Grid, along: Sequence[str | None], encoding: Encoding
    ) -> Variable:
        """Return the array, with what still holds of its source once the axes `along` are reduced."""
        is_logical = (
            self.row.folds_pairs and self.yields == "value" and source.attributes.get("dtype") == "bool"
        )
        attributes = reduced_attributes(source.attributes, "cell" if is_logical else self.yields)
        return source.replace(
            array=array,
            grid=grid.replace(channels=tuple(channel.reduced(self.yields) for channel in grid.channels)),
            mask=None,
            attributes=with_cell_method(
                attributes, along, None if self.yields == "number" else self.row.method
            ),
            packing=self.packing,
            encoding=result_encoding(source, encoding, self.has_own_marker)._replace(
                suits_float32=is_short(source) and not self.is_converted
            ),
            holds_labels=source.holds_labels and self.yields == "cell",
            statistic=self.name,
        )


def result_encoding(source: Values, encoding: Encoding, has_own_marker: bool) -> Encoding:
    """Return the encoding of a result, which remembers the marker that its input declared."""
    declared = [one for one in source.packing.markers(source.array.dtype) if one == one]
    former = None if has_own_marker else next(iter(declared), source.encoding.former_marker)
    return encoding._replace(fill_value=None, former_marker=former, suits_float32=False)


def is_short(source: Values) -> bool:
    """Return whether values come from integers of up to 16 bits."""
    return source.encoding.suits_float32 or (
        source.array.dtype.kind in "biu" and source.array.dtype.itemsize <= 2
    )


def prepared(variable: Variable, spec: ReductionSpec) -> tuple[Variable, ReductionSpec]:
    """Return a variable and the spec as they are reduced, and say how its values are decoded."""
    check_numeric(variable)
    if not spec.missing.raw:
        variable = variable.with_channels_unpacked()
        spec = spec._replace(missing=spec.missing._replace(skip_nan=True)) if variable.mask else spec
    notices.repeat(variable.explained_decoding(spec.missing)[1])
    return variable, spec


def method_name(axis: Axis, is_kept: bool) -> str | None:
    """Return what `cell_methods` calls an axis. CF knows one that is gone by its standard name."""
    standard_name = (
        None if is_kept or not axis.coordinate else axis.coordinate.attributes.get("standard_name")
    )
    return standard_name or axis.name


def _own_part(spec: ReductionSpec, row: Row) -> ReductionSpec:
    """Return the spec without the flags that are meant for the other reducers of a list."""
    if row.gives_coordinate:
        return spec._replace(
            dtype=None, fill=None, marker=None, init=spec.init if len(spec.statistics) == 1 else None
        )
    if len(spec.statistics) > 1 and row.yields == "number":
        spec = spec._replace(dtype=None, marker=None)
    is_for_others = not row.folds_pairs and any(row_for(one).folds_pairs for one in spec.statistics)
    return spec._replace(init=None) if is_for_others else spec


def check_reducers(spec: ReductionSpec, command: str) -> None:
    """Refuse the reducers that only another command has."""
    for one in spec.statistics:
        if one.reducer in SCAN_REDUCERS and command != "scan":
            raise UsageError(f"{one.name} goes through the cells in their order. Use it with `wincli scan`.")
        if row_for(one).of_indices and command != "segment":
            raise UsageError(f"{one.name} describes the cells of a segment. Use it with `wincli segment`.")


def reduction_facts(spec: ReductionSpec, defaulted: list[str]) -> dict[str, Any]:
    names = listed([one.text for one in spec.formulas] or [one.name for one in spec.statistics])
    facts = {"reducer": names, "defaulted": defaulted + ["reducer"] * spec.is_default}
    return facts | {"formulas": [one.text for one in spec.formulas]} if spec.formulas else facts


def check_numeric(source: Values) -> None:
    if not source.holds_numbers:
        dtype = source.array.dtype
        is_text = dtype.kind in "SU" or source.attributes.get("MATLAB_class") == "char"
        held = "text" if is_text else f"records ({shorten(', '.join(dtype.names))})" if dtype.names else dtype
        raise UsageError(
            f"{source.label} holds {held}, not numbers. Only `wincli copy` and `reverse` take any type."
        )
