"""Replace a task's own code with a stand-in: because of `World.takes`, or because of `assume`."""

import asyncio
import inspect
import math
import time
from collections.abc import Sequence
from datetime import timedelta
from difflib import get_close_matches
from fnmatch import fnmatchcase
from functools import partial
from types import MethodType
from typing import Any

from deferlab.durations import format_duration
from deferlab.engine.execution.task_log import TaskLog
from deferlab.engine.task_instance import TaskInstance
from deferlab.events import CALL, JOB
from deferlab.machine.isolation.plaindata import is_users
from deferlab.machine.owner import Note, Owner
from deferlab.machine.usercode import is_user_file, raised_through
from deferlab.messages import DeferlabError, Message
from deferlab.results.record import Record
from deferlab.sdk.dag import DAG
from deferlab.sdk.definitions.placeholders import Placeholder
from deferlab.sdk.exceptions import AirflowRescheduleException
from deferlab.sdk.operator import FAIL, BaseOperator
from deferlab.sdk.runtime import Context
from deferlab.sdk.sensor import BaseSensorOperator
from deferlab.standard.missing_inputs import likely_missing, missing_setting
from deferlab.standard.stand_ins import StandInTrigger, default_duration
from deferlab.world.deployment import WorldDeployment
from deferlab.world.services import names_of
from deferlab.world.world import World, names_with_durations

_OWN_CODE = ("execute", "poke", "execute_complete", "pre_execute", "post_execute")
# These stock classes read the duration that they were given, and act on the world as well.
_READ_THEIR_DURATION = {
    *("StandInOperator", "StandInSensor", "EmailOperator", "SQLExecuteQueryOperator", "SFTPToGCSOperator"),
    "AssetEventSensor",
}
_READ_THEIR_JOB = {"BigQueryInsertJobOperator"}


class UnknownResults(dict[str, Any]):
    """The XComs of a stand-in. Its real code might have pushed any, so every key gives a placeholder."""

    def __init__(self, ti: TaskInstance) -> None:
        super().__init__(ti.xcoms)
        self._task_id = ti.task.task_id

    def __contains__(self, key: object) -> bool:
        return True

    def __missing__(self, key: str) -> Placeholder:
        return Placeholder(f"XCom {self._task_id}")


def check_durations(record: Record, dags: Sequence[DAG], world: World | None) -> None:
    """Raise `DeferlabError` for a name given to `World.takes` that matches no task, and no job that ran."""
    if not (names := names_with_durations(world)):
        return
    tasks = {name for dag in dags for task in dag.tasks for name in names_of(task)}
    jobs = {event.value.job_id.rpartition("-")[0] for event in JOB.among(record.events)}
    jobs |= {event.value.service for event in CALL.among(record.events)}
    for pattern, may_be_job in names.items():
        if not any(fnmatchcase(name, pattern) for name in (tasks | jobs if may_be_job else tasks)):
            near = ", ".join(get_close_matches(pattern, sorted(tasks), cutoff=0))
            raise DeferlabError(
                Message(
                    "A duration is given for {name!r}, which matches no task. The nearest are: {near}.",
                    name=pattern,
                    near=near or "-",
                )
            )


def _is_stock(kind: type, names: set[str]) -> bool:
    """Whether it derives from a class of one of these names, with none of the user's code in its way."""
    if any(is_users(base) and not vars(base).keys().isdisjoint(_OWN_CODE) for base in kind.__mro__):
        return False
    return any(base.__name__ in names for base in kind.__mro__)


def _nothing(*args: object, **kwargs: object) -> None:
    pass


class Assumptions:
    """The engine's `StandIns`. As a plugin it goes after the world, whose durations it reads."""

    def install(self, deployment: WorldDeployment) -> None:
        """Let the engine ask this about each task."""
        self._deployment = deployment
        self._services = deployment.services
        self._given: dict[int, bool] = {}  # by the id of an operator
        self._resumed: set[TaskInstance] = set()  # those whose wait in the triggerer is over
        self._unscripted: set[TaskInstance] = set()
        deployment.stand_ins = self

    def replaces(self, ti: TaskInstance) -> bool:
        """Whether the task was given a duration, or has reached something unscripted before."""
        task = ti.task
        if id(task) not in self._given:
            reading = _READ_THEIR_DURATION | (_READ_THEIR_JOB if self._services.script.jobs else set())
            is_given = self._services.duration_of(task, math.inf) < math.inf
            self._given[id(task)] = is_given and not _is_stock(type(task), reading)
        return self._given[id(task)] or ti in self._unscripted

    def prepare(self, ti: TaskInstance, task: BaseOperator, *, resuming: bool) -> None:
        """Replace the code of such a task."""
        (self._resumed.add if resuming else self._resumed.discard)(ti)
        if not self.replaces(ti):
            return
        if ti not in self._unscripted:
            message = Message(
                "Its own code was not run: it is assumed to succeed after the {time} that it was given.",
                time=format_duration(self._seconds(task)),
            )
            ti.worker_log.add_note(Note("assumed", "takes", message))
        self._replace(ti, task, defers=_defers(task))

    def take_over(self, ti: TaskInstance, task: BaseOperator, ending: BaseException | None) -> bool:
        """With `assume`, replace the code of a task that has just reached something unscripted."""
        if not self._deployment.settings.assume:
            return False
        if ending is None and not ti.forbidden_error:
            if "stand-in" in ti.notes or _is_stock(type(task), {"SQLExecuteQueryOperator"}):
                ti.xcoms = UnknownResults(ti)
            return False
        if not self._note_unscripted(ti.worker_log, task, ending):
            return False
        self._replace(ti, task, defers=_defers(task) and ti not in self._resumed)
        return True

    async def wait_for_trigger(self, owner: Owner) -> bool:
        """Sleep for what is left of the task's assumed duration."""
        if not isinstance(owner, TaskLog) or not self._note_unscripted(owner, owner.ti.task, None):
            return False
        await asyncio.sleep(max(0, self._ready_at(owner.ti, owner.ti.task) - self._deployment.clock.now))
        return True

    def _note_unscripted(self, log: TaskLog, task: BaseOperator, ending: BaseException | None) -> bool:
        """Whether the task's code reached something unscripted. If so, it is a stand-in from now on."""
        if reached := log.forgive():
            ending = reached
            what = reached.what
        elif not (isinstance(ending, Exception) and (what := self._lacking(log, task, ending))):
            return False
        if isinstance(task, BaseSensorOperator):
            message = Message(
                "Its code reached something unscripted ({name}), so its condition is assumed to hold {time}"
                " after the run begins. Set that with --takes {task}=2h; --no-assume fails it instead.",
                name=what,
                time=format_duration(self._seconds(task)),
                task=task.task_id,
            )
        else:
            message = Message(
                "Its code reached something unscripted ({name}), so it is assumed to take {time} and succeed."
                " Set that with --takes {task}=2h; --no-assume fails it instead.",
                name=what,
                time=format_duration(self._seconds(task)),
                task=task.task_id,
            )
        log.add_note(Note("assumed", "unscripted", message, next(reversed(raised_through(ending)), None)))
        if hasattr(task, "skip_all_except") and not isinstance(task, BaseSensorOperator):
            message = Message("Which tasks it would skip is not known, so it skips none.")
            log.add_note(Note("assumed", "skips-nothing", message))
        self._unscripted.add(log.ti)
        return True

    def _lacking(self, log: TaskLog, task: BaseOperator, error: Exception) -> str | None:
        """The placeholder or the part of the deployment for want of which an ordinary error was raised."""
        if isinstance(error, AirflowRescheduleException):  # no fault, and raised at every poke
            return None
        if what := missing_setting(log.ti, error, resumed=log.ti in self._resumed):
            return what
        if what := likely_missing(log.ti, task, error):
            message = Message(
                "An error is put down to an input that was not given ({name}). If it is a mistake of the"
                " code's own, --no-assume shows it.",
                name=f"{what}: {type(error).__name__}",
            )
            log.add_note(
                Note("assumed", "missing-input", message, next(reversed(raised_through(error)), None))
            )
            log.log("WARNING", f"{type(error).__name__}: {error}")
        return what

    def _seconds(self, task: BaseOperator) -> float:
        return self._services.duration_of(task, default_duration(task))

    def _ready_at(self, ti: TaskInstance, task: BaseOperator) -> float:
        """A sensor's time counts from the start of its run, and another task's from now."""
        began = ti.run.started_at or 0 if isinstance(task, BaseSensorOperator) else self._deployment.clock.now
        return began + self._seconds(task)

    def _replace(self, ti: TaskInstance, task: BaseOperator, *, defers: bool) -> None:
        clock = self._deployment.clock
        ready_at = self._ready_at(ti, task)
        ti.xcoms = UnknownResults(ti)
        vars(task).update(dict.fromkeys(("pre_execute", "post_execute", "on_kill"), _nothing))
        vars(task).update(
            template_fields=(),
            _pre_execute_hook=None,
            _post_execute_hook=None,
            execute=partial(self._execute, task, ready_at, defers),
            resume_execution=partial(_resume, task),
        )
        if isinstance(task, BaseSensorOperator):
            vars(task)["poke"] = lambda context: clock.now >= ready_at

    def _execute(self, task: BaseOperator, ready_at: float, defers: bool, context: Context) -> None:
        """Wait as the task would: by poking, on its worker, or in the triggerer."""
        left = ready_at - self._deployment.clock.now
        is_sensor = isinstance(task, BaseSensorOperator)
        if defers and left > 0:
            trigger = StandInTrigger(
                ready_at, task.poke_interval if isinstance(task, BaseSensorOperator) else 0
            )
            timeout = timedelta(seconds=vars(task)["timeout"]) if is_sensor else task.execution_timeout
            BaseOperator.defer(task, trigger=trigger, method_name="execute_complete", timeout=timeout)
        if isinstance(task, BaseSensorOperator):
            BaseSensorOperator.execute(task, context)
        else:
            time.sleep(max(0, left))


def _resume(task: BaseOperator, method: str, kwargs: dict[str, Any], context: Context) -> None:
    """Only a deferral that failed or timed out has any effect."""
    base = BaseSensorOperator if isinstance(task, BaseSensorOperator) else BaseOperator
    if method == FAIL:
        MethodType(base.resume_execution, task)(method, kwargs, context)


def _defers(task: BaseOperator) -> bool:
    """Whether the task's own code would defer: it says so, or it has no switch and its `execute` can."""
    switch = vars(task).get("deferrable")
    if switch is not None or task.start_from_trigger:
        return bool(switch or task.start_from_trigger)
    code = getattr(inspect.unwrap(type(task).execute), "__code__", None)
    return bool(code and is_user_file(code.co_filename) and {"defer", "TaskDeferred"} & set(code.co_names))
