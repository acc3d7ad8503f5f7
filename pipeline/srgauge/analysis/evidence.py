"""The images and the map behind a row, but only if its input files still give that row."""

import math
import tempfile
from dataclasses import replace
from functools import cached_property

from srgauge.core.errors import RequestError
from srgauge.core.identity import BICUBIC
from srgauge.core.quantities import DataRange
from srgauge.datasets.pairs import Pair
from srgauge.engine.scoring import Readers, Scorer
from srgauge.engine.tasks import score_batch
from srgauge.engine.work import Context, Item, RowRequest
from srgauge.images.bicubic import Bicubic
from srgauge.images.encoders import Encoding
from srgauge.images.formats.zarrs import ZarrArray, open_array
from srgauge.images.sources import ImageFile, ImageSource
from srgauge.metrics.comparison import Comparison
from srgauge.metrics.psnr_ssim import PsnrSsim
from srgauge.runs import maps
from srgauge.runs.columns import Row
from srgauge.runs.keys import row_keys, settings_digest
from srgauge.runs.stored import StoredRun, settings_of, stored_map
from srgauge.storage import files
from srgauge.storage.text import location_of

_KEY = "recomputed"


class Evidence:
    """Looks behind one scored row. A map that has to be computed lives on disk until ``close``."""

    def __init__(self, run: StoredRun, row: Row, component: str = "ssim") -> None:
        if row["ssim"] is None:
            raise RequestError(f"{row['name']} has no map: {row['error'] or 'it is smaller than the window'}")
        self._run, self._row, self._component = run, row, component
        self._protocol = settings_of(run).protocol(row["protocol"])
        self._folder = tempfile.TemporaryDirectory()
        settings = replace(settings_of(run), protocols=(self._protocol,), components=component != "ssim")
        folder = self._folder.name
        self._context = Context(settings=settings, measures=(PsnrSsim(),), run=folder, scratch=folder)

    def close(self) -> None:
        self._folder.cleanup()

    def map(self) -> ZarrArray:
        """The stored map, or one computed from the inputs."""
        stored = stored_map(self._run, self._row, self._component)
        return self._recomputed if stored is None else stored

    def images(self) -> tuple[Readers, Comparison]:
        """The open images, and how they were compared."""
        digest = settings_digest(settings_of(self._run), self._protocol)
        if row_keys(self._item.pair, [digest]) != [self._row["key"]]:
            _ = self._recomputed  # touched or copied files may still hold the same pixels
        scorer = Scorer(self._context)
        readers = scorer.open(self._item.pair)
        comparison = scorer.plan(self._item, readers).comparisons[0]
        if isinstance(comparison, str):
            raise RequestError(comparison)
        return readers, comparison.with_maximum(self._row["data_range"])

    @cached_property
    def _item(self) -> Item:
        row, given = self._row, self._row["given_range"]
        if row["reference"] is None:
            raise RequestError(f"{row['name']} was scored from arrays, so there are no files to look at")
        pair = Pair(
            dataset=row["dataset"],
            method=row["method"],
            scale=row["scale"],
            group=row["group"],
            name=row["name"],
            reference=_existing(row["reference"]),
            reconstruction=_reconstruction(row),
            mask=_existing(row["mask"]) if row["mask"] else None,
            data_range=DataRange.parse(given) if given else None,
        )
        return Item(0, pair, (RowRequest(key=_KEY, protocol=0, measures=(0,), with_map=True),))

    @cached_property
    def _recomputed(self) -> ZarrArray:
        files.write(files.join(self._folder.name, "open"), b"")
        (outcome,) = score_batch(self._context, [self._item], may_split=False)
        assert isinstance(outcome.answer, list)
        (result,), row = outcome.answer, self._row
        now: Row = dict(result.columns)
        if not (
            now.get("ssim") is not None
            and (now["reference_hash"], now["mask_hash"]) == (row["reference_hash"], row["mask_hash"])
            and math.isclose(now["mse"], row["mse"], rel_tol=1e-11)
            and abs(now["ssim"] - row["ssim"]) < 1e-6
        ):
            raise RequestError(
                f"the files of {row['name']}, or the rules for reading them, have changed since {self._run.name} "
                "scored them; score again"
            )
        return open_array(files.join(self._folder.name, f"{maps.map_folder(_KEY)}/{self._component}"))


def _reconstruction(row: Row) -> ImageSource:
    if row["reconstruction_codec"] == BICUBIC:
        return Bicubic(row["scale"])
    file = _existing(row["reconstruction"])
    return Encoding(file.url, row["method"].rpartition("@")[0], row["budget"]) if row["budget"] else file


def _existing(url: str) -> ImageFile:
    image = ImageFile.at(location_of(url))
    if image is None:
        raise RequestError(f"{url} no longer exists; restore it, or score again")
    return image
