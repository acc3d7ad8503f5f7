"""What a score table says of itself, which lets it stand alone as a baseline."""

import json
import math
from collections.abc import Iterable
from dataclasses import asdict, dataclass

import pyarrow as pa

from srgauge.core.errors import RequestError
from srgauge.core.metric import Description
from srgauge.datasets.pairs import Unscored
from srgauge.runs.schema import FORMAT
from srgauge.runs.settings import Record, Settings

_KEY = b"srgauge"
_MAY_BE_INFINITE = ("perfect", "mean_limit", "image_limit")


@dataclass(frozen=True, kw_only=True)
class Metadata:
    """``finished`` is when the table was published, in ISO 8601."""

    finished: str
    settings: Settings
    metrics: tuple[Description, ...]
    unscored: Unscored

    def attach(self, table: pa.Table) -> pa.Table:
        record = {
            "finished": self.finished,
            "settings": self.settings.to_json(),
            "metrics": metrics_to_json(self.metrics),
            "unscored": self.unscored._asdict(),
        }
        return with_record(table, record)

    @classmethod
    def of(cls, table: pa.Table, url: str) -> "Metadata":
        """From a table in today's format."""
        record = record_of(table)
        if record is None or "settings" not in record:
            raise RequestError(
                f"{url} was not written by srgauge as a table of scores, or has lost its metadata; "
                "give a run's own scores.parquet"
            )
        unscored = record["unscored"]
        return cls(
            finished=record["finished"],
            settings=Settings.from_json(record["settings"]),
            metrics=metrics_from_json(record["metrics"]),
            unscored=Unscored(unscored["files"], tuple(unscored["examples"]), tuple(unscored["folders"])),
        )


def record_of(table: pa.Table) -> Record | None:
    text = (table.schema.metadata or {}).get(_KEY)
    return None if text is None else dict(json.loads(text))


def with_record(table: pa.Table, record: Record) -> pa.Table:
    return table.replace_schema_metadata({_KEY: json.dumps({**record, "format_version": FORMAT}).encode()})


def metrics_to_json(metrics: Iterable[Description]) -> list[Record]:
    """JSON has no infinity, so it becomes text."""
    return [
        {name: str(value) if value in (math.inf, -math.inf) else value for name, value in asdict(metric).items()}
        for metric in metrics
    ]


def metrics_from_json(records: Iterable[Record]) -> tuple[Description, ...]:
    metrics = []
    for record in map(dict, records):
        record.update({name: float(record[name]) for name in _MAY_BE_INFINITE if record[name] is not None})
        metrics.append(Description(**record))
    return tuple(metrics)
