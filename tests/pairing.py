"""All the pairs of a request at once."""

import pickle

import pyarrow as pa

from srgauge.core.errors import redact
from srgauge.datasets import leftovers
from srgauge.datasets.shards import shards
from srgauge.datasets.unscored import account
from srgauge.storage.spool import Spool
from srgauge.storage.text import storable


def list_pairs(selections, **options):
    """The pairs, and what they leave unscored. Each shard is pickled, as for a worker."""
    found = [pickle.loads(pickle.dumps(shard.pair))() for shard in shards(selections, **options)]
    pairs = sorted((pair for paired in found for pair in paired.pairs), key=lambda pair: pair.reference.url)
    urls = [
        storable(redact(one.url)) for pair in pairs for one in (pair.reference, pair.reconstruction, pair.mask) if one
    ]
    unused = Spool(leftovers.SCHEMA, (paired.leftovers for paired in found))
    return pairs, account(unused, [pa.chunked_array([urls], pa.string())])
