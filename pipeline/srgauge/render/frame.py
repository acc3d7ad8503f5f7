"""What all pages share, and the page that holds nothing more: a verdict."""

import jinja2

import srgauge
from srgauge.analysis.verdict import Assessment
from srgauge.render import charts, verdict
from srgauge.render.grids import Bold

SIGNATURE = " \N{MIDDLE DOT} srgauge</title>".encode()
"""What the head of every page that srgauge wrote holds."""


def render(template: str, **values: object) -> bytes:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("srgauge.render", "templates"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.tests["bold"] = lambda cell: isinstance(cell, Bold)
    shared = {"version": srgauge.__version__, "charts": charts, "verdicts": verdict}
    return environment.get_template(template).render(shared | values).encode(errors="backslashreplace")


def failure_page(assessment: Assessment) -> bytes:
    """What stands in for the report of a job that could not make one."""
    return render("frame.html", name=assessment.run, verdict=assessment, metrics=())
