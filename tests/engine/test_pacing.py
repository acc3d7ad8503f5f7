"""The sizes of tasks, and the judgement of workers, from made-up timings."""

import pytest

from srgauge.engine.dask.roster import Roster
from srgauge.engine.pacing import Pace, Timing

WEIGHT, PLENTY = 100_000, 10**15


def taught(*, seconds_a_pair, latency=0.0):
    pace, first = Pace(), latency + seconds_a_pair
    timing = Timing(seconds=latency + 10 * seconds_a_pair, first=first, first_idle=latency)
    pace.learn_batch(timing, pairs=10, weight=10 * WEIGHT)
    return pace


def pairs_a_batch(pace, slots, weight_left=PLENTY):
    size = pace.batch_size(slots=slots, weight_left=weight_left)
    return min(size.weight / WEIGHT, size.most_items)


def test_tasks_lengthen_with_the_workers_and_rows_come_promptly_up_to_32():
    pace = taught(seconds_a_pair=0.1)
    assert [pairs_a_batch(pace, slots) for slots in (2, 32, 128, 512)] == pytest.approx([5, 5, 20, 80])
    assert [pace.allowance(slots).share_every for slots in (2, 32, 128, 4096)] == pytest.approx([0.6, 0.6, 2.4, 12])


def test_the_first_batches_are_staggered():
    pace = Pace()
    sizes = [pairs_a_batch(pace, 512) for _ in range(1024)]
    assert (sizes[0], sizes[255], set(sizes[511:])) == (25, 62, {98})


def test_one_timing_is_enough_to_amortise_a_stores_latency():
    pace = taught(seconds_a_pair=0.002, latency=0.05)
    assert pairs_a_batch(pace, 2) * 0.002 == pytest.approx(20 * 0.05)
    assert pairs_a_batch(pace, 2, weight_left=WEIGHT) * 0.002 == pytest.approx(5 * 0.05)
    assert pace.allowance(2).share_every == 0.6


def test_a_metric_that_waits_for_every_pair_is_not_taken_for_latency():
    pace = Pace()
    pace.learn_batch(Timing(seconds=1, first=0.1, first_idle=0.1), pairs=10, weight=10 * WEIGHT)
    assert pairs_a_batch(pace, 2) == pytest.approx(5)


@pytest.mark.parametrize("slots", [1, 30, 512, 5000])
def test_every_slot_is_filled_with_about_100_000_pairs_in_flight_at_most(slots):
    pace, tasks, pairs = taught(seconds_a_pair=1e-5), 0, 0
    while pace.has_room(slots=slots, tasks=tasks, pairs=pairs):
        tasks, pairs = tasks + 1, pairs + pairs_a_batch(pace, slots)
    assert (tasks > 1.5 * slots, pairs <= 102_000) == (True, True)


def test_slow_pairs_ask_for_no_more_than_a_thread_each():
    assert taught(seconds_a_pair=0.1).seconds_for(weight=30 * WEIGHT, tiles=0) == pytest.approx(3)
    assert taught(seconds_a_pair=60).seconds_for(weight=30 * WEIGHT, tiles=0) == pytest.approx(30 * 5)


def described(*, host="a", seen=0, status="running", executing=0):
    metrics = {"task_counts": {"executing": executing}}
    return {"host": host, "nthreads": 2, "status": status, "last_seen": seen, "metrics": metrics}


def test_a_worker_is_overdue_when_silent_or_when_paused_with_nothing_running():
    roster, overdue = Roster(20), {}
    for second in range(30):
        workers = {
            "sound": described(seen=second),
            "silent": described(),
            "paused": described(seen=second, status="paused"),
            "finishing": described(seen=second, status="paused", executing=1),
        }
        for address, fault in roster.update(workers, seconds=1).overdue.items():
            overdue[address] = second, fault
            roster.lose(address, fault)
    assert (overdue, roster.slots) == ({"silent": (20, "silent"), "paused": (20, "paused")}, 4)
    assert roster.choose(None) == ["sound", "finishing"]
    changes = roster.update({"silent": described(seen=31)}, seconds=1)
    assert (changes.back, changes.left, roster.slots) == (["silent"], ["finishing", "paused", "sound"], 2)


def test_a_stalled_pair_goes_to_another_machine_or_else_another_worker():
    roster = Roster(20)
    roster.update({"a1": described(), "a2": described(), "b1": described(host="b")}, seconds=0)
    assert (roster.choose(None), roster.choose("a1")) == (None, ["b1"])
    roster.update({"a1": described(), "a2": described()}, seconds=0)
    assert roster.choose("a1") == ["a2"]
