"""Benchmark inputs, made once from the photographs that scikit-image ships."""

import os
import shutil
from functools import cache
from pathlib import Path

import cv2
import imagecodecs
import numpy as np
import tifffile
import zarr
from PIL import Image
from skimage import data

DATA = Path(os.environ.get("SRGAUGE_BENCHMARK_DATA", Path(__file__).parent / ".data"))
TWO_K = (1356, 2040)
METHODS = {
    "bicubic": cv2.INTER_CUBIC,
    "bilinear": cv2.INTER_LINEAR,
    "lanczos": cv2.INTER_LANCZOS4,
    "exact": cv2.INTER_LINEAR_EXACT,
}


@cache
def photographs():
    return [
        data.astronaut(),
        data.chelsea(),
        data.coffee(),
        data.immunohistochemistry(),
        data.rocket(),
        data.stereo_motorcycle()[0],
    ]


def photo_pair(shape, seed=0, method="bicubic"):
    """A mosaic of photographs at their own resolution, and the same reduced by 4 and enlarged again."""
    random, mosaic = np.random.default_rng(seed), np.empty((*shape, 3), np.uint8)
    for top in range(0, shape[0], 280):
        for left in range(0, shape[1], 420):
            cell, source = mosaic[top : top + 280, left : left + 420], photographs()[random.integers(6)]
            y, x = (random.integers(source.shape[axis] - cell.shape[axis] + 1) for axis in (0, 1))
            cell[:] = source[y : y + cell.shape[0], x : x + cell.shape[1]]
    small = cv2.resize(mosaic, (shape[1] // 4, shape[0] // 4), interpolation=cv2.INTER_AREA)
    return mosaic, cv2.resize(small, shape[::-1], interpolation=METHODS[method])


def made_once(name, make):
    folder = DATA / name
    if not folder.exists():
        partial = DATA / f"{name}.partial"
        shutil.rmtree(partial, ignore_errors=True)
        partial.mkdir(parents=True)
        make(partial)
        partial.rename(folder)
    return folder


def png_pairs(count, shape=TWO_K, methods=("bicubic",)):
    """``hr`` as Pillow saves PNG, and each method as OpenCV does. Beyond the first few, files are hard links."""
    distinct = min(count, 20 if shape[0] > 500 else 400)

    def make(folder):
        for side in ("hr", *methods):
            (folder / side).mkdir()
            for index in range(count):
                path = folder / side / f"{index:06}.png"
                if index >= distinct:
                    os.link(folder / side / f"{index % distinct:06}.png", path)
                elif side == "hr":
                    Image.fromarray(photo_pair(shape, index)[0]).save(path)
                else:
                    cv2.imwrite(str(path), photo_pair(shape, index, side)[1][:, :, ::-1])

    folder = made_once(f"png-{count}-{shape[0]}x{shape[1]}-{len(methods)}", make)
    return [folder / side for side in ("hr", *methods)]


def zarr_pair(side, chunk=2048):
    """Two grey arrays with Zarr's default compression. Chunks beyond the first nine are hard links."""

    def make(folder):
        for index, name in enumerate(("x.zarr", "y.zarr")):
            array = zarr.create_array(folder / name, shape=(side, side), chunks=(chunk, chunk), dtype="u1")
            array[: 3 * chunk, : 3 * chunk] = photo_pair((3 * chunk, 3 * chunk))[index][:, :, 1]
            for row, column in np.ndindex(array.cdata_shape):
                (folder / name / f"c/{row}").mkdir(exist_ok=True)
                if max(row, column) >= 3:
                    os.link(folder / name / f"c/{row % 3}/{column % 3}", folder / name / f"c/{row}/{column}")

    folder = made_once(f"zarr-{side}", make)
    return folder / "x.zarr", folder / "y.zarr"


def _pillow(**options):
    return lambda path, pixels: Image.fromarray(pixels).save(path, **options)


def _bands(pixels):
    return np.dstack([np.roll(pixels, shift, 1) for shift in range(4)])


FORMATS = {
    "PNG": ("png", _pillow(compress_level=3)),
    "PNG, grey": ("png", lambda path, a: cv2.imwrite(str(path), a[:, :, 1])),
    "PNG, 16-bit": ("png", lambda path, a: cv2.imwrite(str(path), a.astype("u2") * 256 + a[::-1])),
    "BMP": ("bmp", _pillow()),
    "JPEG": ("jpg", _pillow(quality=92)),
    "WebP": ("webp", _pillow(quality=90, method=0)),
    "AVIF": ("avif", _pillow(speed=10)),
    "PNM": ("ppm", _pillow()),
    "TIFF, striped": ("tif", _pillow(compression="tiff_lzw")),
    "TIFF, tiled, 12 bands": (
        "tif",
        lambda path, a: tifffile.imwrite(
            path, _bands(a), tile=(256, 256), compression="zstd", planarconfig="contig", photometric="minisblack"
        ),
    ),
    "NPY, float32": ("npy", lambda path, a: np.save(path, a.astype("f4") / 255)),
    "Zarr": ("zarr", lambda path, a: zarr.create_array(path, data=a, chunks=(512, 512, 3))),
}


def format_pairs(kind, count, shape):
    extension, write = FORMATS[kind]

    def make(folder):
        for side, pixels in zip(("hr", "sr"), photo_pair(shape, 99), strict=True):
            (folder / side).mkdir()
            write(first := folder / side / f"0.{extension}", pixels)
            for index in range(1, count):
                copy = first.with_stem(str(index))
                shutil.copytree(first, copy, copy_function=os.link) if first.is_dir() else os.link(first, copy)

    folder = made_once(f"{''.join(filter(str.isalnum, kind))}-{count}-{shape[0]}", make)
    return folder / "hr", folder / "sr"


def library_decode(path):
    """One file through its format's usual fast library."""
    readers = {".npy": np.load, ".zarr": lambda path: zarr.open_array(path)[:], ".ppm": cv2.imread, ".bmp": cv2.imread}
    if path.suffix == ".tif":
        return tifffile.imread(path, maxworkers=1)
    return readers.get(path.suffix, imagecodecs.imread)(str(path))
