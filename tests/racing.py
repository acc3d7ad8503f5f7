"""Processes that race for a lease."""

import json
import subprocess
import sys

from srgauge.runs import lease
from srgauge.storage import files

_RACER = """
import random, sys, time
from srgauge.runs.lease import Busy
from srgauge.runs.lease import Lease
def dawdle(event, details):  # as on a busy machine, any step may come late
    if event in ("open", "os.rename", "os.remove") and str(details[0]).startswith(sys.argv[1]):
        time.sleep(random.choice([0, 0, 0.03]))
sys.addaudithook(dawdle)
while url := sys.stdin.readline().strip():
    lease = Lease(url)
    try:
        print("took over" if lease.acquire() else "took", flush=True)
    except Busy:
        lease = print("refused", flush=True)
    sys.stdin.readline()
    if lease:
        lease.verify()
        lease.release()
    print("done", flush=True)
"""


def abandon(url):
    """Leave the lock that release 0.1.0 leaves when it is killed."""
    with subprocess.Popen(["true"]) as dead:
        record = {"machine": lease.this_machine(), "pid": dead.pid, "started": 0.0, "token": "a", "beat": "b"}
    files.write(url, json.dumps(record).encode())


def race(spawn, folder, *, racers, rounds, stale):
    """For each round, what those who were not refused say. A winner holds on until all have tried."""
    processes = [
        spawn(sys.executable, "-c", _RACER, folder, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        for _ in range(racers)
    ]

    def tell_all(line):
        for process in processes:
            print(line, file=process.stdin, flush=True)
        return [process.stdout.readline().strip() for process in processes]

    winners = []
    for _ in range(rounds):
        if stale:
            abandon(f"{folder}/lock")
        winners.append([answer for answer in tell_all(f"{folder}/lock") if answer != "refused"])
        assert set(tell_all("release")) == {"done"}
    return winners
