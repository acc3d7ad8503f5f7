"""Which images each cell of a summary covers, without holding their names."""

from collections.abc import Mapping, Sequence
from functools import cached_property

import numpy as np

from srgauge.analysis.keyed import KeyedSums
from srgauge.analysis.tallies import Tally
from srgauge.core.layout import Array


class Coverage:
    """A set of images is known by the sum of their hashes, which does not depend on their order."""

    def __init__(self, metrics: Sequence[str]) -> None:
        self._count, self._scored, self._of_rivals = Tally(), Tally(start=np.uint64(0)), KeyedSums()
        self._finite = {name: Tally(start=np.uint64(0)) for name in metrics}

    def add(self, images: Array, *, cells: Array, contests: Array, values: Mapping[str, Array]) -> None:
        """Scored rows: the hashes of their images, their cells, and the number of each cell's set of rivals."""
        self._count.add(cells)
        self._scored.add(cells, images)
        self._of_rivals.add(contests, images)
        for name, tally in self._finite.items():
            finite = np.isfinite(values[name])
            tally.add(cells[finite], images[finite])

    def covered(self, contest: int, cells: Sequence[int]) -> float:
        """How many images any of a contest's cells has scored. Only if they differ must those be counted."""
        if len({self._scored[cell] for cell in cells if self._count[cell]}) <= 1:
            return max(self._count[cell] for cell in cells)
        return self._counts[contest]

    @cached_property
    def _counts(self) -> Tally:
        return self._of_rivals.counts()

    def means_compare(self, metric: str, cells: Sequence[int]) -> bool:
        """Infinite and absent values drop out of a mean, so cells that cover the same images may average others."""
        used = {self._finite[metric][cell] for cell in cells}
        return len(used) <= 1 or 0 in used
