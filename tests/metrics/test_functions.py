"""Users' own metrics, and adding metrics to a run."""

import dataclasses
import os
import sys
import threading
from decimal import Decimal

import numpy as np
import pytest
from distributed import Client

import srgauge
from engine.test_clusters import cluster  # noqa: F401 (a fixture)
from kit import dataset, image_pair, program, rows, save
from srgauge import Metric, PairError, RequestError
from srgauge.metrics.measures.mae import MeanAbsoluteError
from srgauge.metrics.psnr_ssim import PsnrSsim

X, Y = image_pair((271, 283, 3))

MODULE = """
import pathlib, srgauge
pathlib.Path(__file__).with_suffix(".imported").touch()
metric = srgauge.Metric("own", lambda x, y: {value}, higher_is_better=False, version={version})
"""


def own(function, **options):
    return Metric("own", function, higher_is_better=False, **options)


def write_module(path, value="abs(x - y).mean() * 255", version=1):
    path.parent.mkdir(exist_ok=True)
    path.write_text(MODULE.format(value=value, version=version))
    return f"{path.stem}:metric"


@pytest.fixture(autouse=True)
def _forget_modules(monkeypatch):
    monkeypatch.setattr(sys, "path", [*sys.path])
    yield
    sys.modules.pop("mine", None)


@pytest.mark.parametrize(
    ("x", "y", "span"), [(X, Y, None), (X.astype("u2") * 257, Y / 255, None), (X / 127.5 - 1, Y / 127.5 - 1, (-1, 1))]
)
@pytest.mark.parametrize("tile", [None, 256])
def test_what_a_function_receives(tmp_path, evaluate, x, y, span, tile):
    mask = np.ones(X.shape[:2], bool)
    mask[260:, 270:] = False

    def keep(x, y):
        with open(tmp_path / "seen.npz", "xb") as file:
            np.savez(file, x, y)
        x[:] = y[:] = 0
        return 7

    options = {"metric": [own(keep), "mae"], "protocol": "sr", "scale": 4, "data_range": span}
    if tile:
        inputs = save(tmp_path / "x.npy", x), save(tmp_path / "y.npy", y[:268, :280])
        (scores,) = rows(evaluate(*inputs, mask=save(tmp_path / "m.npy", mask), tile=tile, **options))
    else:
        scores = srgauge.measure(x, y[:268, :280], mask=mask, **options)
    assert (scores["own"], scores["mae"] > 0) == (7, True)
    for seen, pixels in zip(np.load(tmp_path / "seen.npz").values(), (X, Y), strict=True):
        assert seen.dtype == np.float32
        np.testing.assert_allclose(seen, np.where(mask[:, :, None], pixels / 255, np.nan)[4:264, 4:276], atol=1e-7)


@pytest.mark.parametrize(
    ("function", "words"),
    [
        (lambda x, y: 1 / 0, "own failed .ZeroDivisionError: division by zero"),
        (lambda x, y: sys.exit("no GPU"), "no GPU"),
        (lambda x, y: np.nan, "returned NaN"),
        (lambda x, y: np.inf, "returned inf"),
        (lambda x, y: None, "returned None; make it return one real number"),
        (lambda x, y: "0.5", "returned '0.5'"),
        (lambda x, y: np.complex64(1j), "one real number"),
        (lambda x, y: np.ma.masked, "one real number"),
        (lambda x, y: x - y, r"returned shape \(271, 283, 3\)"),
    ],
)
def test_what_is_no_score(function, words):
    with pytest.raises(PairError, match=words):
        srgauge.measure(X, Y, metric=own(function))


@pytest.mark.parametrize("low", [-1, 280])
def test_a_function_needs_to_know_where_black_is(low):
    x, y, least = X / 127.5 + low, Y / 127.5 + low, own(lambda x, y: x.min())
    with pytest.raises(PairError, match=r"data_range=\(low, high\)"):
        srgauge.measure(x, y, metric=least, data_range=2)
    assert srgauge.measure(x, y, metric=iter([least]), data_range=(low, low + 2))["own"] == 0


def test_any_callable_and_any_number():
    @dataclasses.dataclass
    class Unhashable:
        answer: object

        def __call__(self, x, y):
            return self.answer

    for answer in (2, np.float16(2), np.full((1, 1), 2), Decimal(2)):
        metric = own(Unhashable(answer))
        assert srgauge.measure(X, Y, metric=[metric, metric])["own"] == 2


@pytest.mark.parametrize("name", ["PSNR", "ms-ssim", "mae", "mse", "status", "key", "mean_own", "own_drop", "a b"])
def test_a_name_that_is_taken(tmp_path, evaluate, name):
    with pytest.raises(RequestError, match="name"):
        evaluate(*dataset(tmp_path, 1), metric=Metric(name, max, higher_is_better=True))
    assert not (tmp_path / "run").exists()


def test_two_metrics_cannot_share_a_name():
    with pytest.raises(RequestError, match="already a metric named own"):
        srgauge.measure(X, Y, metric=[own(min), own(max)])


def test_a_failure_costs_only_its_own_row(tmp_path, evaluate):
    hr, sr = dataset(tmp_path, 3)
    save(sr / "001.png", np.zeros((48, 60, 3), np.uint8))
    scored = rows(evaluate(hr, sr, metric=own(lambda x, y: 1 / float(y.max()))))
    assert [row["status"] for row in scored] == ["ok", "error", "ok"]
    assert all(words in scored[1]["error"] for words in ("001.png", "own", "division by zero"))


def test_a_function_that_cannot_travel(tmp_path, evaluate):
    lock = threading.Lock()
    with pytest.raises(RequestError, match="cannot be sent to workers"):
        evaluate(*dataset(tmp_path, 1), metric=own(lambda x, y: lock.locked()))
    assert not (tmp_path / "run").exists()


def test_a_lambda_reaches_worker_processes(tmp_path):
    run = srgauge.evaluate(
        *dataset(tmp_path, 1), tmp_path / "run", metric=own(lambda x, y: os.getpid()), processes=True, workers=1
    )
    assert rows(run)[0]["own"] not in (None, os.getpid())


@pytest.mark.parametrize(
    ("reference", "words"),
    [("absent:metric", "No module named"), ("mine:other", "no attribute"), ("mine:pathlib", "it is a module")],
)
def test_a_metric_that_cannot_be_loaded(tmp_path, command, reference, words):
    write_module(tmp_path / "mine.py")
    done = command("score", *dataset(tmp_path, 1), "-o", "run", "--metric", reference)
    assert (done.code, words in done.err, (tmp_path / "run").exists()) == (2, True, False), done.err


def test_a_module_may_use_pandas_which_the_command_keeps_from_its_libraries(tmp_path):
    weights = 'import pandas, pyarrow\nweight = pyarrow.table(pandas.DataFrame({"w": [7]})).to_pandas()["w"][0]'
    (tmp_path / "mine.py").write_text(weights + MODULE.format(value="weight", version=1))
    done = program("score", *dataset(tmp_path, 1), "-o", "run", "--metric", "mine:metric", cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    assert rows(srgauge.open_run(tmp_path / "run"))[0]["own"] == 7


@pytest.mark.parametrize("name", ["mine", "statistics"])
def test_each_job_gets_the_module_beside_it(tmp_path, client, name):
    dataset(tmp_path, 1)
    for value in (1, 2):
        metric = write_module(tmp_path / f"job{value}/{name}.py", value)
        job = tmp_path / f"job{value}/job.toml"
        job.write_text(f'output = "run"\nreference = "../hr"\nreconstruction = "../sr"\nmetric = ["{metric}"]')
        assert rows(srgauge.run_job(job, client=client).run)[0]["own"] == value


@pytest.mark.parametrize("folder", [".", "elsewhere"])
def test_the_command_imports_a_module_only_to_score(tmp_path, command, monkeypatch, folder):
    metric, imported = write_module(tmp_path / folder / "mine.py"), tmp_path / folder / "mine.imported"
    environment = os.environ | {"PYTHONPATH": str(tmp_path / "elsewhere"), "PYTHONSAFEPATH": "1"}
    options = ["--metric", metric, "--metric", "mae", "--maps", "none", "--tile", 256]
    done = program("score", *dataset(tmp_path, 2, shape=X.shape), "-o", "run", *options, env=environment)
    assert done.returncode == 0, done.stderr
    imported.unlink()
    monkeypatch.syspath_prepend(tmp_path / folder)
    assert all(row["own"] == pytest.approx(row["mae"]) for row in rows(srgauge.open_run("run")))
    for words in (
        "summary run",
        "accept run base.parquet",
        "check run --baseline base.parquet --max-own 99 --history history.parquet",
        "report run -o page.html --baseline base.parquet --history history.parquet",
        "map run 000 -o map.png",
    ):
        assert command(*words.split()).code == 0, words
    assert not imported.exists()


def test_workers_that_lack_the_module_or_have_another(tmp_path, cluster, command, monkeypatch):  # noqa: F811
    monkeypatch.syspath_prepend(tmp_path / "here")
    metric, dask = write_module(tmp_path / "here/mine.py"), cluster()
    dask.worker(os.environ | {"PYTHONPATH": str(tmp_path / "there")})
    (tmp_path / "there").mkdir()
    arguments = ["score", *dataset(tmp_path), "-o", "run", "--scheduler", dask.address, "--metric", metric]
    done = command(*arguments)
    assert (done.code, "a worker cannot import the metric own" in done.err) == (3, True), done.err
    with (
        Client(dask.address, set_as_default=False) as client,
        pytest.raises(srgauge.Interrupted, match="cannot import"),
    ):
        srgauge.evaluate(*arguments[1:3], "python", metric=own(write_module), client=client)
    write_module(tmp_path / "there/mine.py", version=2)
    done = command(*arguments)
    assert (done.code, "a worker has version 2" in done.err) == (3, True), done.err


@pytest.fixture
def computed(monkeypatch):
    """Call it for the built-in measures that have run since it was last called."""
    names = []
    for kind in (PsnrSsim, MeanAbsoluteError):
        monkeypatch.setattr(
            kind, "sums", lambda self, *rest, plain=kind.sums: names.append(self.name) or plain(self, *rest)
        )

    def since():
        found = set(names)
        names.clear()
        return found

    return since


@pytest.mark.parametrize("options", [{}, {"maps": "worst:1"}, {"tile": 256, "data_range": "reference"}])
def test_only_what_a_run_lacks_is_computed(tmp_path, evaluate, computed, options):
    for name in "ab":
        save(tmp_path / f"hr/{name}.npy", X)
        save(tmp_path / f"sr/{name}.npy", Y)

    def update(*metrics):
        return rows(evaluate(tmp_path / "hr", tmp_path / "sr", metric=metrics, **options))

    def maps():
        return {path: path.stat().st_ctime_ns for path in (tmp_path / "run/maps.zarr").glob("*/*/**/*")}

    def kept(scored):
        return [{name: row[name] for name in first[0] if name != "measures"} for row in scored]

    first, drawn = update(), maps()
    assert (computed(), bool(drawn)) == ({"psnr"}, True)
    assert update("mae")[0]["mae"] == pytest.approx(np.abs(X - Y.astype(float)).mean())
    assert computed() == {"mae"}
    for _ in range(2):
        assert {row["status"] for row in update("mae", own(lambda x, y: 1 / 0))} == {"error"}
    assert update("mae", own(lambda x, y: 1))[0]["own"] == 1
    assert update("mae", own(lambda x, y: 2))[0]["own"] == 1
    last = update("mae", own(lambda x, y: 2, version=2))
    assert (last[0]["own"], last[0]["mae"] > 0) == (2, True)
    assert (computed(), maps(), kept(last)) == (set(), drawn, kept(first))
