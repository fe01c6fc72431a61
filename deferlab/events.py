"""Every kind of event that a simulation records, and the type of its value.

The engine and the world write these, and every view reads them. A `Kind` carries its value's type, so mypy
checks both sides::

    for event in task.events_of(events.POKE):   # event.value is bool | None
    if events.LOG.matches(event):               # event.value is (level, text)

A kind is also its own text, so ``event.kind == "poke"`` and ``task.events_of("poke")`` work too.
"""

from collections.abc import Iterable
from datetime import datetime
from typing import TYPE_CHECKING, Any, Generic, Literal, NamedTuple, TypeGuard, TypeVar

from deferlab.machine.usercode import Failure, Location

if TYPE_CHECKING:
    from deferlab.sdk.states import TaskInstanceState

Value = TypeVar("Value")
Value_co = TypeVar("Value_co", covariant=True)


class Event(NamedTuple, Generic[Value_co]):
    """One thing that happened."""

    at: float  # virtual seconds from the start
    task: int | None  # an index into `Run.tasks`; None for the deployment and the world
    kind: str
    actor: str  # "scheduler", "worker", "triggerer", "user" or "world"
    value: Value_co


# An event as it is first written: a bare tuple, with its time in clock ticks. That is far quicker to make.
RawEvent = tuple[int, int | None, str, str, object]


class Kind(str, Generic[Value]):
    """The name of a kind of event, typed with the value that such events have."""

    __slots__ = ()

    def matches(self, event: Event[object]) -> TypeGuard[Event[Value]]:
        """Whether `event` is of this kind."""
        return event.kind == self

    def among(self, events: Iterable[Event[Any]]) -> list[Event[Value]]:
        """The events of this kind, in the order given."""
        return [event for event in events if event.kind == self]


TimeoutName = Literal["timeout", "execution_timeout", "defer", "dagrun_timeout", "response_timeout"]
TriggerPhase = Literal["start", "event", "cancel", "on_kill", "cleanup", "lost"]
TriggererPhase = Literal["start", "stop", "kill"]


class Deferral(NamedTuple):
    """What the database keeps of a deferral: how to build the trigger, and which method resumes the task."""

    classpath: str
    kwargs: dict[str, Any]
    method_name: str


class Stall(NamedTuple):
    """A blocking call in a trigger, which holds up its triggerer's whole loop."""

    seconds: float
    triggerer: int
    location: Location | None
    watcher: str | None = None  # its name, if the trigger is an asset watcher's


class Sought(NamedTuple):
    """The runs and tasks that an ExternalTaskSensor looks for."""

    dag_id: str
    task_ids: tuple[str, ...]
    logical_dates: tuple[datetime, ...]
    task_group_id: str | None = None


class Call(NamedTuple):
    """A call to a simulated service. While the service is down, `action` is "refused"."""

    service: str
    action: str
    detail: Any


def arrival_name(service: str, path: object) -> str:
    """What an "arrival" event calls a path on a service. A bucket's URL says its service itself."""
    return str(path) if service in ("s3", "gcs") and "://" in str(path) else f"{service}:{path}"


class HttpCall(NamedTuple):
    """An HTTP request. It has the fields of a `Call`, and a status."""

    service: str  # the host
    action: str  # the method, or "refused" while the host is down
    detail: str  # the URL
    status: int | None  # of the response, even if the client gave up before that came


class JobChange(NamedTuple):
    """A remote job's new status."""

    job_id: str
    status: str


class AssetUpdate(NamedTuple):
    """An event of an asset. It came from the world, unless it has a `task` or a `watcher`."""

    asset: str  # its name
    at: float
    extra: dict[str, Any]
    task: str | None  # as ``dag_id.task_id``
    watcher: str | None
    partition_key: str | None = None


class Watching(NamedTuple):
    """A step in the life of an asset watcher's trigger."""

    watcher: str
    phase: TriggerPhase
    triggerer: int


# Events of a task. An asset watcher has no task, and may record LOG, ERROR, BLOCKED and CALL too.
STATE: "Kind[TaskInstanceState]" = Kind("state")  # its new state
TRY = Kind[int]("try")  # the number of the try that begins
POKE = Kind[bool | None]("poke")  # the answer; None if `poke` raised
LOG = Kind[tuple[str, str]]("log")  # level and text; a printed line has the level "STDOUT" or "STDERR"
ERROR = Kind[Failure]("error")  # of the try if the worker records it, or else of the trigger
DEADLINE = Kind[tuple[TimeoutName, float]]("deadline")  # a timeout starts, with its length in seconds
EXPIRED = Kind[TimeoutName]("expired")  # that timeout fired
DEFER = Kind[Deferral]("defer")
TRIGGER = Kind[tuple[TriggerPhase, int]]("trigger")  # with the number of the triggerer that runs it
BLOCKED = Kind[Stall]("blocked")
SEEKS = Kind[Sought]("seeks")
CALL = Kind[Call | HttpCall]("call")

# Events with no task.
TRIGGERER = Kind[tuple[TriggererPhase, int]]("triggerer")  # with its number
ARRIVAL = Kind[str]("arrival")  # a file's path, or its `arrival_name`
JOB = Kind[JobChange]("job")
ASSET = Kind[AssetUpdate]("asset")
WATCHER = Kind[Watching]("watcher")
