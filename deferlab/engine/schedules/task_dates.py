"""A task's own `start_date` and `end_date`, which keep it out of the runs that lie outside them.

Such a task has no instance in the run, not even a skipped one. So a task after it waits for something that
never ends, and once nothing else can run, the scheduler fails the run as deadlocked.
"""

from datetime import datetime
from typing import TYPE_CHECKING

from deferlab.engine.task_instance import TaskInstance
from deferlab.machine.owner import Note
from deferlab.messages import Message
from deferlab.sdk.dag import DAG
from deferlab.sdk.operator import BaseOperator
from deferlab.sdk.states import FINISHED, NONE

if TYPE_CHECKING:
    from deferlab.engine.dag_run import DagRun


def left_out_of(dag: DAG, date: datetime | None) -> frozenset[str]:
    """The ids of the tasks that a run with this logical date does not have. The DAG's dates count too."""
    if date is None:
        return frozenset()
    if not _includes(dag, dag, date):
        return frozenset(dag.task_dict)
    return frozenset(name for name, task in dag.task_dict.items() if not _includes(dag, task, date))


def _includes(dag: DAG, dated: DAG | BaseOperator, date: datetime) -> bool:
    if not (dated.start_date or dated.end_date):
        return True
    return (dag.aware(dated.start_date) or date) <= date <= (dag.aware(dated.end_date) or date)


def may_start_without_past(ti: TaskInstance, previous: "DagRun") -> bool:
    """Whether `depends_on_past` lets a task start that the previous run does not have."""
    task = ti.task
    release = ti.deployment.release
    start = task.dag.aware(task.start_date)
    catchup = release.catchup_by_default if task.dag.catchup is None else task.dag.catchup
    if catchup and start and previous.logical_date and previous.logical_date < start:
        return True
    if not getattr(task, "ignore_first_depends_on_past", release.first_depends_on_past_is_ignored):
        return False
    return not any(task.task_id in run.tis for run in ti.run.series.runs if run.timestamp < ti.run.timestamp)


def is_deadlocked(run: "DagRun") -> bool:
    """Whether no task of the run can ever start. Ask only when the scheduler has checked them all."""
    unfinished = (ti for ti in run.tis.values() if ti.state not in FINISHED)
    return bool(run.unfinished) and all(ti.state is NONE and not may_wait_for_others(ti) for ti in unfinished)


def may_wait_for_others(ti: TaskInstance) -> bool:
    """With one of these options a task could be waiting for another run, so Airflow keeps its run going."""
    task = ti.task
    limits = (task.max_active_tis_per_dag, task.max_active_tis_per_dagrun)
    return task.depends_on_past or task.wait_for_downstream or limits != (None, None)


def deadlock_note(run: "DagRun") -> Note:
    """Why a run failed although none of its tasks need have."""
    message = Message(
        "The run {run} of {dag} failed as deadlocked: it lies outside the start_date and end_date of {tasks},"
        " for which other tasks wait.",
        run=run.run_id,
        dag=run.dag_id,
        tasks=", ".join(sorted(name for name in run.left_out if _holds_up_a_task(run, name))),
    )
    return Note("warning", "deadlocked", message, run.dag.defined_at)


def _holds_up_a_task(run: "DagRun", task_id: str) -> bool:
    after = run.dag.task_dict[task_id].get_flat_relative_ids()
    return any(ti.state is NONE for name in after for ti in run.instances_of(name))
