"""Time srgauge beside its peers, and print Markdown:  python benchmarks/run.py [SUITE...]

Run it on an idle machine. Inputs are made once, in benchmarks/.data or $SRGAUGE_BENCHMARK_DATA.
"""

import sys

import in_memory
import interfaces
import millions
import tables
import whole_jobs
from timing import fresh

SUITES = {
    suite.__name__: suite
    for suite in (
        in_memory.kernel,
        in_memory.metrics,
        whole_jobs.dataset,
        whole_jobs.further_metrics,
        whole_jobs.small,
        whole_jobs.huge,
        whole_jobs.startup,
        interfaces.scaling,
        millions.million,
        interfaces.analysis,
        tables.tables,
        in_memory.settings,
        interfaces.features,
    )
}

if __name__ == "__main__":
    if set(sys.argv[1:]) - set(SUITES):
        sys.exit(f"{__doc__}\nSuites: {', '.join(SUITES)}")
    for name in sys.argv[1:] or SUITES:
        SUITES[name]()
    fresh()
