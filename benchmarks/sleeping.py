"""Preloaded by the workers of the simulation in ``clusters.py``. Each scores one pair, and then only sleeps.

All that a worker does for a pair is within the time slept. Hundreds of them share this machine's cores with the
driver, so they do as little as they can besides.
"""

import time

import numpy as np
import pyarrow as pa

from srgauge.engine import tasks
from srgauge.engine.batches import Batch
from srgauge.engine.work import Outcome

SECONDS_A_PAIR = 0.04
_PAIRS_A_SLEEP = 25


def dask_setup(worker):
    score_rows, finished, model, worker.spans = tasks.score_rows, Batch.finished, {}, []

    def learn(context, batch):
        """The columns that scoring fills."""
        first = batch.only(batch.numbers[:1])
        after = finished(first, {one.number: one.answer for one in score_rows(context, first)})
        model["filled"] = after.select([name for name in after.column_names if after[name] != first.rows[name]])

    def sleep_through(context, batch):
        if not model:
            learn(context, batch)
        start = time.time()
        try:
            for count, number in enumerate(batch.numbers, 1):
                if count % _PAIRS_A_SLEEP == 1 or count == len(batch):
                    time.sleep(max(0, start + count * SECONDS_A_PAIR - time.time()))
                yield Outcome(number, [])
        finally:
            worker.spans.append((start, time.time()))

    def as_the_first(batch, answers):
        """Every pair gets the results of the first, so that rows have their real size."""
        rows = batch.only(answers).rows
        columns = dict(zip(rows.column_names, rows.columns, strict=True))
        filled = model["filled"].take(np.zeros(len(rows), int))
        columns.update(zip(filled.column_names, filled.columns, strict=True))
        return pa.Table.from_arrays(list(columns.values()), schema=rows.schema)

    tasks.score_rows, Batch.finished = sleep_through, as_the_first
    worker.periodic_callbacks.pop("profile").stop()  # Dask would sample every thread each 10 ms
