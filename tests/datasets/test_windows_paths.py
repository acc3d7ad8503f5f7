"""Pairing under Windows' rules for paths, on a drive that is a folder of the test."""

import ntpath

import pytest

from srgauge.datasets.pairing import list_pairs
from srgauge.datasets.pairs import Selection
from srgauge.storage import files


@pytest.fixture
def on_drive(tmp_path, monkeypatch):
    find, children, read = files.find, files.children, files.read

    def real(path):
        assert path.startswith("C:\\")
        assert "/" not in path
        return str(tmp_path.joinpath(*path.split("\\")[1:]))

    def children_of(folder):
        return {name: file._replace(url=ntpath.join(folder, name)) for name, file in children(real(folder)).items()}

    def listed(paths, source):
        for path in paths.split():
            (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / path).touch()
        with monkeypatch.context() as patch:
            patch.setattr(files, "parent", ntpath.dirname)
            patch.setattr(files, "basename", ntpath.basename)
            patch.setattr(files, "join", ntpath.join)
            patch.setattr(files, "absolute", lambda path, base: ntpath.normpath(ntpath.join(base, path)))
            patch.setattr(files, "find", lambda path: (file := find(real(path))) and file._replace(url=path))
            patch.setattr(files, "children", children_of)
            patch.setattr(files, "read", lambda path: read(real(path)))
            pairs, unscored = list_pairs([source])
        return [(pair.identity, pair.reconstruction.url) for pair in pairs], unscored.folders

    return listed


def test_templates(on_drive):
    source = Selection(r"C:\d\{dataset}", (r"C:\o\{method}\*\{dataset}\x{scale}",))
    found, folders = on_drive("d/A/c/f.png o/net/t/A/x2/c/f.png o/net/t/A/x2.5/c/f.png", source)
    assert found == [(("A", "net", 2, "c", "c/f"), r"C:\o\net\t\A\x2\c\f.png")]
    assert folders == (r"C:\o\net\t\A\x2.5",)


def test_method_names(on_drive):
    locations = (r"C:\one\out", r"C:\two\out", r"C:\o\x{scale}\p\{name}.png", r"C:\o\x{scale}\q\{name}.png")
    found, _ = on_drive(
        "hr/a.png one/out/a.png two/out/a.png o/x2/p/a.png o/x2/q/a.png", Selection(r"C:\hr", locations)
    )
    assert [identity.method for identity, _ in found] == ["one/out", "two/out", "x/p", "x/q"]


def test_versions(on_drive):
    found, _ = on_drive("ref.png v/jpeg/q1.png", Selection(r"C:\ref.png", (r"C:\v",)))
    assert found == [((None, "jpeg/q1", None, None, "ref"), r"C:\v\jpeg\q1.png")]


def test_a_manifest(on_drive, tmp_path):
    (tmp_path / "m.csv").write_text("reference,reconstruction\nhr/c/1/f.png,net/c/1/f.png\nhr\\g.png,net\\g.png\n")
    found, _ = on_drive("hr/c/1/f.png net/c/1/f.png hr/g.png net/g.png", Selection(manifest=r"C:\m.csv"))
    assert found == [
        ((None, "net", None, "c/1", "c/1/f"), r"C:\net\c\1\f.png"),
        ((None, "net", None, None, "g"), r"C:\net\g.png"),
    ]
