"""One function for each command. Each prints its result and returns its exit code.

Imports are inside the functions, so that a command loads only what it uses.
"""

import logging
from argparse import Namespace
from typing import TYPE_CHECKING, Any

import srgauge
from srgauge.core import options
from srgauge.core.errors import Interrupted, redact
from srgauge.core.options import Option, checked, only, validated

if TYPE_CHECKING:
    from srgauge.analysis.run import Run

log = logging.getLogger("srgauge")

_ERRORS_SHOWN = 5


def _given(group: type, arguments: Namespace) -> Any:
    return only(group, vars(arguments))


def _status(run: "Run") -> int:
    """Say which pairs have no score."""
    failures = run.failures
    for message in failures["error"].unique()[:_ERRORS_SHOWN].to_pylist():
        log.error("%s", message)
    if len(failures):
        log.warning(
            "%s of %s rows have no score; the error column of %s says why",
            f"{len(failures):,}",
            f"{len(run.scores):,}",
            redact(run.url),
        )
    return 0 if run.complete else Interrupted.exit_code


def demo(arguments: Namespace) -> int:
    from srgauge.api.demo import write_dataset
    from srgauge.storage import files

    folder = files.absolute(arguments.output)
    run = srgauge.evaluate(*write_dataset(folder), folder, protocol="sr", processes=True)
    print(run.summary())
    page = files.join(folder, "report.html")
    srgauge.write_report(run, page)
    print(f"\nReport: {redact(page)}")
    return _status(run)


def score(arguments: Namespace) -> int:
    locations = arguments.reference, arguments.reconstructions, arguments.output
    given = _given(options.ScoreOptions, arguments)
    if arguments.dry_run:
        from srgauge.engine.preview import preview
        from srgauge.engine.request import request_for

        print(preview(request_for(*locations, checked(options.ScoreOptions, given), None, False)))
        return 0
    run = srgauge.evaluate(*locations, processes=True, **given)
    print(run.summary())
    return _status(run)


def run(arguments: Namespace) -> int:
    result = srgauge.run_job(arguments.job, processes=True, **_given(options.ClusterOptions, arguments))
    print(result)
    if result.run:
        _status(result.run)
    return result.exit_code


def summary(arguments: Namespace) -> int:
    from srgauge.analysis.summary import summarize

    runs = [srgauge.open_run(path) for path in arguments.runs]
    worst = validated("worst", Option(int, "", low=0), arguments.worst)
    print(summarize(runs, average=arguments.average, worst=worst).format(arguments.format))
    return 0


def check(arguments: Namespace) -> int:
    from srgauge.analysis.history import save

    verdict = srgauge.check(arguments.run, arguments.baseline, **_given(options.GateOptions, arguments))
    print(verdict.format(arguments.format))
    save(verdict, checked(options.VerdictOptions, _given(options.VerdictOptions, arguments)))
    return verdict.exit_code


def accept(arguments: Namespace) -> int:
    srgauge.accept(arguments.run, arguments.baseline)
    print(redact(f"{arguments.baseline} now holds the scores of {arguments.run}"))
    return 0


def report(arguments: Namespace) -> int:
    limits = _given(options.GateOptions, arguments)
    srgauge.write_report(
        arguments.run, arguments.output, baseline=arguments.baseline, history=arguments.history, **limits
    )
    print(redact(f"Report: {arguments.output}"))
    return 0


def map(arguments: Namespace) -> int:
    from srgauge.core.geometry import Window
    from srgauge.render.pictures import draw_map
    from srgauge.storage import files

    run = srgauge.open_run(arguments.run)
    labels = {column: getattr(arguments, column) for column in ("dataset", "method", "scale", "group", "protocol")}
    x, y, width, height = arguments.region or (0, 0, 0, 0)
    draw_map(
        run,
        run.row(arguments.name, **labels),
        files.absolute(arguments.output),
        component=arguments.component,
        colormap=arguments.colormap,
        baseline=None if arguments.baseline is None else srgauge.open_run(arguments.baseline),
        region=Window(y, x, y + height, x + width) if arguments.region else None,
        size=validated("size", Option(int, "", low=1), arguments.size),
    )
    print(redact(f"Map: {arguments.output}"))
    return 0


def explain(arguments: Namespace) -> int:
    quoted = {"psnr": arguments.psnr, "ssim": arguments.ssim}
    given = _given(options.ExplainOptions, arguments)
    explanation = srgauge.explain(arguments.reference, arguments.reconstruction, processes=True, **quoted, **given)
    print(explanation)
    return Interrupted.exit_code if explanation.left_out else 0


def codecs(arguments: Namespace) -> int:
    from srgauge.analysis.codecs import describe

    given = _given(options.CodecOptions, arguments)
    run = srgauge.compare_codecs(arguments.reference, arguments.output, processes=True, **given)
    print(describe(run))
    return _status(run)
