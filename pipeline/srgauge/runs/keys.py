"""The keys and fingerprints by which an update knows what it need not do again. They are part of the run format.

A key is the XXH3-128 of these fields, joined by NUL, with nothing for a field that is absent: the settings'
digest; the dataset, method, scale, group and name; the pair's own range; and the location and state of the
reference, the reconstruction and the mask. The digest covers only settings that differ from their defaults, so
adding a setting changes no key.
"""

import json
from collections.abc import Iterable, Sequence
from dataclasses import asdict
from urllib.parse import quote

import xxhash

from srgauge.core.errors import redact
from srgauge.core.metric import Description
from srgauge.datasets.pairs import Pair
from srgauge.metrics.protocols import Protocol
from srgauge.runs.settings import Settings

RULES = 2
"""The version of the rules by which files become pixels to score. Raising it makes every run score again."""


def settings_digest(settings: Settings, protocol: Protocol) -> str:
    """Stands for all that decides the scores under one protocol."""
    given = settings.to_json() | asdict(protocol)
    defaults = Settings(protocols=()).to_json() | asdict(Protocol(label=""))
    chosen = {name: value for name, value in given.items() if name != "protocols" and value != defaults[name]}
    return xxhash.xxh3_128_hexdigest(json.dumps(chosen | {"rules": RULES}, sort_keys=True).encode())


def row_keys(pair: Pair, digests: Iterable[str]) -> list[str]:
    """A key for each protocol's row."""
    fields = [pair.dataset or "", pair.method, str(pair.scale or ""), pair.group or "", pair.name]
    fields.append("" if pair.data_range is None else str(pair.data_range))
    for source in (pair.reference, pair.reconstruction, pair.mask):
        fields += ("", "") if source is None else (redact(source.url), source.state)
    text = "\0".join(fields)
    return [xxhash.xxh3_128_hexdigest(f"{digest}\0{text}".encode(errors="surrogatepass")) for digest in digests]


def fingerprint(metrics: Sequence[Description]) -> str:
    """Stands for the measure that gives these metrics. It is apart from the key, so that measures come and go alone."""
    return "+".join(f"{metric.name}@{quote(metric.version, safe='')}" for metric in metrics)


def bytes_digest(digests: Iterable[bytes | None]) -> str | None:
    """Stands for the ``RULES`` and the bytes of a pair's files, from the XXH3-128 of each. None if any is unknown."""
    known = list(digests)
    return None if None in known else xxhash.xxh3_128_hexdigest(b"".join(filter(None, known)), seed=RULES)
