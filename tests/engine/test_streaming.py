"""A run of very many pairs is worked on a few rows at a time, and comes out the same."""

import contextlib
import shutil
from unittest import mock

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import srgauge
from kit import dataset, image_pair, program, rows, save, with_hook
from srgauge.datasets import inventory
from srgauge.storage import files, spool

METHODS = ("out/a", 6), ("out/b", 9)
OPTIONS = {"protocol": ["standard", "skimage", "matlab"]}


@contextlib.contextmanager
def as_if_many():
    with (
        mock.patch.object(inventory, "FEW", 0),
        mock.patch.object(spool, "ROWS", 5),
        mock.patch.object(files, "PAGE", 4),
    ):
        yield


@pytest.mark.parametrize("maps", ["all", "worst:2"])
@pytest.mark.parametrize("given", ["template", "manifest"])
def test_a_life_in_small_pieces(tmp_path, evaluate, given, maps):
    hr, a, b = dataset(tmp_path, 9, METHODS, shape=(20, 20, 3))
    pairs = [(number, method) for number in range(9) for method in "ab"]
    manifest = {
        "reference": [f"hr/00{number}.png" for number, _ in pairs],
        "reconstruction": [f"out/{method}/00{number}.png" for number, method in pairs],
        "iso": [number if number > 6 else None for number, _ in pairs],
    }
    pq.write_table(pa.table(manifest), tmp_path / "pairs.parquet")
    inputs = (hr, tmp_path / "out/{method}") if given == "template" else (None, None)
    options = OPTIONS | {"maps": maps, "manifest": tmp_path / "pairs.parquet" if given == "manifest" else None}

    def both(**more):
        whole = evaluate(*inputs, "whole", **options | more)
        with as_if_many():
            pieces = evaluate(*inputs, "pieces", **options | more)
        assert (pieces.scores.schema, rows(pieces), pieces.unscored) == (
            whole.scores.schema,
            rows(whole),
            whole.unscored,
        )
        stored = [
            {path.relative_to(run.folder) for path in tmp_path.glob(f"{run.name}/**/*")} for run in (pieces, whole)
        ]
        assert stored[0] == stored[1]
        return pieces

    assert both().complete
    save(a / "003.png", image_pair((20, 20, 3), seed=3, noise=40)[1])
    (a / "004.png").write_bytes(b"broken")
    (b / "005.png").touch()
    shutil.move(hr / "006.png", tmp_path)
    assert len(both().failures) == 9
    shutil.move(tmp_path / "006.png", hr)
    assert len(both(metric="mae").failures) == 3
    (hr / "004.png").unlink()
    assert len(both(prune=True).failures) == (6 if given == "manifest" else 0)


def test_twins_and_relabelled_files_are_found_across_pieces(tmp_path, evaluate):
    hr, a, b = dataset(tmp_path, 8, METHODS, shape=(20, 20))
    with as_if_many():
        with pytest.raises(srgauge.RequestError, match="would both be the row 'same 000'"):
            evaluate(hr, [a, b], method=["same", "same"])
        evaluate(hr, {"old": a})
        assert evaluate(hr, {"new": a}).scores["method"].to_pylist() == ["new"] * 8


MANY = """
import os
from srgauge.datasets import inventory, splitting
from srgauge.storage import spool
inventory.FEW, spool.ROWS, plain = 0, 6, splitting.pair_files
def logged(*arguments, **options):
    with open({log!r}, "a") as log:
        log.write(f"{{os.getpid()}}\\n")
    if len(open({log!r}).read().split()) == 2:
        os._exit(1)
    return plain(*arguments, **options)
splitting.pair_files = logged
with open({log!r} + ".first", "a") as log:
    log.write(f"{{os.getpid()}}\\n")
"""


def test_the_workers_pair_the_files_and_one_may_die_of_it(tmp_path, evaluate):
    folders, log = dataset(tmp_path, 12, shape=(20, 20)), tmp_path / "log"
    hook = with_hook(tmp_path / "hook", MANY.format(log=str(log)))
    assert program("score", *folders, "-o", tmp_path / "many", "--workers", 1, env=hook).returncode == 0
    driver = (tmp_path / "log.first").read_text().split()[0]
    assert len(set(log.read_text().split()) - {driver}) == len(set(log.read_text().split())) == 2
    assert rows(srgauge.open_run(tmp_path / "many")) == rows(evaluate(*folders))
