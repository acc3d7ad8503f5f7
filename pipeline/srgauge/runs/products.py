"""The maps and encoded files that a run wrote, as paths within it. There may be millions, so they come in spools."""

from collections.abc import Iterable, Iterator

import pyarrow as pa
import pyarrow.compute as pc

from srgauge.core.run_folder import ENCODED, MAPS
from srgauge.runs import maps
from srgauge.runs.columns import distinct, present
from srgauge.runs.schema import SIDES
from srgauge.storage import files
from srgauge.storage.spool import Spool, ranges

_SCHEMA = pa.schema({"path": pa.string()})


def collect(paths: Iterable[list[str]]) -> Spool:
    return Spool(_SCHEMA, (pa.table({"path": some}, schema=_SCHEMA) for some in paths))


def named_by(rows: pa.Table) -> list[str]:
    drawn = [path.rpartition("/")[0] for path in distinct(rows, "map")]
    encoded = rows.select(["reconstruction"]).filter(present(rows, "budget"))
    return drawn + list(map(encoded_path, distinct(encoded, "reconstruction")))


def encoded_path(url: str) -> str:
    """Where an encoded file lies in its run, wherever that has moved since. Format 1 had no sub-folders."""
    name, folder = files.basename(url), files.basename(files.parent(url))
    return f"{ENCODED}/{folder}/{name}" if name[:3] == folder else f"{ENCODED}/{name}"


def given_as_inputs(run: str, labels: Spool) -> Iterator[list[str]]:
    """Encoded files that the user now gives as inputs. They are the user's from then on."""
    if files.find(files.join(run, ENCODED)) is None:
        return
    for rows in labels.select([*SIDES, "budget"]):
        for side in SIDES:
            given = rows.filter(~present(rows, "budget")) if side == "reconstruction" else rows
            given = given.filter(pc.match_substring_regex(given[side], "[0-9a-f]{32}"))
            paths = {url: encoded_path(url) for url in distinct(given, side)}
            yield [path for url, path in paths.items() if files.same_file(url, files.join(run, path))]


def without(products: Spool, others: Iterable[list[str]]) -> Spool:
    """Each of ``products`` that is not among ``others``, once. If there are none, ``others`` is not read."""
    left = Spool(_SCHEMA)
    for ours, theirs in ranges([products, collect(others)], ["path"]) if products else ():
        paths = ours["path"].unique()
        left.add(pa.table({"path": paths.filter(pc.invert(pc.is_in(paths, theirs["path"])))}))
    return left


def remove(run: str, products: Spool) -> None:
    for (table,) in ranges([products], ["path"]):  # neighbours together, so that each folder is tidied once
        paths = sorted(filter(_is_product, distinct(table, "path")))
        maps.remove_maps(run, [path for path in paths if path.startswith(MAPS)])
        encoded = [path for path in paths if path.startswith(ENCODED)]
        files.for_each(files.remove, [files.join(run, path) for path in encoded])
        for folder in {path.rpartition("/")[0] for path in encoded} - {ENCODED}:
            files.remove_if_empty(files.join(run, folder))


def _is_product(path: str) -> bool:
    """A table may have been edited, so a path that it gives must not lead out of the run's own folders."""
    top, *rest = path.replace("\\", "/").split("/")
    return top in (MAPS, ENCODED) and bool(rest) and all(part.strip(".") for part in rest)
