"""Scores gathered batch by batch, as in the validation step of a training loop."""

import math
import uuid
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from typing import Self, TypeVar, Unpack

import numpy as np
import pyarrow as pa
from numpy.typing import ArrayLike

from srgauge.analysis.averages import finite_mean
from srgauge.api.array_inputs import images_in
from srgauge.api.array_scoring import further_measures, prepare, score, settle
from srgauge.api.documenting import document_options
from srgauge.api.outputs import place_for_a_table
from srgauge.api.requests import RESERVED, make_settings
from srgauge.api.runs import Run
from srgauge.core.errors import PairError, RequestError
from srgauge.core.keywords import names_keywords
from srgauge.core.layout import within_an_image
from srgauge.core.metric import Metric
from srgauge.core.options import ArrayOptions, Option, PathLike, checked, validated
from srgauge.datasets.pairs import Unscored
from srgauge.engine.finishing import comparison_columns
from srgauge.metrics.psnr_ssim import PsnrSsim
from srgauge.runs import digests
from srgauge.runs.columns import Row
from srgauge.runs.keys import fingerprint
from srgauge.runs.metadata import Metadata
from srgauge.runs.schema import table_schema
from srgauge.storage.parquet import write_parquet
from srgauge.storage.text import storable

Images = ArrayLike | Sequence[ArrayLike]

Value = TypeVar("Value")

_LABEL = Option(str, "")


class Meter:
    """Scores images or batches as they come, and gives their means. It keeps each image's scores, and no pixels.

    Its length is the number of images. It can be pickled, and so sent between ranks.

    Args:
        protocol: The scoring convention, such as ``sr``.
        metric: Further metrics, each a name such as ``"mae"`` or a ``Metric``.
        method: The label that ``save`` writes in the method column.
        dataset: Likewise for the dataset column.
        **options: Those of ``measure``, listed below.

    Example:
        >>> import numpy as np
        >>> batch = np.full((2, 32, 32, 3), 100, np.uint8)
        >>> meter = srgauge.Meter(metric="mae")
        >>> meter.update(batch, batch + 5)
        >>> len(meter), meter.compute()["mae"]
        (2, 5.0)
    """

    @names_keywords
    def __init__(
        self,
        *,
        protocol: str = "standard",
        metric: str | Metric | Sequence[str | Metric] | None = None,
        method: str = "model",
        dataset: str | None = None,
        **options: Unpack[ArrayOptions],
    ) -> None:
        self._protocol, self._options = protocol, checked(ArrayOptions, options)
        if self._options["channel_axis"] is not None:
            self._options["channel_axis"] = within_an_image(self._options["channel_axis"])
        self._measures = (PsnrSsim(), *further_measures(metric or (), RESERVED))
        self._metrics = tuple(one for measure in self._measures for one in measure.metrics)
        self._settings = make_settings((settle(protocol, self._options, self._measures)[0],), self._options)
        self._shared: Row = {
            "dataset": validated("dataset", _LABEL, dataset),
            "method": validated("method", _LABEL, method or ""),
            "scale": self._options["scale"],
            "protocol": self._settings.protocols[0].label,
            "status": "ok",
            "measures": " ".join(fingerprint(measure.metrics) for measure in self._measures),
        }
        # An image without a name has a random key, so that it stays one image however often meters are merged.
        self._rows: dict[str | uuid.UUID, Row] = {}

    def __len__(self) -> int:
        return len(self._rows)

    def __repr__(self) -> str:
        return f"<srgauge.Meter {self._shared['protocol']}: {len(self):,} images>"

    @names_keywords
    def update(
        self,
        reference: Images,
        reconstruction: Images,
        names: str | Iterable[object] | None = None,
        *,
        mask: Images | None = None,
    ) -> None:
        """Score an image or a batch. If any of its pairs is refused, none is added.

        Args:
            reference: One image, as for ``measure``, a batch with four axes, or a list of images. Tensors are
                channels first and NumPy arrays channels last. Tensors may have gradients, be of any precision,
                and lie on any device.
            reconstruction: Likewise, with as many images.
            names: One for each image, as text or numbers. Without them, images are numbered in order.
            mask: One for each image, or one for all, that is 0 where pixels are left out.

        Example:
            >>> import numpy as np
            >>> meter, image = srgauge.Meter(), np.full((32, 32), 0.5)
            >>> meter.update([image, image], [image + 0.1, image + 0.01], names=["far", "near"])
            >>> round(meter.compute()["psnr"], 6)
            30.0
        """
        references = images_in(reference)
        count = len(references)
        others = _one_each(images_in(reconstruction), "reconstructions", count)
        keys: Sequence[str | uuid.UUID] = (
            [uuid.uuid4() for _ in references] if names is None else _one_each(_as_text(names), "names", count)
        )
        masks = [None] if mask is None else images_in(mask)
        masks = _one_each(masks * count if len(masks) == 1 else masks, "masks", count)
        rows: dict[str | uuid.UUID, Row] = {}
        for index, key in enumerate(keys):
            if key in rows or key in self._rows:
                raise RequestError(f"{key!r} is scored twice; call reset() between epochs, and name each image apart")
            try:
                rows[key] = self._row(references[index], others[index], masks[index])
            except PairError as error:
                raise PairError(f"{key if isinstance(key, str) else f'image {index} of {count}'}: {error}") from None
        self._rows |= rows

    def _row(self, reference: ArrayLike, reconstruction: ArrayLike, mask: ArrayLike | None) -> Row:
        pair = prepare(reference, reconstruction, mask, self._protocol, self._options, measures=self._measures)
        comparison, values, flags = score(pair, self._measures)
        image, _, *masks = pair.images
        row: Row = {
            **values,
            **comparison_columns(comparison, image.layout),
            "flags": sorted(flags),
            "reference_hash": digests.pixel_hash(image.layout, digests.pixel_sum(image, image.layout.bounds)),
        }
        for one in masks:
            row["mask_hash"] = digests.mask_hash(one.layout, digests.mask_sum(one, one.layout.bounds))
        return row

    @names_keywords
    def compute(self) -> dict[str, float]:
        """The mean over images of each metric, as a summary gives it. A metric that no image has is NaN.

        Example:
            >>> import numpy as np
            >>> meter = srgauge.Meter()
            >>> meter.update(np.full((16, 16), 0.5), np.full((16, 16), 0.6))
            >>> {name: round(mean, 3) for name, mean in meter.compute().items()}
            {'psnr': 20.0, 'ssim': 0.984}
        """
        self._require_images()
        means = {}
        for metric in self._metrics:
            mean = finite_mean(np.array([row[metric.name] for row in self._rows.values()], float))
            means[metric.name] = math.nan if mean is None else mean
        return means

    def reset(self) -> None:
        """Forget every image, and keep the settings.

        Example:
            >>> meter = srgauge.Meter()
            >>> meter.update([[0.5]], [[0.6]])
            >>> meter.reset()
            >>> len(meter)
            0
        """
        self._rows = {}

    @names_keywords
    def merge(self, other: "Meter") -> Self:
        """Add another meter's images to this one, and return this one. An image that both have counts once.

        So an image that a distributed sampler gave to two ranks counts once, if it was given a name.

        Args:
            other: A meter with the same settings and labels.

        Example:
            >>> first, second = srgauge.Meter(), srgauge.Meter()
            >>> first.update([[0.5]], [[0.6]], names="a")
            >>> second.update([[0.2]], [[0.3]], names="b")
            >>> len(first.merge(second))
            2
        """
        if not isinstance(other, Meter):
            raise RequestError(f"a Meter merges with one other Meter, not with a {type(other).__name__}")
        if (self._settings, self._shared) != (other._settings, other._shared):
            raise RequestError("these meters differ in their settings, metrics or labels; make all with the same")
        for key in self._rows.keys() & other._rows.keys():
            if self._rows[key]["reference_hash"] != other._rows[key]["reference_hash"]:
                raise RequestError(f"both meters have {key!r}, with different references; name each image apart")
        self._rows |= {key: row for key, row in other._rows.items() if key not in self._rows}
        return self

    @names_keywords
    def save(self, path: PathLike) -> Run:
        """Write a table with a row for each image, which ``summary``, ``check`` and ``report`` read, and open it.

        Args:
            path: A ``.parquet`` file or a folder. Only a table of scores is ever replaced.

        Example:
            >>> meter = srgauge.Meter(method="epoch 3")
            >>> meter.update([[0.5]], [[0.6]], names="dot")
            >>> meter.save("epoch3.parquet").row("dot")["method"]
            'epoch 3'
        """
        self._require_images()
        names = [key if isinstance(key, str) else f"{index:06}" for index, key in enumerate(self._rows)]
        named = dict(zip(names, self._rows.values(), strict=True))
        if len(named) < len(self):
            raise RequestError("an image's name is also the number of one that has none; name all images, or none")
        rows = [{**self._shared, "name": name, **named[name]} for name in sorted(named)]
        metadata = Metadata(
            finished=datetime.now(UTC).isoformat(timespec="seconds"),
            settings=self._settings,
            metrics=self._metrics,
            unscored=Unscored(),
        )
        table, url = metadata.attach(pa.Table.from_pylist(rows, table_schema(self._metrics))), place_for_a_table(path)
        write_parquet(url, table.schema, [table])
        return Run.open(url)

    def _require_images(self) -> None:
        if not self._rows:
            raise RequestError("this Meter has no images; call update() first")


def _as_text(names: str | Iterable[object]) -> list[str]:
    """A data loader makes a tensor of a batch's numbers."""
    plain = names.tolist() if hasattr(names, "tolist") else names
    is_one = isinstance(plain, str) or not isinstance(plain, Iterable)
    return [storable(str(name)) for name in ([plain] if is_one else plain)]


def _one_each(values: list[Value], what: str, count: int) -> list[Value]:
    if len(values) != count:
        raise RequestError(
            f"there are {count} references and {len(values)} {what}; give one for each, and note that a batch has "
            "four axes, even of grey images"
        )
    return values


document_options(Meter, ArrayOptions)
