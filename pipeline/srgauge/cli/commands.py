"""One function for each command. Each prints its result and returns its exit code.

Imports are inside the functions, so that a command loads only what it uses.
"""

import logging
from argparse import Namespace
from typing import TYPE_CHECKING

import srgauge
from srgauge.core import options
from srgauge.core.errors import Interrupted, RequestError, printable
from srgauge.core.options import Group, Option, checked, only, validated
from srgauge.core.result_options import CompareOptions, FigureOptions, SummaryOptions
from srgauge.core.urls import redact_url

if TYPE_CHECKING:
    from srgauge.api.runs import Run

log = logging.getLogger("srgauge")

_ERRORS_SHOWN = 5


def _given(group: type[Group], arguments: Namespace) -> Group:
    return only(group, vars(arguments))


def _status(run: "Run") -> int:
    """Say which pairs have no score."""
    from srgauge.runs.columns import distinct
    from srgauge.runs.stored import table_of

    table = table_of(run)
    if table.without_score:
        messages: list[str] = []
        for piece in table.select(["error"]):
            messages = list(dict.fromkeys([*messages, *distinct(piece, "error")]))[:_ERRORS_SHOWN]
            if len(messages) == _ERRORS_SHOWN:
                break
        for message in messages:
            log.error("%s", message)
        counts = f"{table.without_score:,} of {len(table):,}"
        log.warning("%s rows have no score; the error column of %s says why", counts, redact_url(run.url))
    return 0 if run.complete else Interrupted.exit_code


def _announce(what: str, output: str) -> None:
    """Say where an output went, unless it went down a stream that this would add to."""
    from srgauge.storage import files

    if not files.is_stream(files.absolute(output)):
        print(printable(f"{what}: {redact_url(output)}"))


def demo(arguments: Namespace) -> int:
    from srgauge.api.demo import write_dataset
    from srgauge.api.reports import default_page
    from srgauge.storage import files

    folder = files.absolute(arguments.output)
    page = default_page(folder)
    run = srgauge.evaluate(*write_dataset(folder), folder, protocol="sr", processes=True)
    print(run.summary(), end="\n\n")
    srgauge.write_report(run, page)
    _announce("Report", page)
    return _status(run)


def score(arguments: Namespace) -> int:
    locations = arguments.reference, arguments.reconstructions, arguments.output
    given = _given(options.ScoreOptions, arguments)
    if arguments.dry_run:
        from srgauge.api.requests import score_request
        from srgauge.engine.preview import preview

        print(preview(score_request(*locations, checked(options.ScoreOptions, given))))
        return 0
    run = srgauge.evaluate(*locations, processes=True, **given)
    print(run.summary())
    return _status(run)


def run(arguments: Namespace) -> int:
    result = srgauge.run_job(arguments.job, processes=True, **_given(options.JobOptions, arguments))
    print(result)
    if result.run:
        _status(result.run)
    return result.exit_code


def summary(arguments: Namespace) -> int:
    from srgauge.analysis.summary import summarize
    from srgauge.render.summary import format_summary

    runs = [srgauge.open_run(path) for path in arguments.runs]
    means = summarize(runs, **_given(SummaryOptions, arguments))
    print(format_summary(means, arguments.format))
    for note in means.notes if arguments.format == "latex" else ():  # nobody sees them in the typeset table
        log.warning("%s", note)
    return 0


def compare(arguments: Namespace) -> int:
    differences = srgauge.compare(arguments.run, arguments.a, arguments.b, **_given(CompareOptions, arguments))
    print(differences.format(arguments.format))
    for note in differences.notes if arguments.format == "csv" else ():  # it has no place for them
        log.warning("%s", note)
    return 0


def check(arguments: Namespace) -> int:
    from srgauge.api.verdict_files import STYLES, VerdictFiles, check_and_save
    from srgauge.storage import files

    outputs = VerdictFiles(
        run=files.absolute(arguments.run),
        baseline=None if arguments.baseline is None else files.absolute(arguments.baseline),
        outputs={style: files.absolute(url) for style in STYLES if (url := getattr(arguments, style)) is not None},
        history=None if arguments.history is None else files.absolute(arguments.history),
    )
    verdict = check_and_save(outputs, {**_given(options.GateOptions, arguments), **arguments.limits})
    print(verdict.format(arguments.format))
    return verdict.exit_code


def accept(arguments: Namespace) -> int:
    srgauge.accept(arguments.run, arguments.baseline)
    print(printable(f"{redact_url(arguments.baseline)} now holds the scores of {redact_url(arguments.run)}"))
    return 0


def report(arguments: Namespace) -> int:
    srgauge.write_report(
        arguments.run,
        arguments.output,
        baseline=arguments.baseline,
        history=arguments.history,
        **_given(options.GateOptions, arguments),
        **arguments.limits,
    )
    _announce("Report", arguments.output)
    return 0


def map(arguments: Namespace) -> int:
    from srgauge.api.outputs import require_safe
    from srgauge.core.geometry import Region
    from srgauge.render.pictures import draw_map
    from srgauge.storage import files

    run, output = srgauge.open_run(arguments.run), files.absolute(arguments.output)
    baseline = None if arguments.baseline is None else srgauge.open_run(arguments.baseline)
    if not (output.lower().endswith(".png") or files.is_stream(output)):
        raise RequestError(f"{output} would be a PNG; give it a name that ends in .png")
    require_safe(output, runs=filter(None, (run, baseline)), is_image=True)
    validated("size", Option(int, "", low=1), arguments.size)
    labels = {column: getattr(arguments, column) for column in ("dataset", "method", "scale", "group", "protocol")}
    x, y, width, height = arguments.region or (0, 0, 0, 0)
    picture = draw_map(
        run,
        run.row(arguments.name, **labels),
        component=arguments.component,
        colormap=arguments.colormap,
        baseline=baseline,
        region=Region(y, x, y + height, x + width) if arguments.region else None,
        size=arguments.size,
    )
    files.write_through(output, picture)
    _announce("Map", arguments.output)
    return 0


def figure(arguments: Namespace) -> int:
    drawn = srgauge.figure(arguments.run, arguments.name, arguments.output, **_given(FigureOptions, arguments))
    _announce(f"Figure of --region {' '.join(str(number) for number in drawn.region)}", arguments.output)
    return Interrupted.exit_code if drawn.left_out else 0


def explain(arguments: Namespace) -> int:
    explanation = srgauge.explain(
        arguments.reference,
        arguments.reconstruction,
        psnr=arguments.psnr,
        ssim=arguments.ssim,
        processes=True,
        **_given(options.ExplainOptions, arguments),
    )
    print(explanation)
    return Interrupted.exit_code if explanation.left_out else 0


def codecs(arguments: Namespace) -> int:
    from srgauge.render.codecs import format_codecs

    given = _given(options.CodecOptions, arguments)
    run = srgauge.compare_codecs(arguments.reference, arguments.output, processes=True, **given)
    print(format_codecs(run))
    return _status(run)
