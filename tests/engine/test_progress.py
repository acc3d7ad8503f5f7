"""What a job without a terminal says while it scores."""

import logging
import re

from kit import dataset, wait_for
from srgauge.engine import progress


def test_a_log_has_a_line_at_the_start_and_then_now_and_then(tmp_path, command, monkeypatch):
    hr, sr = dataset(tmp_path, 3)
    (sr / "001.png").write_bytes(b"broken")
    brief = command("score", hr, sr, "-o", "brief").err
    assert ("scoring 3 pairs" in brief, "a second" in brief) == (True, False)
    monkeypatch.setattr(progress, "_LOG_EVERY", 0)
    assert re.search(r"3 of 3 pairs \(100%\), 1 failed, after .* a second", command("score", hr, sr, "-o", "long").err)


def test_the_rate_and_the_time_left(monkeypatch, caplog):
    clock = iter([0, 29, 30, 59, 600])
    monkeypatch.setattr(progress, "time", type("Clock", (), {"monotonic": lambda: next(clock)}))
    caplog.set_level("INFO", "srgauge")
    meter = progress.Progress(100_000)
    for remaining in (100_000, 100_000, 99_000, 75_000):
        meter.update(remaining=remaining, newly_failed=int(remaining < 100_000))
    assert caplog.messages[1:] == [
        "0 of 100,000 pairs (0%), 0 failed, after 30 s; 0 a second, time left unknown",
        "25,000 of 100,000 pairs (25%), 2 failed, after 10 min; 42 a second, about 30 min left",
    ]


def test_a_long_step_without_a_count_says_what_it_is(caplog, monkeypatch):
    monkeypatch.setattr(progress, "_LOG_EVERY", 0.01)
    monkeypatch.setattr(logging.getLogger("srgauge"), "propagate", True)
    with caplog.at_level(logging.INFO, "srgauge"), progress.busy("listing"):
        wait_for(lambda: len(caplog.messages) > 1)
    assert caplog.messages[1].startswith("still listing, after ")
