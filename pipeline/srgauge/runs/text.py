"""A file name may hold bytes that are not text. A table cannot, so it has them spelt out."""

import re

_SPELT_OUT = re.compile(r"\\u(dc[89a-f][0-9a-f])")


def storable(text: str) -> str:
    return text.encode(errors="backslashreplace").decode()


def location_of(stored: str) -> str:
    """The location that a table's text stands for."""
    return _SPELT_OUT.sub(lambda match: chr(int(match[1], 16)), stored)
