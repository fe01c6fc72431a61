"""Capstone."""

from collections.abc import Mapping
from pathlib import Path
from types import ModuleType
from typing import Any

from deferlab.course.exercises import Trial, exercise, require, with_arguments
from deferlab.course.judging import judge
from deferlab.course.lessons.trigger_checks import (
    SLACK,
    TRIGGER_ERRORS,
    expect_pace,
    expect_sound_trigger,
    imported,
    require_portable,
    with_slow_disk,
)
from deferlab.durations import format_duration, seconds
from deferlab.locales import _
from deferlab.sdk.dag import DAG
from deferlab.world.world import World

_FOLDER = "/data/sales/2026-01-01"
_STORES = ("busan", "lima", "madrid", "osaka", "seoul", "tokyo")
_LAST_NIGHT = {"busan": "40m", "madrid": "1h50m", "seoul": "1h15m", "tokyo": "3h10m"}
_INHERITED = "inherited_sales.py"
_MODULE = "store_uploads.py"
_DEADLINE = 6 * 3600
_FRESHNESS = 120
_SLOT_SECONDS = 300
_LAUNCHES = 30


def _sales(store: str) -> int:
    return 100 * (_STORES.index(store) + 1)


def _night(uploads: Mapping[str, str]) -> World:
    """Each upload begins ten minutes before it is complete."""
    world = World()
    for store, time in uploads.items():
        world.file_arrives(f"{_FOLDER}/{store}.csv", at=max(0, seconds(time) - 600), text="30\n")
        world.file_arrives(f"{_FOLDER}/{store}.csv", at=time, text=f"30\n{_sales(store) - 30}\nEND\n")
    return world


def _simulate_night(situation: str, file: Path, world: World, until: str = "8h") -> Trial:
    return Trial(situation, file, world=world, pools={"sales": 2}, until=until, tolerate=["ValueError"])


@exercise("predict", "load_state", "binding_limit", "slot_holders", "days_until_timeout")
def diagnosis(state: object, limit: object, holders: Any, days: object) -> None:
    """Work out which limit holds up the inherited DAG, which tasks fill it, and for how long."""
    require(
        isinstance(state, str)
        and isinstance(limit, str)
        and isinstance(holders, list | tuple | set)
        and isinstance(days, int | float),
        happened=_("An answer is missing, or is of the wrong type."),
        wanted=_("Two names in quotes, a list of task ids, and a number."),
        cause=_("Replace each `...` with your answer."),
    )
    require(
        Path(_INHERITED).is_file(),
        happened=_("`{file}` is not there.", file=_INHERITED),
        wanted=_("The check replays last night with that file."),
        cause=_("Run the cell that writes it, near the top of the lesson."),
    )
    trial = _simulate_night(_("Last night, at 05:00."), Path(_INHERITED), _night(_LAST_NIGHT), until="5h")
    load = trial["load_busan"]
    running = [task for task in trial.run if task.state == "running"]
    trial.expect(
        str(state).strip().lower() == load.state,
        happened=_("`load_busan` is not in `{state}`.", state=state),
        wanted=_("`load_state` is its state at 05:00."),
        cause=_("Its sensor has succeeded, so it is ready. But a task is queued only once it has a slot."),
    )
    trial.expect(
        str(limit).strip().lower() in ("pool", "sales"),
        happened=_("The limit that is used up is not `{limit}`.", limit=limit),
        wanted=_("`binding_limit` is the limit that has no room left."),
        cause=_("Only two tasks are running. `parallelism` allows 32, and `max_active_tasks` 16."),
    )
    trial.expect(
        set(map(str, holders)) == {task.task_id for task in running},
        happened=_("Those are not the tasks that hold the slots."),
        wanted=_("`slot_holders` lists the id of each task that holds one."),
        cause=_("Look for the tasks in `running`. A sensor that has not started holds nothing."),
    )
    trial.expect(
        days == trial.run.dags[0].get_task(running[0].task_id).timeout / 86400,  # type: ignore[attr-defined]
        happened=_("They do not give up after {days} days.", days=days),
        wanted=_("`days_until_timeout` is their `timeout`, in days."),
        cause=_("The file sets no `timeout`, so the default applies. Ask `why` about one of the sensors."),
    )


@exercise("write", _MODULE)
def deferring_sensor(file: Path) -> None:
    """The sensor must defer until an upload is complete, and keep its timeout across a restart."""
    require_portable(file)
    with imported(file) as module:
        for store, minutes, interval in (("lima", 21, 600), ("seoul", 14.5, 60)):
            world = with_slow_disk(_night({store: f"{minutes}m"}))
            situation = _(
                "The disk is slow. The upload takes 10 minutes, and is complete at minute {minutes}.",
                minutes=minutes,
            )
            trial = _one_sensor(module, situation, world, store, poke_interval=interval, timeout=3600)
            expect_sound_trigger(trial, module, ready_at=minutes * 60)
            trial.expect(
                trial["wait"].state == "success" and trial["wait"].return_value == f"{_FOLDER}/{store}.csv",
                happened=_(
                    "The task ended as `{state}` and returned `{value}`.",
                    state=trial["wait"].state,
                    value=repr(trial["wait"].return_value)[:200],
                ),
                wanted=_("It succeeds and returns the path."),
                cause=_("The task's result is what the method named in `method_name` returns."),
            )
            expect_pace(trial, due=-(-minutes * 60 // interval) * interval)

        for timeout in (1800, 7200):
            world = World().restart_triggerer(at="20m")
            situation = _("The file never arrives, and the triggerer restarts at minute 20.")
            trial = _one_sensor(module, situation, world, "osaka", timeout=timeout)
            expect_sound_trigger(trial, module, ready_at=timeout)
            wait = trial["wait"]
            trial.expect(
                wait.error == "AirflowSensorTimeout"
                and timeout <= (wait.ended_at or 0) <= timeout + 4 * SLACK,
                wanted=_("It fails with `AirflowSensorTimeout` after {time}.", time=format_duration(timeout)),
                cause=_("A deferral has no timeout unless you hand `self.timeout` to `defer`."),
            )


def _one_sensor(module: ModuleType, situation: str, world: World, store: str, **arguments: int) -> Trial:
    with DAG("one_store") as dag:
        module.UploadSensor(task_id="wait", path=f"{_FOLDER}/{store}.csv", **arguments)
    situation = with_arguments(situation, **arguments)
    return Trial(situation, dag, world=world, tolerate=TRIGGER_ERRORS, until="4h")


@exercise("write", "nightly_sales.py")
def rescue(file: Path) -> None:
    """The DAG must load each upload promptly and report by 06:00, within its budget of slots."""
    require(
        judge(deferring_sensor, "", {}).status == "passed",
        happened=_("`store_uploads.py` does not pass its own check yet."),
        wanted=_("This Dag is built on a sensor that works."),
        cause=_("Finish exercise 2 first."),
    )
    require_portable(file)
    with imported(Path(_MODULE).absolute()):
        _expect_report(_("Last night: two stores send nothing."), file, _LAST_NIGHT, _night(_LAST_NIGHT))
        # Madrid's upload just misses the first look, so it waits for a whole interval.
        late = {"lima": "4h59m30s", "madrid": "5s", "osaka": "2h33m", "seoul": "2h33m", "tokyo": "58m"}
        situation = _("One store is closed, one finishes just before 05:00, and the triggerer restarts.")
        _expect_report(situation, file, late, _night(late).restart_triggerer(at="2h"))

        broken = _night(_LAST_NIGHT).file_arrives(f"{_FOLDER}/lima.csv", at="1h", text="12O\nEND\n")
        trial = _simulate_night(_("One file holds a line that is not a number."), file, broken)
        trial.expect(
            trial["report"].launches == 0 and trial.run.state == "failed",
            wanted=_("`report` does not run, and the Dag run fails."),
            cause=_("The trigger rule of `report` must accept a skipped task, but not a failed one."),
        )
        trial = _simulate_night(_("No store sends anything."), file, World())
        trial.expect(
            trial["report"].launches == 0,
            wanted=_("`report` does not run."),
            cause=_("The trigger rule of `report` must also ask for at least one success."),
        )


def _expect_report(situation: str, file: Path, uploads: Mapping[str, str], world: World) -> None:
    trial = _simulate_night(situation, file, world)
    waits = {store: trial[f"wait_{store}"] for store in _STORES}
    report = trial["report"]
    used = sum(t.slot_seconds for t in trial.run)
    launches = sum(t.launches for t in trial.run)
    trial.expect(
        all(task.pool == "sales" for dag in trial.run.dags for task in dag.tasks),
        happened=_("A task runs outside the pool `sales`."),
        wanted=_("Every task stays in that pool."),
        cause=_("The other pools belong to other teams. Keep `default_args` as it was."),
    )
    trial.expect(
        used <= _SLOT_SECONDS and launches <= _LAUNCHES,
        happened=_(
            "The night took {time} of slot time and {count} launches.",
            time=format_duration(used),
            count=launches,
        ),
        wanted=_("At most 5 slot-minutes and 30 launches."),
        cause=_("Wait with your deferring `UploadSensor`, once for each store."),
    )
    for store in (store for store in _STORES if store not in uploads):
        trial.expect(
            (waits[store].ended_at or _DEADLINE) < _DEADLINE,
            happened=_("`{task}` was still waiting at 06:00.", task=waits[store].task_id),
            wanted=_("The sensor of a closed store gives up in time for the report."),
            cause=_(
                "Give it a `timeout` of under 6 hours. `execution_timeout` does not count deferred time."
            ),
        )
    for store, time in uploads.items():
        trial.expect(
            waits[store].state == "success",
            happened=_(
                "`{task}` missed an upload that was complete after {time}.",
                task=waits[store].task_id,
                time=format_duration(seconds(time)),
            ),
            wanted=_("Every upload that is complete by 05:00 is loaded."),
            cause=_("`timeout` is too short. Leave room for one more look after 05:00."),
        )
        load = trial[f"load_{store}"]
        lateness = (load.ended_at or _DEADLINE) - seconds(time)
        trial.expect(
            lateness <= _FRESHNESS + SLACK,
            happened=_(
                "`{task}` ended {time} after the upload.", task=load.task_id, time=format_duration(lateness)
            ),
            wanted=_("Each upload is loaded within 2 minutes."),
            cause=_("Lower `poke_interval`, and let each load depend on its own sensor alone."),
        )
    trial.expect(
        all(waits[store].state == "skipped" for store in _STORES if store not in uploads),
        wanted=_("A store that sends nothing is skipped, and nothing fails."),
        cause=_("A timeout fails the task unless the sensor has `soft_fail=True`."),
    )
    trial.expect(
        report.state == "success" and (report.ended_at or 0) <= _DEADLINE,
        happened=_("At 06:00, `report` was in `{state}`.", state=report.state_at(_DEADLINE)),
        wanted=_("`report` succeeds by 06:00."),
        cause=_("Under the default trigger rule, one skipped upstream task skips `report` too."),
    )
    totals = {store: _sales(store) if store in uploads else None for store in _STORES}
    trial.expect(
        report.return_value == totals,
        happened=_("`report` returned `{value}`.", value=repr(report.return_value)[:200]),
        wanted=_("It returns `{value}`.", value=totals),
        cause=_("`report` must wait for every store. Leave what `load` and `report` compute as it was."),
    )
