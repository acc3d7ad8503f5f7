"""Tell from a file's name whether it may hold pixels. How it is read is decided later, from its contents."""

from enum import IntEnum


class Kind(IntEnum):
    """How sure it is that a file is meant to be scored. Of files that share a name, the surest is used."""

    IMAGE = 0  # expected to have a partner
    POSSIBLE = 1  # such as a format that cannot be read: it gets a row if it has a partner, and is named if not
    UNKNOWN = 2  # named, and paired only with a surer kind, or where there is nothing else


_READABLE = "png apng bmp dib jpg jpeg jpe jfif webp avif gif pbm pgm ppm pnm tif tiff btf tf8 svs npy zarr"
_UNREADABLE = {
    "still": "jp2 j2k j2c jpc jpf jpx jph jxl jxr wdp jls bpg heic heif hif tga qoi pam pcx psd psb xcf dds ktx ktx2 "
    "sgi ras mpo",
    "high dynamic range": "exr hdr rgbe pic pfm dpx cin",
    "camera": "dng raw cr2 cr3 crw nef nrw arw sr2 srf raf orf rw2 pef srw x3f 3fr iiq erf kdc mrw rwl gpr",
    "video": "mp4 m4v mov mkv webm avi y4m yuv mpg mpeg m2ts mts wmv flv ogv mxf ivf obu h264 h265 264 265 266 hevc "
    "vvc mjpeg mjpg 3gp",
    "medical": "dcm dicom ima nii mha mhd nrrd nhdr mgh mgz mnc img par rec cfl",
    "microscopy": "czi nd2 lif lsm oib oif oir vsi ims ndpi scn mrxs bif qptiff dm3 dm4 mrc mrcs emd ser stk dv",
    "earth and sky": "fits fit fts fz xisf nc nc4 cdf grib grib2 grb grb2 ntf nitf ecw sid bil bip bsq hgt vrt",
    "arrays": "npz mat h5 hdf hdf4 hdf5 he5 pt pth safetensors",
}
_NO_PIXELS = {
    "text": "txt md rst log out err csv tsv json jsonl yaml yml toml ini cfg conf xml html htm css tex bib svg",
    "tables and documents": "parquet xls xlsx ods doc docx odt ppt pptx db sqlite",
    "programs and models": "py pyc ipynb m sh bat ps1 js c cpp h so dll exe slurm sbatch ckpt onnx",
    "sidecars": "aux ovr msk rrd tfw tifw pgw pngw jgw jpgw j2w wld prj rpb imd xmp aae pp3 dop icc icm bval bvec",
    "vectors and sound": "geojson shp shx dbf cpg qml kml srt vtt wav mp3 flac",
    "bookkeeping": "md5 sha1 sha256 sha512 crc sig lock pid done dvc url lnk",
}
_PLAIN_NAMES = frozenset(
    {"readme", "license", "licence", "copying", "notice", "authors", "changelog", "version", "makefile", "dockerfile"}
    | {"md5sums", "sha1sums", "sha256sums", "_success", "done", "log", "checkpoint", "dicomdir", "icon\r"}
)
_COMPRESSED = frozenset({"gz", "bz2", "xz", "zst"})

_KINDS: dict[str, Kind | None] = {
    **dict.fromkeys(" ".join(_NO_PIXELS.values()).split()),
    **dict.fromkeys(" ".join(_UNREADABLE.values()).split(), Kind.POSSIBLE),
    **dict.fromkeys(_READABLE.split(), Kind.IMAGE),
}


def classify(name: str) -> tuple[str, Kind | None]:
    """A file's name without its image extension, and its kind. The kind is None if it plainly holds no pixels.

    An unknown ending stays in the name, since it may be no extension: DICOM files are named like ``1.2.840.1``.
    """
    head, dot, extension = name.rpartition(".")
    extension = extension.lower()
    if not dot:
        return name, None if extension in _PLAIN_NAMES else Kind.UNKNOWN
    if extension in _COMPRESSED:
        inner, kind = classify(head)
        return (name, kind) if inner == head else (inner, Kind.POSSIBLE)
    kind = _KINDS.get(extension, Kind.UNKNOWN)
    if kind is None or name.startswith("events.out.tfevents."):
        return name, None
    if kind is Kind.UNKNOWN:
        return name, kind
    if extension in ("tif", "tiff", "btf", "zarr") and head.lower().endswith(".ome"):
        return head[: -len(".ome")], kind
    return head, kind


def stem(name: str) -> str:
    """A file name or path without its image extension."""
    return classify(name)[0]
