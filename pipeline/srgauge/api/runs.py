"""Make a run, or open one."""

from typing import TYPE_CHECKING, Unpack

import pyarrow as pa

from srgauge.analysis.summary import Means, summarize
from srgauge.api.documenting import document_options
from srgauge.core.keywords import names_keywords
from srgauge.core.options import CodecOptions, PathLike, Reconstructions, ScoreOptions, checked
from srgauge.core.result_options import SummaryOptions
from srgauge.core.run_folder import SCORES
from srgauge.render.summary import flat_table, format_summary, summary_html
from srgauge.runs.stored import StoredRun, table_of
from srgauge.storage import files

if TYPE_CHECKING:
    from distributed import Client

    from srgauge.engine.request import Request


class Summary(Means):
    """Means for each method, dataset, scale and protocol.

    Printing it gives the text format, and a notebook shows the table of a paper.

    Attributes:
        cells: One ``Cell`` for each.
        metrics: The ``Description`` of each metric.
        protocols: Each protocol in words, by its label.
        methods: The methods, in their order; ``datasets`` and ``scales`` likewise.
        average: ``image`` or ``group``.
        notes: Cautions about validity.
        unscored: How many files that may hold pixels are in no pair.
        finished: False if the run's latest update is in progress, or stopped early.
        waiting: How many pairs that update has still to score. The means leave them out.

    Example:
        >>> summary = srgauge.open_run("demo-run").summary()
        >>> len(summary.cells), summary.notes
        (8, [])
    """

    @names_keywords
    def format(self, style: str = "text") -> str:
        """The summary as a table.

        Args:
            style: ``text``, ``markdown``, ``latex``, ``csv`` or ``json``.

        Example:
            >>> srgauge.open_run("demo-run").summary().format("csv")[:29]
            'protocol,dataset,scale,method'
        """
        return format_summary(self, style)

    @property
    def table(self) -> pa.Table:
        """A flat ``pyarrow.Table`` with a row for each cell and the CSV's columns. ``to_pandas()`` makes it a frame.

        Example:
            >>> srgauge.open_run("demo-run").summary(scale=4).table["method"].to_pylist()
            ['bicubic', 'bilinear', 'lanczos', 'nearest']
        """
        return flat_table(self)

    def __repr__(self) -> str:
        return self.format()

    def _repr_html_(self) -> str:
        return summary_html(self)


class Run(StoredRun):
    """The stored results of a command, as they were when it was opened.

    Attributes:
        metrics: The ``Description`` of each of its metrics.
        url: Where its table is.
        folder: Where the run is, or None for a table on its own, such as a baseline, which has no maps.
        finished: False while an update is in progress, or if the latest one stopped early. ``scores`` is
            then the table from before it, and raises ``Interrupted`` if there is none. ``cause`` is the error
            that stopped it, if that is known.
        time: When the table was published, in ISO 8601, or None if there is no table yet.
        unscored: The files that may hold pixels and are in no pair: ``files``, ``examples`` and ``folders``.

    Example:
        >>> run = srgauge.open_run("demo-run")
        >>> run.complete, run.scores.num_rows
        (True, 48)
    """

    @names_keywords
    def summary(self, **options: Unpack[SummaryOptions]) -> Summary:
        """Means for each method, dataset, scale and protocol.

        For a run that was not ``finished`` when it was opened, each call gives the pairs that are finished by then.

        Args:
            **options: Those of ``srgauge summary``, listed below.

        Example:
            >>> srgauge.open_run("demo-run").summary().cells[0].method
            'bicubic'
        """
        return Summary(**vars(summarize([self], **checked(SummaryOptions, options))))


@names_keywords
def open_run(path: PathLike | Run) -> Run:
    """Open a stored run. This never imports or runs code that the run names.

    Args:
        path: A run's folder, or a ``scores.parquet`` on its own; a local path or a URL.

    Example:
        >>> srgauge.open_run("demo-run")
        <srgauge.Run demo-run: 48 rows>
    """
    return path if isinstance(path, Run) else Run.open(path)


def open_published(path: PathLike | Run) -> Run:
    """As ``open_run``, but a run that has no table yet raises ``Interrupted``."""
    run = open_run(path)
    table_of(run)
    return run


def carry_out(request: "Request") -> Run:
    from srgauge.engine.update import update

    update(request)
    return Run(files.join(request.run, SCORES), folder=request.run)


@names_keywords
def evaluate(
    reference: PathLike | None,
    reconstructions: Reconstructions | None,
    output: PathLike,
    *,
    client: "Client | None" = None,
    processes: bool = False,
    **options: Unpack[ScoreOptions],
) -> Run:
    """Score every pair into a run, as ``srgauge score`` does. The same call resumes or updates it.

    Missing and failed pairs become rows and raise nothing, so look at ``Run.complete``.

    Args:
        reference: A file, folder, Zarr array or template, local or a URL. None with ``manifest=``.
        reconstructions: One such location, several, or a mapping from each method's label to its location. With
            ``bicubic=True`` it may be None.
        output: The run's folder.
        client: A ``distributed.Client`` to run on. By default tasks run on threads of this process.
        processes: Use worker processes, which are faster on small images and survive a crashing decoder. The
            calling script then needs a ``__main__`` guard.
        **options: Those of ``srgauge score``, listed below.

    Example:
        >>> run = srgauge.evaluate("reference", "methods/lanczos/x2", "run", protocol="sr", scale=2, metric="mae")
        >>> run.complete, [metric.name for metric in run.metrics]
        (True, ['psnr', 'ssim', 'mae'])
    """
    from srgauge.api.requests import score_request  # only scoring needs the engine, which is slow to import

    settled = checked(ScoreOptions, options)
    return carry_out(score_request(reference, reconstructions, output, settled, client=client, processes=processes))


@names_keywords
def compare_codecs(
    reference: PathLike,
    output: PathLike,
    *,
    client: "Client | None" = None,
    processes: bool = False,
    **options: Unpack[CodecOptions],
) -> Run:
    """Encode each reference with each codec as close under each budget as it can get, and score the results.

    The run is an ordinary one, with methods such as ``webp@0.5`` and the files in ``encoded/``.

    Args:
        reference: A file, folder or template of opaque 8-bit grey or RGB images.
        output: The run's folder.
        client: As for ``evaluate``.
        processes: As for ``evaluate``.
        **options: Those of ``srgauge codecs``, listed below. ``bpp`` is required.

    Example:
        >>> run = srgauge.compare_codecs("reference/city.png", "codec-run", bpp=1, codec="webp")
        >>> run.row("city")["reconstruction_bpp"] <= 1
        True
    """
    from srgauge.api.requests import codec_request

    return carry_out(
        codec_request(reference, output, checked(CodecOptions, options), client=client, processes=processes)
    )


document_options(Run.summary, SummaryOptions)
document_options(evaluate, ScoreOptions)
document_options(compare_codecs, CodecOptions)
