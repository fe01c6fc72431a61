"""The states of tasks and of DAG runs, and the rules that a task can choose.

Each member compares equal to its text, so ``task.state == "deferred"`` works. `deferlab.engine.transitions`
says which state may follow which.
"""

from enum import StrEnum, auto


class _TextEnum(StrEnum):
    """An enumeration whose members are their own lower-case names, and are shown as such."""

    __repr__ = str.__repr__


class TaskInstanceState(_TextEnum):
    """Where a task stands in one DAG run. Each member equals its name in lower case.

    On the way to a worker:

    - NONE: its dependencies are not met yet. Airflow stores None for this.
    - SCHEDULED: it may run, and is waiting for a slot.
    - QUEUED: it has a slot, and is waiting for a worker to start its process.
    - RUNNING: its process is alive, even if it only sleeps.

    Waiting with no slot:

    - UP_FOR_RESCHEDULE: a sensor between two pokes.
    - UP_FOR_RETRY: a try has failed, and the next is not due yet.
    - DEFERRED: a trigger waits in its place.
    - AWAITING_INPUT: a person has to answer.

    Finished:

    - SUCCESS, FAILED and SKIPPED.
    - UPSTREAM_FAILED: it never ran, because of how the tasks before it ended.
    - REMOVED: it is no longer in the DAG file.

    RESTARTING means that it was cleared while running, and its old process has not stopped yet.

    Example::

        from deferlab import DAG, PythonOperator, TaskInstanceState, simulate

        with DAG("states") as dag:
            PythonOperator(task_id="work", python_callable=print)
        work = simulate(dag)["work"]
        work.state == TaskInstanceState.SUCCESS  # True
        work.states  # ['scheduled', 'queued', 'running', 'success']
    """

    NONE = auto()
    SCHEDULED = auto()
    QUEUED = auto()
    RUNNING = auto()
    UP_FOR_RESCHEDULE = auto()
    UP_FOR_RETRY = auto()
    DEFERRED = auto()
    AWAITING_INPUT = auto()
    RESTARTING = auto()
    SUCCESS = auto()
    FAILED = auto()
    SKIPPED = auto()
    UPSTREAM_FAILED = auto()
    REMOVED = auto()


# Short names for the engine, which uses these on almost every line.
NONE = TaskInstanceState.NONE
SCHEDULED = TaskInstanceState.SCHEDULED
QUEUED = TaskInstanceState.QUEUED
RUNNING = TaskInstanceState.RUNNING
UP_FOR_RESCHEDULE = TaskInstanceState.UP_FOR_RESCHEDULE
UP_FOR_RETRY = TaskInstanceState.UP_FOR_RETRY
DEFERRED = TaskInstanceState.DEFERRED
AWAITING_INPUT = TaskInstanceState.AWAITING_INPUT
RESTARTING = TaskInstanceState.RESTARTING
SUCCESS = TaskInstanceState.SUCCESS
FAILED = TaskInstanceState.FAILED
SKIPPED = TaskInstanceState.SKIPPED
UPSTREAM_FAILED = TaskInstanceState.UPSTREAM_FAILED
REMOVED = TaskInstanceState.REMOVED

# A task leaves these states only if someone intervenes.
FINISHED = frozenset({SUCCESS, FAILED, SKIPPED, UPSTREAM_FAILED, REMOVED})
# Only these states occupy a worker slot. Rescheduling and deferring exist to wait outside them.
HOLDS_SLOT = frozenset({QUEUED, RUNNING})


class DagRunState(_TextEnum):
    """Where a DAG run stands. It stays queued while `max_active_runs` others are running."""

    QUEUED = auto()
    RUNNING = auto()
    SUCCESS = auto()
    FAILED = auto()


class DagRunType(_TextEnum):
    """Whether a run was asked for, by a person or a task, or came from the DAG's schedule or its assets."""

    MANUAL = auto()
    SCHEDULED = auto()
    ASSET_TRIGGERED = auto()
    DATASET_TRIGGERED = auto()  # Airflow 2's name


class TriggerRule(_TextEnum):
    """How the tasks directly upstream must end for a task to run. It has nothing to do with triggers.

    Pass a member, or its name in lower case, as a task's `trigger_rule`. Below, "failed" includes
    `upstream_failed`.

    - ALL_SUCCESS, the default: all succeeded. One skip upstream skips this task too.
    - ALL_FAILED, ALL_SKIPPED: all failed; all were skipped.
    - ALL_DONE: all finished, in whatever state.
    - ALL_DONE_SETUP_SUCCESS: the same, and one of the setups among them succeeded. It is a teardown's rule.
    - ALL_DONE_MIN_ONE_SUCCESS: all finished, one succeeded and none was skipped. Not in Airflow 2.11.
    - ONE_SUCCESS, ONE_FAILED: one succeeded; one failed. These do not wait for the others.
    - ONE_DONE: one ran, and ended as `success` or `failed`.
    - NONE_FAILED: all succeeded or were skipped.
    - NONE_FAILED_MIN_ONE_SUCCESS: the same, and at least one succeeded.
    - NONE_SKIPPED: all finished, and none was skipped.
    - ALWAYS: run at once.

    Example::

        from deferlab import DAG, EmptyOperator, FileSensor, TriggerRule, simulate

        with DAG("optional_file") as dag:
            wait = FileSensor(task_id="wait", filepath="/in.csv", timeout=300, soft_fail=True)
            wait >> EmptyOperator(task_id="report", trigger_rule=TriggerRule.NONE_FAILED)
        [task.state for task in simulate(dag)]  # ['skipped', 'success']
    """

    ALL_SUCCESS = auto()
    ALL_FAILED = auto()
    ALL_DONE = auto()
    ALL_DONE_MIN_ONE_SUCCESS = auto()
    ALL_DONE_SETUP_SUCCESS = auto()
    ALL_SKIPPED = auto()
    ONE_SUCCESS = auto()
    ONE_FAILED = auto()
    ONE_DONE = auto()
    NONE_FAILED = auto()
    NONE_FAILED_MIN_ONE_SUCCESS = auto()
    NONE_SKIPPED = auto()
    ALWAYS = auto()


class WeightRule(_TextEnum):
    """Whose `priority_weight` is added to a task's own: all tasks downstream, all upstream, or none."""

    DOWNSTREAM = auto()
    UPSTREAM = auto()
    ABSOLUTE = auto()
