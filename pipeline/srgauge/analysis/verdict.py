"""What a regression check found, for people and for programs."""

from dataclasses import asdict, dataclass, field
from typing import Any
from xml.etree import ElementTree

from srgauge.core.errors import RequestError, printable
from srgauge.datasets.pairs import examples, label
from srgauge.render import grids
from srgauge.render.grids import Grid, number

EXIT_CODES = {"pass": 0, "incomplete": 3, "regression": 4, "not comparable": 5}


@dataclass(frozen=True)
class Finding:
    """One reason not to pass. ``kind`` is a status. ``pairs`` names the first of the ``count`` pairs concerned."""

    kind: str
    message: str
    count: int = 0
    pairs: tuple[str, ...] = ()

    def __str__(self) -> str:
        if not self.count:
            return self.message
        more = f" and {self.count - 5:,} more" if self.count > 5 else ""
        return f"{self.message}: {', '.join(self.pairs[:5])}{more}"


@dataclass(frozen=True)
class Change:
    """The mean change in one metric over the ``pairs`` that are finite on both sides, with its 95% interval."""

    pairs: int = 0
    baseline: float | None = None
    mean: float | None = None
    low: float | None = None
    high: float | None = None


@dataclass(frozen=True)
class Series:
    """One method on one dataset at one scale, under one protocol: its means now, and their changes."""

    protocol: str
    dataset: str | None
    scale: int | None
    method: str
    pairs: int
    psnr: float | None
    ssim: float | None
    psnr_change: Change
    ssim_change: Change

    @property
    def label(self) -> str:
        return label(self.dataset, self.method, self.scale, f"[{self.protocol}]")


@dataclass(frozen=True)
class Verdict:
    """The result of ``check``. It is true only if the check passed.

    ``movers`` are the shared pairs that changed most, either way. ``new_pairs`` names the first of the
    ``new_count`` pairs that have no score in the baseline.
    """

    run: str
    baseline: str | None
    findings: list[Finding]
    series: list[Series] = field(default_factory=list)
    movers: list[dict[str, Any]] = field(default_factory=list)
    new_count: int = 0
    new_pairs: tuple[str, ...] = ()

    @property
    def status(self) -> str:
        """pass, incomplete, regression or not comparable. Of several, the last of those wins."""
        return max((finding.kind for finding in self.findings), key=EXIT_CODES.__getitem__, default="pass")

    @property
    def exit_code(self) -> int:
        return EXIT_CODES[self.status]

    @property
    def passed(self) -> bool:
        return not self.findings

    def __bool__(self) -> bool:
        return self.passed

    def __str__(self) -> str:
        return self.format()

    @property
    def headline(self) -> str:
        return f"{self.status.upper()}: {self.run} against {self.baseline or 'its floors'}"

    def changes(self) -> Grid:
        def interval(change: Change, digits: int) -> str:
            ends = (number(end, digits, signed=True) for end in (change.low, change.high))
            return "-" if change.low is None else " to ".join(ends)

        rows = [
            [
                one.label,
                f"{one.pairs:,}",
                *(
                    number(one.psnr, 4),
                    number(one.psnr_change.mean, 4, signed=True),
                    interval(one.psnr_change, 3),
                ),
                *(
                    number(one.ssim, 5),
                    number(one.ssim_change.mean, 5, signed=True),
                    interval(one.ssim_change, 5),
                ),
            ]
            for one in self.series
        ]
        return Grid(["Series", "Pairs", "PSNR", "Change", "95% interval", "SSIM", "Change", "95% interval"], rows)

    def moved(self) -> Grid:
        rows = [
            [
                one["pair"],
                *(number(one["psnr"], 4), number(one["psnr_change"], 4, signed=True)),
                *(number(one["ssim"], 5), number(one["ssim_change"], 5, signed=True)),
            ]
            for one in self.movers
        ]
        return Grid(["Moved most", "PSNR", "Change", "SSIM", "Change"], rows)

    def format(self, style: str = "text") -> str:
        """As text, markdown, json or junit."""
        if style == "json":
            return grids.to_json({"status": self.status, "exit_code": self.exit_code, **asdict(self)})
        if style == "junit":
            return self._junit()
        if style not in ("text", "markdown"):
            raise RequestError(f"--format takes text, markdown, json or junit, not {style!r}")
        escape = printable if style == "text" else grids.markdown
        blocks = ["## " * (style == "markdown") + escape(self.headline)]
        blocks.append("\n".join(f"- {finding.kind}: {escape(str(finding))}" for finding in self.findings))
        blocks += [getattr(grid, style)() for grid in (self.changes(), self.moved()) if grid.rows]
        if self.new_count:
            blocks.append(
                escape(f"{self.new_count:,} new, with no baseline: {examples(list(self.new_pairs[:10]), 10)}")
            )
        return "\n\n".join(filter(None, blocks))

    def _junit(self) -> str:
        """One test case for each way not to pass, so that a CI system can follow each over time."""
        cases = {"incomplete": "complete", "regression": "no regression", "not comparable": "comparable"}
        failed = {finding.kind for finding in self.findings}
        root = ElementTree.Element("testsuites")
        counts = {"tests": str(len(cases)), "failures": str(len(failed)), "errors": "0"}
        suite = ElementTree.SubElement(root, "testsuite", {"name": "srgauge check", **counts})
        for kind, name in cases.items():
            case = ElementTree.SubElement(suite, "testcase", classname="srgauge", name=name)
            if lines := [printable(str(finding)) for finding in self.findings if finding.kind == kind]:
                ElementTree.SubElement(case, "failure", message=lines[0], type=kind).text = "\n".join(lines)
        ElementTree.SubElement(suite, "system-out").text = self.format()
        ElementTree.indent(root)
        return ElementTree.tostring(root, encoding="unicode", xml_declaration=False)
