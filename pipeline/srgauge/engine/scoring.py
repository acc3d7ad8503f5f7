"""On a worker: open a pair, plan it, and measure its tiles. Nothing here knows of Dask."""

from collections import deque
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from srgauge.core.errors import PairError
from srgauge.core.geometry import Region
from srgauge.core.layout import Layout
from srgauge.datasets.pairs import Pair
from srgauge.engine.finishing import about
from srgauge.engine.products import ProductWriter
from srgauge.engine.tiles import choose_tiling
from srgauge.engine.work import Context, Item, Plan, RowRequest, TileTotals
from srgauge.images.reader import Reader, read_together
from srgauge.images.sources import ImageSource, worth_reading_ahead
from srgauge.metrics.blocks import Images
from srgauge.metrics.comparison import Comparison, Handling, compare
from srgauge.metrics.measure import Measure
from srgauge.metrics.psnr_ssim import Canvas
from srgauge.metrics.survey import Survey
from srgauge.metrics.totals import Totals, halo_of, measure_block, merge, require_measurable
from srgauge.metrics.transparency import with_last_as_alpha
from srgauge.metrics.workspace import Workspace
from srgauge.runs import digests, maps
from srgauge.storage import files
from srgauge.storage.ahead import Group, ReadAhead
from srgauge.storage.files import File

_CANNOT_MARK_ALPHA = ("npy", "zarr", "zarr-lossy")


class Readers(NamedTuple):
    reference: Reader
    reconstruction: Reader
    mask: Reader | None

    def layouts(self, transparency: str | None) -> tuple[Layout, Layout]:
        """Those of the reference and the reconstruction, as a choice of transparency reads them."""

        def one(side: Reader, other: Reader) -> Layout:
            unmarked = side.header.codec in _CANNOT_MARK_ALPHA
            return with_last_as_alpha(side.layout, other.layout, transparency) if unmarked else side.layout

        return one(self.reference, self.reconstruction), one(self.reconstruction, self.reference)


class Scorer:
    """Scores items one after another. Those that share a reference or a mask share its decoding, hash and features.

    It is also the ``Opener`` that image sources are given. ``coming`` are the pairs that it will open, in order.
    """

    def __init__(self, context: Context, coming: Sequence[Pair] = ()) -> None:
        self._context, self._settings = context, context.settings
        self._reference: tuple[ImageSource, Reader] | None = None
        self._mask: tuple[ImageSource, Reader] | None = None
        self._hashed: dict[tuple[ImageSource | None, Region], int] = {}
        self._coming, self._workspace = deque(pair.reference for pair in coming), Workspace()
        self._ahead = ReadAhead(map(_files_of, coming))
        self.products = ProductWriter(run=context.run, scratch=context.scratch)

    def decode(self, file: File, *, grey: bool = False) -> Reader:
        upright = self._settings.orientation == "apply"
        return Reader(file, self._settings.channel_axis, upright=upright, grey=grey, data=self._ahead.take(file))

    def reference(self) -> Reader:
        assert self._reference
        return self._reference[1]

    @property
    def holds_features(self) -> bool:
        """Whether the next pair can use what a measure has kept."""
        return self._workspace.shared and bool(self._workspace.kept)

    def store(self, url: str, data: bytes) -> None:
        self.products.write(url, data)

    def open(self, pair: Pair) -> Readers:
        assert pair.reconstruction
        self._ahead.reach(_files_of(pair))
        if self._coming:
            self._coming.popleft()
        if self._reference is None or self._reference[0] != pair.reference:
            self._reference = None  # let the old pixels go first
            self._hashed.clear()
            self._workspace = Workspace()
            self._reference = pair.reference, pair.reference.open(self)
        self._workspace.shared = bool(self._coming) and self._coming[0] == pair.reference
        if pair.mask is None:
            self._mask = None
        elif self._mask is None or self._mask[0] != pair.mask:
            self._mask = pair.mask, pair.mask.open(self)
        readers = Readers(self.reference(), pair.reconstruction.open(self), self._mask[1] if self._mask else None)
        if not pair.reconstruction.derived:
            self._require_same_orientation(readers.reference, readers.reconstruction)
            readers.reference.require_same_meaning(readers.reconstruction)
        if readers.mask:
            self._require_same_orientation(readers.reference, readers.mask)
        return readers

    def _require_same_orientation(self, reference: Reader, other: Reader) -> None:
        if reference.header.orientation != other.header.orientation and self._settings.orientation is None:
            raise PairError(
                f"{reference.file.url} has EXIF orientation {reference.header.orientation} and {other.file.url} has "
                f"{other.header.orientation}; choose --orientation apply or --orientation ignore"
            )

    def plan(self, item: Item, readers: Readers) -> Plan:
        settings, pair = self._settings, item.pair
        handling = Handling(
            scale=pair.scale,
            data_range=pair.data_range or settings.data_range,
            align=settings.align,
            transparency=settings.transparency,
            components=settings.components,
            derived=pair.reconstruction is not None and pair.reconstruction.derived,
        )
        comparisons: list[Comparison | str] = []
        for row in item.rows:
            try:
                protocol = settings.protocols[row.protocol]
                comparison = compare(*readers.layouts(settings.transparency), protocol, handling)
                require_measurable(comparison, self._measures(row))
                comparisons.append(comparison)
            except PairError as error:
                comparisons.append(about(pair, error))
        headers = tuple([reader.header for reader in readers if reader])
        tiling = choose_tiling(headers, self._context.tile, is_remote=not files.is_local(pair.reference.url))
        return Plan(item, headers, tuple(comparisons), tiling)

    def _measures(self, row: RowRequest) -> list[Measure]:
        return [self._context.measures[place] for place in row.measures]

    def score_tile(self, plan: Plan, readers: Readers, tile: Region) -> TileTotals:
        """Read one tile with its halo, hash it, and measure it under each protocol."""
        rows, surveying = list(zip(plan.item.rows, plan.comparisons, strict=True)), plan.is_survey
        halo = max([0, *[halo_of(one, self._measures(row)) for row, one in rows if not isinstance(one, str)]])
        # One fetch for all that follows, and damage is the file's error, not a protocol's.
        read_together([reader for reader in readers if reader], tile.grow(halo))
        reference_hash = mask_hash = 0
        if not surveying and any(row.is_whole for row in plan.item.rows):
            reference_hash, mask_hash = self._hashes(plan.item.pair, readers, tile)
        totals: list[Totals | str] = []
        for row, comparison in rows:
            if isinstance(comparison, str):
                totals.append(comparison)
                continue
            try:
                totals.append(self._measure(plan, readers, tile, None if surveying else row, comparison))
            except PairError as error:
                totals.append(about(plan.item.pair, error))
        return TileTotals(tuple(totals), reference_hash, mask_hash)

    def _hashes(self, pair: Pair, readers: Readers, tile: Region) -> tuple[int, int]:
        if (None, tile) not in self._hashed:
            self._hashed[None, tile] = digests.pixel_sum(readers.reference, tile)
        if readers.mask and (pair.mask, tile) not in self._hashed:
            self._hashed[pair.mask, tile] = digests.mask_sum(readers.mask, tile.clip(readers.mask.layout.bounds))
        return self._hashed[None, tile], self._hashed[pair.mask, tile] if readers.mask else 0

    def _measure(
        self, plan: Plan, readers: Readers, tile: Region, row: RowRequest | None, comparison: Comparison
    ) -> Totals:
        """One tile's blocks, each of which is a chunk of the map. With no ``row`` they are only surveyed."""
        bounds, measures = comparison.bounds, self._measures(row) if row else []
        area, chunk = tile.clip(bounds), plan.tiling.chunk_of(*bounds.shape)
        if area.empty:
            return Totals(Survey(), {})
        for reader, origin in zip((readers.reference, readers.reconstruction), comparison.origins, strict=True):
            if origin != (0, 0):  # centred, so its pixels lie elsewhere than the tile's
                reader.read(area.grow(halo_of(comparison, measures)).clip(bounds).move(*origin))
        measure = partial(measure_block, comparison, Images(*readers), tile=area, workspace=self._workspace)
        if not (row and row.with_map) or comparison.ssim_area.empty:
            return merge([measure(core, measures) for core in area.split(chunk)])

        terms = maps.terms(comparison.handling.components)
        writer = maps.MapWriter(
            run=self._context.run,
            scratch=self._context.scratch,
            key=row.key,
            chunks=maps.Chunks(bounds.shape, chunk),
            terms=terms,
            write=self.products.write_behind,
        )
        values, parts = np.empty((len(terms), *chunk), np.float32), []
        for core in area.split(chunk):
            parts.append(measure(core, measures, Canvas(values, core, coarse=True)))
            writer.write_chunk(core, values)
        if area.top == area.left == 0:
            labels = plan.item.pair.identity._asdict() | {"protocol": comparison.protocol.label}
            writer.write_metadata(labels)
        return merge(parts)


def _files_of(pair: Pair) -> Group:
    return worth_reading_ahead((pair.reference, pair.reconstruction, pair.mask))
