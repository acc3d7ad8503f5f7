"""Protocols: named values for the settings of the one kernel."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from srgauge.core.errors import RequestError
from srgauge.core.options import MAX_WINDOW, ProtocolOptions, only


@dataclass(frozen=True)
class Protocol:
    """One convention for PSNR and SSIM. The defaults are those of Wang et al. (2004).

    ``crop_scale`` adds the pair's scale to ``crop``. ``trim`` cuts the reference to a multiple of the
    scale when that gives the reconstruction's size. ``psnr_color`` is set where PSNR does not share
    SSIM's colour conversion. ``clamp`` keeps contrast times structure from going below 0. ``epsilon`` times the
    range squared is added to PSNR's mean squared error, unless that is 0.
    """

    label: str
    color: str = "stored"
    psnr_color: str | None = None
    crop: int = 0
    crop_scale: bool = False
    trim: bool = False
    border: str = "valid"
    window: str = "gaussian"
    window_size: int = 11
    sigma: float = 1.5
    covariance: str = "population"
    k1: float = 0.01
    k2: float = 0.03
    c1: float | None = None
    c2: float | None = None
    c3: float | None = None
    alpha: float = 1.0
    beta: float = 1.0
    gamma: float = 1.0
    clamp: bool = False
    quantize: bool = False
    epsilon: float = 0.0

    def describe(self) -> str:
        """The label and the settings that most often explain a difference between tools."""
        color = _COLOR_NAMES[self.color]
        if self.psnr_color:
            color = f"PSNR on {_COLOR_NAMES[self.psnr_color]}, SSIM on {color}"
        crop = ("scale" + (f" + {self.crop}" if self.crop else "")) if self.crop_scale else self.crop
        shape = f"Gaussian (sigma {self.sigma:g})" if self.window == "gaussian" else "uniform"
        size = self.window_size
        return f"{self.label}: {color}, crop {crop}, {size} x {size} {shape} window, {self.border} border"


_COLOR_NAMES = {
    "stored": "channels as stored",
    "y": "Y of BT.601",
    "y-rounded": "Y of BT.601 rounded",
    "luma": "full-range luma",
    "luma-rounded": "full-range luma rounded",
    "ycbcr": "Y, Cb and Cr",
}

NAMED = {
    protocol.label: protocol
    for protocol in (
        Protocol("standard"),
        Protocol("sr", color="y", crop_scale=True, trim=True),
        Protocol("sr-rounded", color="y-rounded", crop_scale=True, trim=True),
        Protocol("div2k", crop=6, crop_scale=True, trim=True),
        Protocol("matlab", border="nearest"),
        Protocol("skimage", window="uniform", window_size=7, covariance="sample"),
        Protocol("torchmetrics", border="mirror"),
        Protocol("pyiqa", color="luma-rounded", psnr_color="stored", clamp=True),
        Protocol("pyiqa-y", color="y-rounded", psnr_color="y", clamp=True, epsilon=1e-8),
    )
}


def customise(name: str, options: Mapping[str, object]) -> Protocol:
    """The named protocol with checked options applied, under a label that shows what changed."""
    base = NAMED[name]
    given: dict[str, Any] = dict(only(ProtocolOptions, options))  # each has the type of the field of its name
    for k, c in (("k1", "c1"), ("k2", "c2")):
        if k in given and c in given:
            raise RequestError(f"--{k} and --{c} set the same constant; give one of them")
    changes = dict(given)
    if "crop" in given:
        changes["crop_scale"] = False
    if "color" in given or "psnr_color" in given:
        own = given.get("psnr_color")
        changes["psnr_color"] = None if own == given.get("color", base.color) else own
    if "sigma" in given:
        if given.get("window", base.window) != "gaussian":
            raise RequestError(f"--sigma has no effect on the uniform window of {name}; add --window gaussian")
        changes.setdefault("window_size", 2 * math.ceil(3 * given["sigma"]) + 1)
    elif given.get("window", base.window) == "gaussian" != base.window:
        changes.setdefault("window_size", Protocol.window_size)
    protocol = replace(base, **changes)
    if protocol.window_size % 2 == 0 or protocol.window_size > MAX_WINDOW:
        raise RequestError(
            f"the window would be {protocol.window_size} pixels wide; give an odd --window-size of at most {MAX_WINDOW}"
        )

    def differs(key: str) -> bool:
        if key == "psnr_color":  # against what it would have been without the option
            return protocol.psnr_color != (None if "color" in given else base.psnr_color)
        implied = {"crop": base.crop_scale, "color": base.psnr_color, "window_size": "sigma" in given}
        resized = key == "sigma" and protocol.window_size != base.window_size
        return bool(given[key] != getattr(base, key) or implied.get(key) or resized)

    if protocol == base:
        return base
    shown = ",".join(f"{key}={_plain(given[key])}" for key in given if differs(key))
    return replace(protocol, label=f"{name}({shown})")


def _plain(value: object) -> str:
    return str(value).lower().removesuffix(".0")
