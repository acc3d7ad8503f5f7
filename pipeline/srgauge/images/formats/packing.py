"""The CF attributes with which xarray packs real numbers into integers and marks missing values."""

from typing import NamedTuple, Protocol

import numpy as np

from srgauge.core.errors import PairError
from srgauge.core.layout import Array, DataType


class Attributes(Protocol):
    """An array's attributes. xarray's may have keys that are not text."""

    def get(self, name: str, /) -> object: ...


class Packing(NamedTuple):
    """How stored values become the values that xarray shows, which are of type ``dtype``.

    ``stored`` is the type that the stored bits stand for, which ``_Unsigned`` may change. Values in ``fills``
    become NaN, and the others are multiplied by ``scale`` and then moved by ``offset``.
    """

    dtype: DataType
    stored: DataType
    fills: tuple[float, ...]
    scale: float | None
    offset: float | None

    @classmethod
    def from_attributes(cls, attrs: Attributes, dtype: DataType) -> "Packing | None":
        """The packing of an array of ``dtype``, or None if its values are to be taken as they are."""
        dtype = np.dtype(dtype).newbyteorder("=")
        if dtype.kind not in "iuf":
            return None
        stored = _with_declared_sign(dtype, attrs.get("_Unsigned"))
        fills = [fill for name in ("_FillValue", "missing_value") for fill in _numbers(attrs, name).tolist()]
        fills = [fill for fill in fills if not np.isnan(fill)]
        if stored != dtype:  # a fill value may be given with either sign
            fills = [np.array(int(fill)).astype(stored).item() for fill in fills]
        scale, offset = _factor(attrs, "scale_factor"), _factor(attrs, "add_offset")
        if scale is not None or offset is not None:
            unpacked = _scaled_type(stored, scale, offset)
        elif fills:
            unpacked = stored if stored.kind == "f" else np.dtype(np.float32 if stored.itemsize <= 2 else np.float64)
        elif stored != dtype:
            unpacked = stored
        else:
            return None
        return cls(
            dtype=unpacked,
            stored=stored,
            fills=tuple(fills),
            scale=None if scale is None else scale.item(),
            offset=None if offset is None else offset.item(),
        )

    def unpack(self, values: Array) -> Array:
        """A new array of the same shape."""
        values = values.astype(self.stored, copy=False)
        unpacked = values.astype(self.dtype)
        for fill in self.fills:
            unpacked[values == fill] = np.nan
        if self.scale is not None:
            unpacked *= self.scale
        if self.offset is not None:
            unpacked += self.offset
        return unpacked


def _with_declared_sign(dtype: DataType, unsigned: object) -> DataType:
    kind = {"true": "u", "false": "i"}.get(str(unsigned).lower())
    return np.dtype(f"{kind}{dtype.itemsize}") if kind and dtype.kind in "iu" else dtype


def _numbers(attrs: Attributes, name: str) -> Array:
    value = attrs.get(name)
    numbers = np.asarray([] if value is None else value).ravel()
    try:
        return numbers if numbers.dtype.kind in "iuf" else numbers.astype(np.float64)
    except (TypeError, ValueError):
        raise PairError(f"has {value!r} as its {name}, which is not a number; correct that attribute") from None


def _factor(attrs: Attributes, name: str) -> Array | None:
    numbers = _numbers(attrs, name)
    if numbers.size > 1:
        raise PairError(f"has several values of {name}, which is not supported; save the unpacked values")
    return numbers if numbers.size else None


def _scaled_type(stored: DataType, scale: Array | None, offset: Array | None) -> DataType:
    """As in CF, the attributes' own type decides, except where single precision would lose digits."""
    single = scale is not None and scale.dtype == np.float32
    if single and offset is not None:
        single = offset.dtype == np.float32 and not (stored.kind in "iu" and stored.itemsize == 4)
    return np.dtype(np.float32 if single else np.float64)
