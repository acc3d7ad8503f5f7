"""The columns of a score table. Those of further metrics follow ``ssim``, and a manifest's own come last."""

from collections.abc import Iterable

import pyarrow as pa

from srgauge.core.metric import Description

FORMAT = 2
"""The version of a stored run. A change needs a step in ``upgrade``."""

IDENTITY = ("dataset", "method", "scale", "group", "name", "protocol")
SIDES = ("reference", "reconstruction", "mask")
LABELS = (*IDENTITY, *SIDES, *(f"{side}_modified" for side in SIDES), "given_range", "budget", "key")
"""The columns that are known before a pair is opened."""

_TEXT, _WHOLE, _REAL, _TIME = pa.string(), pa.int64(), pa.float64(), pa.timestamp("us", "UTC")
_LEADING: dict[str, pa.DataType] = {
    "dataset": _TEXT,
    "method": _TEXT,
    "scale": _WHOLE,
    "group": _TEXT,
    "name": _TEXT,
    "protocol": _TEXT,
    "status": _TEXT,
    "error": _TEXT,
    "psnr": _REAL,
    "mse": _REAL,
    "ssim": _REAL,
}
_TRAILING: dict[str, pa.DataType] = {
    "flags": pa.list_(_TEXT),
    "map": _TEXT,
    "reference": _TEXT,
    "reconstruction": _TEXT,
    "reference_hash": _TEXT,
    "height": _WHOLE,
    "width": _WHOLE,
    "psnr_channels": pa.list_(_REAL),
    "ssim_channels": pa.list_(_REAL),
    "luminance": _REAL,
    "contrast": _REAL,
    "structure": _REAL,
    "color": _TEXT,
    "data_range": _REAL,
    "pixels": _WHOLE,
    "ssim_pixels": _WHOLE,
    "mask_hash": _TEXT,
    "reference_height": _WHOLE,
    "reference_width": _WHOLE,
    "reference_codec": _TEXT,
    "reference_subsampling": _TEXT,
    "reference_bytes": _WHOLE,
    "reference_bpp": _REAL,
    "reconstruction_codec": _TEXT,
    "reconstruction_subsampling": _TEXT,
    "reconstruction_bytes": _WHOLE,
    "reconstruction_bpp": _REAL,
    "mask": _TEXT,
    "budget": _REAL,
    "key": _TEXT,
    "given_range": _TEXT,
    "range_low": _REAL,
    "reference_modified": _TIME,
    "reconstruction_modified": _TIME,
    "mask_modified": _TIME,
    "files_hash": _TEXT,
    "measures": _TEXT,
}
COLUMNS = _LEADING | _TRAILING


def table_schema(metrics: Iterable[Description] = ()) -> pa.Schema:
    further: dict[str, pa.DataType] = {}
    for metric in metrics:
        further[metric.name] = _REAL
        if metric.has_channels:
            further[f"{metric.name}_channels"] = pa.list_(_REAL)
    return pa.schema(_LEADING | {name: kind for name, kind in further.items() if name not in COLUMNS} | _TRAILING)


def conform(table: pa.Table, schema: pa.Schema) -> pa.Table:
    """The table with exactly these columns. Those that it lacks are null."""
    present = set(table.column_names)
    columns = [
        table[name].cast(kind) if name in present else pa.nulls(len(table)).cast(kind)
        for name, kind in zip(schema.names, schema.types, strict=True)
    ]
    return pa.table(columns, schema=schema)
