"""Sums for each image or each group, of which there may be more than memory holds."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import xxhash

from srgauge.analysis.tallies import Tally
from srgauge.core.layout import Array
from srgauge.storage.spool import Spool, ranges

_SCATTER = np.uint64(0x9E3779B97F4A7C15)  # odd, so that multiplying by it keeps different numbers different
_SHARE_BITS = 5


def hashes(table: pa.Table, columns: Sequence[str]) -> Array:
    """64 bits for each row that stand for its text in ``columns``.

    Among ten million different rows, two get the same bits once in 370,000 tables, and then count as one.
    """
    texts = (pc.coalesce(table[name].cast(pa.binary()), pa.scalar(b"\1")) for name in columns)
    joined = pc.binary_join_element_wise(*texts, b"\0")  # type: ignore[call-overload]  # the stubs omit scalars
    return np.fromiter(map(xxhash.xxh3_64_intdigest, joined.to_numpy()), np.uint64, len(table))


class Sums(NamedTuple):
    """Each key's owner, and its sum of each kind of value."""

    owners: Array
    values: list[Array]


class KeyedSums:
    """Adds up ``width`` kinds of value for each key of each owner. Iterating gives every key once."""

    def __init__(self, width: int = 0) -> None:
        self._values = [str(number) for number in range(width)]
        labels: dict[str, pa.DataType] = {"share": pa.uint8(), "key": pa.uint64(), "owner": pa.int64()}
        self._spool = Spool(pa.schema(labels | dict.fromkeys(self._values, pa.float64())))

    def add(self, owners: Array, keys: Array, values: Sequence[Array] = ()) -> None:
        """``keys`` are ``hashes``, or any other whole numbers."""
        keys, sums = _added_up(
            (keys.astype(np.uint64) * _SCATTER + owners.astype(np.uint64)) * _SCATTER, owners, values
        )
        # Keys in no order would be cut into hundreds of slivers, if each range could have its own.
        shares = (keys >> np.uint64(64 - _SHARE_BITS)).astype(np.uint8)
        self._spool.add(
            pa.table(list(map(pa.array, (shares, keys, sums.owners, *sums.values))), schema=self._spool.schema)
        )

    def __iter__(self) -> Iterator[Sums]:
        for (table,) in ranges([self._spool], ["share"]):
            keys, owners, *values = (table[name].to_numpy() for name in ("key", "owner", *self._values))
            yield _added_up(keys, owners, values)[1]

    def counts(self) -> Tally:
        """How many different keys each owner has."""
        counts = Tally()
        for sums in self:
            counts.add(sums.owners)
        return counts


def _added_up(keys: Array, owners: Array, values: Sequence[Array]) -> tuple[Array, Sums]:
    encoded = pa.array(keys, pa.uint64()).dictionary_encode()
    ids, owner_of = encoded.indices.to_numpy(), np.zeros(len(encoded.dictionary), np.int64)
    owner_of[ids] = owners
    return encoded.dictionary.to_numpy(), Sums(owner_of, [np.bincount(ids, one).astype(float) for one in values])
