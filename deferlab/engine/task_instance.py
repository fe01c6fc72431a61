"""One task in one DAG run: its row in Airflow's database.

A task's processes come and go, and this row is what lasts. It holds the state, the number of the try, and the
little that one execution leaves for the next.

Two words are easy to confuse. A *try* is one attempt at the task, and ends in success, a skip or a failure.
An *execution* is one process on a worker. A sensor that is rescheduled ten times has eleven executions, all
in one try.
"""

import math
import re
from collections import Counter
from typing import TYPE_CHECKING, Any

from deferlab import events
from deferlab.engine.execution.state_store import StateStore
from deferlab.engine.execution.task_log import TaskLog
from deferlab.engine.transitions import LEGAL, SCHEDULER, TRIGGERER, WORKER
from deferlab.events import Kind, Value
from deferlab.machine.owner import Note
from deferlab.machine.usercode import Failure
from deferlab.sdk import backoff
from deferlab.sdk.operator import BaseOperator
from deferlab.sdk.states import FAILED, FINISHED, NONE, RESTARTING, UP_FOR_RETRY, TaskInstanceState

if TYPE_CHECKING:
    from deferlab.engine.dag_run import DagRun
    from deferlab.engine.triggerer import TriggerRow
    from deferlab.engine.worker import Execution


def instance_name(task_id: str, map_index: int) -> str:
    """``wait[0]`` for an instance of a mapped task, and otherwise the plain id."""
    return task_id if map_index < 0 else f"{task_id}[{map_index}]"


def split_name(name: str) -> tuple[str, int | None]:
    """The task id and the map index in a name that `instance_name` gave. A plain id has the index None."""
    found = re.fullmatch(r"(.+)\[(\d+)\]", name)
    return (found[1], int(found[2])) if found else (name, None)


class TaskInstance:
    """The state of one task in one run. The scheduler, the workers and the triggerers all act on it.

    Task code never sees this object: its ``context["ti"]`` is a `RuntimeTaskInstance`.

    :param run: the DAG run that it belongs to.
    :param task: the operator as the DAG file made it. Executions work on copies.
    :param index: its position among all task instances of the simulation. Events refer to it by this.
    :param priority: its `priority_weight`, after its `weight_rule` has been applied.
    """

    state = NONE
    map_index = -1  # from 0 on for the instances of a mapped task
    try_number = 0
    due = math.inf  # when the scheduler is to act, if the task is still in this state
    failure: Failure | None = None  # the exception that ended the last try
    # Set if its code did what deferlab forbids, such as real I/O. The task fails even if it catches that.
    forbidden_error: BaseException | None = None

    # What one execution leaves for the next. Apart from XComs and `state_store`, nothing else survives.
    resume: tuple[str, dict[str, Any]] | None = None  # Airflow's next_method and next_kwargs
    try_started_at: float | None = None  # Airflow's start_date: a reschedule renews it, a deferral does not
    first_reschedule_at: float | None = None  # a rescheduling sensor's `timeout` counts from here
    reschedule_count = 0
    requeues = 0  # how often this try was found stuck in `queued`

    # Who is working on it now.
    execution: "Execution | None" = None
    trigger: "TriggerRow | None" = None

    skipped_by: "TaskInstance | None" = None  # the branch task that did not choose it
    mapped_options: dict[str, Any] = {}  # such as a `timeout` of this instance's own, for the record
    has_queried = False  # whether its code has asked about other runs
    log_size = 0  # in characters

    def __init__(self, run: "DagRun", task: BaseOperator, index: int, priority: int) -> None:
        self.run = run
        self.task = task
        self.index = index
        self.priority = priority
        self.deployment = run.deployment
        self.max_tries = task.retries  # as in Airflow, the first try is not counted
        # The lowest rank gets a slot first: by priority, age of the run, map index and place in the DAG file.
        self.rank = (-priority, run.timestamp, -1, index)
        self.claims = run.deployment.slots.claims(task, run.run_id)
        # No arrow starts at a mapped instance: `mapping.expansion` counts those.
        self.upstream: list[TaskInstance] = []
        self.downstream: list[TaskInstance] = []
        self.finished_upstream: Counter[TaskInstanceState] = Counter()  # how many ended in each state
        self.xcoms: dict[str, Any] = {}
        self.state_store = StateStore()  # unlike XComs, it outlasts a reschedule and a retry
        self.notes: dict[str, Note] = {}
        # What this try has looked for in vain, with the ticks of its first and last look.
        self.not_found: dict[str, tuple[int, int]] = {}
        # Its log and events, as each component writes them.
        self.worker_log = TaskLog(self, WORKER)
        self.triggerer_log = TaskLog(self, TRIGGERER)
        self.record(events.STATE, SCHEDULER, NONE)

    @property
    def name(self) -> str:
        """Its task's id, with the map index if it has one, as in ``wait[0]``."""
        return instance_name(self.task.task_id, self.map_index)

    def set_map_index(self, map_index: int) -> None:
        """Make this row one instance of a mapped task."""
        self.map_index = map_index
        self.rank = (*self.rank[:2], map_index, self.index)

    def record(self, kind: Kind[Value], actor: str, value: Value) -> None:
        """Add an event to this task's history, at the present time."""
        deployment = self.deployment
        deployment.events.append((deployment.clock.ticks, self.index, kind, actor, value))

    def move(self, state: TaskInstanceState, actor: str, due: float = math.inf) -> None:
        """Change the state. Nothing else does, so slots are taken and freed here and nowhere else.

        :param state: the new state.
        :param actor: who makes the change.
        :param due: when the scheduler is to act if the task is still in that state, such as the time of the
            next poke. By default, never.
        :raises AssertionError: if the change is not in `transitions.TRANSITIONS`. That is a bug in deferlab.
        """
        before = self.state
        if (before, state, actor) not in LEGAL:
            raise AssertionError(f"The {actor} may not move {self.task.task_id} from {before} to {state}")
        self.state = state
        self.due = due
        self.record(events.STATE, actor, state)
        for usage, slots in self.claims:
            if before in usage.counts:
                usage.free += slots
            if state in usage.counts:
                usage.free -= slots
        if state is NONE and self.try_number and before is not UP_FOR_RETRY:  # it starts afresh
            self.try_number += self.deployment.release.try_number_rises_on_failure
        if before in FINISHED or state in FINISHED:
            self.run.on_task_ended_or_cleared(self, before)
        self.deployment.scheduler.on_state_change(self)

    def begin_try(self) -> None:
        """Start a new try, and forget what the last one left.

        Coming back from a reschedule or a deferral is not a new try, and does not call this.
        """
        release = self.deployment.release
        if not (self.try_number and release.try_number_rises_on_failure):  # or else it has risen already
            self.try_number += 1
        # The state is `none` before the first try and after clearing, and `up_for_retry` otherwise.
        if self.state is NONE or release.retry_restarts_reschedule_clock:
            self.first_reschedule_at = None
        self.failure = None
        self.forbidden_error = None
        self.resume = None
        self.try_started_at = None
        self.reschedule_count = 0
        self.requeues = 0
        self.not_found.clear()
        self.record(events.TRY, SCHEDULER, self.try_number)

    @property
    def has_retry_left(self) -> bool:
        """Whether another try may follow this one."""
        return self.try_number <= self.max_tries or self.state is RESTARTING

    def fail(self, actor: str, *, retry: bool = True, ended_at: float | None = None) -> None:
        """End this try. The task becomes `up_for_retry` if a retry is left, and `failed` if not.

        With ``retry=False`` it fails whatever is left, as after a sensor's `timeout`. The retry's delay
        counts from `ended_at`, which is now unless callbacks have run since.
        """
        if not (retry and self.has_retry_left):
            self.move(FAILED, actor)
            return
        task = self.task
        delay = backoff.retry_delay(
            task.retry_delay.total_seconds(),
            task.retry_exponential_backoff,
            task.max_retry_delay.total_seconds() if task.max_retry_delay else None,
            self.try_number,
            task.dag_id,
            task.task_id,
            self.run.logical_date,
            longest=self.deployment.config.max_task_retry_delay,
        )
        if self.deployment.release.try_number_rises_on_failure:
            self.try_number += 1
        # The retry is due in the scheduler's first loop after the delay has passed.
        since = self.deployment.clock.now if ended_at is None else ended_at
        self.move(UP_FOR_RETRY, actor, due=math.floor(since + delay) + 1)

    def set_state_externally(self, state: TaskInstanceState, actor: str) -> None:
        """Set the state from outside, whichever worker or triggerer has the task.

        Clearing, marking, removal, a branch and `dagrun_timeout` do this. The state changes at once. Its
        process or trigger finds out a moment later, and is then stopped.
        """
        self.deployment.trigger_table.withdraw(self, on_kill=True)
        if self.execution and self.state is not RESTARTING:
            self.execution.terminate()
        if state is not RESTARTING:  # a restarting task still has to wait for its process to exit
            self.execution = None
        self.move(state, actor)

    def __lt__(self, other: "TaskInstance") -> bool:
        return self.rank < other.rank
