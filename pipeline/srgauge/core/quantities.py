"""Option values that are more than a number: a data range, and a length of time."""

import contextlib
import numbers
import re
from datetime import timedelta
from typing import NamedTuple

_LIMIT = 1e30
_SECONDS = {"s": 1, "m": 60, "min": 60, "h": 3600, "d": 86400}


class DataRange(NamedTuple):
    """The values of white and black. ``high`` is None if white is each reference's maximum.

    ``low`` is None if only the span was given. Values are then scored where they lie, without being moved.
    """

    high: float | None
    low: float | None = None

    @classmethod
    def parse(cls, value: object) -> "DataRange":
        """From a number, a ``(low, high)`` pair, or text: R, LOW:HIGH or reference. Raises ``ValueError``."""
        if isinstance(value, DataRange):
            return value
        if isinstance(value, str) and value.strip().lower() == "reference":
            return cls(None)
        parts = value.split(":") if isinstance(value, str) else value if isinstance(value, list | tuple) else [value]
        with contextlib.suppress(ValueError):
            *lows, high = map(_number, parts)
            if len(lows) <= 1 and 1 / _LIMIT <= high - sum(lows) <= _LIMIT:
                return cls(high, *lows)
        raise ValueError("a number above 0, LOW:HIGH with LOW below HIGH, or reference")

    def __str__(self) -> str:
        if self.high is None:
            return "reference"
        return ":".join(repr(end).removesuffix(".0") for end in (self.low, self.high) if end is not None)


def _number(value: object) -> float:
    if getattr(value, "ndim", None) == 0 and hasattr(value, "item"):  # as the maximum of a tensor or an xarray is
        value = value.item()
    if isinstance(value, str):
        return float(value.replace("\N{MINUS SIGN}", "-"))
    if isinstance(value, numbers.Real) and not isinstance(value, bool):
        return float(value)
    raise ValueError(value)


def parse_duration(value: object) -> timedelta:
    """From a ``timedelta``, or text such as 90m, 20h or 2d. Raises ``ValueError``."""
    if isinstance(value, str) and (match := re.fullmatch(r"(\d{1,8}(?:\.\d+)?) ?(s|m|min|h|d)", value.strip())):
        value = timedelta(seconds=float(match[1]) * _SECONDS[match[2]])
    if isinstance(value, timedelta) and value > timedelta(0):
        return value
    raise ValueError("a length of time with its unit, such as 90m, 20h or 2d")


def format_duration(duration: timedelta) -> str:
    """In the largest unit of which there are at least two."""
    seconds = max(duration.total_seconds(), 0)
    unit = next((unit for unit in ("d", "h", "min") if seconds >= 2 * _SECONDS[unit]), "s")
    return f"{round(seconds / _SECONDS[unit], 1):g} {unit}"
