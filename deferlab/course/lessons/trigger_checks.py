"""What the checks of a learner's own trigger module share."""

import inspect
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from types import ModuleType
from typing import Any

from deferlab import events
from deferlab.course.exercises import Trial, crash, first_cause, require
from deferlab.course.lessons.resume_checks import RESUME_ERRORS, expect_resumable
from deferlab.course.portability import deferlab_import_in
from deferlab.durations import format_duration
from deferlab.loading.imports import airflow_imports
from deferlab.locales import _
from deferlab.machine.clock import TICKS
from deferlab.world.deployment import WorldDeployment
from deferlab.world.world import World

SLACK = 20  # seconds, for the scheduler, the triggerer and the calls themselves
# `expect_sound_trigger` explains these.
TRIGGER_ERRORS = (*RESUME_ERRORS, "ImportError", "ModuleNotFoundError")
_SLOW_DISK_SECONDS = 2


@contextmanager
def imported(file: Path) -> Iterator[ModuleType]:
    """The module as the file is now, whatever was imported before. A triggerer finds it inside the block."""
    module = ModuleType(file.stem)
    module.__file__ = str(file)
    with airflow_imports(modules={file.stem: module}):
        exec(compile(file.read_bytes(), file, "exec"), vars(module))
        yield module


def require_portable(file: Path) -> None:
    """End the check if the file imports deferlab."""
    line = deferlab_import_in(file)
    require(
        line is None,
        happened=_("`{file}` imports deferlab, on line {line}.", file=file.name, line=line),
        wanted=_("The file runs on real Airflow, where deferlab is not installed."),
        cause=_("Import only from `airflow` and from Python's standard library."),
    )


def with_slow_disk(world: World) -> World:
    """Each call on a path under /data takes time, as on a network disk, whichever function makes it."""

    def delay(_function: str, path: str) -> None:
        if Path(path).parts[1:2] == ("data",):
            time.sleep(_SLOW_DISK_SECONDS)

    def slow_down(deployment: WorldDeployment) -> None:
        deployment.disk.write("/data/.mounted")  # the folder exists, even while no file has arrived
        deployment.disk.before_access.append(delay)

    return world.at(0, slow_down)


def with_triggerer_elsewhere(world: World) -> World:
    """The triggerer starts a minute late, on a machine whose ``time.monotonic()`` is a month further on."""

    def change_machine(deployment: WorldDeployment) -> None:
        deployment.clock.uptime += 30 * 86400 * TICKS  # safe only while no event loop has a timer

    return world.stop_triggerer(at=0).at(50, change_machine).start_triggerer(at=60)


def expect_sound_trigger(trial: Trial, module: ModuleType, ready_at: float) -> None:
    """What holds for any trigger of the task `wait`. It must not fire before `ready_at` seconds."""
    wait = trial["wait"]
    errors = wait.events_of(events.ERROR)
    deferrals = [event.value for event in wait.events_of(events.DEFER)]
    if (failure := wait.failure) and not failure.traceback and "unpack" in failure.message:
        raise replace(
            crash(failure, trial), cause=_("`serialize` must return two things: a path and a dict.")
        )
    expect_resumable(trial, "wait")
    trial.expect(
        deferrals,
        wanted=_("The task defers, and resumes when its trigger fires."),
        happened=crash(wait.failure).happened if wait.failure else None,
        cause=first_cause((not wait.failure, _("`execute` must call `self.defer` with your trigger."))),
    )
    home, _dot, name = deferrals[0].classpath.rpartition(".")
    trial.expect(
        home == module.__name__ and hasattr(module, name),
        happened=_("The triggerer was told to build `{path}`.", path=deferrals[0].classpath),
        wanted=_("It builds your own class, from the module `{module}`.", module=module.__name__),
        cause=_("The path in `serialize` must be your module's name, a dot, and your class's name."),
    )
    for error in (error for error in errors if error.actor == "triggerer"):
        if error.value.traceback:
            raise crash(error.value, trial)
        trial.expect(
            False,
            happened=crash(error.value).happened,
            wanted=_("The trigger runs, and its event reaches the task."),
            cause=_why_it_failed(error.value.message),
        )
    fired = [event.at for event in wait.events_of(events.TRIGGER) if event.value[0] == "event"]
    trial.expect(
        not fired or fired[0] >= ready_at,
        happened=_(
            "The trigger fired after {time}, which is too soon.",
            time=format_duration(fired[0] if fired else 0),
        ),
        wanted=_("No event is sent until the wait is really over."),
        cause=_why_early(module, deferrals[0].kwargs, name),
    )
    for stall in wait.events_of(events.BLOCKED):
        trial.expect(
            False,
            happened=_(
                "Every trigger stood still for {time} at `{code}`.",
                time=format_duration(stall.value.seconds),
                code=stall.value.location.source if stall.value.location else "?",
            ),
            wanted=_("The trigger never blocks the event loop."),
            cause=_(
                "Wait with `await asyncio.sleep`. For a slow call, await an async client or"
                " `asyncio.to_thread`."
            ),
        )
    phases = [event.value[0] for event in wait.events_of(events.TRIGGER)]
    trial.expect(
        not fired or phases[phases.index("event") + 1 :][:1] in ([], ["cleanup"]),
        happened=_("The trigger went on running after its event."),
        wanted=_("It yields one event, and ends."),
        cause=_("`yield` does not leave the function. Put `return` after it."),
    )


def expect_pace(trial: Trial, due: float) -> None:
    """The task `wait` ends at `due` seconds, when a trigger that keeps to its interval would see the file."""
    trial.expect(
        abs((trial["wait"].ended_at or 0) - due) <= 3 * SLACK,
        wanted=_("The file is noticed at the next look, after about {time}.", time=format_duration(due)),
        cause=_(
            "Hand the interval to the trigger, list it in `serialize`, and sleep that long between looks."
        ),
    )


def _why_it_failed(message: str) -> str:
    if "__init__" in message:
        return _("The dict in `serialize` must match the arguments of `__init__`, name for name.")
    if "without yielding" in message:
        return _("`run` ended with no event. It must reach a `yield TriggerEvent(...)`.")
    return _("`run` must be `async`, and must `yield` a `TriggerEvent` that holds only plain data.")


def _why_early(module: ModuleType, stored: dict[str, Any], name: str) -> str:
    if left_out := [key for key in _optional_arguments(getattr(module, name)) if key not in stored]:
        return _("`serialize` leaves out `{name}`, so the triggerer used its default.", name=left_out[0])
    return _(
        "The first event resumes the task, so yield only when the condition holds. A call that lacks its"
        " `await` always counts as true."
    )


def _optional_arguments(trigger: type) -> list[str]:
    parameters = inspect.signature(trigger).parameters.values()
    return [one.name for one in parameters if one.default is not one.empty]
