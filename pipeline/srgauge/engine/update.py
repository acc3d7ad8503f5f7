"""Bring a run up to date: the main job."""

import contextlib
import logging
import time
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any

from tqdm import tqdm

from srgauge.core.errors import Interrupted, StorageError
from srgauge.engine.channel import Channel
from srgauge.engine.dispatch import Dispatcher
from srgauge.engine.request import Request
from srgauge.engine.rows import Rows
from srgauge.engine.work import Context
from srgauge.runs import maps, tables
from srgauge.runs.lease import Lease
from srgauge.runs.ledger import LOCK, Ledger, read_record
from srgauge.runs.results import Result
from srgauge.storage import files

log = logging.getLogger("srgauge")

_COMMIT_EVERY = 0.6
_BAR = "{l_bar}{bar}| {n:.0f}/{total} [{elapsed}<{remaining}, {rate_fmt}]"


def update(request: Request) -> Any:
    """Score what is new, changed or failed, drop what is gone, and publish the table, which is returned."""
    # A request for a new run is tested before its folder is made.
    rows = None if read_record(request.run) else Rows(request)
    with _holding(request.run) as (lease, ledger), contextlib.ExitStack() as connection:
        record = read_record(request.run)
        if record and not request.overwrite and not request.extends(record):
            # This is the run's own command. If it fails from here on, the old table must not pass for new.
            ledger.mark_unfinished()
        rows = rows or Rows(request)
        if not request.overwrite:
            rows.restore(ledger.committed(), ledger.stored_maps())
        items = rows.to_do()
        if record and not request.overwrite:
            log.info("updating %s: %s of %s pairs to score", request.run, f"{len(items):,}", f"{len(rows.pairs):,}")
        client = (
            connection.enter_context(request.cluster.connect(sum(item.weight for item in items))) if items else None
        )
        try:
            _begin(request, rows, ledger)
            if items:
                channel = connection.enter_context(contextlib.closing(Channel(client, request.cluster.wait)))
                context = Context(request.settings, request.run, ledger.scratch, request.tile)
                while items:  # a second round stores the worst maps, once it is known which those are
                    _score(Dispatcher(channel, context, items), len(items), rows, ledger)
                    items = rows.to_do()
            return _publish(request, rows, lease, ledger)
        except (StorageError, Interrupted) as error:
            raise Interrupted(f"{error}. Finished pairs are stored, and the same command resumes the run") from None


@contextlib.contextmanager
def _holding(run: str) -> Iterator[tuple[Lease, Ledger]]:
    lease, is_new = Lease(files.join(run, LOCK)), files.find(run) is None
    abandoned = lease.acquire()
    ledger = Ledger(run, lease.token)
    try:
        if abandoned:
            ledger.mark_unfinished()
        yield lease, ledger
    finally:
        lease.release()
        with contextlib.suppress(StorageError):
            if is_new and not files.children(run):
                files.remove(run)


def _begin(request: Request, rows: Rows, ledger: Ledger) -> None:
    ledger.mark_unfinished()
    if request.overwrite:
        ledger.discard_results()
    ledger.begin(request.record())
    ledger.sweep(rows.mapped, [] if request.overwrite else None)  # half-written maps; this also frees a full disk
    if request.worst != 0:
        maps.create_root(request.run, ledger.scratch)


def _score(dispatcher: Dispatcher, total: int, rows: Rows, ledger: Ledger) -> None:
    waiting: list[Result] = []
    due = time.monotonic() + _COMMIT_EVERY
    with tqdm(total=total, unit="pair", bar_format=_BAR, disable=None, leave=False) as progress:
        try:
            for finished in dispatcher:
                for results in finished:
                    waiting += results
                progress.update(total - dispatcher.remaining - progress.n)
                if waiting and time.monotonic() >= due:
                    due = time.monotonic() + _COMMIT_EVERY
                    rows.add(ledger.commit(waiting))
                    waiting = []
        finally:  # on Ctrl-C or a lost cluster too
            if waiting:
                rows.add(ledger.commit(waiting))


def _publish(request: Request, rows: Rows, lease: Lease, ledger: Ledger) -> Any:
    table = tables.with_settings(rows.table(), request.settings, datetime.now(UTC).isoformat(timespec="seconds"))
    lease.verify()
    ledger.publish(table)
    encoded = [files.basename(pair.reconstruction.url) for pair in rows.pairs if pair.budget and pair.reconstruction]
    ledger.sweep(rows.wanted_maps(), encoded)
    ledger.finish()
    return table
