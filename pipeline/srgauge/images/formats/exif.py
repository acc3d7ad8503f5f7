"""The EXIF orientation."""

import struct
from collections.abc import Callable

from PIL.ExifTags import Base
from PIL.Image import Exif


def orientation_of(load: Callable[[], Exif]) -> int:
    """1 to 8. Malformed EXIF says nothing of the pixels, and counts as upright, as it does in viewers."""
    try:
        value = load().get(Base.Orientation)
    except (SyntaxError, ValueError, TypeError, OSError, struct.error):
        return 1
    return value if isinstance(value, int) and 1 <= value <= 8 else 1


def parse(data: bytes) -> Exif:
    exif = Exif()
    exif.load(data)
    return exif
