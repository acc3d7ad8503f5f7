"""The small records that pass between the driver and the workers."""

from collections.abc import Mapping
from typing import NamedTuple

from srgauge.datasets.pairs import Pair
from srgauge.engine.tiles import Tiling
from srgauge.images.reader import Header
from srgauge.metrics.comparison import Comparison
from srgauge.metrics.measure import Measure
from srgauge.metrics.totals import Totals
from srgauge.runs.settings import Settings

# The columns that rows have only while a command works on them. A manifest's never start with a space.
NUMBER = " number"  # tells pairs apart
PAIR = " pair"  # the ``Pair``, pickled, so that the driver need never hold it as objects
WEIGHT = " weight"
UNPROVEN = " unproven"  # its results are from files that have moved or been touched, and whose bytes may differ
WITH_MAP = " with map"  # its map is to be drawn, even if its results hold


class Context(NamedTuple):
    """What is the same for every task of a command. The first measure is PSNR and SSIM.

    ``machine`` is the driver's, which flushes its own disks. ``listed_on`` is the one that took the files' states.
    ``worst`` is the request's choice of maps.
    """

    settings: Settings
    measures: tuple[Measure, ...]
    run: str
    scratch: str
    tile: int | None = None
    machine: str | None = None
    listed_on: str | None = None
    worst: int | None = 0


class Earlier(NamedTuple):
    """The bytes that a row's results came from, and all that it lacks if its files still have them."""

    files_hash: str
    measures: tuple[int, ...]
    with_map: bool


class RowRequest(NamedTuple):
    """What one row lacks. ``protocol`` and ``measures`` are places in the context."""

    key: str
    protocol: int
    measures: tuple[int, ...]
    with_map: bool
    earlier: Earlier | None = None

    @property
    def is_whole(self) -> bool:
        """Whether PSNR and SSIM are asked for, and with them every column that describes the pair."""
        return self.measures[0] == 0


class Result(NamedTuple):
    """The columns that were asked of the row of one item and protocol, or the reason for none."""

    item: int
    protocol: int
    columns: Mapping[str, object]
    error: str | None = None


class Item(NamedTuple):
    """A pair and the rows wanted from it. ``number`` tells items apart, and ``weight`` is from ``weigh``."""

    number: int
    pair: Pair
    rows: tuple[RowRequest, ...]
    weight: int = 0

    def failed(self, error: str) -> list[Result]:
        return [Result(self.number, row.protocol, {}, error) for row in self.rows]

    def given(self, files_hash: str | None) -> "Item":
        """With only what is still wanted, now that its files are known to have these bytes."""
        rows = [
            RowRequest(row.key, row.protocol, row.earlier.measures, row.earlier.with_map)
            if row.earlier and row.earlier.files_hash == files_hash
            else row
            for row in self.rows
        ]
        return self._replace(rows=tuple(row for row in rows if row.measures))


class Plan(NamedTuple):
    """An item whose headers have been read. Each wanted row has a comparison, or the reason for none."""

    item: Item
    headers: tuple[Header, ...]
    comparisons: tuple[Comparison | str, ...]
    tiling: Tiling

    @property
    def is_survey(self) -> bool:
        """Whether this pass over the tiles only finds the reference's maximum."""
        return any(isinstance(one, Comparison) and one.needs_maximum for one in self.comparisons)


class TileTotals(NamedTuple):
    """What one tile adds: totals or an error for each wanted row, and its part of two pixel hashes.

    The first tile also brings the hash of the files.
    """

    totals: tuple[Totals | str, ...]
    reference_hash: int
    mask_hash: int
    files_hash: str | None = None


class Outcome(NamedTuple):
    """A task's answer about one item. A ``Plan`` asks for the item to be split into tiles.

    ``inaccessible`` is a file that the worker could not find or was not allowed to read. ``goes_on`` asks that the
    batch not be cut short here, since the worker holds the reference's features for the next item.
    """

    number: int
    answer: list[Result] | Plan | TileTotals
    inaccessible: str | None = None
    goes_on: bool = False


def weigh(pair: Pair) -> int:
    """A guess at a pair's work, in bytes to decode."""
    return pair.reference.weight + (pair.reconstruction.weight if pair.reconstruction else 0) + 30_000
