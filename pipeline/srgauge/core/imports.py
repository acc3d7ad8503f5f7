"""Arrow and Dask each import pandas once if it is installed, for no use of ours. That takes a sixth of a small job."""

import contextlib
import sys
import threading
from collections.abc import Iterator


class _NoPandas:
    def __init__(self) -> None:
        self._thread = threading.get_ident()

    def find_spec(self, name: str, path: object, target: object = None) -> None:
        if name == "pandas" and threading.get_ident() == self._thread:
            raise ModuleNotFoundError(name)


@contextlib.contextmanager
def without_pandas() -> Iterator[None]:
    """Meanwhile this thread cannot import pandas, unless it is already there."""
    sys.meta_path.insert(0, finder := _NoPandas())
    try:
        yield
    finally:
        sys.meta_path.remove(finder)
