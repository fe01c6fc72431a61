"""A whole Airflow: the components on one clock, and what they share.

To simulate, `deferlab.harness` hands `run_queue.enqueue` each DAG run when it is due, and calls `clock.run`.
"""

from collections.abc import Sequence
from datetime import datetime, timedelta

from deferlab.engine.execution.fresh_objects import FreshObjects
from deferlab.engine.run_queue import RunQueue
from deferlab.engine.scheduler import Scheduler
from deferlab.engine.schedules.planner import Planner
from deferlab.engine.settings import Settings
from deferlab.engine.slots import Slots
from deferlab.engine.task_instance import TaskInstance
from deferlab.engine.trigger_table import TriggerTable
from deferlab.events import Kind, RawEvent, Value
from deferlab.machine.clock import Clock
from deferlab.machine.owner import Note
from deferlab.sdk.dag import DAG
from deferlab.sdk.runtime import Installation

_UPTIME = 1000  # time.monotonic() at the start; it enters the jitter of poke mode


class Deployment:
    def __init__(self, dags: Sequence[DAG], settings: Settings) -> None:
        self.settings = settings
        self.release = settings.release
        self.dags = {dag.dag_id: dag for dag in dags}
        self.clock = Clock(settings.start, settings.limits, _UPTIME + settings.seed)
        self.horizon = settings.until or 0.0  # when the clock will be stopped
        self.events: list[RawEvent] = []
        self.notes: list[Note] = []
        self.tis: list[TaskInstance] = []
        self.installation = Installation(settings.release, dict(settings.variables))
        self.slots = Slots(settings)
        self.scheduler = Scheduler(self)
        self.trigger_table = TriggerTable(self)
        self.run_queue = RunQueue(self)
        self.planner = Planner(self)
        self.fresh_objects = FreshObjects()
        self._start = settings.start.timestamp()

    def record(self, kind: Kind[Value], actor: str, value: Value) -> None:
        """Add an event that belongs to no task."""
        self.events.append((self.clock.ticks, None, kind, actor, value))

    def date_at(self, seconds: float) -> datetime:
        return self.settings.start + timedelta(seconds=seconds)

    def seconds_to(self, date: datetime) -> float:
        return round(date.timestamp() - self._start, 6)
