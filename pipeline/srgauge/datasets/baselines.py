"""Add the method ``bicubic`` to a selection's pairs."""

from collections import defaultdict
from collections.abc import Iterator

from srgauge.core.errors import RequestError
from srgauge.core.identity import BICUBIC, Identity
from srgauge.datasets.entries import Labels, Listing, surest
from srgauge.datasets.matching import make_pair
from srgauge.datasets.pairs import Pair, Problem, Selection
from srgauge.images.bicubic import Bicubic


def bicubic_beside(pairs: list[Pair], selection: Selection) -> list[Pair]:
    """A pair for each image and scale that any method has or lacks, so that all cover the same images."""
    for pair in pairs:
        if pair.method == BICUBIC:
            raise RequestError(
                f"--bicubic adds the method {BICUBIC}, and {selection.manifest or 'a reconstruction'} already has "
                "that name; rename it, or leave out --bicubic"
            )
    return list(_baselines(pairs, selection))


def bicubic_alone(references: Listing, selection: Selection) -> list[Pair]:
    """For a selection that has no reconstructions."""
    pairs: dict[Identity, Pair] = {}
    for entry in surest(references.entries):
        pair = make_pair(selection, entry, Labels(), BICUBIC, None)
        if (twin := pairs.setdefault(pair.identity, pair)) is not pair:
            raise RequestError(
                f"{twin.reference.url} and {entry.file.url} have the same name; choose between them with a "
                "template, such as 'hr/{name}.png'"
            )
    return list(_baselines(list(pairs.values()), selection))


def _baselines(pairs: list[Pair], selection: Selection) -> Iterator[Pair]:
    images: dict[tuple[str | None, int, str | None, str], list[Pair]] = defaultdict(list)
    for pair in pairs:
        if pair.scale:
            images[pair.dataset, pair.scale, pair.group, pair.name].append(pair)
        elif not pair.problem:
            advice = "fill in its scale column" if selection.manifest else "put {scale} in a template"
            raise RequestError(
                f"--bicubic needs a scale for {selection.manifest or selection.reference}; give --scale, or {advice}"
            )
    for (_, scale, _, _), rivals in images.items():
        first = min(rivals, key=lambda pair: (not pair.reference.state, pair.reference.url))
        yield first._replace(
            method=BICUBIC,
            reconstruction=Bicubic.of(first.reference, scale),
            problem=_problem(first),
            extras=first.extras and _shared_extras(first.extras, rivals),
        )


def _problem(pair: Pair) -> Problem | None:
    """A manifest may name files that are not there, which then have no state."""
    for source in (pair.reference, pair.mask):
        if source and not source.state and pair.problem:
            return Problem("error", f"{source.url} does not exist, or is not one image; check the manifest")
    return None


def _shared_extras(extras: dict[str, object], rivals: list[Pair]) -> dict[str, object]:
    """A manifest's column describes the image if its methods agree on it."""
    return {
        name: value if all((pair.extras or {})[name] == value for pair in rivals) else None
        for name, value in extras.items()
    }
