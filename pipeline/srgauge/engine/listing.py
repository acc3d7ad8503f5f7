"""List a request's rows. Where there are very many, the workers look at the files and pair them."""

from collections.abc import Callable, Collection, Iterable, Iterator
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from srgauge.core.errors import Interrupted, RequestError
from srgauge.core.run_folder import ENCODED
from srgauge.datasets import leftovers
from srgauge.datasets.pairs import Unscored
from srgauge.datasets.shards import Shard, shards
from srgauge.datasets.unscored import account
from srgauge.engine import labels
from srgauge.engine.dask import transport
from srgauge.engine.dask.channel import Channel
from srgauge.engine.labels import Labelled, label_shard
from srgauge.engine.progress import busy
from srgauge.engine.request import Request
from srgauge.engine.work import NUMBER
from srgauge.metrics.choice import require_scale
from srgauge.runs.columns import with_column
from srgauge.runs.schema import SIDES, conform, table_schema
from srgauge.storage import files
from srgauge.storage.spool import Spool

_MOST_IN_FLIGHT = 8
_TRIES = 3


class Listed(NamedTuple):
    """``rows`` have the columns of ``labels``. ``machine`` is the one that looked at every file, if one did.

    ``order`` has the datasets and methods of manifests, as they first appear.
    """

    rows: Spool
    unscored: Unscored
    machine: str | None
    order: list[tuple[str | None, str]]


@busy("listing and pairing the files")
def list_rows(
    request: Request, known_locations: Collection[str] = (), workers: Callable[[], Channel] | None = None
) -> Listed:
    """``known_locations`` may be empty. Without ``workers``, all is done in this process."""
    found = shards(
        request.selections, run=request.run, encoded=files.join(request.run, ENCODED), may_be_empty=known_locations
    )
    by_schema: dict[pa.Schema, Spool] = {}
    unused, machines = Spool(leftovers.SCHEMA), set[str]()
    count, unscaled, has_scales = 0, None, False
    order: dict[tuple[str | None, str], None] = {}
    for labelled in _Labeller(request, workers).label(found):
        rows = labelled.rows.table
        rows, count = with_column(rows, NUMBER, pc.add(rows[NUMBER], pa.scalar(count))), count + len(rows)
        by_schema.setdefault(rows.schema, Spool(rows.schema)).add(rows)
        unused.add(labelled.leftovers.table)
        machines.add(labelled.machine)
        order |= dict.fromkeys(labelled.order)
        unscaled, has_scales = unscaled or labelled.unscaled, has_scales or labelled.has_scales
    if unscaled:
        _require_no_use_of_scale(request, unscaled if has_scales else None)
    united = _united(by_schema)
    unscored = account(unused, (urls for table in united.select(SIDES) for urls in table.columns))
    return Listed(united, unscored, machine=machines.pop() if len(machines) == 1 else None, order=list(order))


def _require_no_use_of_scale(request: Request, odd_one_out: str | None) -> None:
    try:
        require_scale(request.settings.protocols, request.measures)
    except RequestError as error:
        if odd_one_out:
            raise RequestError(f"{odd_one_out} has no scale, but {error}") from None
        raise


def _united(by_schema: dict[pa.Schema, Spool]) -> Spool:
    """Manifests, and parts of one, may differ in their own columns and in what types those seem to have."""
    fields = []
    for name in dict.fromkeys(name for schema in (labels.SCHEMA, *by_schema) for name in schema.names):
        given = [pa.schema([schema.field(name)]) for schema in (labels.SCHEMA, *by_schema) if name in schema.names]
        try:
            field = pa.unify_schemas(given, promote_options="permissive").field(name)
        except pa.ArrowException:
            raise RequestError(f"the manifests give the column {name!r} different types; make them agree") from None
        fields.append(field.with_type(pa.string()) if field.type == pa.null() else field)
    schema = pa.schema(fields)
    if list(by_schema) == [schema]:
        return by_schema[schema]
    return Spool(schema, (conform(table, schema) for spool in by_schema.values() for table in spool))


class _Task:
    def __init__(self, payload: bytes) -> None:
        self.payload, self.tries = payload, 1


class _Labeller:
    def __init__(self, request: Request, workers: Callable[[], Channel] | None) -> None:
        self._workers, self._arguments = workers, (request.settings, table_schema(request.metrics).names)

    def label(self, found: Iterable[Shard]) -> Iterator[Labelled]:
        """In any order."""
        channel = None
        for shard in found:
            if not (shard.is_part and self._workers):
                yield from label_shard(shard.pair, *self._arguments)
                continue
            channel = self._workers()
            task = _Task(transport.pack(label_shard, shard.pair, *self._arguments))
            channel.submit(task, task.payload)
            while len(channel) > min(channel.slots + 1, _MOST_IN_FLIGHT):
                yield from self._receive(channel)
        while channel is not None and len(channel):
            yield from self._receive(channel)

    def _receive(self, channel: Channel) -> Iterator[Labelled]:
        for task, reply in channel.receive(0.2):
            assert isinstance(task, _Task)
            if reply and reply.failure:
                raise reply.failure
            if reply:
                yield from (outcome for outcome in reply.outcomes if isinstance(outcome, Labelled))
            elif task.tries == _TRIES:
                raise Interrupted("workers keep dying as they pair the files; give them more memory")
            else:
                task.tries += 1
                channel.submit(task, task.payload)
