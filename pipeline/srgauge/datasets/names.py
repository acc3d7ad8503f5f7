"""Match two sets of names: exactly or, failing that, by one rule of constant prefixes and suffixes."""

import os
import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from typing import NamedTuple

from srgauge.core.errors import RequestError
from srgauge.storage import files

_SAMPLE = 200
_MOST_RULES = 32
# With a single reference nothing shows which part of its name is constant, so only these words may be.
_REFERENCE_WORDS = re.compile(r"[\W_]*(hr|hq|gt|ref|reference|orig|original|target|truth)?[\W_]*", re.IGNORECASE)


class Affixes(NamedTuple):
    prefix: str = ""
    suffix: str = ""

    def strip(self, path: str) -> str | None:
        """The path without these round its last part, or None if they are not there or cut through a number."""
        folder, slash, name = path.rpartition("/")
        start, stop = len(self.prefix), len(name) - len(self.suffix)
        fits = start < stop and name.startswith(self.prefix) and name.endswith(self.suffix)
        return folder + slash + name[start:stop] if fits and _may_cut(name, start) and _may_cut(name, stop) else None

    def __str__(self) -> str:
        return f"{self.prefix}{{name}}{self.suffix}"


class Rule(NamedTuple):
    reference: Affixes
    reconstruction: Affixes

    def __str__(self) -> str:
        return f"{self.reference} with {self.reconstruction}"


def _may_cut(name: str, at: int) -> bool:
    return at in (0, len(name)) or not (name[at - 1].isdigit() and name[at].isdigit())


def _between_words(name: str, at: int) -> bool:
    before, after = name[at - 1 : at] if at else "", name[at : at + 1]
    return not (before.isalpha() and after.isalpha()) or (before.islower() and after.isupper())


def loose(name: str) -> str:
    """macOS and Windows change the case and the Unicode form of names."""
    return unicodedata.normalize("NFC", name).casefold()


def match_exactly(references: Collection[str], reconstructions: Collection[str]) -> dict[str, str]:
    """Reference to reconstruction, for names that are equal, or equal but for case with no other candidate."""
    matched = {name: name for name in references if name in reconstructions}
    if len(matched) < len(references):
        left = [[name for name in side if name not in matched] for side in (references, reconstructions)]
        counts = Counter(map(loose, left[0])), Counter(map(loose, left[1]))
        others = {loose(name): name for name in left[1]}
        for name in left[0]:
            if counts[0][loose(name)] == counts[1][loose(name)] == 1:
                matched[name] = others[loose(name)]
    return matched


def match_by_rule(
    references: Collection[str], reconstructions: Collection[str], where: str
) -> tuple[Rule | None, dict[str, str]]:
    """The rule that pairs the most names, and its pairs. If another could be meant, refuse."""
    found: dict[Rule, dict[str, str]] = {}
    for affixes in reference_affixes(references):
        cores = {core: name for name in references if (core := affixes.strip(name))}
        for other in _reconstruction_affixes(cores, reconstructions):
            pairs = {cores[core]: name for name in reconstructions if (core := other.strip(name)) in cores}
            if len(pairs) > 1 or (pairs and _convincing_alone(other, *pairs.values())):
                found[Rule(affixes, other)] = pairs
        if any(len(pairs) == len(references) == len(reconstructions) for pairs in found.values()):
            break  # stripping more from the references can only restate this rule
    if not found:
        return None, {}
    best = max(found, key=lambda rule: len(found[rule]))
    for rule, pairs in found.items():
        as_good = len(pairs) == len(found[best]) and pairs != found[best]
        if as_good or any(best.reconstruction.strip(name) is None for name in pairs.values()):
            name = next(name for name in pairs if pairs[name] != found[best].get(name))
            template = files.join(where, f"{best.reconstruction}.png")
            starred = star_pattern(pairs[name].rpartition("/")[2], {name.rpartition("/")[2]}) or "{name}_*"
            raise RequestError(
                f"the names in {where} can be paired in more than one way: {best}, or {rule} (which pairs {name} "
                f"with {pairs[name]}). Say which with a template, such as '{template}' with your files' "
                "extension. To score them all, write {method} for the part that differs, or * if it means nothing, "
                f"as in '{starred}.png'"
            )
    return best, found[best]


def apply_rule(rule: Rule, references: Iterable[str], reconstructions: Iterable[str]) -> dict[str, str]:
    """Reference to reconstruction, for the names that a rule relates."""
    cores = {core: name for name in references if (core := rule.reference.strip(name))}
    return {cores[core]: name for name in reconstructions if (core := rule.reconstruction.strip(name)) in cores}


def namesakes(reference: str, names: Iterable[str]) -> dict[str, Affixes]:
    """The names that hold one reference's name, each with what stands round it."""
    cores = [core for affixes in reference_affixes([reference]) if (core := affixes.strip(reference))]
    found = {}
    for name in names:
        if loose(name) == loose(reference):
            found[name] = Affixes()
            continue
        for place in (place for core in cores for place in re.finditer(re.escape(core), name)):
            affixes = Affixes(name[: place.start()], name[place.end() :])
            if affixes.strip(name) and _convincing_alone(affixes, name):
                found[name] = affixes
                break
    return found


def marked_like(reference: str, names: Collection[str]) -> bool:
    """Whether another name has the word that marks a reference, as ``bird_HR`` has that of ``baby_HR``."""
    marks = [affixes for affixes in reference_affixes([reference]) if re.search(r"[^\W_]", "".join(affixes))]
    return any(affixes.strip(name) not in (None, affixes.strip(reference)) for affixes in marks for name in names)


def star_pattern(name: str, references: Collection[str]) -> str | None:
    """A pattern such as ``{name}_*`` that finds a reference among the words of ``name``, if there is one."""
    gaps = [gap.start() for gap in re.finditer(r"[\W_]", name)]
    for start in (0, *(gap + 1 for gap in gaps)):
        for stop in (len(name), *reversed(gaps)):
            if 0 < stop - start < len(name) and name[start:stop] in references:
                before = f"*{name[start - 1]}" if start else ""
                after = f"{name[stop]}*" if stop < len(name) else ""
                return f"{before}{{name}}{after}"
    return None


def _convincing_alone(affixes: Affixes, path: str) -> bool:
    """One match is no evidence for a rule that finds ``cat`` in ``catalog``, or ``4`` in ``0801_x4``."""
    name = path.rpartition("/")[2]
    if name[len(affixes.prefix)].isdigit() and re.search(r"\d|(\b|_)x$", affixes.prefix):
        return False
    after = _between_words(name, len(name) - len(affixes.suffix)) or re.match(r"x\d", affixes.suffix)
    return bool(after) and _between_words(name, len(affixes.prefix))


def reference_affixes(references: Collection[str]) -> list[Affixes]:
    """What a rule may strip from all of these, shortest first."""
    names = [path.rpartition("/")[2] for path in references]
    head, tail = os.path.commonprefix(names), os.path.commonprefix([name[::-1] for name in names])[::-1]
    first = names[0]
    prefixes = [head[:at] for at in range(len(head) + 1) if _between_words(first, at)]
    suffixes = [tail[at:] for at in range(len(tail) + 1) if _between_words(first, len(first) - len(tail) + at)]
    if len(set(names)) == 1:
        prefixes, suffixes = (list(filter(_REFERENCE_WORDS.fullmatch, texts)) for texts in (prefixes, suffixes))
    # The shortest and the longest few are where a real rule lies.
    prefixes, suffixes = (texts[:4] + texts[4:][-4:] for texts in (prefixes, suffixes))
    return sorted((Affixes(p, s) for p in prefixes for s in suffixes), key=lambda one: (len(str(one)), one))


def _reconstruction_affixes(cores: Collection[str], reconstructions: Collection[str]) -> Iterator[Affixes]:
    """Affixes that turn some reconstruction into one of ``cores``, commonest first."""
    lengths = {len(core.rpartition("/")[2]) for core in cores}
    paths, votes = list(reconstructions), Counter[Affixes]()
    step = max(len(paths) // (2 * _SAMPLE), 1)
    # Neighbours are sampled in runs, because variants of one image sort next to each other.
    for path in (path for start in range(0, len(paths), 8 * step) for path in paths[start : start + 8]):
        folder, slash, name = path.rpartition("/")
        for length in lengths:
            for start in range(len(name) - length + 1):
                if folder + slash + name[start : start + length] in cores:
                    affixes = Affixes(name[:start], name[start + length :])
                    if affixes.strip(path) is not None:
                        votes[affixes] += 1
    return (affixes for affixes, _ in votes.most_common(_MOST_RULES))
