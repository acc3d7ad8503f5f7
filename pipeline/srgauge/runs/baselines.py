"""The rows that ``--bicubic`` adds to a run."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from srgauge.core.identity import BICUBIC
from srgauge.core.layout import Array
from srgauge.runs.columns import codes
from srgauge.runs.schema import IDENTITY
from srgauge.storage.spool import sorted_by

_PLACE, _FAILS = " place", " fails"  # a manifest's columns never start with a space


def are_bicubic(rows: pa.Table) -> Array:
    """Which rows they are. A file's location is absolute, so none can look like theirs."""
    return np.asarray(pc.starts_with(rows["reconstruction"], f"{BICUBIC} x").fill_null(False))


def without_repeated_baselines(rows: pa.Table) -> pa.Table:
    """Selections and shards that share an image each bring its bicubic row. The first by its reference is kept.

    ``rows`` are all that were listed with their identities.
    """
    dropped = are_bicubic(rows)
    if not dropped.any():
        return rows
    own = rows.append_column(_PLACE, pa.array(np.arange(len(rows)))).filter(dropped)
    own = sorted_by(own.append_column(_FAILS, own["status"].is_valid()), [_FAILS, "reference", "mask", "given_range"])
    firsts = np.unique(codes(own, IDENTITY), return_index=True)[1]
    dropped[own[_PLACE].to_numpy()[firsts]] = False
    return rows.filter(~dropped)
