"""Divide each mean further: by group, by image, by channel, or by a column of the manifest."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from srgauge.core.errors import RequestError
from srgauge.core.identity import examples
from srgauge.core.layout import Array
from srgauge.core.metric import Description
from srgauge.runs.columns import Row, with_column
from srgauge.runs.schema import table_schema
from srgauge.runs.stored import StoredRun, has_table, table_of
from srgauge.storage import spool

SLICE = "(slice)"
"""The column that says which slice a row is in. No metric can have this name."""

MOST_SLICES = 10_000
_OWN = ("group", "name")
_CHANNEL = "channel"

Slice = dict[str, str | int | None]
"""The column and its value. It is empty for a mean that is not sliced."""


class Slicer:
    """Gives the rows of ``runs`` the column ``SLICE``. A manifest's column named ``channel`` is taken for that."""

    def __init__(self, column: str, runs: Sequence[StoredRun]) -> None:
        own = list(dict.fromkeys(name for run in runs for name in _manifest_columns(run)))
        if column not in (*_OWN, _CHANNEL, *own):
            if not all(map(has_table, runs)):
                raise _not_yet(column)
            choices = f" ({examples(own, 8)})" if own else ""
            raise RequestError(f"--by takes group, name, channel or a manifest's own column{choices}, not {column!r}")
        self._column, self._by_channel = column, column == _CHANNEL and column not in own
        self._seen: set[object] = set()
        self.field = pa.field(SLICE, pa.int64() if self._by_channel else pa.string())

    def covered(self, metrics: Sequence[Description]) -> tuple[tuple[Description, ...], list[str]]:
        """The metrics that have a value for each slice, and a note on any others."""
        covered = tuple(metric for metric in metrics if metric.has_channels or not self._by_channel)
        if not (others := ", ".join(metric.title for metric in metrics if metric not in covered)):
            return covered, []
        if not covered:
            raise RequestError(f"there are no values of {others} for each channel; choose PSNR or SSIM")
        return covered, [f"There are no values of {others} for each channel."]

    def columns(self, run: StoredRun, metrics: Sequence[Description]) -> list[str]:
        """What has to be read from a run that has these metrics."""
        if self._by_channel:
            return [f"{metric.name}_channels" for metric in metrics if metric.has_channels]
        return [self._column] if self._column in (*_OWN, *_manifest_columns(run)) else []

    def require_no_manifest(self) -> None:
        """The rows of an update that has not finished lack a manifest's columns."""
        if not (self._by_channel or self._column in _OWN):
            raise _not_yet(self._column)

    def sliced(self, table: pa.Table, scores: Sequence[str], others: Sequence[str] = ()) -> Iterator[pa.Table]:
        """By channel, a row becomes one for each channel of its ``scores``; those and the ``others`` are divided."""
        if self._by_channel:
            return _by_channel(table, scores, others)
        values = table[self._column] if self._column in table.column_names else pa.nulls(len(table))
        try:
            labels = values.cast(pa.string())
        except pa.ArrowException:
            raise RequestError(f"--by needs text or numbers, and {self._column} holds {values.type}") from None
        self._seen.update(labels.unique().drop_null().to_pylist())
        if len(self._seen) > MOST_SLICES:
            raise RequestError(
                f"--by {self._column} gives more than {MOST_SLICES:,} slices; choose a column with fewer values"
            )
        return iter([table.append_column(SLICE, labels)])

    def require_effect(self) -> None:
        """Ask once every row has been sliced."""
        if not (self._by_channel or self._seen):
            raise RequestError(f"--by {self._column} has no effect, since no pair has a {self._column}; leave it out")

    def of(self, labels: Row) -> Slice:
        return {self._column: labels[SLICE]}


def _not_yet(column: str) -> RequestError:
    return RequestError(f"until a run has finished, --by takes only group, name or channel, not {column!r}")


def _manifest_columns(run: StoredRun) -> list[str]:
    ours = table_schema(run.metrics).names
    return [name for name in table_of(run).schema.names if name not in ours] if has_table(run) else []


def _by_channel(table: pa.Table, scores: Sequence[str], others: Sequence[str]) -> Iterator[pa.Table]:
    """A row without scores stays one row, in no channel. So many rows are taken at once that memory stays bounded."""
    most = int(np.max([_lengths(table, name) for name in scores], initial=1))
    step = max(4 * spool.ROWS // most, 1)
    for start in range(0, len(table), step):
        piece = table.slice(start, step)
        counts = np.max([_lengths(piece, name) for name in scores], axis=0)
        repeats = np.maximum(counts, 1)
        rows = np.arange(len(piece)).repeat(repeats)
        channel = np.arange(len(rows)) - (repeats.cumsum() - repeats)[rows]
        lists = [f"{name}_channels" for name in (*scores, *others)]
        divided = piece.drop_columns(lists).take(rows)
        for name, column in zip((*scores, *others), lists, strict=True):
            lengths = _lengths(piece, name)
            # SSIM on one plane of luma, beside PSNR on three of colour, belongs to none of those.
            has_each = (lengths == counts) & (counts > 0)
            places = pa.array((lengths.cumsum() - lengths)[rows] + channel, mask=~has_each[rows])
            divided = with_column(divided, name, pc.list_flatten(piece[column]).take(places))
        yield divided.append_column(SLICE, pa.array(channel, mask=counts[rows] == 0))


def _lengths(table: pa.Table, name: str) -> Array:
    return np.asarray(pc.list_value_length(table[f"{name}_channels"]).fill_null(0), np.int64)


def slice_label(by: Slice) -> str | None:
    """As people read it: ``calendar``, ``channel 2`` or ``no scene``."""
    for column, value in by.items():
        if value is None:
            return f"no {column}"
        return str(value) if column in _OWN else f"{column} {value}"
    return None


def with_slice(labels: Mapping[str, object], by: Slice, figures: Mapping[str, object]) -> dict[str, object]:
    """A flat record, with the slice under its column's name, or after ``by_`` if a figure has that."""
    named = {f"by_{column}" if column in figures else column: value for column, value in by.items()}
    return {**labels, **named, **figures}
