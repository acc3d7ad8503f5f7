"""PSNR, SSIM and other metrics for whole super-resolution datasets, on Dask.

Names load on first use, so that a command pays only for the libraries that it needs.
"""

from importlib import import_module
from typing import TYPE_CHECKING

__version__ = "0.1.0"

if TYPE_CHECKING:
    from srgauge.analysis.averages import Change as Change
    from srgauge.analysis.cells import Cell as Cell
    from srgauge.analysis.cells import Statistics as Statistics
    from srgauge.analysis.conventions import Convention as Convention
    from srgauge.analysis.differences import Difference as Difference
    from srgauge.analysis.faults.diagnosis import Fault as Fault
    from srgauge.analysis.verdict import Finding as Finding
    from srgauge.analysis.verdict import Series as Series
    from srgauge.api.arrays import Scores as Scores
    from srgauge.api.arrays import measure as measure
    from srgauge.api.arrays import ms_ssim as ms_ssim
    from srgauge.api.arrays import psnr as psnr
    from srgauge.api.arrays import ssim as ssim
    from srgauge.api.arrays import ssim_map as ssim_map
    from srgauge.api.checks import Verdict as Verdict
    from srgauge.api.checks import accept as accept
    from srgauge.api.checks import check as check
    from srgauge.api.differences import Differences as Differences
    from srgauge.api.differences import compare as compare
    from srgauge.api.explaining import Explanation as Explanation
    from srgauge.api.explaining import explain as explain
    from srgauge.api.figures import Figure as Figure
    from srgauge.api.figures import figure as figure
    from srgauge.api.jobs import JobResult as JobResult
    from srgauge.api.jobs import run_job as run_job
    from srgauge.api.meter import Meter as Meter
    from srgauge.api.reports import write_report as write_report
    from srgauge.api.runs import Run as Run
    from srgauge.api.runs import Summary as Summary
    from srgauge.api.runs import compare_codecs as compare_codecs
    from srgauge.api.runs import evaluate as evaluate
    from srgauge.api.runs import open_run as open_run
    from srgauge.core.errors import Interrupted as Interrupted
    from srgauge.core.errors import PairError as PairError
    from srgauge.core.errors import RequestError as RequestError
    from srgauge.core.errors import SrgaugeError as SrgaugeError
    from srgauge.core.errors import StorageError as StorageError
    from srgauge.core.metric import Description as Description
    from srgauge.core.metric import Metric as Metric
    from srgauge.datasets.pairs import Unscored as Unscored

_EXPORTS = {
    "analysis.averages": ["Change"],
    "analysis.conventions": ["Convention"],
    "analysis.cells": ["Cell", "Statistics"],
    "analysis.differences": ["Difference"],
    "analysis.faults.diagnosis": ["Fault"],
    "analysis.verdict": ["Finding", "Series"],
    "api.arrays": ["Scores", "measure", "ms_ssim", "psnr", "ssim", "ssim_map"],
    "api.checks": ["Verdict", "accept", "check"],
    "api.differences": ["Differences", "compare"],
    "api.explaining": ["Explanation", "explain"],
    "api.figures": ["Figure", "figure"],
    "api.jobs": ["JobResult", "run_job"],
    "api.meter": ["Meter"],
    "api.reports": ["write_report"],
    "api.runs": ["Run", "Summary", "compare_codecs", "evaluate", "open_run"],
    "core.errors": ["Interrupted", "PairError", "RequestError", "SrgaugeError", "StorageError"],
    "core.metric": ["Description", "Metric"],
    "datasets.pairs": ["Unscored"],
}
_HOMES = {name: module for module, names in _EXPORTS.items() for name in names}
__all__ = sorted(_HOMES)


if not TYPE_CHECKING:  # or a type checker would accept any name, however it is spelt

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module 'srgauge' has no attribute {name!r}")
        globals()[name] = value = getattr(import_module(f"srgauge.{_HOMES[name]}"), name)
        return value


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
