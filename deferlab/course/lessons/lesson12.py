"""Many waits."""

from typing import Any

from deferlab import events
from deferlab.course.checks import (
    DAG,
    Trial,
    World,
    _,
    exercise,
    expect_answer,
    first_cause,
    format_duration,
    require,
    with_arguments,
)
from deferlab.results.record import TaskRun
from deferlab.standard.files import FileSensor

_MINUTE = 60
_HOUR = 3600
_SLACK = 30  # seconds, for the scheduler
_PATHS = ("/data/osaka.csv", "/data/madrid.csv", "/data/busan.csv")
_MOST_JOBS = 3


def _arrivals(*minutes: float | None) -> World:
    """The stores' files arrive at these minutes, in the order of `_PATHS`."""
    world = World()
    for path, minute in zip(_PATHS, minutes, strict=False):
        if minute is not None:
            world.file_arrives(path, at=minute * _MINUTE)
    return world


def _sensors(trial: Trial) -> list[TaskRun]:
    return [task for task in trial.run.tasks if task.mode]


def _started(task: TaskRun) -> float | None:
    return next((span.start for span in task.spans if span.state == "running"), None)


@exercise("fill", "mapped_dag")
def map_a_result(dag: DAG) -> None:
    """The sensor must have one instance for each path that an upstream task returns."""
    trial = Trial(_("Every store's file arrives."), dag, world=_arrivals(10, 50, 25), tolerate=["TypeError"])
    lists = [task.return_value for task in trial.run.tasks if isinstance(task.return_value, list)]
    wanted = _("`wait` has one instance for each file that `open_stores()` returns.")
    trial.expect(lists, happened=_("The list does not come from a task."), wanted=wanted)
    waits = _sensors(trial)
    brackets = _("`open_stores()` already stands for a list, so it needs no square brackets.")
    trial.expect(
        len(waits) == len(lists[0]) and all(wait.state == "success" for wait in waits),
        wanted=wanted,
        cause=first_cause((len(waits) == 1 and waits[0].error == "TypeError", brackets)),
    )


@exercise("predict", "running_at_once", "hours_poking", "hours_deferred")
def forty(running: object, poking: object, deferred: object) -> None:
    """Predict how forty instances share the default limits, poking and deferred."""

    def simulated(deferrable: bool) -> tuple[TaskRun, ...]:
        with DAG("forty") as dag:
            FileSensor.partial(
                task_id="wait", timeout=_HOUR, poke_interval=600, deferrable=deferrable
            ).expand(filepath=[f"/data/{number}.csv" for number in range(40)])
        return Trial(with_arguments(_("No file arrives."), deferrable=deferrable), dag).run.tasks

    def hours(tasks: tuple[TaskRun, ...]) -> int:
        return int(max(task.ended_at or 0 for task in tasks) // _HOUR)

    pokers = simulated(deferrable=False)
    smallest = _("An instance must fit under every limit, so the smallest limit decides.")
    at_once = sum(task.state_at(30 * _MINUTE) == "running" for task in pokers)
    expect_answer("running_at_once", running, at_once, {32: smallest, 40: smallest, 128: smallest})
    own_start = _("An instance's `timeout` counts from its own start, and some start late.")
    last_group = _("The last group is not full, but it waits a whole hour too.")
    expect_answer("hours_poking", poking, hours(pokers), {1: own_start, 2: last_group, 2.5: last_group})
    uncounted = _("`max_active_tasks` does not count a deferred instance.")
    expect_answer("hours_deferred", deferred, hours(simulated(deferrable=True)), {3: uncounted})


@exercise("repair", "refresh_dag")
def three_jobs(dag: DAG) -> None:
    """Three jobs must run at once and no more, also while two runs overlap."""
    world = World().job("bigquery", takes="40m")
    trial = Trial(_("Each job takes 40 minutes, so the hourly runs overlap."), dag, world=world, until="110m")
    jobs = trial.run.jobs
    peak = max(
        (
            sum(other.started_at <= job.started_at < (other.ended_at or 3 * _HOUR) for other in jobs)
            for job in jobs
        ),
        default=0,
    )
    task = next(iter(dag.tasks), None)
    per_run = getattr(task, "max_active_tis_per_dagrun", None)
    per_dag = getattr(task, "max_active_tis_per_dag", None)
    trial.expect(
        peak == _MOST_JOBS,
        happened=_("The most jobs running at once: {count}.", count=peak),
        wanted=_("Three jobs run at a time, and never more."),
        cause=first_cause(
            (
                not jobs and getattr(task, "pool", "default_pool") != "default_pool",
                _("This deployment has no pool but `default_pool`, and a Dag cannot create one."),
            ),
            (
                peak > _MOST_JOBS == per_run and not per_dag,
                _("`max_active_tis_per_dagrun` gives each run its own three."),
            ),
            (
                peak > _MOST_JOBS and not (per_run or per_dag),
                _("`max_active_tasks`, `parallelism` and the default pool do not count a deferred task."),
            ),
        ),
    )
    held = max(task.slot_seconds for task in trial.run.tasks)
    trial.expect(
        held < _MINUTE,
        happened=_("A task held its slot for {time}.", time=format_duration(held)),
        wanted=_("The operator keeps deferring."),
    )
    runs = trial.run.runs
    trial.expect(
        len(runs) > 1 and runs[0].state == "success" and len(runs[0].tasks) > _MOST_JOBS,
        wanted=_("The Dag still runs every hour, with all its jobs."),
    )


def _expect_stop_comes_last(trial: Trial, dag: DAG) -> None:
    stop = trial["stop_cluster"]
    others = [
        task.ended_at or 0 for task in trial.run.tasks if task is not stop and _started(task) is not None
    ]
    trial.expect(
        stop.state == "success" and (_started(stop) or 0) >= max(others, default=0),
        wanted=_("`stop_cluster` runs, and only after the other tasks have ended."),
        cause=first_cause(
            (
                stop.state == "upstream_failed" and not dag.get_task("stop_cluster").is_teardown,
                _("`stop_cluster` is not a teardown, so a failure before it keeps it from running."),
            ),
            (
                stop.state in ("upstream_failed", "skipped") and dag.get_task("stop_cluster").is_teardown,
                _setups(),
            ),
        ),
    )


def _setups() -> str:
    return _("The teardown's `setups` must be the task that starts the cluster.")


def _expect_run_fails(trial: Trial, dag: DAG) -> None:
    trial.expect(
        trial.run.state == "failed",
        happened=_("The Dag run ended as `{state}`.", state=str(trial.run.state)),
        wanted=_("The run fails, because a file was not loaded."),
        cause=first_cause(
            (
                any(task.state == "skipped" for task in _sensors(trial)),
                _("`soft_fail` turns the failure into a skip."),
            ),
            (
                not dag.get_task("stop_cluster").is_teardown,
                _("A last task that succeeds hides the failure, unless it is a teardown."),
            ),
        ),
    )


@exercise("repair", "cluster_dag")
def clean_up(dag: DAG) -> None:
    """The cluster must be stopped if and only if it started, without hiding a timeout."""
    trial = Trial(_("No file arrives."), dag, until="3h")
    _expect_stop_comes_last(trial, dag)
    _expect_run_fails(trial, dag)

    trial = Trial(_("Every store's file arrives."), dag, world=_arrivals(30), until="3h")
    trial.expect(
        trial["load"].state == "success"
        and trial.run.state == "success"
        and (_started(trial["load"]) or 0) >= 30 * _MINUTE,
        wanted=_("`load` runs once its file has arrived, and the run succeeds."),
    )
    _expect_stop_comes_last(trial, dag)

    broken = World().mark("start_cluster", "failed", at=_MINUTE)
    trial = Trial(_("`start_cluster` fails."), dag, world=broken, until="3h")
    trial.expect(
        _started(trial["stop_cluster"]) is None,
        wanted=_("`stop_cluster` does not run, since there is nothing to stop."),
        cause=first_cause((not dag.get_task("start_cluster").is_setup, _setups())),
    )


@exercise("repair", "FlagSensor")
def follow_the_setting(sensor: Any) -> None:
    """The setting decides unless the task does, and the timeout holds either way."""

    def simulated(is_on: bool, minute: float | None, **arguments: object) -> Trial:
        with DAG("flag") as dag:
            sensor(task_id="wait", path=_PATHS[0], **arguments)
        situation = _("`default_deferrable` is `{value}`.", value=is_on)
        config = {"operators.default_deferrable": is_on}
        return Trial(
            with_arguments(situation, **arguments), dag, world=_arrivals(minute), config=config, until="3h"
        )

    from_setting = _("The default of `deferrable`, in the signature, must come from the setting.")
    for is_on, given in (
        (True, {}),
        (False, {}),
        (True, {"deferrable": False}),
        (False, {"deferrable": True}),
    ):
        trial = simulated(is_on, 10, timeout=_HOUR, **given)
        wait = trial["wait"]
        should_defer = given.get("deferrable", is_on)
        has_deferred = "deferred" in wait.states
        trial.expect(
            has_deferred == should_defer,
            happened=_("The sensor deferred.") if has_deferred else _("The sensor did not defer."),
            wanted=_("It follows the task's own `deferrable`, and otherwise the setting."),
            cause=first_cause(
                (not given and "deferrable" not in trial.run.dags[0].tasks[0].left_to_config, from_setting)
            ),
        )
        trial.expect(
            wait.state == "success" and (wait.ended_at or 0) >= 10 * _MINUTE,
            wanted=_("The task succeeds once the file is there."),
        )

    for is_on, timeout in ((True, 1800), (True, 5400), (False, 1800)):
        trial = simulated(is_on, None, timeout=timeout)
        wait = trial["wait"]
        timeouts = [event.value[1] for event in wait.events_of(events.DEADLINE) if event.value[0] == "defer"]
        trial.expect(
            wait.state == "failed" and timeout <= (wait.ended_at or 0) <= timeout + _MINUTE + _SLACK,
            wanted=_("With no file, it fails after its `timeout`."),
            cause=first_cause(
                (
                    "deferred" in wait.states and not timeouts,
                    _("`defer` was given no `timeout`, so the trigger waits for ever."),
                ),
                (timeouts and timeouts != [timeout], _("Give `defer` the seconds in `self.timeout`.")),
            ),
        )


def _expect_prompt_loads(trial: Trial, dag: DAG, minutes: tuple[float | None, ...]) -> None:
    """Each file that arrives is loaded once, within 5 minutes, on a cluster that has started."""
    sensors = [task for task in dag.tasks if hasattr(task, "poke_interval")]
    ready = trial["start_cluster"].ended_at or 0
    mapped_alone = any(task.map_index >= 0 and "." not in task.task_id for task in _sensors(trial))
    slow = first_cause(
        (
            any(
                task.error == "AirflowSensorTimeout" and (task.ended_at or 0) < _HOUR
                for task in _sensors(trial)
            ),
            _("A sensor's `timeout` is too short. A plain number means seconds."),
        ),
        (mapped_alone, _("A task after a mapped sensor waits for all its instances. Map a task group.")),
        (
            any(task.poke_interval > 5 * _MINUTE for task in sensors),
            _("`poke_interval` is longer than 5 minutes."),
        ),
    )
    for path, minute in zip(_PATHS, minutes, strict=True):
        starts = [
            _started(task) or 0 for task in trial.run.tasks if not task.mode and task.return_value == path
        ]
        due = None if minute is None else max(minute * _MINUTE, ready)
        trial.expect(
            not starts or (due is not None and min(starts) >= due),
            happened=_("The load of `{path}` began before its file or the cluster was there.", path=path),
            wanted=_("Each load comes after its sensor, and after `start_cluster`."),
        )
        if due is not None:
            trial.expect(
                len(starts) == 1 and starts[0] <= due + 5 * _MINUTE + _SLACK,
                happened=_("`{path}` was not loaded in time, or not exactly once.", path=path),
                wanted=_("There are three loads, one for each path, each within 5 minutes of its file."),
                cause=slow,
            )


@exercise("write", "night_dag")
def whole_night(dag: DAG) -> None:
    """Each store is loaded as its file comes, with no slot held, and the cluster is always stopped."""
    require(
        isinstance(dag, DAG),
        happened=_("`{name}` is not a Dag.", name="night_dag"),
        wanted=_("`with DAG(...) as {name}:` defines it.", name="night_dag"),
    )
    # The cluster is up at minute 5, so a file at 5.2 comes just after the first poke.
    minutes: tuple[float | None, ...] = (5.2, 59, 25)
    trial = Trial(_("Every store's file arrives."), dag, world=_arrivals(*minutes), until="3h")
    _expect_prompt_loads(trial, dag, minutes)
    _expect_stop_comes_last(trial, dag)
    holders = [task for task in _sensors(trial) if task.slot_seconds > _MINUTE]
    trial.expect(
        not holders,
        happened=_(
            "A task held its slot for {time}.",
            time=format_duration(max((task.slot_seconds for task in holders), default=0)),
        ),
        wanted=_("The sensors hold no slot while they wait."),
        cause=first_cause(
            (
                any(task.mode == "poke" for task in holders),
                _("A sensor in poke mode keeps its slot as it sleeps."),
            )
        ),
    )

    minutes = (0, None, 58)
    trial = Trial(_("Madrid's file never arrives."), dag, world=_arrivals(*minutes), until="3h")
    _expect_prompt_loads(trial, dag, minutes)
    trial.expect(
        all((task.ended_at or 3 * _HOUR) <= 71 * _MINUTE for task in _sensors(trial)),
        wanted=_("A sensor gives up after a `timeout` of 1 hour."),
    )
    _expect_stop_comes_last(trial, dag)
    _expect_run_fails(trial, dag)
