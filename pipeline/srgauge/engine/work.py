"""The small records that pass between the driver and the workers."""

from typing import NamedTuple

import xxhash

from srgauge.core.errors import redact
from srgauge.datasets.pairs import Pair
from srgauge.engine.tiles import Tiling
from srgauge.images.reader import Facts
from srgauge.metrics.comparison import Comparison
from srgauge.metrics.protocols import Protocol
from srgauge.metrics.totals import Totals
from srgauge.runs.results import Result, Settings


class Context(NamedTuple):
    """What is the same for every task of a command."""

    settings: Settings
    run: str
    scratch: str
    tile: int | None = None


class Wanted(NamedTuple):
    """One row to produce: its protocol's place in the settings, its key, and whether to store its map."""

    protocol: int
    key: str
    with_map: bool


class Item(NamedTuple):
    """A pair and the rows wanted from it. ``number`` tells items apart, and ``weight`` is from ``weigh``."""

    number: int
    pair: Pair
    wanted: tuple[Wanted, ...]
    weight: int = 0

    def failed(self, error: str) -> list[Result]:
        return [Result(wanted.key, "error", error) for wanted in self.wanted]


class Plan(NamedTuple):
    """An item whose headers have been read. Each wanted row has a comparison, or the reason for none."""

    item: Item
    images: tuple[Facts, ...]
    comparisons: tuple[Comparison | str, ...]
    tiling: Tiling


class Share(NamedTuple):
    """What one tile adds: totals or an error for each wanted row, and its part of two hashes."""

    totals: tuple[Totals | str, ...]
    reference: int
    mask: int


class Outcome(NamedTuple):
    """A task's answer about one item. A ``Plan`` asks for the item to be split into tiles.

    ``barred`` is a file that the worker could not find or was not allowed to read.
    """

    number: int
    answer: list[Result] | Plan | Share
    barred: str | None = None


def weigh(pair: Pair) -> int:
    """A guess at a pair's work, in bytes to decode."""
    work = pair.reference.size + (pair.reconstruction.size if pair.reconstruction else 0) + 30_000
    return 50 * work if pair.budget else work


def settings_digest(settings: Settings, protocol: Protocol) -> str:
    """Stands for all that decides the scores under one protocol."""
    record = settings.to_json()
    record["protocols"] = record["protocols"][protocol.label]
    return xxhash.xxh3_128_hexdigest(repr(record).encode())


def row_keys(pair: Pair, digests: list[str]) -> list[str]:
    """A key for each protocol's row. It changes with the row's identity, its settings or its files."""
    inputs = (pair.reference, pair.mask) if pair.budget else (pair.reference, pair.reconstruction, pair.mask)
    text = repr((pair[:5], [file and (redact(file.url), file.state) for file in inputs]))
    return [xxhash.xxh3_128_hexdigest((digest + text).encode()) for digest in digests]
