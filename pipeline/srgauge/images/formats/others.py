"""Formats that hold pixels and are not read: what each is called, and what to convert it to."""

import re
from typing import NamedTuple

from srgauge.core.errors import PairError
from srgauge.images.formats.image import unsupported

_TO_FLOATS = "convert it to float TIFF or NPY"
_TO_PNG = "convert it to PNG or TIFF"
_EACH_ARRAY = "save each image in it as NPY, TIFF or Zarr"
_EACH_SLICE = "save each slice as TIFF or NPY, with its rescaling applied"
_EACH_FRAME = "save its frames as PNG, for example with `ffmpeg -i IN %08d.png`"


class _Other(NamedTuple):
    name: str
    signature: bytes
    extensions: str
    remedy: str


_RAW = _Other(
    "a camera raw file",
    rb"IIR[OS]|MMOR|IIU\0|FUJIFILMCCD|FOVb|\0MRM|II\x1a\0\0\0HEAP|II\*\0....CR\x02|....ftypcrx ",
    "dng cr2 cr3 crw nef nrw arw sr2 srf orf rw2 raf pef srw 3fr fff iiq erf kdc dcr mef mos x3f",
    "develop it and save it as 16-bit TIFF or PNG",
)
# Those that are stored in another's container come before it.
_OTHERS = (
    _RAW,
    _Other("a DICOM file", rb".{128}DICM", "dcm dicom ima", _EACH_SLICE),
    _Other("a NIfTI file", rb".{344}n[i+]1\0|....n[i+]2\0", "nii nii.gz", _EACH_SLICE),
    _Other("an NRRD or MetaImage file", rb"NRRD000|ObjectType = Image", "nrrd mha mhd", _EACH_SLICE),
    _Other("a MATLAB file", rb"MATLAB \d", "mat", _EACH_ARRAY),
    _Other("an HDF or NetCDF file", rb"\x89HDF|\x0e\x03\x13\x01|CDF[\x01\x02\x05]", "h5 hdf5 hdf nc", _EACH_ARRAY),
    _Other("an NPZ archive", rb"PK\x03\x04.{26}[^\0]{1,200}\.npy", "npz", _EACH_ARRAY),
    _Other("a PyTorch file", rb"PK\x03\x04.{26}[^\0]{1,200}/data\.pkl", "pt pth", _EACH_ARRAY),
    _Other("a FITS file", rb"SIMPLE  =", "fits fit fts fits.gz", _EACH_ARRAY),
    _Other("an ENVI header", rb"ENVI\s", "", "convert its image to TIFF, for example with gdal_translate"),
    _Other("a Radiance HDR image", rb"#\?(RADIANCE|RGBE)", "hdr", _TO_FLOATS),
    _Other("a PFM image", rb"P[Ff]\s", "pfm", _TO_FLOATS),
    _Other("an OpenEXR image", rb"v/1\x01", "exr", _TO_FLOATS),
    _Other("a JPEG 2000 image", rb"\0\0\0\x0cjP  |\xff\x4f\xff\x51", "jp2 j2k jpx", _TO_PNG),
    _Other("a JPEG XL image", rb"\xff\x0a|\0\0\0\x0cJXL ", "jxl", _TO_PNG),
    _Other("a HEIF image", rb"....ftyp(hei[cxms]|hev[cx]|mif1|msf1)", "heic heif", _TO_PNG),
    _Other("a PAM image", rb"P7\s", "pam", _TO_PNG),
    _Other("a Photoshop image", rb"8BPS", "psd", _TO_PNG),
    _Other("a QOI image", rb"qoif", "qoi", _TO_PNG),
    _Other("a TGA image", rb"", "tga", _TO_PNG),
    _Other("a video", rb"....ftyp|YUV4MPEG2|\x1aE\xdf\xa3|RIFF....AVI ", "mp4 mov mkv webm avi y4m yuv", _EACH_FRAME),
)
_RAW_SIGNATURE = re.compile(_RAW.signature, re.DOTALL)
_RAW_ENDINGS = tuple(f".{extension}" for extension in _RAW.extensions.split())


def camera_raw() -> PairError:
    return unsupported(f"is {_RAW.name}", _RAW.remedy)


def is_camera_raw(head: bytes, url: str) -> bool:
    """Many raw formats are TIFF files, and what a TIFF reader finds in them is a preview."""
    return bool(_RAW_SIGNATURE.match(head)) or url.lower().endswith(_RAW_ENDINGS)


def refusal(head: bytes, name: str) -> PairError:
    """Why a file that no reader takes is not read. Its contents say more than its name."""
    matches = [one for one in _OTHERS if one.signature and re.match(one.signature, head, re.DOTALL)]
    matches += [one for one in _OTHERS if any(name.lower().endswith(f".{end}") for end in one.extensions.split())]
    if matches:
        return unsupported(f"is {matches[0].name}", matches[0].remedy)
    return PairError("is not a PNG, JPEG, WebP, AVIF, BMP, GIF, PNM, TIFF or NPY image; save it as one of those")
