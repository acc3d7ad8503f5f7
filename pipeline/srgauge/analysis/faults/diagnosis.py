"""From the slips that single pairs show to the faults of a series, and the PSNR without each."""

import math
import operator
import os
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, groupby
from operator import attrgetter
from typing import TypeVar

import numpy as np

from srgauge.analysis.averages import finite_mean
from srgauge.analysis.conventions import MEAN, Convention, Quoted, gives, is_no_coincidence
from srgauge.analysis.faults.frames import Clip, Sightings, Slips
from srgauge.analysis.faults.slips import Kind, Shift, Slip
from srgauge.core.identity import Identity, label
from srgauge.core.layout import Array
from srgauge.datasets.pairs import Pair
from srgauge.metrics.protocols import Protocol
from srgauge.runs.settings import Settings

_PLAIN_ALONE = 3.0  # dB; a smaller gain counts only if half of a clip or dataset shows such a slip
_RUN = 16  # pairs that one thread takes in a row, sharing its neighbours' decoding
_MOST_THREADS = 4  # each holds a decoded pair

Result = TypeVar("Result")


@dataclass(frozen=True, kw_only=True)
class Fault:
    """A slip in how one series of reconstructions was made or saved.

    Attributes:
        series: The dataset, method and scale.
        kind: ``shift``, ``channel_order``, ``levels`` or ``frame_offset``.
        description: What was found, and its usual cause.
        names: The pairs that have it.
        pairs: How many scored pairs the series has.
        options: The convention of the two figures, as options of ``srgauge score``.
        psnr_before: The series' mean PSNR with this fault, in dB, and without those that are listed before it.
        psnr: The same without this fault either.

    Example:
        >>> from PIL import Image, ImageChops
        >>> ImageChops.offset(Image.open("methods/lanczos/x2/city.png"), 2, 0).save("city.png")
        >>> (fault,) = srgauge.explain("reference/city.png", "city.png").faults
        >>> fault.kind, fault.psnr > fault.psnr_before
        ('shift', True)
    """

    series: str
    kind: Kind
    description: str
    names: tuple[str, ...]
    pairs: int
    options: str
    psnr_before: float
    psnr: float


def find_faults(
    pairs: Iterable[Pair],
    scored: set[Identity],
    conventions: Mapping[Convention, Protocol],
    settings: Settings,
    quoted: Quoted,
) -> list[Fault]:
    """``pairs`` include the missing ones, whose references may be what another frame shows.

    ``conventions`` are all that were tried, the likeliest first.
    """
    by_series: dict[str, list[Pair]] = defaultdict(list)
    for pair in pairs:
        if not (pair.reconstruction and pair.reconstruction.derived):
            by_series[label(pair.dataset, pair.method, pair.scale)].append(pair)
    tried: dict[str, dict[Convention, Protocol]] = defaultdict(dict)
    for convention, protocol in conventions.items():
        if convention.average == MEAN:
            tried[convention.series][convention] = protocol
    faults: list[Fault] = []
    for series, members in sorted(by_series.items()):
        members.sort(key=lambda pair: (pair.group or "", len(pair.name), pair.name))  # so that 9 comes before 10
        clips = [Clip(list(frames), scored, settings) for _, frames in groupby(members, attrgetter("group"))]
        faults += _faults_of(series, clips, tried[series], settings, quoted)
    return faults


def _faults_of(
    series: str, clips: list[Clip], conventions: dict[Convention, Protocol], settings: Settings, quoted: Quoted
) -> Iterator[Fault]:
    runs = [(clip, clip.scored[start : start + _RUN]) for clip in clips for start in range(0, len(clip.scored), _RUN)]
    seen: dict[Clip, dict[int, Sightings]] = defaultdict(dict)
    for (clip, _), found in zip(runs, _on_threads([partial(clip.examine, run) for clip, run in runs]), strict=True):
        seen[clip] |= found
    slips = {(clip, place): own for clip in seen for place, own in _believed(clip, seen[clip]).items()}
    kinds = _in_order(slips.values())
    if not kinds:
        return
    usual = _usual(conventions, quoted)
    settings = replace(settings, protocols=tuple(conventions[one] for one in usual))
    steps = [partial(clip.psnr_without, place, _steps(own, kinds), settings) for (clip, place), own in slips.items()]
    psnr = np.array(_on_threads(steps))  # by pair, step and convention
    means = np.array([[finite_mean(values) for values in step.T] for step in psnr.swapaxes(0, 1)], float)
    chosen = _choose(usual, means[-1], quoted, has_scale=clips[0].pairs[0].scale is not None)
    figures = [usual[chosen].psnr or math.nan, *means[:, chosen].tolist()]
    for step, kind in enumerate(kinds):
        having = {clip.pairs[place].identity: own[kind] for (clip, place), own in slips.items() if kind in own}
        yield Fault(
            series=series,
            kind=kind,
            description=_describe(list(having.values())),
            names=tuple(map(_name, having)),
            pairs=len(slips),
            options=usual[chosen].options,
            psnr_before=figures[step],
            psnr=figures[step + 1],
        )


def _name(identity: Identity) -> str:
    """With its group, unless it starts with that."""
    group = f"{identity.group}/" if identity.group else ""
    return group + identity.name.removeprefix(group)


def _on_threads(calls: Sequence[Callable[[], Result]]) -> list[Result]:
    with ThreadPoolExecutor(min(_MOST_THREADS, os.cpu_count() or 1)) as pool:
        return list(pool.map(operator.call, calls))


def _believed(clip: Clip, seen: dict[int, Sightings]) -> dict[int, Slips]:
    """Each pair's slips. What most of a clip shows is taken to hold for the rest too, unless they speak against it."""
    shown: dict[Kind, list[Slip]] = defaultdict(list)
    for slip in chain.from_iterable(seen.values()):
        shown[slip.kind].append(slip)
    common = {kind: _typical(slips) for kind, slips in shown.items() if 2 * len(slips) >= len(seen)}

    def settled(slip: Slip) -> Slip:
        usual = common.get(slip.kind)
        return usual if isinstance(slip, Shift) and isinstance(usual, Shift) and slip.is_near(usual) else slip

    believed: dict[int, Slips] = {
        place: {slip.kind: settled(slip) for slip, gain in own.items() if slip.kind in common or gain >= _PLAIN_ALONE}
        for place, own in seen.items()
    }
    lacking = [place for place, own in believed.items() if common.keys() - own.keys()]
    further = _on_threads([partial(clip.extended, place, believed[place], common) for place in lacking])
    return believed | dict(zip(lacking, further, strict=True))


def _typical(slips: Sequence[Slip]) -> Slip:
    return Counter(slips).most_common(1)[0][0]


def _in_order(slips: Iterable[Slips]) -> list[Kind]:
    """As they were undone, which is the greatest first."""
    ranks: dict[Kind, list[int]] = defaultdict(list)
    for own in slips:
        for rank, kind in enumerate(own):
            ranks[kind].append(rank)
    return sorted(ranks, key=lambda kind: float(np.mean(ranks[kind])))


def _steps(slips: Slips, kinds: Sequence[Kind]) -> list[list[Slip]]:
    """What is undone in one pair as one kind of slip after another is."""
    return [[slips[kind] for kind in kinds[: last + 1] if kind in slips] for last in range(len(kinds))]


def _usual(conventions: Collection[Convention], quoted: Quoted) -> list[Convention]:
    """Those to give the figures in: the one that gives a quoted number as things stand, or else the commonest."""
    matching = [one for one in conventions if is_no_coincidence(one, quoted)]
    return matching[:1] or [one for one in conventions if one.named and _protocol(one) in ("standard", "sr", "pyiqa-y")]


def _protocol(convention: Convention) -> str:
    return convention.options.split()[1]


def _choose(usual: list[Convention], mended: Array, quoted: Quoted, *, has_scale: bool) -> int:
    """The one that gives the quoted PSNR once all is mended. Failing that, the nearer of those on Y and on RGB."""
    names = list(map(_protocol, usual))
    plain = [names.index(name) for name in ("sr" if has_scale else "pyiqa-y", "standard") if name in names] or [0]
    if "psnr" not in quoted:
        return plain[0 if has_scale else -1]
    exact = [place for place in (*plain, *range(len(usual))) if gives(mended[place], quoted["psnr"])]
    return exact[0] if exact else min(plain, key=lambda place: abs(mended[place] - float(quoted["psnr"])))


def _describe(slips: list[Slip]) -> str:
    slip = _typical(slips)
    if (count := slips.count(slip)) == len(slips):
        return slip.describe()
    return f"{slip.describe()} That is so for {count:,} of these pairs; in the others it differs."
