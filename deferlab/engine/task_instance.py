"""One task in one DAG run: its row in Airflow's database."""

import math
from collections import Counter
from typing import TYPE_CHECKING, Any

from deferlab import events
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


class TaskInstance:
    state = NONE
    try_number = 0
    due = math.inf  # when the scheduler is to act on the present state
    failure: Failure | None = None
    forbidden_error: BaseException | None = (
        None  # its code did what deferlab forbids: it fails, even if it caught that
    )
    # What one execution leaves for the next.
    resume: tuple[str, dict[str, Any]] | None = None
    try_started_at: float | None = None
    first_reschedule_at: float | None = None
    reschedule_count = 0
    requeues = 0
    # Who is working on it now.
    execution: "Execution | None" = None
    trigger: "TriggerRow | None" = None
    skipped_by: "TaskInstance | None" = None  # the branch task that passed it over
    output = 0  # characters in its log

    def __init__(self, run: "DagRun", task: BaseOperator, index: int, priority: int) -> None:
        self.run, self.task, self.index, self.priority = run, task, index, priority
        self.deployment = deployment = run.deployment
        self.max_tries = task.retries
        self.rank = (-priority, run.timestamp, index)
        self.claims = deployment.slots.claims(task, run.run_id)
        self.upstream: list[TaskInstance] = []
        self.downstream: list[TaskInstance] = []
        self.finished_upstream: Counter[TaskInstanceState] = Counter()
        self.xcoms: dict[str, Any] = {}
        self.notes: dict[str, Note] = {}
        # Its log and events, as each component writes them.
        self.worker_log = TaskLog(self, WORKER)
        self.triggerer_log = TaskLog(self, TRIGGERER)
        self.record(events.STATE, SCHEDULER, NONE)

    def record(self, kind: Kind[Value], actor: str, value: Value) -> None:
        deployment = self.deployment
        deployment.events.append((deployment.clock.ticks, self.index, kind, actor, value))

    def move(self, state: TaskInstanceState, actor: str, due: float = math.inf) -> None:
        """The only way to change state."""
        before = self.state
        if (before, state, actor) not in LEGAL:
            raise AssertionError(f"The {actor} may not move {self.task.task_id} from {before} to {state}")
        self.state, self.due = state, due
        self.record(events.STATE, actor, state)
        for gate, weight in self.claims:
            gate.free += weight * ((before in gate.counts) - (state in gate.counts))
        if before in FINISHED or state in FINISHED:
            self.run.notice(self, before)
        self.deployment.scheduler.notice(self)

    def begin_try(self) -> None:
        release = self.deployment.release
        if self.state is NONE or not release.try_number_rises_on_failure:
            self.try_number += 1
        if self.state is NONE or release.retry_restarts_reschedule_clock:
            self.first_reschedule_at = None
        self.failure = self.forbidden_error = self.resume = self.try_started_at = None
        self.reschedule_count = self.requeues = 0
        self.record(events.TRY, SCHEDULER, self.try_number)

    def fail(self, actor: str, *, retry: bool = True) -> None:
        """End this try, and the task too unless a retry is left."""
        if not retry or self.try_number > self.max_tries:
            self.move(FAILED, actor)
            return
        task = self.task
        delay = backoff.retry_delay(
            task.retry_delay.total_seconds(),
            task.retry_exponential_backoff,
            task.max_retry_delay.total_seconds() if task.max_retry_delay else None,
            self.try_number,
            *(task.dag_id, task.task_id, self.run.logical_date),
        )
        if self.deployment.release.try_number_rises_on_failure:
            self.try_number += 1
        self.move(UP_FOR_RETRY, actor, due=math.floor(self.deployment.clock.now + delay) + 1)

    def set_state_externally(self, state: TaskInstanceState, actor: str) -> None:
        """Set the state from outside. Whoever was working on the task finds out a moment later."""
        self.deployment.trigger_table.withdraw(self, on_kill=True)
        if self.execution and self.state is not RESTARTING:
            self.execution.terminate()
        if state is not RESTARTING:
            self.execution = None
        self.move(state, actor)

    def __lt__(self, other: "TaskInstance") -> bool:
        return self.rank < other.rank
