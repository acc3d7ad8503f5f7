"""Accept a run as the baseline."""

from srgauge.analysis.run import Run, open_run
from srgauge.core.errors import Interrupted, RequestError
from srgauge.core.options import PathLike
from srgauge.runs import ledger, tables
from srgauge.storage import files


def accept(run: PathLike | Run, baseline: PathLike) -> None:
    """Copy a complete run's table to ``baseline``, a ``.parquet`` file or a folder, in one atomic step."""
    source, target = open_run(run), files.absolute(baseline)
    if not source.complete:
        reason = (
            "its latest update did not finish"
            if not source.finished
            else f"{len(source.failures):,} rows have no score"
        )
        raise Interrupted(f"{source.name} is incomplete ({reason}), so it cannot be a baseline; score it again")
    existing = files.find(target)
    if existing.is_folder if existing else not target.endswith(".parquet"):
        target = files.join(target, tables.SCORES)
    if files.basename(target) == tables.SCORES and files.find(files.join(files.parent(target), ledger.RECORD)):
        raise RequestError(f"{target} belongs to a run; keep the baseline elsewhere, such as in baseline.parquet")
    if files.find(target):
        tables.metadata_of(tables.read_parquet(target, ()), target)  # replace only a score table
    files.write(target, tables.to_parquet(source.scores), durable=True)
