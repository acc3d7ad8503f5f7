"""Pairing under Windows' rules for paths, on a drive and a share that are a folder of the test."""

import errno
import ntpath
import os
from types import SimpleNamespace

import pytest

from pairing import list_pairs
from srgauge.api.requests import make_selection
from srgauge.core.options import ScoreOptions, checked
from srgauge.storage import files, paths, versions

SHARE = r"\\server\share"


@pytest.fixture
def on_drive(tmp_path, monkeypatch):
    """Only the operating system is replaced, and only for the storage layer. The working folder is ``C:\\``."""

    def real(path):
        drive, rest = ntpath.splitdrive(path)
        assert drive in ("C:", SHARE)
        assert "/" not in path
        if set(rest) & set('*?"<>|'):
            error = OSError(errno.EINVAL, "The filename, directory name, or volume label syntax is incorrect")
            error.winerror = 123
            raise error
        return tmp_path.joinpath(*rest.split("\\"))

    windows = SimpleNamespace(
        path=ntpath,
        sep="\\",
        fspath=os.fspath,
        stat=lambda path: real(path).stat(),
        listdir=lambda path: os.listdir(real(path)),
        scandir=lambda path: os.scandir(real(path)),
    )

    def listed(names, reference=None, reconstructions=None, **options):
        for name in names.split():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).touch()
        with monkeypatch.context() as patch:
            for module in (files, paths, versions):
                patch.setattr(module, "os", windows)
            patch.setattr(files, "open", lambda path, *mode, **how: real(path).open(*mode, **how), raising=False)
            selection = make_selection(reference, reconstructions, checked(ScoreOptions, options), "C:\\")
            pairs, unscored = list_pairs([selection])
        return [(pair.identity, pair.reconstruction.url) for pair in pairs], unscored.folders

    return listed


@pytest.mark.parametrize("separator", ["\\", "/"])
@pytest.mark.parametrize(("given", "root"), [("C:\\", "C:"), ("", "C:"), (f"{SHARE}\\", SHARE)])
def test_templates(on_drive, given, root, separator):
    locations = r"d\{dataset}", r"o\{method}\*\{dataset}\x{scale}"
    found, folders = on_drive(
        "d/A/c/f.png o/net/t/A/x2/c/f.png o/net/t/A/x2.5/c/f.png",
        *((given + location).replace("\\", separator) for location in locations),
    )
    assert found == [(("A", "net", 2, "c", "c/f"), rf"{root}\o\net\t\A\x2\c\f.png")]
    assert folders == (rf"{root}\o\net\t\A\x2.5",)


def test_a_star_is_no_name_that_a_file_could_have(on_drive):
    found, _ = on_drive("hr/a.png o/t/a_x4.png", "hr", r"o\*\*_x4.png")
    assert found == [((None, "o", None, None, "a"), r"C:\o\t\a_x4.png")]


def test_a_field_at_the_root(on_drive):
    found, _ = on_drive("hr/a.png net/a_1.png", r"C:\hr", r"C:\{method}\{name}_*.png")
    assert found == [((None, "net", None, None, "a_1"), r"C:\net\a_1.png")]


def test_method_names(on_drive):
    locations = (r"C:\one\out", r"C:\two\out", r"C:\o\x{scale}\p\{name}.png", r"C:\o\x{scale}\q\{name}.png")
    found, _ = on_drive("hr/a.png one/out/a.png two/out/a.png o/x2/p/a.png o/x2/q/a.png", r"C:\hr", locations)
    assert [identity.method for identity, _ in found] == ["one/out", "two/out", "x/p", "x/q"]


def test_versions(on_drive):
    found, _ = on_drive("ref.png v/jpeg/q1.png", r"C:\ref.png", r"C:\v")
    assert found == [((None, "jpeg/q1", None, None, "ref"), r"C:\v\jpeg\q1.png")]


def test_a_manifest(on_drive, tmp_path):
    (tmp_path / "m.csv").write_text("reference,reconstruction\nhr/c/1/f.png,net/c/1/f.png\nhr\\g.png,net\\g.png\n")
    found, _ = on_drive("hr/c/1/f.png net/c/1/f.png hr/g.png net/g.png", manifest=r"C:\m.csv")
    assert found == [
        ((None, "net", None, "c/1", "c/1/f"), r"C:\net\c\1\f.png"),
        ((None, "net", None, None, "g"), r"C:\net\g.png"),
    ]
