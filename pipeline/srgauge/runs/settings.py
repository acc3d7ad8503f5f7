"""The settings that decide a run's scores."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any

from srgauge.core.quantities import DataRange
from srgauge.metrics.protocols import Protocol

Record = dict[str, Any]
"""A JSON object that srgauge wrote. The module that reads one knows its shape."""


@dataclass(frozen=True, kw_only=True)
class Settings:
    """Everything besides the input files and the choice of metrics that decides a run's scores."""

    protocols: tuple[Protocol, ...]
    data_range: DataRange | None = None
    transparency: str | None = None
    align: str | None = None
    channel_axis: int | None = None
    orientation: str | None = None
    components: bool = False

    def to_json(self) -> Record:
        record = asdict(self)
        record["protocols"] = {protocol.pop("label"): protocol for protocol in record["protocols"]}
        record["data_range"] = None if self.data_range is None else str(self.data_range)
        return record

    @classmethod
    def from_json(cls, record: Mapping[str, Any]) -> "Settings":
        values = dict(record)
        values["protocols"] = tuple(Protocol(label, **fields) for label, fields in record["protocols"].items())
        values["data_range"] = record["data_range"] and DataRange.parse(record["data_range"])
        return cls(**values)

    def protocol(self, label: str) -> Protocol:
        return next(protocol for protocol in self.protocols if protocol.label == label)
