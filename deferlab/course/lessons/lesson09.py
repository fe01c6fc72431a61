"""Capstone."""

from collections.abc import Iterable, Mapping
from datetime import UTC, datetime
from pathlib import Path
from types import ModuleType
from typing import Any

from deferlab import events
from deferlab.course.checks import (
    DAG,
    Trial,
    World,
    _,
    describe,
    exercise,
    expect_answer,
    expect_argument,
    first_cause,
    require,
    with_arguments,
)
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
from deferlab.standard.files import FileSensor

_FOLDER = "/data/sales/2026-01-01"
_STORES = ("busan", "lima", "madrid", "osaka", "seoul", "tokyo")
_LAST_NIGHT = {"busan": "40m", "madrid": "1h50m", "seoul": "1h15m", "tokyo": "3h10m"}
_INHERITED = "inherited_sales.py"
_MODULE = "store_uploads.py"
_DEADLINE = 6 * 3600
_FRESHNESS = 120
_SLOT_SECONDS = 300
_LAUNCHES = 30
_CALLBACK_FAILED = "Failed to run task callback: "


def _sales(store: str) -> int:
    return 100 * (_STORES.index(store) + 1)


def _night(uploads: Mapping[str, str | float]) -> World:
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
        Path(_INHERITED).is_file(),
        happened=_("`{file}` is not there.", file=_INHERITED),
        wanted=_("The check replays last night with that file."),
        cause=_("Run the cell that writes it, near the top of the lesson."),
    )
    trial = _simulate_night(_("Last night, at 05:00."), Path(_INHERITED), _night(_LAST_NIGHT), until="5h")
    running = [task.task_id for task in trial.run if task.state == "running"]
    no_slot = _("Its sensor has succeeded, so it is ready. But a task is queued only once it has a slot.")
    has_room = _("Only two tasks are running. `parallelism` allows 32, and `max_active_tasks` 16.")
    expect_answer("load_state", state, trial["load_busan"].state, {"queued": no_slot, "none": no_slot})
    limit = "pool" if limit == "sales" else limit
    expect_answer("binding_limit", limit, "pool", {"parallelism": has_room, "max_active_tasks": has_room})
    if not isinstance(holders, list | tuple | set):
        expect_answer("slot_holders", holders, running)
    trial.expect(
        set(map(str, holders)) == set(running),
        happened=_("Those are not the tasks that hold the slots."),
        wanted=_("`slot_holders` lists the id of each task that holds one."),
        cause=_("Look for the tasks in `running`. A sensor that has not started holds nothing."),
    )
    timeout = vars(trial.run.dags[0].get_task(running[0]))["timeout"]
    default = _("The file sets no `timeout`, so the default applies. Ask `why` about one of the sensors.")
    expect_answer("days_until_timeout", days, timeout / 86400, dict.fromkeys(range(32), default))


@exercise("fill", "first_aid_dag")
def first_aid(dag: DAG) -> None:
    """Every sensor must give its slot back between pokes."""
    for store in _STORES:
        expect_argument(dag, f"wait_{store}", "mode", "reschedule")
    situation = _("The first 45 minutes of last night.")
    trial = Trial(situation, dag, world=_night(_LAST_NIGHT), pools={"sales": 2}, until="45m")
    trial.expect(trial["load_busan"].state == "success", wanted=_("Busan's file is loaded when it arrives."))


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
                cause=first_cause(
                    (
                        trial["wait"].state == "success",
                        _("The task's result is what the method named in `method_name` returns."),
                    )
                ),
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
                cause=first_cause(
                    (
                        wait.state == "deferred" or wait.error == "AirflowSensorTimeout",
                        _("A deferral has no timeout unless you hand `self.timeout` to `defer`."),
                    )
                ),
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
        cause=_("Finish the exercise that writes that file first."),
    )
    require_portable(file)
    with imported(Path(_MODULE).absolute()):
        trial = _expect_report(
            _("Last night: two stores send nothing."), file, _LAST_NIGHT, _night(_LAST_NIGHT)
        )

        # The worst case for freshness: each upload waits a whole interval, and then they compete for slots.
        just_missed = {store: _first_look(trial, store) + 0.1 for store in _STORES[1:]}
        situation = _("Five uploads are complete just after their triggers have looked.")
        _expect_report(situation, file, just_missed, _night(just_missed))

        # The worst case for the timeout: the new triggerer looks a second before the last upload is complete.
        late: dict[str, str | float] = {**dict.fromkeys(_STORES, "10m"), "lima": "5h"}
        world = _night(late).stop_triggerer(at="4h59m50s").start_triggerer(at="4h59m58s")
        situation = _(
            "The triggerer restarts just before 05:00, and one upload is complete at 05:00 exactly."
        )
        _expect_report(situation, file, late, world)

        broken = _night({store: "10m" for store in _STORES if store != "lima"})
        broken.file_arrives(f"{_FOLDER}/lima.csv", at="5m", text="12O\nEND\n")
        trial = _simulate_night(_("One file holds a line that is not a number."), file, broken)
        _expect_budget(trial)
        trial.expect(
            trial["report"].launches == 0 and trial.run.state == "failed",
            wanted=_("`report` does not run, and the Dag run fails."),
            cause=first_cause(
                (
                    trial["load_lima"].state == "failed",
                    _("The trigger rule of `report` must accept a skipped task, but not a failed one."),
                )
            ),
        )
        situation = _("No store sends anything, and the triggerer is down from 00:10.")
        trial = _simulate_night(situation, file, World().stop_triggerer(at="10m"))
        _expect_budget(trial)
        _expect_given_up(trial, _STORES)
        trial.expect(
            trial["report"].launches == 0,
            wanted=_("`report` does not run."),
            cause=_("The trigger rule of `report` must also ask for at least one success."),
        )


def _first_look(trial: Trial, store: str) -> float:
    return next((event.at for event in trial[f"wait_{store}"].events_of(events.TRIGGER)), 0)


def _expect_budget(trial: Trial) -> None:
    used = sum(task.slot_seconds for task in trial.run)
    launches = sum(task.launches for task in trial.run)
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
        cause=first_cause(
            (
                any(task.pokes for task in trial.run),
                _("Wait with your deferring `UploadSensor`, once for each store."),
            )
        ),
    )


def _expect_given_up(trial: Trial, closed: Iterable[str]) -> None:
    for wait in (trial[f"wait_{store}"] for store in closed):
        is_too_long = vars(trial.run.dags[0].get_task(wait.task_id)).get("timeout", 0) >= _DEADLINE - SLACK
        shorten = _("Give it a `timeout` of under 6 hours. `execution_timeout` does not count deferred time.")
        trial.expect(
            (wait.ended_at or _DEADLINE) < _DEADLINE,
            happened=_("`{task}` was still waiting at 06:00.", task=wait.task_id),
            wanted=_("The sensor of a closed store gives up in time for the report."),
            cause=first_cause((is_too_long, shorten)),
        )
        hard = _("A timeout fails the task unless the sensor has `soft_fail=True`.")
        trial.expect(
            wait.state == "skipped",
            wanted=_("A store that sends nothing is skipped, and nothing fails."),
            cause=first_cause((wait.error == "AirflowSensorTimeout", hard)),
        )


def _expect_loaded(trial: Trial, store: str, complete_at: float) -> None:
    wait = trial[f"wait_{store}"]
    load = trial[f"load_{store}"]
    sensor = vars(trial.run.dags[0].get_task(wait.task_id))
    interval = sensor.get("poke_interval", 0)
    too_seldom = (
        interval > _FRESHNESS - SLACK,
        _(
            "An upload that just misses a look waits a whole interval, and its load takes a few seconds more."
            " Lower `poke_interval`."
        ),
    )
    trial.expect(
        wait.state == "success",
        happened=_(
            "`{task}` missed an upload that was complete after {time}.",
            task=wait.task_id,
            time=format_duration(complete_at),
        ),
        wanted=_("Every upload that is complete by 05:00 is loaded."),
        cause=first_cause(
            (
                sensor.get("timeout", _DEADLINE) <= complete_at + min(interval, _FRESHNESS),
                _("`timeout` is too short. Leave room for one more look after 05:00."),
            ),
            too_seldom,
        ),
    )
    wanted = _("Each upload is loaded within 2 minutes.")
    trial.expect(load.state == "success", happened=describe(load), wanted=wanted)
    lateness = (load.ended_at or 0) - complete_at
    trial.expect(
        lateness <= _FRESHNESS,
        happened=_(
            "`{task}` ended {time} after the upload.", task=load.task_id, time=format_duration(lateness)
        ),
        wanted=wanted,
        cause=first_cause(
            (len(load.upstream) > 1, _("Let each load depend on its own sensor alone.")), too_seldom
        ),
    )


def _expect_report(situation: str, file: Path, uploads: Mapping[str, str | float], world: World) -> Trial:
    trial = _simulate_night(situation, file, world)
    report = trial["report"]
    _expect_budget(trial)
    _expect_given_up(trial, (store for store in _STORES if store not in uploads))
    for store, time in uploads.items():
        _expect_loaded(trial, store, seconds(time))
    has_default_rule = trial.run.dags[0].get_task("report").trigger_rule == "all_success"
    trial.expect(
        report.state == "success" and (report.ended_at or 0) <= _DEADLINE,
        happened=_("At 06:00, `report` was in `{state}`.", state=report.state_at(_DEADLINE)),
        wanted=_("`report` succeeds by 06:00."),
        cause=first_cause(
            (
                has_default_rule and report.state == "skipped",
                _("Under the default trigger rule, one skipped upstream task skips `report` too."),
            )
        ),
    )
    totals = {store: _sales(store) if store in uploads else None for store in _STORES}
    trial.expect(
        report.return_value == totals,
        happened=_("`report` returned `{value}`.", value=repr(report.return_value)[:200]),
        wanted=_("It returns `{value}`.", value=totals),
        cause=_("`report` must wait for every store. Leave what `load` and `report` compute as it was."),
    )
    return trial


@exercise("write", "notify")
def skip_alert(notify: Any) -> None:
    """The callback must send one message with the task's id and the run's date."""
    require(
        callable(notify),
        happened=_("`notify` is not a function."),
        wanted=_("It is a function of `context`."),
    )
    for task_id, day in (("wait_lima", 1), ("wait_osaka", 14)):
        start = datetime(2026, 1, day, tzinfo=UTC)
        date = start.date().isoformat()
        with DAG("closed_store", schedule="@daily") as dag:
            # It is skipped on the next day, so today's date is not the run's.
            FileSensor(
                task_id=task_id,
                filepath=f"{_FOLDER}/none.csv",
                poke_interval=13 * 3600,
                timeout=24 * 3600,
                mode="reschedule",
                soft_fail=True,
                on_skipped_callback=notify,
            )
        trial = Trial(
            _("`{task}` is skipped in the run of {date}.", task=task_id, date=date), dag, start=start
        )
        for line in (line for line in trial[task_id].log if line.text.startswith(_CALLBACK_FAILED)):
            trial.expect(
                False,
                happened=_(
                    "`notify` raised `{error}`, which Airflow only logs.",
                    error=line.text.removeprefix(_CALLBACK_FAILED)[:300],
                ),
                wanted=_("The code runs without a Python error."),
            )
        sent = [str(call.value.detail) for call in trial.run.calls("chat", "send")]
        template = _("Airflow fills in no template inside a callback. Read the values from `context`.")
        trial.expect(
            len(sent) == 1 and task_id in sent[0] and date in sent[0],
            happened=_("The service `chat` received `{messages}`.", messages=repr(sent)[:200]),
            wanted=_("One message, which holds `{task}` and `{date}`.", task=task_id, date=date),
            cause=first_cause((any("{{" in text for text in sent), template)),
        )
