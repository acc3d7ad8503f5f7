"""Bring what an earlier release stored into today's format, as it is read. Nothing else knows of older formats."""

import numpy as np
import pyarrow as pa

from srgauge.core.errors import RequestError
from srgauge.core.metric import PSNR, SSIM
from srgauge.core.quantities import DataRange
from srgauge.datasets.pairs import Unscored
from srgauge.runs.columns import present, with_column
from srgauge.runs.metadata import metrics_to_json, record_of, with_record
from srgauge.runs.schema import COLUMNS, FORMAT, conform, table_schema
from srgauge.runs.settings import Record

OLD_UNFINISHED = "_srgauge/unfinished"
"""The file that marked an unfinished update in format 1."""

_SCORES_1 = list(COLUMNS)[: list(COLUMNS).index("key") + 1]
_HISTORY_1 = "time run baseline status protocol dataset method scale pairs psnr ssim psnr_change ssim_change"


def _is_current(record: Record, url: str) -> bool:
    if record["format_version"] not in (1, FORMAT):
        raise RequestError(
            f"{url} has format version {record['format_version']}, and this srgauge reads up to version {FORMAT}; "
            "upgrade srgauge"
        )
    return bool(record["format_version"] == FORMAT)


def upgrade_record(record: Record, url: str) -> Record:
    """A ``run.json``, or the metadata of a score table."""
    if _is_current(record, url):
        return record
    span = record["settings"]["data_range"]
    settings = record["settings"] | {"data_range": span and str(DataRange(span)), "transparency": None}
    return record | {"format_version": FORMAT, "settings": settings, "metrics": metrics_to_json((PSNR, SSIM))}


def upgrade_scores(table: pa.Table, url: str) -> pa.Table:
    """A score table. Rows of format 1 keep their keys, which match none of today's, so an update scores them again."""
    record = record_of(table)
    if record is None or _is_current(record, url):
        return table
    own = [name for name in table.column_names if name not in _SCORES_1]  # a manifest's
    upgraded = conform(table.drop_columns(own), table_schema())
    low = pa.array(np.zeros(len(table)), mask=~present(table, "data_range"))
    upgraded = with_column(upgraded, "range_low", low)
    for name in own:
        upgraded = upgraded.append_column(f"manifest_{name}" if name in COLUMNS else name, table[name])
    return with_record(upgraded, upgrade_record(record, url) | {"unscored": Unscored()._asdict()})


def upgrade_history(table: pa.Table, url: str) -> pa.Table:
    """A history of checks. That of format 1 has no metadata, so it is known by its columns."""
    record = record_of(table)
    if record is None and table.column_names == _HISTORY_1.split():
        return with_record(table, {"history": True, "metrics": metrics_to_json((PSNR, SSIM))})
    if record is not None:
        _is_current(record, url)
    return table
