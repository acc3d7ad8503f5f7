"""Files that change between or during commands, and what they declare about each other."""

import threading

import numpy as np
import pytest
import rasterio
import zarr

import oracle
from kit import image_pair, rows, save
from srgauge.engine import scoring

X, Y = image_pair((300, 310))
OTHER = image_pair((300, 310), noise=20)[1]


@pytest.mark.parametrize("data_range", [None, "reference"])
@pytest.mark.parametrize("form", ["npy", "zarr", "zarr beside a png"])
def test_a_file_replaced_between_its_tiles(tmp_path, evaluate, monkeypatch, form, data_range):
    reference = save(tmp_path / ("x.png" if "png" in form else "x.npy"), X)
    path = tmp_path / f"y.{form.split()[0]}"
    array = None if form == "npy" else zarr.create_array(path, data=Y, chunks=(128, 128))
    if array is None:
        save(path, Y)
    plain, once = scoring.Scorer.score_tile, threading.Lock()

    def then_replace(*arguments):
        totals = plain(*arguments)
        if once.acquire(blocking=False):
            if array is None:
                save(tmp_path / "new.npy", OTHER).replace(path)
            else:
                array[:] = OTHER
        return totals

    monkeypatch.setattr(scoring.Scorer, "score_tile", then_replace)
    (row,) = rows(evaluate(reference, path, tile=256, data_range=data_range))
    assert (row["psnr"], row["map"]) == (None, None)
    assert "changed while" in row["error"]
    (row,) = rows(evaluate(reference, path, tile=256, data_range=data_range))
    assert row["psnr"] == pytest.approx(oracle.score(X, OTHER)["psnr"])


def geotiff(path, pixels, *, down=-10, scale=1):
    path.parent.mkdir(exist_ok=True)
    shape = {"count": 1, "height": pixels.shape[0], "width": pixels.shape[1], "dtype": pixels.dtype}
    with rasterio.open(path, "w", driver="GTiff", transform=rasterio.Affine(10, 0, 0, 0, down, 0), **shape) as file:
        file.write(pixels, 1)
        file.scales = [scale]
    return path


@pytest.mark.parametrize("listed_as", ["files", "folders", "a manifest"])
def test_a_changed_sidecar_scores_the_pair_again(tmp_path, evaluate, listed_as):
    reference, reconstruction = geotiff(tmp_path / "hr/a.tif", X), geotiff(tmp_path / "sr/a.tif", Y)
    (tmp_path / "pairs.csv").write_text("reference,reconstruction\nhr/a.tif,sr/a.tif\n")

    def pixels():
        if listed_as == "a manifest":
            run = evaluate(None, None, manifest=tmp_path / "pairs.csv", tile=256)
        else:
            run = evaluate(
                *(path if listed_as == "files" else path.parent for path in (reference, reconstruction)), tile=256
            )
        assert run.complete
        return rows(run)[0]["pixels"]

    assert pixels() == X.size
    sidecar = tmp_path / "hr/a.tif.aux.xml"
    for nodata in (30, 220):
        band = f'<PAMRasterBand band="1"><NoDataValue>{nodata}</NoDataValue></PAMRasterBand>'
        sidecar.write_text(f"<PAMDataset>{band}</PAMDataset>")
        assert pixels() == np.count_nonzero(nodata != X) < X.size
    sidecar.unlink()
    assert pixels() == X.size

    with rasterio.Env(GDAL_TIFF_INTERNAL_MASK=False), rasterio.open(geotiff(tmp_path / "b.tif", X), "r+") as file:
        file.write_mask(X > 40)
    (tmp_path / "b.tif.msk").replace(tmp_path / "hr/a.tif.msk")
    assert pixels() == np.count_nonzero(X > 40)


@pytest.mark.parametrize(
    ("declared", "words"),
    [({"scale": 0.25}, "declares scale 0.5"), ({"scale": 0.5, "down": 10}, "opposite directions")],
)
def test_files_that_contradict_each_other(tmp_path, evaluate, declared, words):
    run = evaluate(geotiff(tmp_path / "x.tif", X, scale=0.5), geotiff(tmp_path / "y.tif", Y, **declared), tile=256)
    assert words in rows(run)[0]["error"]
