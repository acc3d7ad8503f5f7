"""A verdict for people and for programs."""

from xml.etree import ElementTree

from srgauge.analysis.averages import Change
from srgauge.analysis.verdict import INCOMPLETE, NOT_COMPARABLE, REGRESSION, Assessment
from srgauge.core.errors import RequestError, printable
from srgauge.core.metric import Description
from srgauge.render import grids
from srgauge.render.grids import Grid, number

_NEW_SHOWN = 10


def format_verdict(verdict: Assessment, style: str) -> str:
    if style == "json":
        outcome = {"status": verdict.status, "exit_code": verdict.exit_code, "age": verdict.age}
        records = {name: [one.record() for one in getattr(verdict, name)] for name in ("series", "slices")}
        return grids.to_json(outcome | vars(verdict) | records)
    if style == "junit":
        return _junit(verdict)
    if style not in ("text", "markdown"):
        raise RequestError(f"--format takes text, markdown, json or junit, not {style!r}")
    escape = printable if style == "text" else grids.markdown
    against = f" against {verdict.baseline}" if verdict.baseline else ""
    headline = escape(f"{verdict.status.upper()}: {verdict.run}{against}")
    blocks = [headline if style == "text" else f"## {headline}"]
    blocks.append("\n".join(f"- {finding.kind}: {escape(str(finding))}" for finding in verdict.findings))
    blocks += [
        grid.text() if style == "text" else grid.markdown() for grid in (changes(verdict), _moved(verdict)) if grid.rows
    ]
    return "\n\n".join(filter(None, [*blocks, *map(escape, remarks(verdict))]))


def remarks(verdict: Assessment) -> list[str]:
    """What a reader should know beside the findings."""
    lines = [] if verdict.current or not verdict.series else ["These scores may not be those of the latest outputs."]
    if verdict.new_count:
        more = f" and {verdict.new_count - _NEW_SHOWN:,} more" if verdict.new_count > _NEW_SHOWN else ""
        lines.append(f"{verdict.new_count:,} new, with no baseline: {', '.join(verdict.new_pairs[:_NEW_SHOWN])}{more}")
    return [*lines, *verdict.notes, *filter(None, [verdict.age])]


def _value_and_change(metric: Description, value: float | None, change: float | None) -> list[str]:
    return [metric.text(value, fine=True), number(change, metric.decimals(value, fine=True), signed=True)]


def _interval(change: Change, digits: int) -> str:
    ends = (number(end, digits, signed=True) for end in (change.low, change.high))
    return "-" if change.low is None else " to ".join(ends)


def changes(verdict: Assessment) -> Grid:
    """The means of each series and slice and, if there is a baseline, their changes."""
    header = ["Series", "Metric", "Pairs", "Mean", "Change", "95% interval"]
    rows = []
    for one in (*verdict.series, *verdict.slices):
        for metric in (metric for metric in verdict.metrics if metric.name in one.means):
            mean, change = one.means[metric.name], one.changes[metric.name]
            figures = *_value_and_change(metric, mean, change.mean), _interval(change, metric.decimals(mean, fine=True))
            rows.append([one.label, metric.heading, f"{one.pairs:,}", *figures])
    shown = len(header) if verdict.baseline else header.index("Change")
    return Grid(header[:shown], [row[:shown] for row in rows], labels=2)


def _moved(verdict: Assessment) -> Grid:
    header, rows = ["Moved most"], [[one["pair"]] for one in verdict.movers]
    for metric in verdict.metrics:
        header += [metric.title, "Change"]
        for row, one in zip(rows, verdict.movers, strict=True):
            row += _value_and_change(metric, one[metric.name], one[f"{metric.name}_change"])
    return Grid(header, rows)


def _junit(verdict: Assessment) -> str:
    """One test case for each way not to pass, so that a CI system can follow each over time."""
    cases = {INCOMPLETE: "complete", REGRESSION: "no regression", NOT_COMPARABLE: "comparable"}
    failed = {finding.kind for finding in verdict.findings}
    root = ElementTree.Element("testsuites")
    counts = {"tests": str(len(cases)), "failures": str(len(failed)), "errors": "0"}
    suite = ElementTree.SubElement(root, "testsuite", {"name": "srgauge check", **counts})
    for kind, name in cases.items():
        case = ElementTree.SubElement(suite, "testcase", classname="srgauge", name=name)
        if lines := [printable(str(finding)) for finding in verdict.findings if finding.kind == kind]:
            ElementTree.SubElement(case, "failure", message=lines[0], type=kind).text = "\n".join(lines)
    ElementTree.SubElement(suite, "system-out").text = format_verdict(verdict, "text")
    ElementTree.indent(root)
    return ElementTree.tostring(root, encoding="unicode", xml_declaration=False)
