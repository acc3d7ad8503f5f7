"""Bring a run up to date: the main job."""

import contextlib
import logging
import shutil
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from datetime import UTC, datetime

import pyarrow as pa

from srgauge.core.errors import Interrupted, RequestError, SrgaugeError, StorageError
from srgauge.core.run_folder import ENCODED, LOCK, MAPS, UNFINISHED
from srgauge.engine.dask.channel import Channel
from srgauge.engine.dispatch import Dispatcher
from srgauge.engine.progress import Progress
from srgauge.engine.request import Request, known_locations
from srgauge.engine.rows import Rows
from srgauge.engine.work import Context, Item, Result
from srgauge.runs import maps
from srgauge.runs.columns import equals
from srgauge.runs.folder import read_record, refuse_foreign_work
from srgauge.runs.lease import Lease, this_machine
from srgauge.runs.ledger import Ledger, products_of
from srgauge.runs.metadata import Metadata
from srgauge.runs.schema import table_schema
from srgauge.storage import files

log = logging.getLogger("srgauge")

_COMMIT_EVERY = 0.6
_NEARLY_FULL = 1 << 20


def update(request: Request) -> pa.Table:
    """Score what is new, changed or failed, and publish the table, which is returned."""
    # A request for a new run is tested before its folder is made.
    rows = None if read_record(request.run) else Rows(request)
    refuse_foreign_work(request.run)
    with _holding(request.run) as (lease, ledger):
        try:
            return _Update(request, lease, ledger).carry_out(rows)
        except Interrupted as error:
            is_full = isinstance(error, _DiskFull) or _is_nearly_full(request.run)
            if not (is_full and request.worst is not None and _remove_maps(lease, ledger)):
                raise
        log.warning("the disk is full, so the maps that %s had were removed first", request.run)
        return _Update(request, lease, ledger).carry_out(None)


class _DiskFull(Interrupted):
    pass


def _is_nearly_full(run: str) -> bool:
    """Workers that cannot start or write do not always say that this is why."""
    with contextlib.suppress(OSError):
        return files.is_local(run) and shutil.disk_usage(run).free < _NEARLY_FULL
    return False


@contextlib.contextmanager
def _holding(run: str) -> Iterator[tuple[Lease, Ledger]]:
    lease, is_new = Lease(files.join(run, LOCK)), files.find(run) is None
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


def _remove_maps(lease: Lease, ledger: Ledger) -> bool:
    """Maps usually go only once no table names them. On a full disk they must make room for that table."""
    lease.verify()
    products = products_of(ledger.recorded(table_schema(), may_be_damaged=True)) | ledger.listed_products()
    drawn = [path for path in products if path.startswith(MAPS)]
    ledger.remove_products(drawn)
    return bool(drawn)


class _Update:
    """One attempt, under the run's lease."""

    def __init__(self, request: Request, lease: Lease, ledger: Ledger) -> None:
        self._request, self._lease, self._ledger = request, lease, ledger
        self._products: set[str] = set()  # all that the run has written, or may have

    def carry_out(self, rows: Rows | None) -> pa.Table:
        request, ledger = self._request, self._ledger
        record = read_record(request.run)
        if record and not request.overwrite and request.changes(record) and not ledger.has_scores():
            self._request = request = replace(request, overwrite=True)  # as when every pair asked for an option
        resumes = record is not None and not request.overwrite
        if record and request.repeats(record):
            ledger.mark_unfinished()  # if it fails from here on, the old table must not pass for new
        if record and resumes:
            request.require_fit(record)
        rows = rows or Rows(request, known_locations(record) if record and resumes else ())
        recorded = ledger.recorded(rows.schema, may_be_damaged=request.overwrite)
        if resumes:
            rows.restore(recorded)
        if not rows.pairs and not rows.vanished:
            raise RequestError(f"no pair is left, so {request.run} would be empty; check the inputs, or delete it")
        items = rows.to_do()
        if resumes:
            log.info("updating %s: %s of %s pairs to score", request.run, f"{len(items):,}", f"{len(rows.pairs):,}")
        if record:
            ledger.mark_unfinished()
        with contextlib.ExitStack() as connection:
            connecting = request.cluster.connect(sum(item.weight for item in items))
            # A mistyped scheduler must cost no results, but an embedded cluster may need the room that they take.
            is_remote = request.cluster.scheduler or request.cluster.scheduler_file
            client = connection.enter_context(connecting) if items and is_remote else None
            try:
                self._begin(rows, recorded)
                del recorded
                if items:
                    client = client or connection.enter_context(connecting)
                    channel = connection.enter_context(contextlib.closing(Channel(client, request.cluster.wait)))
                    while items:  # a second round stores the worst maps, once it is known which those are
                        self._score(channel, items, rows)
                        items = rows.to_do()
                return self._publish(rows)
            except (StorageError, Interrupted) as error:
                kind = _DiskFull if isinstance(error, StorageError) and error.full else Interrupted
                raise kind(f"{error}. Finished pairs are stored, and the same command resumes the run") from None

    def _begin(self, rows: Rows, recorded: pa.Table) -> None:
        """What can be removed goes before anything is written, in case the disk is full."""
        request, ledger = self._request, self._ledger
        ledger.mark_unfinished()
        ledger.shut_out_earlier_commands()
        self._products = (products_of(recorded) | ledger.listed_products()) - _inputs_within(request.run, rows)
        if request.overwrite:
            ledger.discard_results(self._products)
            self._products, recorded = set(), recorded.slice(0, 0)
        else:
            ledger.remove_products(self._products - products_of(recorded.filter(equals(recorded, "status", "ok"))))
        ledger.begin(request.record(), newcomers=rows.newcomers(recorded))
        if request.worst != 0:
            maps.create_root(request.run, ledger.scratch)

    def _score(self, channel: Channel, items: Sequence[Item], rows: Rows) -> None:
        request, ledger = self._request, self._ledger
        planned = _products_to_come(items)
        ledger.list_products(planned)
        self._products |= planned
        context = Context(
            settings=request.settings,
            measures=request.measures,
            run=request.run,
            scratch=ledger.scratch,
            tile=request.tile,
            machine=this_machine(),
        )
        dispatcher = Dispatcher(channel, context, items)
        waiting: list[Result] = []
        commit: Future[None] | None = None
        due = time.monotonic() + _COMMIT_EVERY
        progress = Progress(len(items))
        # A commit waits for the disk, and workers must not.
        with contextlib.closing(progress), ThreadPoolExecutor(1) as writer:
            try:
                for finished in dispatcher:
                    waiting += finished
                    failed = {result.item for result in finished if result.error is not None}
                    progress.update(remaining=dispatcher.remaining, newly_failed=len(failed))
                    if waiting and time.monotonic() >= due and (commit is None or commit.done()):
                        if commit:
                            commit.result()
                        due, table, waiting = time.monotonic() + _COMMIT_EVERY, rows.accept(waiting), []
                        commit = writer.submit(ledger.commit, table)
            finally:  # on Ctrl-C or a lost cluster too
                if commit:
                    commit.result()
                if waiting:
                    ledger.commit(rows.accept(waiting))

    def _publish(self, rows: Rows) -> pa.Table:
        request, table = self._request, rows.table()
        metadata = Metadata(
            finished=datetime.now(UTC).isoformat(timespec="seconds"),
            settings=request.settings,
            metrics=request.metrics,
            unscored=rows.unscored,
        )
        table, held = metadata.attach(table), rows.held(table)
        self._lease.verify()
        self._ledger.publish(table, held=held, obsolete=self._products - products_of(table) - products_of(held))
        return table


def _products_to_come(items: Sequence[Item]) -> set[str]:
    drawn = {maps.map_folder(row.key) for item in items for row in item.rows if row.with_map}
    sources = (item.pair.reconstruction for item in items)
    return drawn | {f"{ENCODED}/{files.basename(source.url)}" for source in sources if source and source.budget}


def _inputs_within(run: str, rows: Rows) -> set[str]:
    """Encoded files that the user now gives as inputs. They are the user's from then on."""
    folder = files.join(run, ENCODED)
    if files.find(folder) is None:
        return set()
    sources = {source for pair in rows.pairs for source in (pair.reference, pair.reconstruction, pair.mask) if source}
    given = [source.url for source in sources if not source.derived]
    inside = {parent for parent in set(map(files.parent, given)) if files.same_file(parent, folder)}
    return {f"{ENCODED}/{files.basename(url)}" for url in given if files.parent(url) in inside}
