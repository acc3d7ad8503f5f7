"""Preloaded by the workers of the simulation in ``clusters.py``. Each scores one pair, and then only sleeps."""

import time

from srgauge.engine import tasks

SECONDS_A_PAIR = 0.04
_AT_ONCE = 25  # waking every thread for every pair would take the processor from the driver


def dask_setup(worker):
    score_batch, models, worker.spans = tasks.score_batch, [], []

    def sleep_through(context, items):
        """Every pair gets the columns of the first, so that rows have their real size."""
        if not models:
            models.extend(score_batch(context, items[:1]))
        start, model = time.time(), models[0]
        try:
            for count, item in enumerate(items, 1):
                if count % _AT_ONCE == 1 or count == len(items):
                    time.sleep(max(0, start + count * SECONDS_A_PAIR - time.time()))
                results = [one._replace(item=item.number, columns=dict(one.columns)) for one in model.answer]
                yield model._replace(number=item.number, answer=results)
        finally:
            worker.spans.append((start, time.time()))

    tasks.score_batch = sleep_through
    worker.periodic_callbacks.pop("profile").stop()  # likewise, Dask would sample every thread each 10 ms
