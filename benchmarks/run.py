"""Time srgauge beside its peers, and print Markdown:  python benchmarks/run.py [SUITE...]

Run it on an idle machine. Inputs are made once, in benchmarks/.data or $SRGAUGE_BENCHMARK_DATA.
"""

import sys

import bicubic
import clusters
import in_memory
import interfaces
import learned
import millions
import stores
import tables
import whole_jobs
from timing import fresh

SUITES = {
    suite.__name__: suite
    for suite in (
        in_memory.kernel,
        in_memory.metrics,
        bicubic.bicubic,
        whole_jobs.dataset,
        whole_jobs.further_metrics,
        learned.learned_pair,
        learned.learned_methods,
        whole_jobs.small,
        whole_jobs.huge,
        whole_jobs.startup,
        stores.s3,
        stores.archives,
        interfaces.scaling,
        millions.million,
        clusters.simulation,
        interfaces.analysis,
        tables.tables,
        in_memory.settings,
        interfaces.features,
    )
}
ON_REQUEST = {"ten_million": millions.ten_million}

if __name__ == "__main__":
    known = SUITES | ON_REQUEST
    if set(sys.argv[1:]) - set(known):
        sys.exit(f"{__doc__}\nSuites: {', '.join(known)}")
    for name in sys.argv[1:] or SUITES:
        known[name]()
    fresh()
