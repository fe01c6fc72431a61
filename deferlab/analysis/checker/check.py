"""Find waiting mistakes, by running the code under the conditions that expose them and by reading it."""

import linecache
import warnings
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any, Unpack

from deferlab.analysis.checker.findings import Findings, Rule
from deferlab.analysis.checker.ignoring import BAD_IGNORE, Ignored
from deferlab.analysis.checker.project import Project
from deferlab.analysis.checker.rules import (
    airflow_compatibility,
    asset_watchers,
    blocking_calls,
    crashes_and_untried,
    defer_and_resume,
    deferrable_switch,
    dropped_results,
    external_dag_runs,
    job_cancellation,
    lost_state,
    poke_intervals,
    slots_and_triggerers,
    target_times,
    timeouts,
    trigger_events,
    trigger_serialization,
    triggerer_restarts,
    wait_conditions,
    wrong_outcomes,
)
from deferlab.engine.settings import Settings
from deferlab.loading.imports import imports_for
from deferlab.machine.garbage import rarely_collected
from deferlab.machine.progress import progress_shown, report_progress
from deferlab.messages import Message
from deferlab.options import Options, assuming
from deferlab.sdk.dag import DAG
from deferlab.simulation import Source, prepare
from deferlab.standard.assumptions import check_durations
from deferlab.world.world import World

# Each has a function `check(project)`. Where two report one rule at one line, the earlier wording is kept.
RULE_MODULES = (
    blocking_calls,
    trigger_events,
    asset_watchers,
    trigger_serialization,
    defer_and_resume,
    lost_state,
    wrong_outcomes,
    dropped_results,
    wait_conditions,
    triggerer_restarts,
    job_cancellation,
    timeouts,
    poke_intervals,
    target_times,
    deferrable_switch,
    slots_and_triggerers,
    external_dag_runs,
    airflow_compatibility,
)
RULE_NAMES = {BAD_IGNORE.name} | {
    rule.name
    for module in (*RULE_MODULES, crashes_and_untried)
    for rule in vars(module).values()
    if isinstance(rule, Rule)
}


def check(
    *sources: Source, world: World | None = None, ignore: Iterable[str] = (), **options: Unpack[Options]
) -> Findings:
    """Find mistakes in how DAGs wait: in their sensors, triggers, timeouts and use of slots.

    It reads the code, and runs each waiting task in worlds that expose mistakes, such as a job that fails or
    a triggerer that restarts. So the code really runs, as it does in `simulate`. The result displays as a
    report, and is a sequence of findings, errors first.

    :param sources: DAGs, DAG files or folders of them.
    :param world: when files arrive and jobs end, for the one run of all the DAGs together.
    :param ignore: the names of rules to leave out. In the source, ``# deferlab: ignore[rule]`` leaves out one
        finding.
    :param options: the keywords of `simulate`, such as `pools`, `parallelism` and `airflow`.

    Example::

        from deferlab import DAG, PythonSensor, check

        with DAG("sales") as dag:
            PythonSensor(task_id="wait", python_callable=lambda: False, mode="reschedule", poke_interval=5)

        print(check(dag).rules)  # {'frequent-reschedule'}
    """
    return check_ignoring(Ignored(RULE_NAMES, ignore), sources, world, options)


@progress_shown()
@rarely_collected()
def check_ignoring(
    ignored: Ignored, sources: Iterable[Source], world: World | None, options: Options
) -> Findings:
    """Like `check`, with all that the command line can leave out."""
    return check_loaded(lambda: prepare(sources, assuming(options), or_classes=True), world, ignored)


def check_loaded(
    load: Callable[[], tuple[list[DAG], Settings]], world: World | None, ignored: Ignored | None = None
) -> Findings:
    """Like `check`, for the DAGs and settings that `load` gives."""
    linecache.checkcache()  # a file may have been edited since it was last read
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "coroutine .* was never awaited")  # a finding says so
        dags, settings = load()
        settings = replace(settings, checks_params=False)  # a param with no value must not hide other faults
        with imports_for(dags):
            project = Project(dags, settings, world)
            check_durations(project.run, dags, world)
            results: list[Any] = []
            for done, module in enumerate(RULE_MODULES):
                report_progress(Message("Checking: {done} of {all}", done=done, all=len(RULE_MODULES)))
                results += module.check(project)
            results += [note.message for note in settings.config_notes]
            results += crashes_and_untried.check(project, Findings.of(results))
            findings = (ignored or Ignored(RULE_NAMES)).applied_to(Findings.of(results), project.files)
            findings = replace(findings, tried_nothing=not project.was_exercised, unloaded=settings.unloaded)
            return findings.without(project.secrets)
