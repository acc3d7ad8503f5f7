"""The table as super-resolution papers print it: methods down, datasets across, and a block for each scale."""

from collections.abc import Sequence
from typing import NamedTuple

from srgauge.analysis.cells import Cell
from srgauge.analysis.slices import slice_label
from srgauge.analysis.summary import Means
from srgauge.core.identity import label
from srgauge.core.metric import Description
from srgauge.render import latex
from srgauge.render.grids import Bold, Grid, Underlined, emphasised, html_cell, html_row
from srgauge.runs.columns import natural

PARTIAL, QUOTED = "\N{DAGGER}", "\N{DOUBLE DAGGER}"
_ABSENT = "-"


class PaperTable(NamedTuple):
    """A row has a cell for each of ``labels``, and then one for each of ``metrics`` under each of ``across``."""

    labels: list[str]
    across: list[str]
    metrics: Sequence[Description]
    blocks: list[list[list[str]]]

    def grid(self) -> Grid:
        """With one line of headings, and the blocks run together."""
        headings = [f"{name} {_heading(metric)}".strip() for name in self.across for metric in self.metrics]
        return Grid([*self.labels, *headings], [row for block in self.blocks for row in block], labels=len(self.labels))

    def latex(self) -> str:
        def line(cells: Sequence[str]) -> str:
            return " & ".join(cells).lstrip() + r" \\"

        def row(cells: Sequence[str]) -> str:
            return line([emphasised(one, _typeset(one), r"\textbf{{}}", r"\underline{{}}") for one in cells])

        count, columns = len(self.metrics), "c" * (len(self.labels) - 1) + "c" * len(self.across) * len(self.metrics)
        lines = [rf"\begin{{tabular}}{{l{columns}}}", r"\hline"]
        if any(self.across):
            spanning = [rf"\multicolumn{{{count}}}{{c}}{{{latex.text(name)}}}" for name in self.across]
            lines.append(line([*[""] * len(self.labels), *spanning]))
        lines += [row(self._headings()), r"\hline"]
        for block in self.blocks:
            lines += [*map(row, block), r"\hline"]
        return "\n".join([*lines, r"\end{tabular}%"])

    def html(self) -> str:
        def row(tag: str, cells: Sequence[str]) -> str:
            return html_row(html_cell(tag, cell, is_text=not column) for column, cell in enumerate(cells))

        spanning = [html_cell("th", name, span=len(self.metrics)) for name in self.across]
        above = html_row([html_cell("th", "", span=len(self.labels)), *spanning]) if any(self.across) else ""
        blocks = (
            f'<tbody style="border-bottom:1px solid">{"".join(row("td", cells) for cells in block)}</tbody>'
            for block in self.blocks
        )
        return f"<table><thead>{above}{row('th', self._headings())}</thead>{''.join(blocks)}</table>"

    def _headings(self) -> list[str]:
        return [*self.labels, *map(_heading, [*self.metrics] * len(self.across))]


def _heading(metric: Description) -> str:
    return metric.title + ("\N{UPWARDS ARROW}" if metric.higher_is_better else "\N{DOWNWARDS ARROW}")


def _typeset(cell: str) -> str:
    return {_ABSENT: "--", "inf": r"$\infty$"}.get(cell) or latex.text(cell)


def marked_mean(cell: Cell, metric: Description, *, fine: bool) -> str:
    statistics = cell.statistics[metric.name]
    text = metric.text(statistics.mean, fine=fine and not cell.quoted)
    if statistics.best or statistics.second:
        return Bold(text) if statistics.best else Underlined(text)
    return text + PARTIAL if cell.partial else text


def marked_method(method: str, *, quoted: bool) -> str:
    return method + QUOTED if quoted else method


def paper_table(summary: Means, cells: Sequence[Cell]) -> PaperTable:
    """``cells`` are those of one protocol. Slices run across as datasets do, and budgets make blocks as scales do."""
    datasets = {name: place for place, name in enumerate([None, *summary.datasets])}
    methods = {name: place for place, name in enumerate(summary.methods)}
    leftmost = sorted(cells, key=lambda cell: (datasets[cell.dataset], list(map(natural, cell.by.values()))))
    across = list(dict.fromkeys(map(_across, leftmost)))
    has_scales, has_budgets = any(cell.scale for cell in cells), any(cell.budget for cell in cells)

    rows: dict[tuple[int | None, float | None], dict[tuple[str, bool], dict[object, Cell]]] = {}
    for cell in sorted(cells, key=lambda cell: (methods[cell.method], not cell.quoted)):
        block = rows.setdefault((cell.scale, cell.budget), {})
        block.setdefault((cell.method, cell.quoted), {})[_across(cell)] = cell

    blocks = []
    for scale, budget in sorted(rows, key=lambda one: (summary.scales.index(one[0]) if one[0] else -1, one[1] or 0)):
        labels = [f"\N{MULTIPLICATION SIGN}{scale}" if scale else _ABSENT] if has_scales else []
        labels += [f"{budget:g}" if budget else _ABSENT] if has_budgets else []
        blocks.append(
            [
                [
                    marked_method(method.rpartition("@")[0] if budget else method, quoted=quoted),
                    *labels,
                    *(figure for place in across for figure in _figures(found.get(place), summary.metrics)),
                ]
                for (method, quoted), found in rows[scale, budget].items()
            ]
        )
    return PaperTable(
        labels=["Method", *(["Scale"] if has_scales else []), *(["bpp"] if has_budgets else [])],
        across=[label(dataset, None, None, part) for dataset, part, _ in across],
        metrics=summary.metrics,
        blocks=blocks,
    )


def _across(cell: Cell) -> tuple[str | None, str | None, tuple[object, ...]]:
    return cell.dataset, slice_label(cell.by), tuple(cell.by.values())


def _figures(cell: Cell | None, metrics: Sequence[Description]) -> list[str]:
    return [marked_mean(cell, metric, fine=False) if cell else _ABSENT for metric in metrics]
