"""Write the page about a run."""

from datetime import timedelta

from srgauge.analysis.verdict import Assessment
from srgauge.api.checks import check_with
from srgauge.api.outputs import is_our_page, require_safe
from srgauge.api.runs import Run, open_published
from srgauge.core.errors import RequestError
from srgauge.core.keywords import names_keywords
from srgauge.core.options import PathLike
from srgauge.render.page import report_page
from srgauge.runs.history import read_history
from srgauge.storage import files


@names_keywords
def write_report(
    run: PathLike | Run,
    output: PathLike,
    *,
    baseline: PathLike | Run | None = None,
    history: PathLike | None = None,
    average: str | None = None,
    max_age: str | timedelta | None = None,
    allow_new: bool | None = None,
    by: str | None = None,
    **limits: float | None,
) -> None:
    """Write one page that needs no network. With a baseline or a limit it leads with the verdict of ``check``.

    Args:
        run: A run, its folder or its table.
        output: The page, whose name ends in ``.html``.
        baseline: The run or table to compare with.
        history: A history of checks to plot.
        average: As for ``check``.
        max_age: As for ``check``.
        allow_new: As for ``check``.
        by: As for ``check``.
        **limits: As for ``check``.

    Example:
        >>> srgauge.write_report("demo-run", "report.html", min_mean_psnr=20)
        >>> "Worst pairs" in open("report.html", encoding="utf-8").read()
        True
    """
    url, past = files.absolute(output), None if history is None else files.absolute(history)
    now, before = open_published(run), None if baseline is None else open_published(baseline)
    require_page_name(url)
    require_safe(url, runs=filter(None, (now, before)))
    if past and files.find(past) is None:
        raise RequestError(f"there is no history at {past}; `srgauge check --history` makes one")
    options = {"average": average, "max_age": max_age, "allow_new": allow_new, "by": by, **limits}
    checks = before is not None or any(value is not None and value is not False for value in options.values())
    write_page(url, now, before, check_with(now, before, options) if checks else None, past)


def write_page(url: str, run: Run, baseline: Run | None, assessment: Assessment | None, history: str | None) -> None:
    past = read_history(history) if history else None
    files.write_through(url, report_page(run, baseline=baseline, assessment=assessment, history=past))


def require_page_name(url: str) -> None:
    if not (url.lower().endswith((".html", ".htm")) or files.is_stream(url)):
        raise RequestError(f"{url} would be a web page; give it a name that ends in .html")


def default_page(run: str) -> str:
    """``report.html`` in a run. The user did not name it, so it may replace only a page that srgauge wrote."""
    url = files.join(run, "report.html")
    if (found := files.find(url)) and found.size and not is_our_page(url):
        raise RequestError(f"{url} was not written by srgauge, and the report would replace it; move it")
    return url
