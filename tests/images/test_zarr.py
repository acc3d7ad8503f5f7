import numpy as np
import pytest
import xarray as xr
import zarr
from numcodecs import BitRound

from images.reading import decoded, reader, validity
from kit import image_pair
from srgauge import PairError
from srgauge.core.geometry import Region
from srgauge.images.formats.packing import Packing

pytestmark = pytest.mark.filterwarnings("ignore::xarray.SerializationWarning")

SAMPLES = image_pair((40, 50))[0]
VALUES = np.where(np.eye(40, 50), np.nan, SAMPLES.clip(1, 250))


def store(path, values, version=3, encoding=None, **coordinates):
    dataset = xr.Dataset({"v": (("y", "x"), values)}, coords=coordinates)
    dataset.to_zarr(
        path, zarr_format=version, consolidated=False, encoding={"v": {"chunks": (16, 16)} | (encoding or {})}
    )
    return path / "v"


@pytest.mark.parametrize("version", [2, 3])
@pytest.mark.parametrize(
    "encoding",
    [
        {"dtype": "u2", "scale_factor": 0.01, "_FillValue": 65535},
        {"dtype": "i2", "scale_factor": 0.01, "add_offset": 100.0, "_FillValue": -32768},
        {"dtype": "i4", "add_offset": -5.0, "missing_value": -1},
        {"dtype": "u1", "_FillValue": 0},
        {"dtype": "i4", "_FillValue": -1},
        {"dtype": "i1", "_Unsigned": "true", "_FillValue": -1},
        {"dtype": "i2", "_Unsigned": "true", "scale_factor": 0.005, "_FillValue": -1},
        {"dtype": "f4", "_FillValue": -9999.9},
        {"dtype": "f8", "_FillValue": 1e20},
        {"dtype": "f4"},
    ],
)
def test_packed_values_read_as_xarray_decodes_them(tmp_path, version, encoding):
    path = store(tmp_path / "a.zarr", VALUES, version, encoding)
    expected = xr.open_zarr(tmp_path / "a.zarr", consolidated=False, chunks=None)["v"].values
    np.testing.assert_allclose(expected, VALUES, atol=0.01)
    np.testing.assert_array_equal(decoded(path)[:, :, 0], expected, strict=True)
    np.testing.assert_array_equal(reader(path).read(Region(5, 7, 30, 20))[:, :, 0], expected[5:30, 7:20])
    assert reader(path).layout.dtype == expected.dtype


@pytest.mark.parametrize("version", [2, 3])
def test_a_plain_fill_value_is_an_ordinary_value(tmp_path, version):
    zarr.create_array(tmp_path / "plain.zarr", data=SAMPLES, fill_value=0, zarr_format=version)
    for path in (tmp_path / "plain.zarr", store(tmp_path / "a.zarr", SAMPLES, version)):
        np.testing.assert_array_equal(decoded(path)[:, :, 0], SAMPLES, strict=True)
        assert validity(path) is None


@pytest.mark.parametrize(
    ("dtype", "attributes"),
    [
        ("i2", {"scale_factor": np.float32(0.1), "add_offset": np.float32(3)}),
        ("i4", {"scale_factor": np.float32(0.1), "add_offset": np.float32(3)}),
        ("i2", {"scale_factor": np.float32(0.1), "add_offset": 3.0}),
        (">i2", {"scale_factor": np.float32(0.1), "_FillValue": 100}),
        ("u1", {"missing_value": [100, 101], "_FillValue": 102}),
        ("u1", {"_Unsigned": "false"}),
        ("i1", {"_Unsigned": "true"}),
        ("f4", {"scale_factor": 0.5, "missing_value": 100}),
    ],
)
def test_attributes_unpack_as_in_xarray(dtype, attributes):
    stored = SAMPLES.astype(dtype)
    expected = xr.decode_cf(xr.Dataset({"v": (("y", "x"), stored, attributes)}))["v"].values
    packing = Packing.from_attributes(attributes, stored.dtype)
    np.testing.assert_array_equal(packing.unpack(stored), expected, strict=True)
    assert packing.dtype == expected.dtype


def test_attributes_that_change_nothing_or_make_no_sense():
    for attributes in (
        {},
        {"_FillValue": np.nan},
        {"_FillValue": None},
        {"valid_range": [0, 1]},
        {"_Unsigned": "true"},
    ):
        assert Packing.from_attributes(attributes, np.dtype("u2")) is None
    for scale in ("large", [1, 2]):
        with pytest.raises(PairError, match="scale_factor"):
            Packing.from_attributes({"scale_factor": scale}, np.dtype("u2"))


@pytest.mark.parametrize("version", [2, 3])
def test_coordinates_must_run_the_same_way(tmp_path, version):
    rising = reader(store(tmp_path / "a.zarr", SAMPLES, version, y=np.arange(40.0), x=np.arange(50)))
    rising.require_same_meaning(reader(store(tmp_path / "b.zarr", SAMPLES, version, y=np.arange(40) / 2)))
    rising.require_same_meaning(reader(store(tmp_path / "c.zarr", SAMPLES, version)))
    with pytest.raises(PairError, match=r"y coordinates.*opposite directions.*sortby"):
        rising.require_same_meaning(reader(store(tmp_path / "d.zarr", SAMPLES[::-1], version, y=np.arange(40)[::-1])))


def test_lossy_and_unknown_codecs(tmp_path):
    zarr.create_array(tmp_path / "a.zarr", data=VALUES, filters=[BitRound(3)], zarr_format=2)
    assert reader(tmp_path / "a.zarr").header[1:3] == ("zarr-lossy", True)
    metadata = tmp_path / "a.zarr" / ".zarray"
    metadata.write_text(metadata.read_text().replace("bitround", "another"))
    with pytest.raises(PairError, match="codec that is not installed"):
        decoded(tmp_path / "a.zarr")
