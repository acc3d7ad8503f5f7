"""Records whose fields are named after metrics, as they are in CSV and JSON."""

from typing import Any


class ByMetric:
    """Lets a field of ``record()`` be read as an attribute, as in ``cell.psnr`` or ``series.mae_change``."""

    def record(self) -> dict[str, object]:
        raise NotImplementedError

    def __getattr__(self, name: str) -> Any:  # its type depends on the name, which depends on the run
        if name.startswith("_") or name not in (record := self.record()):
            raise AttributeError(f"{type(self).__name__} has no field {name!r}")
        return record[name]
