"""The command line's grammar. It imports no library, so that ``--help`` is instant."""

import argparse
import os
import re
from collections.abc import Sequence
from functools import partial
from typing import NoReturn

import srgauge
from srgauge.core import options
from srgauge.core.options import Option, declared, flag
from srgauge.core.result_options import CompareOptions, FigureOptions, SummaryOptions
from srgauge.core.urls import redact
from srgauge.metrics.measures import built_in

_LOCATIONS = """\
REFERENCE and RECONSTRUCTION are each a file, a folder, a Zarr array or a template, local or a URL.
A template's fields are {name}, {method}, {dataset}, {scale} and {group}:

  srgauge score 'hr/{name}.png' 'results/{method}/x{scale}/{name}.png' --protocol sr -o run"""

_EXIT_CODES = """\
exit codes:
  0  complete, and for check, no regression    3  incomplete: pairs are missing or failed
  1  a bug in srgauge                          4  check: a regression
  2  the request cannot be used                5  check: the runs are not comparable"""

_LIMITS = """\
limits, in each metric's own units, with their defaults for PSNR and SSIM:
  --max-mean-psnr-drop X, --max-mean-ssim-drop X   the fall in a mean (0.05 dB, 0.0005)
  --max-psnr-drop X, --max-ssim-drop X             the fall in any one image or channel (0.5 dB, 0.01)
  --min-mean-psnr X, --min-mean-ssim X             a floor for a mean; needs no baseline
  --min-psnr X, --min-ssim X                       a floor for every image and channel; needs no baseline
Each metric of the run has these four. Where lower is better they are
--max-mean-NAME-rise, --max-NAME-rise, --max-mean-NAME and --max-NAME."""

_REGION = ("X", "Y", "WIDTH", "HEIGHT")

# Options are listed under the first of these that declares them.
_HEADINGS: dict[type, str] = {
    options.BudgetOptions: "encoding",
    options.RunOptions: "the run",
    options.InputOptions: "inputs",
    options.ProtocolOptions: "overriding the protocol",
    options.ClusterOptions: "cluster",
    options.GateOptions: "the check",
    options.VerdictOptions: "also write",
}


def _add_options(parser: argparse.ArgumentParser, *groups: type) -> None:
    remaining = {name: option for group in groups for name, option in declared(group).items()}
    for group, heading in _HEADINGS.items():
        if names := [name for name in declared(group) if name in remaining]:
            section = parser.add_argument_group(heading)
            for name in names:
                _add_option(section, name, remaining.pop(name), several_words=group is options.BudgetOptions)


def _add_own_options(parser: argparse.ArgumentParser, group: type, heading: str) -> None:
    """Those that only one command has."""
    section = parser.add_argument_group(heading)
    for name, option in declared(group).items():
        _add_option(section, name, option, several_words=False)


def _add_option(section: "argparse._ArgumentGroup", name: str, option: Option, *, several_words: bool) -> None:
    spellings = [flag(name), "--colour"] if name == "color" else [flag(name)]
    if option.kind is bool:
        section.add_argument(*spellings, dest=name, action="store_const", const=True, help=option.help)
        return
    makes_metric = option is declared(options.RunOptions)["metric"]
    add = partial(
        section.add_argument,
        *spellings,
        dest=name,
        type=option.kind if option.kind in (int, float) else str,
        metavar=option.metavar or {int: "N", float: "X", os.PathLike: "PATH"}.get(option.kind, "NAME"),
        help=f"{option.help} ({', '.join(built_in())}, pyiqa:NAME or MODULE:OBJECT)"
        if makes_metric
        else option.described,
    )
    if name == "region":
        add(nargs=4, metavar=_REGION)
    elif several_words:
        add(action="extend", nargs="+")
    else:
        add(action="append" if option.many else "store")


def parse(argv: Sequence[str]) -> argparse.Namespace:
    """The arguments of one command. Limits are named after a run's metrics, so they are gathered in ``limits``."""
    parser, commands = build_parser()
    if not argv or argv[0] not in commands:
        return parser.parse_args(argv or ["--help"])
    command, words = commands[argv[0]], list(argv[1:])
    for place in reversed(range(len(words) - 1)):  # argparse would take a range such as -1:1 for an option
        if words[place] == "--data-range":
            words[place : place + 2] = ["=".join(words[place : place + 2])]
    limits = {}
    if argv[0] in ("check", "report"):
        given = {match[0] for word in words if (match := re.match(r"--(min|max)-[\w-]+", word))}
        for spelling in given - set(map(flag, declared(options.GateOptions))):
            limits[spelling] = command.add_argument(spelling, type=float, help=argparse.SUPPRESS).dest
    # Only a command's own parser lets options stand between locations.
    arguments = command.parse_intermixed_args(words, argparse.Namespace(command=argv[0]))
    arguments.limits = {name: getattr(arguments, name) for name in limits.values()}
    return arguments


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        super().error(redact(message))


def build_parser() -> tuple[argparse.ArgumentParser, dict[str, argparse.ArgumentParser]]:
    """The parser, and each command's own."""
    plain = argparse.RawDescriptionHelpFormatter
    parser = _Parser(
        "srgauge",
        description="PSNR, SSIM and other metrics for whole datasets.",
        epilog=_EXIT_CODES,
        formatter_class=plain,
        allow_abbrev=False,
    )
    parser.add_argument("--version", action="version", version=f"srgauge {srgauge.__version__}")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)

    def command(name: str, usage: str, job: str, epilog: str | None = None) -> argparse.ArgumentParser:
        return commands.add_parser(
            name,
            prog=f"srgauge {name}",
            usage=f"srgauge {name} {usage} [options]",
            help=job,
            description=job,
            epilog=epilog,
            formatter_class=plain,
            allow_abbrev=False,
        )

    def output(sub: argparse.ArgumentParser, metavar: str, help: str, default: str | None = None) -> None:
        sub.add_argument("-o", "--output", metavar=metavar, help=help, default=default, required=default is None)

    sub = command("demo", "[-o RUN]", "generate a small dataset, score it, and write a report")
    output(sub, "RUN", "folder for the images, the run and the report (default demo-run)", "demo-run")

    sub = command(
        "score",
        "REFERENCE RECONSTRUCTION... -o RUN",
        "score pairs; the same command resumes or updates",
        _LOCATIONS,
    )
    sub.add_argument("reference", metavar="REFERENCE", nargs="?", help="the original images")
    sub.add_argument("reconstructions", metavar="RECONSTRUCTION", nargs="*", help="each method's images")
    output(sub, "RUN", "folder or URL for the scores and maps")
    sub.add_argument("--dry-run", action="store_true", help="show the pairing and the amount of work, and stop")
    _add_options(sub, options.ScoreOptions)

    sub = command("run", "JOB.toml", "score, check and report as a job file says")
    sub.add_argument("job", metavar="JOB.toml")
    _add_options(sub, options.JobOptions)

    sub = command("summary", "RUN...", "a table of methods by datasets and scales")
    sub.add_argument("runs", metavar="RUN", nargs="+")
    sub.add_argument("--format", choices=("text", "markdown", "latex", "csv", "json"), default="text")
    _add_own_options(sub, SummaryOptions, "the table")

    sub = command("compare", "RUN A B", "whether method B is really better than method A, by a paired t test")
    sub.add_argument("run", metavar="RUN")
    sub.add_argument("a", metavar="A", help="the method to beat")
    sub.add_argument("b", metavar="B", help="the other method; differences are B less A")
    sub.add_argument("--format", choices=("text", "markdown", "csv", "json"), default="text")
    _add_own_options(sub, CompareOptions, "the test")

    sub = command("check", "RUN --baseline RUN", "the regression gate", f"{_LIMITS}\n\n{_EXIT_CODES}")
    sub.add_argument("run", metavar="RUN")
    sub.add_argument("--baseline", metavar="RUN", help="a run, or only its scores.parquet")
    sub.add_argument("--format", choices=("text", "markdown", "json", "junit"), default="text")
    _add_options(sub, options.GateOptions, options.VerdictOptions)

    sub = command("accept", "RUN BASELINE", "make a complete run the baseline")
    sub.add_argument("run", metavar="RUN")
    sub.add_argument("baseline", metavar="BASELINE", help="a .parquet file, or a folder")

    sub = command("report", "RUN -o FILE.html", "one offline page about a run", _LIMITS)
    sub.add_argument("run", metavar="RUN")
    output(sub, "FILE.html", "the page")
    sub.add_argument("--baseline", metavar="RUN", help="lead with the verdict against this")
    sub.add_argument("--history", metavar="PATH", help="plot this history of checks")
    _add_options(sub, options.GateOptions)

    sub = command("map", "RUN NAME -o FILE.png", "a map as a picture: dark is unlike, bright is alike")
    sub.add_argument("run", metavar="RUN")
    sub.add_argument("name", metavar="NAME", help="the pair's name")
    output(sub, "FILE.png", "the picture")
    for column in ("dataset", "method", "scale", "group", "protocol"):
        sub.add_argument(flag(column), type=int if column == "scale" else str, help="choose among rows of that name")
    sub.add_argument("--component", choices=("ssim", *options.COMPONENTS), default="ssim")
    sub.add_argument("--colormap", choices=("gray", "viridis", "magma"), default="gray")
    sub.add_argument("--baseline", metavar="RUN", help="draw the change from this run's map: red is worse")
    sub.add_argument("--region", type=int, nargs=4, metavar=_REGION, help="draw only this part")
    sub.add_argument("--size", type=int, metavar="N", help="reduce the longer side to N pixels")

    sub = command("figure", "RUN NAME -o FILE", "the reference with a box, and that crop from each method")
    sub.add_argument("run", metavar="RUN")
    sub.add_argument("name", metavar="NAME", help="the image's name")
    output(sub, "FILE", "the figure, as .png or .pdf")
    _add_own_options(sub, FigureOptions, "the figure")

    sub = command(
        "explain",
        "REFERENCE RECONSTRUCTION [--psnr X] [--ssim Y]",
        "why a score is low, and which convention gives a quoted number",
        _LOCATIONS,
    )
    sub.add_argument("reference", metavar="REFERENCE", nargs="?")
    sub.add_argument("reconstruction", metavar="RECONSTRUCTION", nargs="?")
    sub.add_argument("--psnr", metavar="X", help="the quoted PSNR, with all its digits")
    sub.add_argument("--ssim", metavar="Y", help="the quoted SSIM, with all its digits")
    _add_options(sub, options.ExplainOptions)

    sub = command("codecs", "REFERENCE --bpp B... [--codec C...] -o RUN", "compare codecs at equal file size")
    sub.add_argument("reference", metavar="REFERENCE")
    output(sub, "RUN", "folder or URL for the encoded files, scores and maps")
    _add_options(sub, options.CodecOptions)
    return parser, dict(commands.choices)
