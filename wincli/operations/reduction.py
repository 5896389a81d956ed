"""What windows and segments share: the reducer bound to the input, and the rules for the final values."""

from typing import Any

import numpy as np

from wincli import notices
from wincli.arrays import Array
from wincli.errors import UsageError
from wincli.kernels.compiled import is_common
from wincli.kernels.interface import Finalizing
from wincli.metadata.attributes import reduced_attributes
from wincli.metadata.dataset import Variable
from wincli.metadata.decoding import resolve_decoding
from wincli.reducers.base import State
from wincli.reducers.numbers import beyond_float64, convert, fitted, masked, scalar
from wincli.reducers.table import REDUCERS, Request, row_for
from wincli.specs.reduction import ReductionSpec, Statistic
from wincli.wording import listed, shorten

_KIND_NAMES = {"biu": "integers and bool", "biuf": "real numbers", "biufc": "numbers"}


class Reduction:
    def __init__(
        self,
        spec: ReductionSpec,
        statistic: Statistic,
        source: Variable,
        cells: int,
        has_holes: bool = False,
        keeps_missing: bool = False,
    ) -> None:
        """`cells` bounds the cells in one result. `keeps_missing` carries gaps over to results."""
        _check_numeric(source)
        self.name, row = statistic.name, row_for(statistic)
        is_packed = spec.missing.raw and {"scale_factor", "add_offset"} & set(source.attributes)
        self.yields = "other units" if is_packed and row.yields != "number" else row.yields
        self.decoding = resolve_decoding(source.array.dtype, source.attributes, spec.missing)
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

        request = Request(values, cells, spec.tf_types, spec.init, spec.ddof, statistic.quantile, spec.dtype)
        reducer = row.bind(request)
        reducer.is_converted = spec.dtype is not None
        is_rounded = request.outruns_float64 and row.yields == "value" and reducer.dtype.kind == "f"
        self.may_lose_digits = is_rounded and spec.dtype is None
        self.has_gaps = has_holes or self.decoding.has_gaps
        self.keeps_missing = keeps_missing and self.decoding.has_gaps
        self.reducer = reducer.counting(cells) if self.has_gaps else reducer
        self.dtype = reducer.dtype if spec.dtype is None else spec.dtype
        # What an empty sorted and an empty unsorted segment give.
        self.empty_values = [
            rule(reducer.dtype) if rule and spec.init is None else None
            for rule in (row.empty_sorted, row.empty_unsorted)
        ]
        self._resolve_missing(spec)

    def _resolve_missing(self, spec: ReductionSpec) -> None:
        self.has_fill = spec.fill is not None
        least = int(self.decoding.skips) if spec.min_count is None else spec.min_count
        # A result with fewer cells than this is replaced by `stand_in`.
        self.least_cells = 0 if self.name == "count" else max(least, self.has_fill)
        self.stand_in: Any = None
        if spec.fill is not None:
            self.stand_in = scalar(spec.fill, self.dtype, "--fill", ", or change the type with --dtype")
        elif self.reducer.needs_index:
            self.stand_in = fitted(-1, self.dtype)
        elif self.dtype.kind in "fc":
            self.stand_in = self.dtype.type(np.nan)
        elif self.decoding.markers:
            self.stand_in = fitted(self.decoding.markers[0].item(), self.dtype)
        # The stand-in, if it means "missing" to whoever reads the output.
        is_marker = (self.least_cells or self.keeps_missing) and not (
            self.has_fill or self.reducer.needs_index
        )
        self.marker = self.stand_in if is_marker else None

    @property
    def needs_count(self) -> bool:
        return self.reducer.needs_count or self.least_cells > 0

    def finalizing(self) -> Finalizing | None:
        """`finalize` as the compiled kernels take it, if they can."""
        reducer = self.reducer
        if not reducer.formula or not is_common(self.dtype) or self.dtype.kind == "b" != reducer.dtype.kind:
            return None
        stand_in = None if self.stand_in is None else np.array(self.stand_in, self.dtype)
        is_bounded = reducer.formula in ("mean", "quantile") and self.decoding.dtype == self.dtype
        is_bounded &= self.dtype.itemsize < 8  # float64 can round those past the end
        least = min(self.least_cells, 2**63)
        if reducer.lacks_nan and not least:
            least, stand_in = 1, None  # so that a result of no cells comes back to `finalize`
        return Finalizing(reducer.formula, reducer.dtype, reducer.ddof, least, stand_in, is_bounded)

    def count_in(self, state: State) -> Array | None:
        """The cells that took part, if the state had to count them."""
        return state[-1] if self.has_gaps else None

    def finalize(self, state: State, count: Array, empty: Any = None, missing: Array | None = None) -> Array:
        """Results from states. `empty` replaces those of no cells; `missing` marks more as missing."""
        values = self.reducer.finalize(state, count)
        if empty is not None and not count.all():
            values = masked(values, count != 0, empty)
        elif self.reducer.lacks_nan and not self.least_cells and not count.all():
            convert(np.array(np.nan), self.dtype)  # refuses
        if self.least_cells and count.size and count.min() < self.least_cells:
            too_few = count < self.least_cells
            missing = too_few if missing is None else missing | too_few
        if missing is None or not missing.any():
            return self.checked(convert(values, self.dtype), 0)
        if self.stand_in is None:
            raise UsageError(
                f"Some results are missing, and {self.dtype} has no value to mark them. "
                "Give one with --fill VALUE, or use --dtype float64 to get NaN."
            )
        if values.dtype != self.dtype:
            values = convert(masked(values, ~missing, 0), self.dtype)
        gaps = int(np.count_nonzero(np.broadcast_to(missing, values.shape)))
        return self.checked(masked(values, ~missing, self.stand_in), gaps)

    def checked(self, values: Array, gaps: int) -> Array:
        """Final results, of which `gaps` are missing, once any doubt about them is voiced."""
        if self.may_lose_digits:
            notices.warn(
                "Results above 2^53, which float64 rounds: {count}. "
                f"--dtype {self.decoding.dtype} keeps their digits.",
                beyond_float64(values),
            )
        if self.marker is not None and self.dtype.kind not in "fc":
            notices.warn(f"Missing results, which hold the marker {self.marker}: {{count}}.", gaps)
            notices.warn(
                f"Real results that equal the missing-value marker {self.marker}: {{count}}. "
                "Tell them apart with --dtype float64 or --fill.",
                int(np.count_nonzero(values == self.marker)) - gaps,
            )
        return values

    def attributes(self, source: Variable, same_grid: bool) -> dict[str, Any]:
        kept = reduced_attributes(source.attributes, self.yields, same_grid)
        return kept if self.marker is None else {**kept, "_FillValue": self.marker}


def reduction_facts(spec: ReductionSpec, defaulted: list[str]) -> dict[str, Any]:
    names = listed(statistic.name for statistic in spec.statistics)
    return {"reducer": names, "defaulted": defaulted + ["reducer"] * spec.is_default}


def _check_numeric(source: Variable) -> None:
    dtype = source.array.dtype
    is_text = dtype.kind in "SU" or source.attributes.get("MATLAB_class") == "char"
    if is_text or dtype.kind not in "biufc":
        held = "text" if is_text else f"records ({shorten(', '.join(dtype.names))})" if dtype.names else dtype
        raise UsageError(f"{source.label} holds {held}, not numbers. Only `wincli reverse` takes any type.")
