"""CF's times: counts of a unit since a date, in a calendar."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from wincli import notices
from wincli.arrays import Array

_DATE_ONLY = "T00:00:00"


class TimeUnits(NamedTuple):
    units: str
    calendar: str

    @classmethod
    def of(cls, attributes: Mapping[str, Any]) -> "TimeUnits | None":
        if " since " not in str(attributes.get("units")):
            return None
        found = cls(str(attributes["units"]), str(attributes.get("calendar", "standard")).lower())
        try:
            found.iso_dates(np.zeros(1))
        except (ValueError, TypeError):
            notices.warn(
                f"Times in {found.units!r} name no dates in the calendar {found.calendar}, and stay numbers."
            )
            return None
        return found

    def iso_dates(self, counts: Array, with_time: bool = True) -> list[str]:
        import cftime

        units = self.units
        if units.startswith("nanoseconds"):  # xarray's, which cftime lacks
            counts, units = counts // 1000, units.replace("nano", "micro", 1)
        counts = counts.astype(np.float64) if counts.dtype.kind == "f" else counts
        texts = (
            [date.isoformat() for date in cftime.num2date(counts, units, self.calendar)]
            if len(counts)
            else []
        )
        return texts if with_time else [text.removesuffix(_DATE_ONLY) for text in texts]

    def are_midnights(self, counts: Array) -> bool:
        return all(text.endswith(_DATE_ONLY) for text in self.iso_dates(counts))
