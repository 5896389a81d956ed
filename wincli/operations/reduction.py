"""What windows and segments share: the reducer bound to the input, and the rules for the finished values."""

import sys
from typing import Any, NamedTuple

import numpy as np

from wincli import notices, parsing
from wincli.arrays import Array
from wincli.errors import UsageError
from wincli.kernels.compiled import is_common
from wincli.kernels.interface import Finishing
from wincli.metadata.attributes import reduced_attributes
from wincli.metadata.decoding import resolve_decoding
from wincli.metadata.variable import Variable
from wincli.reducers.base import Counted, Fold, Reducer, State
from wincli.reducers.numbers import beyond_float64, convert, fitted, masked, parse_dtype, scalar
from wincli.reducers.table import REDUCERS, Request, find_reducer

_KIND_NAMES = {"biu": "integers and bool", "biuf": "real numbers", "biufc": "numbers"}


class ReduceFlags(NamedTuple):
    """As typed; None where the flag was not given."""

    reducer: object = None
    init: object = None
    dtype: object = None
    tf_types: bool = False
    ddof: object = None
    quantile: object = None
    skip_nan: bool = False
    nodata: object = None
    min_count: object = None
    fill: object = None
    raw: bool = False


class Reduction:
    def __init__(
        self, flags: ReduceFlags, default: str, source: Variable, cells: int, holes: bool = False
    ) -> None:
        """`cells` bounds the cells in one result; `holes` says that the caller marks some cells absent."""
        self.is_default = flags.reducer is None
        self.name, row = find_reducer(default if flags.reducer is None else flags.reducer)
        self.yields = row.yields
        if (
            flags.raw
            and {"scale_factor", "add_offset"} & set(source.meta.attributes)
            and row.yields != "number"
        ):
            self.yields = "other units"
        _check_numeric(source)
        attributes = {} if flags.raw else source.meta.attributes
        self.decoding = resolve_decoding(source.array.dtype, attributes, flags.nodata, flags.skip_nan)
        values = self.decoding.dtype
        if values.kind not in row.kinds:
            usable = [name for name, other in REDUCERS.items() if values.kind in other.kinds]
            raise UsageError(
                f"The reducer {self.name} takes {_KIND_NAMES[row.kinds]}, but {source.label} holds {values}. "
                f"Use --reducer with one of {', '.join(usable)}."
            )
        if flags.init is not None and not row.folds_pairs:
            raise UsageError(
                f"--init {flags.init} has no meaning for {self.name}, which folds no pairs. Drop it."
            )

        ddof = _real(0 if flags.ddof is None else flags.ddof, "--ddof", float("inf"))
        quantile = None if flags.quantile is None else _real(flags.quantile, "--quantile", 1)
        wanted = None if flags.dtype is None else parse_dtype(flags.dtype)
        request = Request(values, cells, flags.tf_types, flags.init, ddof, quantile, wanted)
        self.reducer: Reducer = row.bind(request)
        self.may_lose_digits = (
            request.outruns_float64
            and wanted is None
            and row.yields == "value"
            and self.reducer.dtype.kind == "f"
        )
        self.reducer.is_converted = wanted is not None
        if quantile not in (None, 0.5) and self.name == "median":
            notices.warn("--quantile has no effect on a median. Use --reducer quantile.")
        self.has_gaps = holes or self.decoding.has_gaps
        if self.has_gaps and isinstance(self.reducer, Fold):
            self.reducer = Counted(self.reducer, np.min_scalar_type(min(cells, 2**63)))
        self.dtype = self.reducer.dtype if wanted is None else wanted
        # What an empty sorted and an empty unsorted segment give.
        self.empty_values = [
            rule(self.reducer.dtype) if rule and flags.init is None else None
            for rule in (row.empty_sorted, row.empty_unsorted)
        ]
        self._resolve_missing(flags)

    def _resolve_missing(self, flags: ReduceFlags) -> None:
        self.has_fill = flags.fill is not None
        in_force = self.decoding.skips or flags.min_count is not None
        least = (
            int(in_force) if flags.min_count is None else parsing.integer(flags.min_count, "--min-count", 0)
        )
        # A result with fewer cells than this is replaced by `stand_in`.
        self.least_cells = 0 if self.name == "count" else max(least, self.has_fill)
        self.stand_in: Any = None
        # The stand-in, if it means "missing" to whoever reads the output.
        self.marker: Any = None
        if self.has_fill:
            self.stand_in = scalar(flags.fill, self.dtype, "--fill", ", or change the type with --dtype")
        elif self.reducer.needs_index:
            self.stand_in = fitted(-1, self.dtype)
        elif self.dtype.kind in "fc":
            self.stand_in = self.dtype.type(np.nan)
        elif self.decoding.markers:
            self.stand_in = fitted(self.decoding.markers[0].item(), self.dtype)
        if self.least_cells and not (self.has_fill or self.reducer.needs_index):
            self.marker = self.stand_in

    def keep_missing(self) -> None:
        """Note that `finish` will be told of missing results, whatever their counts."""
        if self.decoding.has_gaps and not (self.has_fill or self.reducer.needs_index):
            self.marker = self.stand_in

    @property
    def needs_count(self) -> bool:
        return self.reducer.needs_count or self.least_cells > 0

    def finishing(self) -> Finishing | None:
        """`finish` as the compiled kernels take it, if they can."""
        reducer = self.reducer
        if not reducer.formula or not is_common(self.dtype) or self.dtype.kind == "b" != reducer.dtype.kind:
            return None
        stand_in = None if self.stand_in is None else np.array(self.stand_in, self.dtype)
        is_bounded = reducer.formula in ("mean", "quantile") and self.decoding.dtype == self.dtype
        is_bounded &= self.dtype.itemsize < 8  # float64 can round those past the end
        least = min(self.least_cells, 2**63)
        if reducer.lacks_nan and not least:
            least, stand_in = 1, None  # so that a result of no cells comes back to `finish`
        return Finishing(reducer.formula, reducer.dtype, reducer.ddof, least, stand_in, is_bounded)

    def count_in(self, state: State) -> Array | None:
        """The cells that took part, if the state had to count them."""
        return state[-1] if self.has_gaps else None

    def finish(self, state: State, count: Array, empty: Any = None, missing: Array | None = None) -> Array:
        """Results from states. `empty` replaces those of no cells; `missing` marks more as missing."""
        values = self.reducer.finish(state, count) if isinstance(self.reducer, Fold) else state[0]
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
        """Finished results, of which `gaps` are missing, once any doubt about them is voiced."""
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
        kept = reduced_attributes(source.meta.attributes, self.yields, same_grid)
        return kept if self.marker is None else {**kept, "_FillValue": self.marker}

    def facts(self, defaulted: list[str]) -> dict[str, Any]:
        return {"reducer": self.name, "defaulted": defaulted + ["reducer"] * self.is_default}


def _check_numeric(source: Variable) -> None:
    dtype = source.array.dtype
    is_text = dtype.kind in "SU" or source.meta.attributes.get("MATLAB_class") == "char"
    if is_text or dtype.kind not in "biufc":
        held = (
            "text"
            if is_text
            else f"records ({parsing.shorten(', '.join(dtype.names))})"
            if dtype.names
            else dtype
        )
        raise UsageError(f"{source.label} holds {held}, not numbers. Only `wincli reverse` takes any type.")


def _real(value: object, flag: str, most: float) -> float:
    number = parsing.number(value, flag)
    if isinstance(number, complex) or not 0 <= number <= most:
        allowed = "a fraction from 0 to 1, such as 0.9" if most == 1 else "0 or more"
        raise UsageError(f"{flag} {value} is out of range. Use {allowed}.")
    return min(number, sys.float_info.max)
