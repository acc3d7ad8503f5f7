"""The table that says which codec keeps more at each size."""

from collections.abc import Sequence

from srgauge.analysis.codecs import Standing, standings
from srgauge.analysis.summary import summarize
from srgauge.core.errors import printable
from srgauge.core.metric import Description
from srgauge.images.encoders import NEAR
from srgauge.render.grids import Grid, number
from srgauge.runs.stored import StoredRun, settings_of

LEGEND = (
    f"Budgets and sizes reached are in bits per pixel. A file is near its budget if it uses {NEAR:.0%} to 100% of it. "
    "Means are over the images on which every compared codec came near, which may differ between budgets."
)


def _wins(one: Standing, group: Sequence[Standing], metric: Description) -> bool:
    means = [metric.sign * mean for other in group if (mean := other.means[metric.name]) is not None]
    own = one.means[metric.name]
    return own is not None and len(means) > 1 and metric.sign * own == max(means)


def codec_grid(groups: Sequence[Sequence[Standing]], metrics: Sequence[Description], protocol: str) -> Grid:
    rows = []
    for group in groups:
        for one in group if group[0].protocol == protocol else ():
            wins = [metric.title for metric in metrics if _wins(one, group, metric)]
            remark = f"best {', '.join(wins)}" if wins else ""
            rows.append(
                [
                    f"{one.dataset or ''} {one.budget:g}".strip(),
                    one.codec,
                    number(one.bpp, 3),
                    *(metric.text(one.means[metric.name], fine=True) for metric in metrics),
                    f"{one.near} of {one.images}",
                    str(one.compared),
                    remark if one.compared else "cannot come near; not compared",
                ]
            )
    header = ["Budget", "Codec", "Reached", *(metric.title for metric in metrics), "Near", "Compared", ""]
    return Grid(header, rows, 2, trailing_text=True)


def format_codecs(run: StoredRun) -> str:
    groups = list(standings(run))
    blocks = [
        f"Protocol {one.describe()}\n\n{codec_grid(groups, run.metrics, one.label).text()}"
        for one in settings_of(run).protocols
    ]
    return "\n\n".join([*blocks, "\n".join(map(printable, [LEGEND, *summarize([run]).notes]))])
