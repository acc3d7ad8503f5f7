"""Keys are part of the run format. If one of these values changes, every stored run is scored again."""

import json
from dataclasses import dataclass, replace

import xxhash

from kit import dataset
from srgauge.core.quantities import DataRange
from srgauge.datasets.pairs import Pair
from srgauge.images.sources import ImageFile
from srgauge.metrics.protocols import Protocol
from srgauge.runs import keys
from srgauge.runs.settings import Settings
from watching import watch_scoring

PROTOCOL = Protocol("standard(crop=4)", crop=4)
SETTINGS = Settings(protocols=(PROTOCOL,), data_range=DataRange(1.0, -1.0))
DIGEST = "9f838d9088a1991efe1114888ba33c47"
PAIR = Pair(
    dataset="Set5",
    method="net",
    scale=4,
    group=None,
    name="bird",
    reference=ImageFile("s3://bucket/hr/bird.png", state="10:a"),
    reconstruction=ImageFile("s3://bucket/sr/bird.png", state="11:b"),
)


def test_the_digest_of_settings():
    chosen = b'{"crop": 4, "data_range": "-1:1", "label": "standard(crop=4)", "rules": 2}'
    assert keys.settings_digest(SETTINGS, PROTOCOL) == xxhash.xxh3_128_hexdigest(chosen) == DIGEST


def test_a_rows_key():
    fields = [DIGEST, "Set5", "net", "4", "", "bird", "", PAIR.reference.url, "10:a", PAIR.reconstruction.url, "11:b"]
    expected = xxhash.xxh3_128_hexdigest("\0".join([*fields, "", ""]).encode())
    assert keys.row_keys(PAIR, [DIGEST]) == [expected] == ["d06fe8f0abdca0338e2cf4f290ded93c"]


def test_a_new_setting_changes_no_key_until_it_is_used(monkeypatch):
    @dataclass(frozen=True, kw_only=True)
    class Later(Settings):
        volume: str | None = None

    monkeypatch.setattr(keys, "Settings", Later)
    later = Later(**vars(SETTINGS))
    assert keys.settings_digest(later, PROTOCOL) == DIGEST
    assert keys.settings_digest(replace(later, volume="3d"), PROTOCOL) != DIGEST


def test_a_run_from_before_a_setting_existed_resumes(tmp_path, evaluate, monkeypatch):
    folders = dataset(tmp_path, 1)
    evaluate(*folders)
    record = json.loads((tmp_path / "run/run.json").read_text())
    del record["settings"]["transparency"], record["settings"]["protocols"]["standard"]["quantize"]
    (tmp_path / "run/run.json").write_text(json.dumps(record))
    scored = watch_scoring(monkeypatch)
    assert evaluate(*folders).complete
    assert scored() == []
