"""Test two methods of a run against each other."""

from typing import Unpack

import pyarrow as pa

from srgauge.analysis.differences import Contrast, contrast
from srgauge.api.documenting import document_options
from srgauge.api.runs import Run, open_published
from srgauge.core.keywords import names_keywords
from srgauge.core.options import PathLike, checked
from srgauge.core.result_options import CompareOptions
from srgauge.render.differences import differences_html, flat_table, format_differences


class Differences(Contrast):
    """The result of ``compare``. Printing it gives the text format, and a notebook shows it as a table.

    Attributes:
        a: The method that is subtracted.
        b: The method that it is subtracted from.
        rows: A ``Difference`` for each dataset, scale, protocol and metric.
        metrics: The ``Description`` of each metric.
        notes: What was left out, and other cautions.

    Example:
        >>> differences = srgauge.compare("demo-run", "bicubic", "lanczos")
        >>> len(differences.rows), differences.notes
        (4, [])
    """

    @names_keywords
    def format(self, style: str = "text") -> str:
        """The differences as a table.

        Args:
            style: ``text``, ``markdown``, ``csv`` or ``json``.

        Example:
            >>> srgauge.compare("demo-run", "bicubic", "lanczos").format("csv").splitlines()[0]
            'dataset,scale,protocol,metric,n,difference,low,high,p,wins,losses'
        """
        return format_differences(self, style)

    @property
    def table(self) -> pa.Table:
        """A ``pyarrow.Table`` with the CSV's columns. ``to_pandas()`` makes it a frame."""
        return flat_table(self)

    def __repr__(self) -> str:
        return self.format()

    def _repr_html_(self) -> str:
        return differences_html(self)


@names_keywords
def compare(run: PathLike | Run, a: str, b: str, **options: Unpack[CompareOptions]) -> Differences:
    """Method B less method A, pair by pair, with a paired t test, as ``srgauge compare`` gives it.

    Where there are groups, each is averaged first and the test is over the groups.

    Args:
        run: A run, its folder or its table.
        a: The method to beat.
        b: The other method.
        **options: Those of ``srgauge compare``, listed below.

    Example:
        >>> (row,) = srgauge.compare("demo-run", "bicubic", "lanczos", scale=2, metric="psnr").rows
        >>> round(row.difference, 2), row.p < 0.05
        (0.66, True)
    """
    settled = checked(CompareOptions, options)
    return Differences(**vars(contrast(open_published(run), a, b, settled)))


document_options(compare, CompareOptions)
