"""The channels or bands of an image, which are measured apart."""

from collections.abc import Mapping
from typing import Any

from wincli.records import NamedTuple

ALPHA = "alpha"


class Channel(NamedTuple):
    """What is known of one channel. It stays with that channel through selections and joins."""

    name: str | None = None
    # What a viewer tints it with, as RRGGBB.
    colour: str | None = None
    # Its part in a colour image, in GDAL's words: red, green, blue, alpha, gray, undefined and so on.
    role: str | None = None
    # Set only if the channels of an image differ in them. Otherwise the variable has them.
    scale: float | None = None
    offset: float | None = None
    unit: str | None = None
    # The red, green, blue and alpha of each value, from 0 to 255, if the values are classes.
    palette: tuple[tuple[int, ...], ...] = ()
    # The values that a viewer shows as darkest and as brightest.
    limits: tuple[float, float] | None = None
    # By convention, what else the file says of it.
    kept: Mapping[str, Any] = {}

    @property
    def is_scaled(self) -> bool:
        return self.scale is not None or self.offset is not None

    def reduced(self, yields: str) -> "Channel":
        """Return what still holds after a reducer whose result is of this kind, as the reducers'
        table has it.
        """
        channel = self._replace(scale=None, offset=None, palette=self.palette if yields == "cell" else ())
        if yields in ("cell", "value"):
            return channel
        role = "undefined" if self.role == ALPHA else self.role
        return channel._replace(
            limits=None, kept={}, role=role, unit=self.unit if yields == "spread" else None
        )
