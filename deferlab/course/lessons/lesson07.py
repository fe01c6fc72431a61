"""Writing triggers."""

from collections.abc import Callable
from datetime import timedelta
from functools import partial
from itertools import pairwise
from pathlib import Path
from types import ModuleType
from typing import Any

from deferlab.course.checks import (
    DAG,
    Trial,
    World,
    _,
    exercise,
    first_cause,
    format_duration,
    with_arguments,
)
from deferlab.course.lessons.trigger_checks import (
    SLACK,
    TRIGGER_ERRORS,
    expect_pace,
    expect_sound_trigger,
    imported,
    require_portable,
    with_slow_disk,
    with_triggerer_elsewhere,
)
from deferlab.sdk.operator import BaseOperator
from deferlab.sdk.runtime import Context
from deferlab.sdk.trigger import BaseTrigger
from deferlab.world.clients import Client

_MINUTE = 60


class Wait(BaseOperator):
    """Defers to the learner's trigger, and returns its event."""

    def __init__(self, *, build: Callable[[], BaseTrigger], **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.build = build

    def execute(self, context: Context) -> None:
        """Build the trigger on the worker, as a real operator would, and defer to it."""
        self.defer(trigger=self.build(), method_name="execute_complete", timeout=timedelta(hours=3))

    def execute_complete(self, context: Context, event: Any) -> Any:
        """Return the event, so that the check can read it as the task's return value."""
        return event


def _waiting(situation: str, build: Callable[[], BaseTrigger], world: World) -> Trial:
    with DAG("try_it") as dag:
        Wait(task_id="wait", build=build)
    return Trial(situation, dag, world=world, tolerate=TRIGGER_ERRORS)


def _expect_prompt(trial: Trial, ready_at: float, patience: float) -> None:
    trial.expect(
        trial["wait"].state == "success" and (trial["wait"].ended_at or 0) <= ready_at + patience + SLACK,
        wanted=_("The trigger fires at its first look after the wait is over."),
    )


def _received(trial: Trial) -> str:
    return _("The task received `{event}`.", event=repr(trial["wait"].return_value)[:200])


@exercise("fill", "tea_trigger.py")
def first_event(file: Path) -> None:
    """The trigger must send "ready" after its sleep."""
    with imported(file) as module:
        trial = _waiting(_("The trigger waits five minutes."), module.TeaTrigger, World())
        expect_sound_trigger(trial, module, ready_at=5 * _MINUTE)
        wait = trial["wait"]
        wanted = _('The task receives `"ready"` after five minutes.')
        trial.expect(wait.state_at(5 * _MINUTE + SLACK) == "success", wanted=wanted)
        trial.expect(wait.return_value == "ready", happened=_received(trial), wanted=wanted)


@exercise("repair", "batch_trigger.py")
def lost_on_the_way(file: Path) -> None:
    """The trigger's arguments and its event must survive serialization."""
    with imported(file) as module:
        for folder, count in (("/data/orders", 3), ("/data/returns", 1), ("/data/stock", 5)):
            world = with_slow_disk(World())
            paths = [f"{folder}/part-{number}.csv" for number in range(1, 7)]
            for number, path in enumerate(paths, 1):
                world.file_arrives(path, at=number * 10 * _MINUTE)
            situation = _("A file arrives every 10 minutes, and `count` is {count}.", count=count)
            trial = _waiting(situation, partial(module.BatchTrigger, folder, count=count), world)
            expect_sound_trigger(trial, module, ready_at=count * 10 * _MINUTE)
            _expect_prompt(trial, count * 10 * _MINUTE, _MINUTE)
            event = trial["wait"].return_value
            trial.expect(
                isinstance(event, list) and sorted(Path(str(n)).as_posix() for n in event) == paths[:count],
                happened=_received(trial),
                wanted=_("The event is the list of the files' paths."),
                cause=_("Send each path as a string, in one list."),
            )


@exercise("repair", "report_trigger.py")
def good_neighbour(file: Path) -> None:
    """The trigger must ask a slow server once a minute without blocking the triggerer."""
    with imported(file) as module:
        for path, minutes, latency in (("/out/report.csv", 12, 20), ("/out/summary.csv", 47, 1)):
            world = World().file_arrives(path, at=minutes * _MINUTE, on="sftp").slow("sftp", latency)
            situation = _(
                "The file arrives after {minutes} minutes, and each answer takes {seconds} s.",
                minutes=minutes,
                seconds=latency,
            )
            trial = _waiting(situation, partial(module.ReportTrigger, path), world)
            expect_sound_trigger(trial, module, ready_at=minutes * _MINUTE)
            _expect_prompt(trial, minutes * _MINUTE, _MINUTE + latency)
            asked = [call.at for call in trial.run.calls("sftp")]
            gaps = [later - earlier for earlier, later in pairwise([0.0, *asked])]
            no_sleep = _("Sleep between two questions. Without `await`, `asyncio.sleep` does not wait.")
            trial.expect(
                len(asked) <= minutes + 3,
                happened=_("The trigger asked the server {count} times.", count=len(asked)),
                wanted=_("It asks once a minute."),
                cause=first_cause((min(gaps[1:], default=_MINUTE) < latency + 1, no_sleep)),
            )
            longest = max(gaps, default=0)
            trial.expect(
                longest <= _MINUTE + latency + 5,
                happened=_("The trigger left {time} between two questions.", time=format_duration(longest)),
                wanted=_("It asks once a minute."),
            )


@exercise("repair", "job_trigger.py")
def spare_the_job(file: Path) -> None:
    """The job must survive a restart of the triggerer, and be cancelled when a user stops the task."""
    with imported(file) as module:

        def watching(situation: str, world: World) -> Trial:
            return _waiting(situation, lambda: module.JobTrigger(Client("spark").submit("etl")), world)

        for outcome, minutes in (("success", 60), ("failed", 35)):
            world = World().job(takes=minutes * _MINUTE, outcome=outcome).restart_triggerer(at="20m")
            situation = _(
                "The job ends as `{outcome}` after {minutes} minutes. The triggerer restarts at minute 20.",
                outcome=outcome,
                minutes=minutes,
            )
            trial = watching(situation, world)
            trial.expect(
                all(job.status != "cancelled" for job in trial.run.jobs),
                happened=_("The restart cancelled the job."),
                wanted=_("The job runs on, and the new triggerer goes on watching it."),
                cause=_("A restart cancels `run` and calls `cleanup`, so neither may cancel the job."),
            )
            expect_sound_trigger(trial, module, ready_at=minutes * _MINUTE)
            _expect_prompt(trial, minutes * _MINUTE, _MINUTE)
            trial.expect(
                trial["wait"].return_value == outcome,
                happened=_received(trial),
                wanted=_("The event is the job's final status."),
                cause=_("Leave `run` as it was."),
            )

        world = World().job(takes="1h").mark("wait", "failed", at="10m")
        trial = watching(_("A user marks the task failed at minute 10."), world)
        trial.expect(
            [job.status for job in trial.run.jobs] == ["cancelled"],
            happened=_("The job went on running with nobody waiting for it."),
            wanted=_("The job is cancelled when a user stops the task."),
            cause=_("Cancel it in `async def on_kill(self)`, and `await` the call."),
        )
        expect_sound_trigger(trial, module, ready_at=0)


@exercise("write", "file_wait.py")
def production_trigger(file: Path) -> None:
    """The trigger must not block on a slow disk, and must keep its deadline across restarts."""
    require_portable(file)
    with imported(file) as module:
        for path, minutes, interval in (("/data/rates.csv", 12, 300), ("/data/fees.csv", 21.2, 30)):
            world = with_slow_disk(World().file_arrives(path, at=minutes * _MINUTE))
            situation = _("The disk is slow, and the file arrives after {minutes} minutes.", minutes=minutes)
            trial = _optional_file(module, situation, world, path=path, interval=interval)
            expect_sound_trigger(trial, module, ready_at=minutes * _MINUTE)
            look = _('Look for `self.path` on every round, and send `"found"` when it is there.')
            _expect_found(trial, look)
            expect_pace(trial, due=-(-minutes * _MINUTE // interval) * interval)

        never = _("The file never arrives.")
        restarted = _("The file never arrives, and the triggerer restarts at minute 20.")
        killed = _("The file never arrives, and one of two triggerers is killed at minute 20.")
        gives_up = _(
            'Compare the time with the deadline on every round, and send `"late"` once it has passed.'
        )
        starts_over = _(
            "A restart runs `__init__` and `run` again. Work out the deadline in `execute`, and serialize it."
        )
        for situation, world, patience, triggerers, cause in (
            (never, with_slow_disk(World()), 50, 1, gives_up),
            (restarted, World().restart_triggerer(at="20m"), 30, 1, starts_over),
            (killed, World().kill_triggerer(at="20m"), 45, 2, starts_over),
        ):
            trial = _optional_file(module, situation, world, patience=patience, triggerers=triggerers)
            expect_sound_trigger(trial, module, ready_at=patience * _MINUTE)
            wait = trial["wait"]
            trial.expect(
                wait.state == "skipped" and (wait.ended_at or 0) <= (patience + 1) * _MINUTE + SLACK,
                wanted=_("The task is skipped after {minutes} minutes.", minutes=patience),
                cause=cause,
            )

        situation = _("The triggerer runs on another machine than the worker, and the file never arrives.")
        trial = _optional_file(module, situation, with_triggerer_elsewhere(World()))
        wait = trial["wait"]
        trial.expect(
            wait.state == "skipped" and 30 * _MINUTE <= (wait.ended_at or 0) <= 31 * _MINUTE + SLACK,
            wanted=_("The task is skipped after {minutes} minutes.", minutes=30),
            cause=_(
                "`time.monotonic()` and its kin count from a different moment on each machine. Work out the"
                " deadline from `timezone.utcnow()`."
            ),
        )

        world = World().stop_triggerer(at="20m").file_arrives("/data/rates.csv", at="25m")
        situation = _("No triggerer runs from minute 20 to minute 40. The file arrives at minute 25.")
        trial = _optional_file(module, situation, world.start_triggerer(at="40m"))
        _expect_found(trial, _("Look for the file first, and at the deadline afterwards."))


def _optional_file(
    module: ModuleType,
    situation: str,
    world: World,
    *,
    path: str = "/data/rates.csv",
    patience: int = 30,
    interval: int = _MINUTE,
    triggerers: int = 1,
) -> Trial:
    with DAG("optional_file") as dag:
        module.WaitForFile(
            task_id="wait", path=path, patience=timedelta(minutes=patience), poll_interval=interval
        )
    situation = with_arguments(situation, patience=f"timedelta(minutes={patience})", poll_interval=interval)
    return Trial(situation, dag, world=world, tolerate=TRIGGER_ERRORS, triggerers=triggerers, until="4h")


def _expect_found(trial: Trial, cause: str) -> None:
    trial.expect(
        trial["wait"].state == "success",
        wanted=_("The task succeeds, as the file came in time."),
        cause=cause,
    )
