"""Find waiting mistakes, by running the code under the conditions that expose them and by reading it."""

import linecache
import warnings
from dataclasses import replace
from typing import Unpack

from deferlab.analysis.checker.absent import absent_libraries
from deferlab.analysis.checker.findings import Findings
from deferlab.analysis.checker.inquiry import Inquiry
from deferlab.analysis.checker.rules import (
    blocking,
    cancelling,
    capacity,
    conditions,
    coverage,
    events,
    intervals,
    moments,
    outcomes,
    portability,
    restarts,
    resuming,
    serializing,
    state,
    switching,
    timeouts,
    upstream,
)
from deferlab.loading.imports import imports_for
from deferlab.options import Options
from deferlab.simulation import Source, prepare
from deferlab.world.world import World

FAMILIES = (
    *(blocking, events, serializing, resuming, state, outcomes, conditions, restarts, cancelling),
    *(timeouts, intervals, moments, switching, capacity, upstream, portability),
)


def check(*sources: Source, world: World | None = None, **options: Unpack[Options]) -> Findings:
    """Check DAGs, DAG files or folders of them. Their code runs, as it does in `simulate`."""
    linecache.checkcache()  # a file may have been edited since it was last read
    with absent_libraries() as absent, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "coroutine .* was never awaited")  # a finding says so
        dags, settings = absent.load(lambda: prepare(sources, options))
        settings = replace(settings, checks_params=False)  # a param with no value must not hide other faults
        with imports_for(dags):
            inquiry = Inquiry(dags, settings, world, absent.names)
            results = [result for family in FAMILIES for result in family.check(inquiry)]
            return Findings.of([*results, *coverage.check(inquiry, Findings.of(results))])
