"""Bring a run up to date: the main job."""

import contextlib
import logging
import shutil
from collections.abc import Iterator
from dataclasses import replace
from datetime import UTC, datetime
from itertools import chain

import pyarrow as pa
import pyarrow.compute as pc

from srgauge.core.errors import Interrupted, RequestError, SrgaugeError, StorageError
from srgauge.core.run_folder import LOCK, MAPS, UNFINISHED
from srgauge.engine.backlog import Backlog
from srgauge.engine.batches import failed_pairs
from srgauge.engine.dask.workers import Workers
from srgauge.engine.dispatch import Dispatcher
from srgauge.engine.listing import list_rows
from srgauge.engine.progress import Progress, busy
from srgauge.engine.recording import Recorder
from srgauge.engine.request import Request, known_locations
from srgauge.engine.rows import Rows
from srgauge.engine.saved_tiles import SavedTiles
from srgauge.engine.work import UNPROVEN, WITH_MAP, Context
from srgauge.runs import maps, products
from srgauge.runs.columns import distinct, equals, present
from srgauge.runs.folder import read_record, refuse_foreign_work
from srgauge.runs.lease import Lease, this_machine
from srgauge.runs.ledger import Ledger
from srgauge.runs.metadata import Metadata
from srgauge.runs.schema import LABELS, table_schema
from srgauge.storage import files
from srgauge.storage.spool import Spool

log = logging.getLogger("srgauge")

_NEARLY_FULL = 1 << 20
_NAMING = ("map", "reconstruction", "budget")  # the columns that name products


def update(request: Request) -> None:
    """Score what is new, changed or failed, and publish the table."""
    with Workers(request.cluster) as workers:
        # A request for a new run is tested before its folder is made.
        rows = None if read_record(request.run) else Rows(request, list_rows(request, workers=workers.channel))
        if rows and rows.weight and not files.is_local(request.run):  # making a run on a store is mostly a wait
            workers.begin_starting(rows.weight)
        refuse_foreign_work(request.run)
        with _holding(request.run) as (lease, ledger), workers:  # they stop while the run is still ours
            try:
                return _Update(request, lease, ledger, workers).carry_out(rows)
            except Interrupted as error:
                workers.close()
                is_full = isinstance(error, _DiskFull) or _is_nearly_full(request.run)
                if not (is_full and request.worst is not None and _remove_maps(lease, ledger)):
                    raise
            log.warning("the disk is full, so the maps that %s had were removed first", request.run)
            return _Update(request, lease, ledger, workers).carry_out(None)


class _DiskFull(Interrupted):
    pass


def _is_nearly_full(run: str) -> bool:
    """Workers that cannot start or write do not always say that this is why."""
    with contextlib.suppress(OSError):
        return files.is_local(run) and shutil.disk_usage(run).free < _NEARLY_FULL
    return False


@contextlib.contextmanager
def _holding(run: str) -> Iterator[tuple[Lease, Ledger]]:
    lease, is_new = Lease(files.join(run, LOCK)), files.has_folders(run) and files.find(run) is None
    abandoned = lease.acquire()
    ledger = Ledger(run, lease.token)
    try:
        if abandoned:
            ledger.mark_unfinished()
        yield lease, ledger
    except SrgaugeError as error:
        with contextlib.suppress(SrgaugeError):
            lease.verify()
            if files.find(files.join(run, UNFINISHED)):
                ledger.mark_unfinished(str(error))
        raise
    finally:
        lease.release()
        if is_new:
            files.remove_if_empty(run)


def _written(ledger: Ledger, recorded: Spool) -> Iterator[list[str]]:
    """All the products that the run has written, or may have."""
    return chain(map(products.named_by, recorded.select(_NAMING)), ledger.listed_products())


def _remove_maps(lease: Lease, ledger: Ledger) -> bool:
    """Maps usually go only once no table names them. On a full disk they must make room for that table."""
    lease.verify()
    written = _written(ledger, ledger.recorded(table_schema(), may_be_damaged=True))
    drawn = products.collect([path for path in paths if path.startswith(MAPS)] for paths in written)
    products.remove(ledger.run, drawn)
    return bool(drawn)


class _Update:
    """One attempt, under the run's lease."""

    def __init__(self, request: Request, lease: Lease, ledger: Ledger, workers: Workers) -> None:
        self._request, self._lease, self._ledger, self._workers = request, lease, ledger, workers

    def carry_out(self, rows: Rows | None) -> None:
        request, ledger = self._request, self._ledger
        record = read_record(request.run)
        if record and not request.overwrite and request.changes(record) and not ledger.has_scores():
            self._request = request = replace(request, overwrite=True)  # as when every pair asked for an option
        resumes = record is not None and not request.overwrite
        if record and request.repeats(record):
            ledger.mark_unfinished()  # if it fails from here on, the old table must not pass for new
        if record and resumes:
            request.require_fit(record)
        known = known_locations(request, record) if record and resumes else ()
        listed = rows.listed if rows else list_rows(request, known, self._workers.channel)
        with busy("reading the run"):
            recorded = ledger.recorded(table_schema(request.metrics), may_be_damaged=request.overwrite)
        if rows is None or resumes:
            rows = Rows(request, listed, recorded if resumes else None)
        if not rows.pairs and not rows.vanished:
            raise RequestError(f"no pair is left, so {request.run} would be empty; check the inputs, or delete it")
        backlog = rows.to_do()
        if resumes:
            work = f"{len(backlog):,} of {rows.pairs:,} pairs to score{rows.unproven_in_words}"
            log.info("updating %s: %s", request.run, work)
        if record:
            ledger.mark_unfinished()
        # A mistyped scheduler must cost no results, but an embedded cluster may need the room that they take.
        if backlog and (request.cluster.scheduler or request.cluster.scheduler_file):
            self._workers.channel()
        try:
            tiles = SavedTiles(ledger, resume=resumes)
            earlier = self._begin(rows, recorded, backlog, tiles)
            while backlog:  # a second round stores the worst maps, once it is known which those are
                self._score(backlog, rows, tiles)
                backlog = rows.to_do()
            self._publish(rows, earlier)
        except (StorageError, Interrupted) as error:
            kind = _DiskFull if isinstance(error, StorageError) and error.full else Interrupted
            raise kind(f"{error}. Finished pairs are stored, and the same command resumes the run") from None

    @busy("preparing the run")
    def _begin(self, rows: Rows, recorded: Spool, backlog: Backlog, tiles: SavedTiles) -> Spool:
        """What can be removed goes before anything is written, in case the disk is full. Returns what stays."""
        request, ledger = self._request, self._ledger
        ledger.mark_unfinished()
        ledger.shut_out_earlier_commands()
        written = products.collect(_written(ledger, recorded))
        written = products.without(written, products.given_as_inputs(request.run, rows.listed.rows))
        if request.overwrite:
            ledger.discard_results(written)
            written = products.collect([])
        else:
            good = (table.filter(equals(table, "status", "ok")) for table in recorded.select([*_NAMING, "status"]))
            products.remove(request.run, products.without(written, chain(map(products.named_by, good), [tiles.maps])))
        ledger.begin(request.record(), waiting=backlog.rows.select(LABELS))
        if request.worst != 0:
            maps.create_root(request.run, ledger.scratch)
        return written

    def _score(self, backlog: Backlog, rows: Rows, tiles: SavedTiles) -> None:
        request, ledger = self._request, self._ledger
        context = Context(
            settings=request.settings,
            measures=request.measures,
            run=request.run,
            scratch=ledger.scratch,
            tile=request.tile,
            machine=this_machine(),
            listed_on=rows.listed.machine,
            worst=request.worst,
        )
        coming = backlog.rows.select([*_NAMING, "key", WITH_MAP, UNPROVEN])
        ledger.list_products(products.collect(_products_to_come(table, context) for table in coming))
        channel, progress = self._workers.channel(backlog.weight), Progress(len(backlog))
        dispatcher = Dispatcher(channel, context, backlog, tiles)
        with contextlib.closing(progress), Recorder(ledger, table_schema(request.metrics), tiles) as recorder:
            for finished in dispatcher:
                recorder.add(finished)
                for table in finished:
                    rows.accept(table)
                progress.update(remaining=dispatcher.remaining, newly_failed=sum(map(failed_pairs, finished)))

    @busy("publishing the table")
    def _publish(self, rows: Rows, earlier: Spool) -> None:
        request, held = self._request, rows.held()
        metadata = Metadata(
            finished=datetime.now(UTC).isoformat(timespec="seconds"),
            settings=request.settings,
            metrics=request.metrics,
            unscored=rows.listed.unscored,
        )
        for table in products.collect(rows.abandoned_maps()):
            earlier.add(table)
        named = map(products.named_by, chain(rows.settled(*_NAMING), held))
        obsolete = products.without(earlier, named)
        self._lease.verify()
        schema = metadata.attach(rows.schema.empty_table()).schema
        self._ledger.publish(schema, rows.table(), held=held, obsolete=obsolete)


def _products_to_come(rows: pa.Table, context: Context) -> list[str]:
    drawn = pc.or_(rows[WITH_MAP], pc.and_(rows[UNPROVEN], pa.scalar(context.worst is None)))
    encoded = distinct(rows.filter(present(rows, "budget")), "reconstruction")
    return [*map(maps.map_folder, distinct(rows.filter(drawn), "key")), *map(products.encoded_path, encoded)]
