"""What scoring one pair under one protocol gives, and the settings that decide it."""

from dataclasses import asdict, dataclass
from typing import Any, NamedTuple

from srgauge.core.errors import RequestError
from srgauge.metrics.protocols import Protocol

FORMAT = 1
"""The version of a stored run. A change needs a migration from every earlier one."""


class Result(NamedTuple):
    """The measured columns of a row. ``key`` stands for the row's identity, settings and input files."""

    key: str
    status: str
    error: str | None = None
    psnr: float | None = None
    mse: float | None = None
    ssim: float | None = None
    flags: tuple[str, ...] = ()
    map: str | None = None
    reference_hash: str | None = None
    height: int | None = None
    width: int | None = None
    psnr_channels: tuple[float, ...] | None = None
    ssim_channels: tuple[float, ...] | None = None
    luminance: float | None = None
    contrast: float | None = None
    structure: float | None = None
    color: str | None = None
    data_range: float | None = None
    pixels: int | None = None
    ssim_pixels: int | None = None
    mask_hash: str | None = None
    reference_height: int | None = None
    reference_width: int | None = None
    reference_codec: str | None = None
    reference_subsampling: str | None = None
    reference_bytes: int | None = None
    reference_bpp: float | None = None
    reconstruction_codec: str | None = None
    reconstruction_subsampling: str | None = None
    reconstruction_bytes: int | None = None
    reconstruction_bpp: float | None = None


@dataclass(frozen=True)
class Settings:
    """Everything besides the input files that decides a run's scores."""

    protocols: tuple[Protocol, ...]
    data_range: float | None = None
    align: str | None = None
    channel_axis: int | None = None
    orientation: str | None = None
    components: bool = False

    def to_json(self) -> dict[str, Any]:
        record = asdict(self)
        return record | {"protocols": {one.pop("label"): one for one in record["protocols"]}}

    @classmethod
    def from_json(cls, record: dict[str, Any]) -> "Settings":
        protocols = tuple(Protocol(label, **values) for label, values in record["protocols"].items())
        return cls(protocols, **{name: value for name, value in record.items() if name != "protocols"})

    def protocol(self, label: str) -> Protocol:
        return next(protocol for protocol in self.protocols if protocol.label == label)


def require_known_format(record: dict[str, Any], url: str) -> None:
    if record["format_version"] != FORMAT:
        raise RequestError(
            f"{url} has format version {record['format_version']}, and this srgauge reads version {FORMAT}; "
            "upgrade srgauge"
        )
