"""Score a pair in three steps: plan it, score each tile, and finish its rows. Nothing here knows of Dask."""

import time
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from srgauge.core.errors import Interrupted, PairError, StorageError, redact
from srgauge.core.geometry import Window
from srgauge.datasets.pairs import Pair
from srgauge.engine.tiles import choose_tiling
from srgauge.engine.work import Context, Item, Plan, Share, Wanted
from srgauge.images.encoders import NEAR, Encoder
from srgauge.images.reader import Reader
from srgauge.metrics.blocks import score_block
from srgauge.metrics.comparison import Comparison, compare
from srgauge.metrics.totals import Scores, Totals, merge
from srgauge.runs import digests, maps
from srgauge.runs.results import Result
from srgauge.storage import files
from srgauge.storage.files import File


class Images(NamedTuple):
    reference: Reader
    reconstruction: Reader
    mask: Reader | None


class Scorer:
    """Scores items one after another. Those that share a reference or a mask share its decoding and hash."""

    def __init__(self, context: Context) -> None:
        self._context, self._settings = context, context.settings
        self._reference: Reader | None = None
        self._mask: Reader | None = None
        self._encoder: Encoder | None = None
        self._hashed: dict[tuple[str, Window], int] = {}

    def open(self, pair: Pair) -> Images:
        assert pair.reconstruction
        if self._reference is None or self._reference.file != pair.reference:
            self._reference = self._encoder = None  # let the old pixels go first
            self._hashed.clear()
            self._reference = self._reader(pair.reference)
        if pair.mask is None or self._mask is None or self._mask.file != pair.mask:
            self._mask = self._reader(pair.mask) if pair.mask else None
        reference = self._reference
        if pair.budget:
            return Images(reference, self._encoded(reference, pair.reconstruction, *pair.budget), self._mask)
        images = Images(reference, self._reader(pair.reconstruction), self._mask)
        turns = reference.facts.orientation, images.reconstruction.facts.orientation
        if turns[0] != turns[1] and self._settings.orientation is None:
            raise PairError(
                f"{pair.reference.url} has EXIF orientation {turns[0]} and {pair.reconstruction.url} has "
                f"{turns[1]}; choose --orientation apply or --orientation ignore"
            )
        return images

    def _reader(self, file: File, *, grey: bool = False) -> Reader:
        return Reader(file, self._settings.channel_axis, upright=self._settings.orientation == "apply", grey=grey)

    def _encoded(self, reference: Reader, file: File, codec: str, bpp: float) -> Reader:
        if files.find(file.url) is None:
            self._encoder = self._encoder or Encoder(reference)
            data = self._encoder.under(codec, bpp)
            with _Writing(self._context):
                files.write(file.url, data, scratch=self._context.scratch)
        return self._reader(file, grey=reference.layout.channels == 1)  # WebP has no grey of its own

    def plan(self, item: Item, images: Images) -> Plan:
        settings, layouts = self._settings, (images.reference.layout, images.reconstruction.layout)
        handling = item.pair.scale, settings.data_range, settings.align, settings.components
        comparisons: list[Comparison | str] = []
        for wanted in item.wanted:
            try:
                comparisons.append(compare(*layouts, settings.protocols[wanted.protocol], *handling))
            except PairError as error:
                comparisons.append(_about(item.pair, error))
        facts = tuple([image.facts for image in images if image])
        return Plan(item, facts, tuple(comparisons), choose_tiling(facts, self._context.tile))

    def score_tile(self, plan: Plan, images: Images, tile: Window) -> Share:
        """Read one tile with its halo, hash it, and score it under each protocol."""
        reference, _, mask = images
        halo = max([0, *(one.halo for one in plan.comparisons if not isinstance(one, str))])
        for image in images:  # one fetch for all that follows, and damage is the file's error, not a protocol's
            if image and not (window := tile.grow(halo).clip(image.layout.bounds)).empty:
                image.read(window)
        if ("reference", tile) not in self._hashed:
            self._hashed["reference", tile] = digests.pixel_share(reference, tile)
        if mask and (mask.file.url, tile) not in self._hashed:
            self._hashed[mask.file.url, tile] = digests.mask_share(mask, tile.clip(mask.layout.bounds))
        totals = [
            one if isinstance(one, str) else self._compare(plan, images, tile, wanted, one)
            for wanted, one in zip(plan.item.wanted, plan.comparisons, strict=True)
        ]
        return Share(tuple(totals), self._hashed["reference", tile], self._hashed[mask.file.url, tile] if mask else 0)

    def _compare(
        self, plan: Plan, images: Images, tile: Window, wanted: Wanted, comparison: Comparison
    ) -> Totals | str:
        bounds, pair = comparison.bounds, plan.item.pair
        area, chunk = tile.clip(bounds), plan.tiling.chunk_of(*bounds.shape)
        if area.empty:
            return Totals()
        for image, origin in zip(images[:2], comparison.origins, strict=True):
            if origin != (0, 0):  # centred, so its pixels lie elsewhere than the tile's
                assert image
                image.read(area.grow(comparison.halo).clip(bounds).move(*origin))
        writer = values = None
        if wanted.with_map and not comparison.ssim_area.empty:
            terms = maps.terms(comparison.components)
            writer = maps.MapWriter(self._context.run, self._context.scratch, wanted.key, chunk, terms)
            values = np.empty((len(terms), *chunk), np.float32)
        parts = []
        for core in area.split(chunk):
            try:
                parts.append(score_block(comparison, *images, core, values, coarse=True))
            except PairError as error:
                return _about(pair, error)
            if writer and values is not None:
                with _Writing(self._context):
                    writer.write_chunk(core, values)
        if writer and area[:2] == (0, 0):
            identity = dict(zip(Pair._fields[:5], pair, strict=False))
            with _Writing(self._context):
                writer.write_metadata(bounds.shape, identity | {"protocol": comparison.protocol.label})
        return merge(parts)


class _Writing:
    """Surrounds a write to the run. A failure here is no fault of the pair, so it stops the command."""

    def __init__(self, context: Context) -> None:
        self._context = context

    def __enter__(self) -> None:
        if not _is_open(self._context.scratch, int(time.monotonic())):
            raise Interrupted(
                f"a worker cannot see the run at {self._context.run}; put it on storage that all workers "
                "share at the same path, or use --maps none"
            )

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        if isinstance(error, StorageError):
            raise Interrupted(str(error)) from None


@lru_cache(maxsize=4)
def _is_open(scratch: str, second: int) -> bool:
    """Whether this command still owns the run, asked once a second."""
    try:
        return files.find(files.join(scratch, "open")) is not None
    except StorageError as error:
        raise Interrupted(f"a worker {error}") from None


def _about(pair: Pair, error: PairError) -> str:
    assert pair.reconstruction
    return redact(f"{pair.reconstruction.url} against {pair.reference.url}: {error}")


def tiles_of(plan: Plan) -> list[Window]:
    """The tiles to score. There are none if no protocol can compare the pair."""
    if all(isinstance(one, str) for one in plan.comparisons):
        return []
    bounds = plan.images[0].layout.bounds
    return [bounds] if plan.tiling.chunk is None else list(bounds.split(plan.tiling.tile))


def finish(plan: Plan, shares: Sequence[Share]) -> list[Result]:
    """The rows of a pair, from the shares of all of its tiles in order."""
    results = []
    for index, (wanted, comparison) in enumerate(zip(plan.item.wanted, plan.comparisons, strict=True)):
        parts = [share.totals[index] for share in shares]
        totals = [part for part in parts if not isinstance(part, str)]
        if isinstance(comparison, str) or len(totals) < len(parts):
            error = next(part for part in (comparison, *parts) if isinstance(part, str))
            results.append(Result(wanted.key, "error", error))
            continue
        try:
            results.append(_result(plan, shares, wanted, comparison, comparison.scores(merge(totals))))
        except PairError as refusal:
            results.append(Result(wanted.key, "error", _about(plan.item.pair, refusal)))
    return results


def _result(plan: Plan, shares: Sequence[Share], wanted: Wanted, comparison: Comparison, scores: Scores) -> Result:
    reference, reconstruction, *mask = plan.images
    budget, flags = plan.item.pair.budget, list(scores.flags)
    if reference.lossy:
        flags.append("lossy_reference")
    if reference.subsampling not in (None, "4:4:4") or reconstruction.subsampling not in (None, "4:4:4"):
        flags.append("chroma_subsampled")
    if budget and not NEAR * budget[1] <= reconstruction.bpp <= budget[1]:
        flags.append("off_budget")
    return Result(
        wanted.key,
        "ok",
        None,
        scores.psnr,
        scores.mse,
        scores.ssim,
        tuple(sorted(flags)),
        maps.map_path(wanted.key) if wanted.with_map and scores.ssim is not None else None,
        digests.pixel_hash(reference.layout, sum([share.reference for share in shares])),
        *comparison.bounds.shape,
        scores.psnr_channels,
        scores.ssim_channels,
        scores.luminance,
        scores.contrast,
        scores.structure,
        scores.color,
        scores.data_range,
        scores.pixels,
        scores.ssim_pixels,
        digests.mask_hash(mask[0].layout, sum(share.mask for share in shares)) if mask else None,
        reference.layout.height,
        reference.layout.width,
        reference.codec,
        reference.subsampling,
        reference.size,
        reference.bpp,
        reconstruction.codec,
        reconstruction.subsampling,
        reconstruction.size,
        reconstruction.bpp,
    )
