"""The images and the map behind a row, but only if its input files still give that row."""

import math
import tempfile
from dataclasses import replace
from functools import cached_property
from typing import Any

from srgauge.analysis.run import Row, Run
from srgauge.core.errors import RequestError
from srgauge.datasets.listing import as_image
from srgauge.datasets.pairs import Pair
from srgauge.engine.scoring import Images, Scorer
from srgauge.engine.tasks import score_batch
from srgauge.engine.work import Context, Item, Wanted, row_keys, settings_digest
from srgauge.images.formats.zarrs import open_node
from srgauge.metrics.comparison import Comparison
from srgauge.storage import files
from srgauge.storage.files import File


class Evidence:
    """Looks behind one scored row. A map that has to be computed lives on disk until ``close``."""

    def __init__(self, run: Run, row: Row, component: str = "ssim") -> None:
        if row["ssim"] is None:
            raise RequestError(f"{row['name']} has no map: {row['error'] or 'it is smaller than the window'}")
        self._run, self._row, self._component = run, row, component
        self._protocol = run.settings.protocol(row["protocol"])
        self._folder = tempfile.TemporaryDirectory()
        settings = replace(run.settings, protocols=(self._protocol,), components=component != "ssim")
        self._context = Context(settings, self._folder.name, self._folder.name)

    def close(self) -> None:
        self._folder.cleanup()

    def map(self) -> Any:
        """A ``zarr.Array``: the stored map, or one computed from the inputs."""
        stored = self._run.stored_map(self._row, self._component)
        return self._recomputed if stored is None else stored

    def images(self) -> tuple[Images, Comparison]:
        """The open images, and how they were compared."""
        digest = settings_digest(self._run.settings, self._protocol)
        if row_keys(self._item.pair, [digest]) != [self._row["key"]]:
            _ = self._recomputed  # touched or copied files may still hold the same pixels
        scorer = Scorer(self._context)
        images = scorer.open(self._item.pair)
        comparison = scorer.plan(self._item, images).comparisons[0]
        if isinstance(comparison, str):
            raise RequestError(comparison)
        return images, comparison

    @cached_property
    def _item(self) -> Item:
        row = self._row
        budget = (row["method"].rpartition("@")[0], row["budget"]) if row["budget"] else None
        found = (
            _existing(row["reference"]),
            _existing(row["reconstruction"]),
            row["mask"] and _existing(row["mask"]),
        )
        pair = Pair(row["dataset"], row["method"], row["scale"], row["group"], row["name"], *found, budget=budget)
        return Item(0, pair, (Wanted(0, row["key"], True),))

    @cached_property
    def _recomputed(self) -> Any:
        files.write(files.join(self._folder.name, "open"), b"")
        (outcome,) = score_batch(self._context, [self._item], may_split=False)
        assert isinstance(outcome.answer, list)
        result, row = outcome.answer[0], self._row
        if not (
            result.mse is not None
            and result.ssim is not None
            and (result.reference_hash, result.mask_hash) == (row["reference_hash"], row["mask_hash"])
            and math.isclose(result.mse, row["mse"], rel_tol=1e-11)
            and abs(result.ssim - row["ssim"]) < 1e-6
        ):
            raise RequestError(
                f"the files of {row['name']} have changed since {self._run.name} scored them; score again"
            )
        return open_node(files.join(self._folder.name, f"{files.parent(str(result.map))}/{self._component}"))


def _existing(url: str) -> File:
    found = files.find(url)
    image = found and as_image(found)
    if not image:
        raise RequestError(f"{url} no longer exists; restore it, or score again")
    return image
