"""The visual comparison of a paper."""

import logging
from collections.abc import Sequence
from typing import Unpack

from srgauge.analysis.order import Given, Order, chosen_metrics
from srgauge.api.documenting import document_options
from srgauge.api.outputs import require_safe
from srgauge.api.runs import Run, open_published
from srgauge.core.errors import RequestError
from srgauge.core.geometry import Region
from srgauge.core.keywords import names_keywords
from srgauge.core.metric import Description
from srgauge.core.options import PathLike, checked
from srgauge.core.result_options import MAX_CROP, FigureOptions
from srgauge.render.crops import Crops, cut_crops
from srgauge.render.figure import draw_figure
from srgauge.runs.columns import Row
from srgauge.runs.lookup import rows_of_methods
from srgauge.runs.stored import table_of
from srgauge.storage import files

log = logging.getLogger("srgauge")

_MOST_METHODS = 39


class Figure:
    """A visual comparison, which a notebook shows as a picture.

    Attributes:
        region: The crop's ``(x, y, width, height)`` in the reference.
        methods: Those that it shows, in order.
        left_out: Those that it cannot show, because their pairs have no score.

    Example:
        >>> figure = srgauge.figure("demo-run", "city", scale=4, region=(80, 60, 40, 40))
        >>> figure.region, figure.methods
        ((80, 60, 40, 40), ['bicubic', 'bilinear', 'lanczos', 'nearest'])
    """

    def __init__(
        self,
        run: Run,
        crops: Crops,
        rows: Sequence[Row],
        *,
        metrics: Sequence[Description],
        columns: int | None,
        left_out: list[str],
    ) -> None:
        self._run, self._crops, self._rows, self._metrics, self._columns = run, crops, rows, metrics, columns
        height, width = crops.region.shape
        self.region = crops.region.left, crops.region.top, width, height
        self.methods: list[str] = [row["method"] for row in rows]
        self.left_out = left_out

    @names_keywords
    def save(self, output: PathLike) -> None:
        """Write it to a file. That may not be an input of the run.

        Args:
            output: A name that ends in ``.png`` or ``.pdf``.

        Example:
            >>> srgauge.figure("demo-run", "city", scale=4).save("city.pdf")
            >>> open("city.pdf", "rb").read(4)
            b'%PDF'
        """
        url = files.absolute(output)
        files.write_through(url, self._drawn(_style_of(url, self._run)))

    def _drawn(self, style: str) -> bytes:
        return draw_figure(self._crops, self._rows, self._metrics, columns=self._columns, style=style)

    def _repr_png_(self) -> bytes:
        return self._drawn("png")


def _style_of(url: str, run: Run) -> str:
    """That of an output, if it may be written."""
    style = url.lower().rpartition(".")[2]
    if style not in ("png", "pdf") and not files.is_stream(url):
        raise RequestError(f"{url} would be a PNG or a PDF; give it a name that ends in .png or .pdf")
    require_safe(url, runs=[run], is_image=True)
    return "pdf" if style == "pdf" else "png"


@names_keywords
def figure(run: PathLike | Run, name: str, output: PathLike | None = None, **options: Unpack[FigureOptions]) -> Figure:
    """The reference with a box, and that crop from each method with its scores, as ``srgauge figure`` draws it.

    The pixels come from the run's inputs, which must still give its scores.

    Args:
        run: A run, its folder or its table.
        name: The image's name.
        output: A PNG or PDF file to write.
        **options: Those of ``srgauge figure``, listed below.

    Example:
        >>> srgauge.figure("demo-run", "city", "city.png", scale=4, method=["nearest", "lanczos"]).region[2:]
        (48, 48)
    """
    settled, opened = checked(FigureOptions, options), open_published(run)
    metrics, region = chosen_metrics(opened.metrics, settled["metric"]), _region(settled)
    if output is not None:
        _style_of(files.absolute(output), opened)
    rows = _rows(opened, name, settled)
    scored, unscored = [row for row in rows if row["status"] == "ok"], [row for row in rows if row["status"] != "ok"]
    if unscored and (settled["method"] or not scored):
        raise RequestError(f"{unscored[0]['method']} has no score for {name}: {unscored[0]['error']}")
    for row in unscored:
        log.warning("%s is left out: %s", row["method"], row["error"])
    if other := next((row for row in scored if row["reference_hash"] != scored[0]["reference_hash"]), None):
        raise RequestError(
            f"{scored[0]['method']} and {other['method']} were scored against different references; "
            "choose those of one with --method"
        )
    crops = cut_crops(opened, scored, region=region, side=settled["region_size"])
    left_out = [row["method"] for row in unscored]
    drawn = Figure(opened, crops, scored, metrics=metrics, columns=settled["columns"], left_out=left_out)
    if output is not None:
        drawn.save(output)
    return drawn


def _region(options: FigureOptions) -> Region | None:
    if not options["region"]:
        return None
    if options["region_size"]:
        raise RequestError("--region has its own size; leave out --region-size")
    if len(options["region"]) != 4 or max(options["region"][2:]) > MAX_CROP:
        raise RequestError(f"--region takes X, Y, and a WIDTH and HEIGHT of at most {MAX_CROP}")
    x, y, width, height = options["region"]
    return Region(y, x, y + height, x + width)


def _rows(run: Run, name: str, options: FigureOptions) -> list[Row]:
    """One for each method, in the order of the run's tables."""
    table, order = table_of(run), Order({"method": options["method"]})
    labels: Row = {column: options.get(column) for column in ("dataset", "scale", "group", "protocol")}
    found = rows_of_methods(table, name, labels, run=run.name)
    order.see(found, Given(run))
    order.require_chosen(any_shown=True)
    found = order.shown(found)
    if len(found) > _MOST_METHODS:
        raise RequestError(
            f"a figure holds {_MOST_METHODS} methods, and {name} has {len(found):,}; choose with --method"
        )
    return sorted(table.rows(found["number"].to_numpy().tolist()), key=lambda row: order.key("method", row["method"]))


document_options(figure, FigureOptions)
