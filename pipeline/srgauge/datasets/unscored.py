"""Account for the files that were listed and that no pair of the whole request uses."""

import heapq
import logging
from collections.abc import Iterable
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from srgauge.core.identity import examples
from srgauge.datasets import paths
from srgauge.datasets.pairs import Unscored
from srgauge.storage import files
from srgauge.storage.spool import Spool, ranges

log = logging.getLogger("srgauge")

_EXAMPLES = 10


class _Outputs(NamedTuple):
    """A folder that holds unused reconstructions. The other fields are those of its leftovers."""

    folder: str
    root: str
    reason: str
    series: str | None


def account(leftovers: Spool, in_pairs: Iterable["pa.ChunkedArray[pa.StringScalar]"]) -> Unscored:
    """What of ``leftovers`` is not among the locations ``in_pairs``. It is logged too, with each folder's reason."""
    if not leftovers:
        return Unscored()
    used = Spool(pa.schema({"url": pa.string()}), (pa.table({"url": urls.unique().drop_null()}) for urls in in_pairs))
    unused, opened_groups, used_series = Spool(leftovers.schema), set[str](), set[str]()
    for table, urls in ranges([leftovers, used], ["url"]):
        is_used = pc.is_in(table["url"], urls["url"])
        opened_groups.update(_distinct(table.filter(is_used), "zarr_group"))
        used_series.update(_distinct(table.filter(is_used), "series"))
        unused.add(table.filter(pc.invert(is_used)))

    count, first = _count(unused, opened_groups)
    if not count:
        return Unscored()
    more = f" and {count - len(first):,} more" if count > len(first) else ""
    log.warning("files in no pair, which are not scored: %s%s", ", ".join(first), more)
    folders = _folders(unused, used, used_series)
    for reason in dict.fromkeys(folders.values()):
        names = [folder for folder in folders if folders[folder] == reason]
        log.warning("nothing is scored in %s: %s", examples(names, _EXAMPLES), reason)
    return Unscored(files=count, examples=tuple(first), folders=tuple(sorted(folders)))


def _distinct(table: pa.Table, column: str) -> list[str]:
    return list(map(str, table[column].unique().drop_null().to_pylist()))


def _count(unused: Spool, opened_groups: set[str]) -> tuple[int, list[str]]:
    """How many files there are, and the first. A Zarr group of which no array is used counts as one."""
    names, opened = Spool(pa.schema({"url": pa.string()})), pa.array(opened_groups, pa.string())
    for table in unused:
        whole = pc.if_else(pc.is_in(table["zarr_group"], opened), table["url"], table["zarr_group"])
        names.add(pa.table({"url": pc.coalesce(whole, table["url"])}))
    count, first = 0, list[str]()
    for (table,) in ranges([names], ["url"]):
        urls = _distinct(table, "url")
        count, first = count + len(urls), heapq.nsmallest(_EXAMPLES, first + urls)
    return count, first


def _folders(unused: Spool, used: Spool, used_series: set[str]) -> dict[str, str]:
    """The highest folders that hold reconstructions and nothing that is used, and broken links, with reasons."""
    outputs, links = dict[_Outputs, None](), dict[str, str]()
    for table in unused:
        for row in table.filter(table["reason"].is_valid()).to_pylist():
            if row["root"] is None:
                links[row["url"]] = row["reason"]
            else:
                outputs[_Outputs(files.parent(row["url"]), row["root"], row["reason"], row["series"])] = None
    if not outputs:
        return links
    in_question, in_use = _with_those_above({one.folder for one in outputs}), set[str]()
    for table in used:
        in_use |= in_question & _with_those_above(set(map(files.parent, _distinct(table, "url"))))
    found: dict[str, str] = {}
    for one in sorted(outputs, key=lambda one: one.folder):
        if one.folder not in in_use:
            found.setdefault(_highest(one.folder, one.root, in_use), one.reason)
        elif one.series is not None and one.series not in used_series:
            found.setdefault(one.series, one.reason)
    return found | links


def _with_those_above(folders: set[str]) -> set[str]:
    return {above for folder in folders for above in paths.lineage(folder)}


def _highest(folder: str, root: str, in_use: set[str]) -> str:
    for above in paths.lineage(folder):
        if above in in_use:
            break
        folder = above
        if above == root:
            break
    return folder
