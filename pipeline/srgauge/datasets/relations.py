"""How the names of very many files relate to those of their references, as samples of them show."""

from collections import defaultdict
from collections.abc import Iterable
from functools import cache
from itertools import pairwise
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from srgauge.datasets.entries import Entry, Labels, by_labels
from srgauge.datasets.inventory import Inventory, unpack
from srgauge.datasets.names import Affixes, Rule, loose, reference_affixes
from srgauge.datasets.partners import find_partners, respelled
from srgauge.storage.text import storable

Text: TypeAlias = "pa.ChunkedArray[Any]"


def loosened(names: Text) -> Text:
    """As ``names.loose``."""
    if pc.all(pc.string_is_ascii(names), min_count=0).as_py():
        return pc.ascii_lower(names)
    return pa.chunked_array([[loose(str(name)) for name in names.to_pylist()]], pa.string())


def last_names(names: Text) -> Text:
    """Without their folders."""
    if not pc.any(pc.match_substring(names, "/")).as_py():
        return names
    return pc.replace_substring_regex(names, "(?s)^.*/", "")


def full_names(table: pa.Table) -> Text:
    """Each entry's name, after its group if a template gave it one."""
    if table["group"].null_count == len(table):
        return table["name"]
    joined: Text = pc.call_function("binary_join_element_wise", [table["group"], table["name"], pa.scalar("/")])
    return pc.coalesce(joined, table["name"])


def relate(
    references: Inventory, others: Inventory, *, exact: bool, with_group: bool, where: str
) -> dict[Labels, Rule | None]:
    """The series of ``others`` whose samples have partners, each with the rule that relates their names, if any."""
    candidates = by_labels(_candidates(references, others.sample(), with_group=with_group))
    found: dict[Labels, Rule | None] = {}
    own = references_among(references, others)
    for labels, series in others.series.items():
        sample = [entry for entry in series.sample if entry not in own] or series.sample
        (spelt,) = respelled({labels: sample}, candidates)
        for expected in (entries for theirs, entries in candidates.items() if theirs.agrees(spelt)):
            partners = find_partners(expected, sample, exact=exact, where=where)
            if any(other for _, other in partners.found):
                found[labels] = partners.rule
                break
    return found


def references_among(references: Inventory, others: Inventory) -> set[Entry]:
    """Those of the sample of ``others`` that are references themselves, as ``{method}/{name}.png`` may find them."""
    sample = {storable(entry.file.url): entry for entry in others.sample()}
    urls = pa.array(sample, pa.string())
    tables = (table.filter(pc.is_in(table["url"], urls)) for table in references.spool.select(["url"]))
    return {sample[str(url)] for table in tables for url in table["url"].to_pylist()}


def _candidates(references: Inventory, sample: list[Entry], *, with_group: bool) -> list[Entry]:
    """The references that any rule could pair with the sample, and enough others to show what all have in common."""
    labels, outermost = list(references.series), _outermost(references)
    strip = {number: reference_affixes([entry.name for entry in entries])[-1] for number, entries in outermost.items()}
    names = [(f"{one.labels.group}/{one.name}" if with_group and one.labels.group else one.name) for one in sample]
    places = [loose(storable(name)).rpartition("/") for name in names]

    @cache
    def pieces(length: int) -> list[str]:
        return [
            folder + slash + name[start : start + length]
            for folder, slash, name in places
            for start in range(len(name) - length + 1)
        ]

    found = [entry for entries in outermost.values() for entry in entries]
    for table in references.spool:
        for number, rows in _by_series(table):
            cores = loosened(renamed(full_names(rows) if with_group else rows["name"], strip[number], Affixes()))
            lengths = pc.utf8_length(last_names(cores)).unique().to_pylist()
            wanted = pa.array([piece for length in lengths for piece in pieces(length)], pa.string())
            found += unpack(rows.filter(pc.is_in(cores, wanted)), labels)
    return list(dict.fromkeys(found))


def _outermost(references: Inventory) -> dict[int, list[Entry]]:
    """For each series, the entries that sort first and last, forwards and backwards. They share only what all do."""

    def ends(rows: pa.Table) -> pa.Table:
        rows = rows.filter(pc.equal(rows["kind"], pc.min(rows["kind"])))
        names = last_names(rows["name"])
        orders = names, pc.utf8_reverse(names)
        return rows.take(sorted({pc.index(one, end(one)).as_py() for one in orders for end in (pc.min, pc.max)}))

    found: dict[int, list[pa.Table]] = defaultdict(list)
    for table in references.spool:
        for number, rows in _by_series(table):
            found[number].append(ends(rows))
    labels = list(references.series)
    return {number: unpack(ends(pa.concat_tables(tables)), labels) for number, tables in found.items()}


def _by_series(table: pa.Table) -> Iterable[tuple[int, pa.Table]]:
    numbers = table["series"].to_numpy()
    edges = [0, *(np.flatnonzero(np.diff(numbers)) + 1).tolist(), len(table)]
    return ((int(numbers[start]), table.slice(start, stop - start)) for start, stop in pairwise(edges))


def renamed(names: Text, old: Affixes, new: Affixes) -> Text:
    """With ``new`` round the last part of each name that has ``old`` round it."""
    if old == new:
        return names
    before, after = ("".join(f"\\x{{{ord(letter):x}}}" for letter in storable(text)) for text in old)
    prefix, suffix = (storable(text).replace("\\", "\\\\") for text in new)
    return pc.replace_substring_regex(names, f"(?s)^(.*/|){before}([^/]+){after}$", f"\\1{prefix}\\2{suffix}")


def keys_under(rules: dict[int, Rule], table: pa.Table, *, with_group: bool) -> Text:
    """For each entry, the loose name of the reference that it would pair with. ``rules`` are by series."""
    pieces = []
    for number, rows in _by_series(table) if rules else [(-1, table)]:
        names, rule = full_names(rows) if with_group else rows["name"], rules.get(number)
        pieces += (renamed(names, rule.reconstruction, rule.reference) if rule else names).chunks
    return loosened(pa.chunked_array(pieces, pa.string()))
