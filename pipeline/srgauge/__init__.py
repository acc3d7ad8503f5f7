"""PSNR and SSIM for whole super-resolution datasets, on Dask.

Names load on first use, so that a command pays only for the libraries that it needs.
"""

from importlib import import_module
from typing import TYPE_CHECKING

__version__ = "0.1.0"

if TYPE_CHECKING:
    from srgauge.analysis.baseline import accept as accept
    from srgauge.analysis.codecs import compare_codecs as compare_codecs
    from srgauge.analysis.conventions import explain as explain
    from srgauge.analysis.gate import check as check
    from srgauge.analysis.run import Run as Run
    from srgauge.analysis.run import evaluate as evaluate
    from srgauge.analysis.run import open_run as open_run
    from srgauge.analysis.verdict import Verdict as Verdict
    from srgauge.api.arrays import measure as measure
    from srgauge.api.arrays import psnr as psnr
    from srgauge.api.arrays import ssim as ssim
    from srgauge.api.arrays import ssim_map as ssim_map
    from srgauge.api.jobs import run_job as run_job
    from srgauge.core.errors import Interrupted as Interrupted
    from srgauge.core.errors import PairError as PairError
    from srgauge.core.errors import RequestError as RequestError
    from srgauge.core.errors import SrgaugeError as SrgaugeError
    from srgauge.metrics.totals import Scores as Scores
    from srgauge.render.page import write_report as write_report

_EXPORTS = {
    "analysis.baseline": ["accept"],
    "analysis.codecs": ["compare_codecs"],
    "analysis.conventions": ["explain"],
    "analysis.gate": ["check"],
    "analysis.run": ["Run", "evaluate", "open_run"],
    "analysis.verdict": ["Verdict"],
    "api.arrays": ["measure", "psnr", "ssim", "ssim_map"],
    "core.errors": ["Interrupted", "PairError", "RequestError", "SrgaugeError"],
    "api.jobs": ["run_job"],
    "metrics.totals": ["Scores"],
    "render.page": ["write_report"],
}
_HOMES = {name: module for module, names in _EXPORTS.items() for name in names}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'srgauge' has no attribute {name!r}")
    globals()[name] = value = getattr(import_module(f"srgauge.{_HOMES[name]}"), name)
    return value


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
