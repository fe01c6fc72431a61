"""A whole Airflow: the components on one clock, and what they share.

Real components are separate programs that run at the same time. Here they take turns on a virtual clock,
which keeps a list of things to do and jumps from each to the next. An hour in which nothing happens costs
nothing, and the order of events is the same in every simulation.

To simulate, `deferlab.harness` has the planner arrange each DAG's first run, and calls `clock.run`.
"""

from collections.abc import Sequence
from datetime import datetime, timedelta

from deferlab.engine.assets.manager import AssetManager
from deferlab.engine.execution.fresh_objects import FreshObjects
from deferlab.engine.execution.stand_ins import StandIns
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
    """Holds the components, and stands in for the database through which they find each other's work.

    It serves for one simulation.

    :raises AirflowDagCycleException: if a DAG's dependencies form a cycle.
    :raises DeferlabError: if a DAG's schedule is not valid, or is not simulated.
    """

    def __init__(self, dags: Sequence[DAG], settings: Settings) -> None:
        self.settings = settings
        self.release = settings.release
        self.config = settings.config
        self.dags = {dag.dag_id: dag for dag in dags}
        self.clock = Clock(settings.start, settings.limits, _UPTIME + settings.seed)
        self.horizon = settings.until or 0.0  # when the clock will be stopped
        self.scripted_times: list[float] = []  # when something is due to happen outside Airflow
        self.events: list[RawEvent] = []  # everything that has happened
        self.notes: list[Note] = [*settings.config_notes]  # remarks for the learner that belong to no task
        self.tis: list[TaskInstance] = []  # of all runs
        self.installation = Installation(
            settings.release,
            dict(settings.variables),
            settings.connections,
            config=settings.config,
            assume=settings.assume,
        )
        self.installation.secrets.update(dag.secrets for dag in dags)
        # The components. Workers are not among them: a process is started for each queued task.
        self.slots = Slots(settings)
        self.scheduler = Scheduler(self)
        self.trigger_table = TriggerTable(self)
        self.run_queue = RunQueue(self)
        self.planner = Planner(self)
        self.assets = AssetManager(self)
        self.fresh_objects = FreshObjects(dags)
        self.conf: object = None  # the settings as a task reads them, for Airflow 2's context
        self.stand_ins: StandIns | None = None  # set if some task's own code may be replaced
        self._start = settings.start.timestamp()

    def record(self, kind: Kind[Value], actor: str, value: Value) -> None:
        """Add an event that belongs to no task."""
        self.events.append((self.clock.ticks, None, kind, actor, value))

    def date_at(self, seconds: float) -> datetime:
        """The date and time that lies `seconds` after the start of the simulation."""
        return self.settings.start + timedelta(seconds=seconds)

    def seconds_to(self, date: datetime) -> float:
        """The seconds from the start of the simulation to `date`; negative if that is earlier."""
        return round(date.timestamp() - self._start, 6)
