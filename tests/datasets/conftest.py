from types import SimpleNamespace

import pytest

from pairing import list_pairs
from srgauge.api.requests import make_selection
from srgauge.core.options import ScoreOptions, checked
from srgauge.datasets import inventory
from srgauge.storage import spool


@pytest.fixture(params=["at once", "in shards"])
def listed(request, tmp_path, monkeypatch):
    """Make empty files, and list what the locations come to, with every path relative to the test's folder."""
    if request.param == "in shards":
        monkeypatch.setattr(inventory, "FEW", 0)
        monkeypatch.setattr(spool, "ROWS", 2)

    def short(url):
        return url.removeprefix(f"{tmp_path}/")

    def make(paths, reference="hr", reconstructions="sr", may_be_empty=(), **options):
        for path in paths.split() if isinstance(paths, str) else paths:
            (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / path).touch()
        selection = make_selection(reference, reconstructions, checked(ScoreOptions, options), str(tmp_path))
        known = [str(tmp_path / location) for location in may_be_empty]
        pairs, unscored = list_pairs([selection], run=str(tmp_path / "run"), may_be_empty=known)
        return SimpleNamespace(
            pairs=pairs,
            rows={pair.identity.label: pair.reconstruction and short(pair.reconstruction.url) for pair in pairs},
            count=unscored.files,
            named=list(map(short, unscored.examples)),
            folders=list(map(short, unscored.folders)),
        )

    return make


@pytest.fixture
def pairs(listed):
    return lambda *arguments, **options: listed(*arguments, **options).pairs
