"""Find what each column of a CSV file of quoted scores holds. Its datasets may run down it, or across as in a paper."""

import codecs
import csv
import io
import re
import unicodedata
from collections.abc import Iterator, Sequence
from itertools import accumulate, islice
from typing import NamedTuple

from srgauge.core.errors import RequestError
from srgauge.core.metric import PSNR, SSIM, Description
from srgauge.storage import files

MAX_BYTES = 1 << 20
_MOST_COLUMNS = 1000
_LONGEST_HEADING = 200
_HEADER_LINES = 50
_LABELS = {
    **dict.fromkeys(("method", "methods", "model", "models"), "method"),
    **dict.fromkeys(("dataset", "datasets", "set", "testset", "benchmark"), "dataset"),
    **dict.fromkeys(("scale", "scales", "factor", "scalefactor", "upscale"), "scale"),
    "protocol": "protocol",
}
_REMARK = re.compile(r"[(\[]\s*(db|y|\W*)\s*[)\]]|[\s_-](db|y)\b|[\N{UPWARDS ARROW}\N{DOWNWARDS ARROW}]", re.IGNORECASE)
_SCALE = re.compile(r"(?:^|[\s_(-])(?:[xX\xd7] ?([0-9]{1,3})|([0-9]{1,3})[xX\xd7])\)?$")  # x4, 4x, or with a times sign
_SEVERAL = re.compile(r"[0-9]\W*/\W*[0-9]")

Line = tuple[int, list[str]]


class Column(NamedTuple):
    """A column of scores, with the labels that its heading gives."""

    place: int
    metrics: tuple[Description, ...]
    dataset: str | None = None
    scale: int | None = None


class Sheet(NamedTuple):
    """``labels`` gives the place of the column ``method`` and its like. ``rows`` have their numbers in the file."""

    labels: dict[str, int]
    scores: list[Column]
    unused: list[str]
    rows: list[Line]


def plain(text: str) -> str:
    """What is left of a name whatever its case, spaces and hyphens."""
    return re.sub(r"[\s_-]", "", unicodedata.normalize("NFKC", text).casefold())


def read_sheet(url: str, metrics: Sequence[Description]) -> Sheet:
    lines, start = _lines(_text(url), url)
    known = {plain(name): metric for metric in metrics for name in (metric.name, metric.title)}
    header, first = _header(lines, start, known)
    labels: dict[str, int] = {}
    for place, heading in enumerate(header):
        if (name := _LABELS.get(plain(heading))) and labels.setdefault(name, place) != place:
            raise RequestError(f"{url} has two columns for the {name}; remove one")
    rows = []
    for number, cells in lines[first:]:
        if any(cells[len(header) :]):
            raise RequestError(f"{url}, row {number} has more cells than the header; quote values that hold a comma")
        if all(cells != one for _, one in lines[max(start - 1, 0) : first]):  # the header again, above another block
            rows.append((number, cells + [""] * (len(header) - len(cells))))

    others = {place: heading for place, heading in enumerate(header) if heading and place not in labels.values()}
    scores = [Column(place, named) for place, heading in others.items() if (named := _metrics(heading, known))]
    if not scores:
        across = (_across(place, heading, known, rows) for place, heading in others.items())
        scores = list(filter(None, across))
    if not scores:
        titles = ", ".join(metric.title for metric in metrics)
        raise RequestError(f"{url} has no column for a metric of the run; head them {titles}")
    used = {column.place for column in scores}
    return Sheet(labels, scores, unused=[heading for place, heading in others.items() if place not in used], rows=rows)


def _text(url: str) -> str:
    found = files.find(url)
    if found is None or found.is_folder or found.size > MAX_BYTES:
        raise RequestError(f"{url}: there is no file of at most {MAX_BYTES >> 20} MiB here; check the path")
    data = files.read(url)
    try:
        return data.decode("utf-16" if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else "utf-8-sig")
    except UnicodeDecodeError:
        raise RequestError(f"{url} is not UTF-8 text; save it as 'CSV UTF-8'") from None


def _lines(text: str, url: str) -> tuple[list[Line], int]:
    """The rows that are not blank, and which of them heads the methods. A title may stand above that."""
    for delimiter in "\t;,|":
        reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
        try:
            lines = [(reader.line_num, list(map(_tidy, cells))) for cells in reader if "".join(cells).strip()]
        except csv.Error as error:
            raise RequestError(f"{url}, row {reader.line_num}: {error}; check its quotation marks") from None
        for start, (_, cells) in enumerate(islice(lines, _HEADER_LINES)):
            if len(cells) > 1 and "method" in map(_LABELS.get, map(plain, cells)):
                if max(len(cells) for _, cells in lines) > _MOST_COLUMNS:
                    raise RequestError(f"{url} has more than {_MOST_COLUMNS:,} columns; let the datasets run down it")
                return lines, start
    raise RequestError(f"{url} has no header; start it with a line such as method,dataset,scale,psnr,ssim")


def _tidy(cell: str) -> str:
    return " ".join(unicodedata.normalize("NFC", cell).split())


def _header(lines: list[Line], start: int, known: dict[str, Description]) -> tuple[list[str], int]:
    """Each column's heading, and the first row below them. Datasets may stand in a row above their metrics."""
    own = lines[start][1]
    named = [metrics for cell in own if (metrics := _metrics(cell, known))]
    if not named and any(_metrics(cell, known) for _, cells in lines[start + 1 : start + 2] for cell in cells):
        return _joined(own, lines[start + 1][1]), start + 2
    if start and len(set(named)) < len(named):
        return _joined(lines[start - 1][1], own), start + 1
    return own, start + 1


def _joined(upper: list[str], lower: list[str]) -> list[str]:
    """A heading that spans several columns is saved in the first of them."""
    width = max(len(upper), len(lower))
    upper, lower = (cells + [""] * (width - len(cells)) for cells in (upper, lower))
    spanning: Iterator[str] = accumulate(upper, lambda last, cell: cell or last)
    return [
        f"{span} {below}".strip() if below and plain(below) not in _LABELS else below or above
        for above, span, below in zip(upper, spanning, lower, strict=True)
    ]


def _metrics(heading: str, known: dict[str, Description]) -> tuple[Description, ...]:
    """Those that a heading such as ``PSNR (dB) / SSIM`` names, if it says nothing else."""
    names = [plain(part).strip("()[]") for part in _REMARK.sub("", heading[:_LONGEST_HEADING]).split("/")]
    return tuple(known[name] for name in names) if all(name in known for name in names) else ()


def _across(place: int, heading: str, known: dict[str, Description], rows: list[Line]) -> Column | None:
    """A column headed ``Set5 PSNR`` or ``Set5 x4 SSIM``, or ``Set5`` alone if its cells are like 32.46/0.8968."""
    for gap in re.finditer(r"[\s_:/(-]", heading[:_LONGEST_HEADING]):
        before, after = heading[: gap.start()], heading[gap.start() :].lstrip(" _:/-")
        for rest, named in ((before, after), (after, before)):
            if (metrics := _metrics(named, known)) and not _is_part_of_a_name(rest, known):
                return _labelled(place, metrics, rest)
    if any(_SEVERAL.search(cells[place]) for _, cells in rows) and not _is_part_of_a_name(heading, known):
        return _labelled(place, (PSNR, SSIM), heading) if "/" not in heading else None
    return None


def _is_part_of_a_name(rest: str, known: dict[str, Description]) -> bool:
    """``Set5 MS-SSIM`` is no SSIM on ``Set5 MS``, and ``Set5 PSNR/SSIM/LPIPS`` is no dataset, whatever the run has."""
    words = re.split(r"[\s_:/()-]+", rest.casefold())
    return words[-1] in ("ms", "cw", "iw") or any(word in known for word in words)


def _labelled(place: int, metrics: tuple[Description, ...], heading: str) -> Column:
    heading = heading.strip(" _:/-")
    if heading.startswith("(") and heading.endswith(")"):
        heading = heading[1:-1]
    if scale := _SCALE.search(heading):
        return Column(place, metrics, heading[: scale.start()].strip() or None, int(scale[1] or scale[2]))
    return Column(place, metrics, heading)
