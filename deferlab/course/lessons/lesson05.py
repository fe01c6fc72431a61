"""Slots."""

from itertools import pairwise
from typing import Any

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
    format_duration,
    require,
)
from deferlab.course.lessons.wait_ranges import longest_wait, poke_waits
from deferlab.results.record import TaskRun
from deferlab.sdk.sensor import BaseSensorOperator
from deferlab.standard.python import PythonSensor

_SLACK = 15  # seconds, for the scheduler and for the calls themselves
_STORES = 20


def _too_seldom() -> str:
    return _("A file that arrives during the sleep is seen only at the next poke. Lower `poke_interval`.")


def _uploads(count: int, at: float) -> World:
    world = World()
    for store in range(count):
        world.file_arrives(f"{store}.csv", on="sftp", at=at)
    return world


def _no_uploads_yet(*dags: DAG, **options: Any) -> Trial:
    return Trial(_("The first 5 minutes, in which no upload arrives."), *dags, until="5m", **options)


@exercise("fill", "regions_dag")
def leave_room(dag: DAG) -> None:
    """A run may take 24 of the 32 slots that `parallelism` allows."""
    trial = _no_uploads_yet(dag)
    running = sum(task.state == "running" for task in trial.run)
    trial.expect(
        running == 24,
        happened=_("Sensors that hold a slot: {count}.", count=running),
        wanted=_("The Dag leaves exactly 8 slots free."),
        cause=first_cause(
            (dag.max_active_tasks == 8, _("`max_active_tasks` is what this Dag takes, not what it leaves.")),
            (
                dag.max_active_tasks == 120,
                _("`parallelism` fills before the pool does. Count from its default."),
            ),
        ),
    )


def _sleeping_sensors(dag_id: str) -> DAG:
    with DAG(dag_id) as dag:
        for number in range(40):
            PythonSensor(task_id=f"wait_{number}", python_callable=bool, poke_interval=600)
    return dag


@exercise("predict", "running_with_one_dag", "state_of_the_others", "running_with_three_dags")
def who_runs(with_one: object, state: object, with_three: object) -> None:
    """Predict how many sensors get a slot with one DAG and with three, and where the rest wait."""

    def states(dags: int) -> list[str]:
        situation = _("Dags with 40 sensors each: {count}.", count=dags)
        trial = Trial(situation, *(_sleeping_sensors(f"dag_{n}") for n in range(dags)), until="5m")
        return [task.state for task in trial.run]

    one = states(1)
    per_run = _("Within one Dag run, `max_active_tasks` is the first limit to fill.")
    expect_answer(
        "running_with_one_dag", with_one, one.count("running"), dict.fromkeys((32, 40, 128), per_run)
    )
    [waiting] = set(one) - {"running"}
    has_slot = _("A `queued` task already has a slot. Without one, it stops a state earlier.")
    expect_answer("state_of_the_others", state, waiting, {"queued": has_slot})
    in_all = _("Each run has its own 16, but `parallelism` counts all Dags together.")
    causes = dict.fromkeys((16, 48, 96, 120, 128), in_all)
    expect_answer("running_with_three_dags", with_three, states(3).count("running"), causes)


@exercise("fill", "pooled_dag")
def own_pool(dag: DAG) -> None:
    """The sensors move to the pool `sensors`."""
    for store in range(6):
        expect_argument(dag, f"wait_{store}", "pool", "sensors")
    _no_uploads_yet(dag, pools={"sensors": 4})


@exercise("fill", "archive_dag")
def give_it_back(dag: DAG) -> None:
    """The sensor frees its slot between pokes."""
    expect_argument(dag, "wait", "mode", "reschedule")
    expect_argument(dag, "wait", "poke_interval", 600)
    Trial(
        _("The file arrives after {minutes} minutes.", minutes=120), dag, world=_uploads(1, 7200), until="3h"
    )


def _expect_sensor_on(dag: DAG, task_id: str, path: str) -> Any:
    expect_argument(dag, task_id, "path", path)
    return dag.get_task(task_id)


def _expect_notices_within(sensor: Any, seconds: int) -> None:
    """The worst case is a file that arrives just after a poke, so the longest wait decides."""
    longest = longest_wait(poke_waits(sensor))
    require(
        longest <= seconds,
        happened=_("`{task}` can sleep for {time}.", task=sensor.task_id, time=format_duration(longest)),
        wanted=_("It notices within {time}.", time=format_duration(seconds)),
        cause=_("With backoff, `max_wait` decides the longest wait.")
        if sensor.exponential_backoff
        else _too_seldom(),
    )


def _expect_few_launches(sensor: Any, cause: str) -> None:
    shortest = poke_waits(sensor)[0].shortest
    require(
        not sensor.reschedule or shortest >= 60,
        happened=_(
            "`{task}` can be launched again after {time}.",
            task=sensor.task_id,
            time=format_duration(shortest),
        ),
        wanted=_("At most one launch a minute."),
        cause=cause,
    )


def _raise_interval(sensor: Any) -> str:
    if sensor.exponential_backoff:
        return _("With backoff, the first wait can be half of `poke_interval`.")
    return _("In reschedule mode, every poke is a launch. Raise `poke_interval` above a minute.")


def _expect_patience(sensor: Any, hours: int) -> None:
    in_seconds = _("`{name}` is too short. A plain number means seconds.", name="timeout")
    require(
        sensor.timeout >= hours * 3600,
        happened=_(
            "`{task}` gives up after {time}.", task=sensor.task_id, time=format_duration(sensor.timeout)
        ),
        wanted=_("It can wait for {hours} hours.", hours=hours),
        cause=first_cause((sensor.timeout in (hours, hours * 60), in_seconds)),
    )


@exercise("repair", "morning_dag")
def clear_the_jam(dag: DAG) -> None:
    """The sensors must leave a slot for `summary`, and still notice their files within 5 minutes."""
    sensors = [_expect_sensor_on(dag, f"wait_{store}", f"{store}.csv") for store in range(_STORES)]
    for sensor in sensors:  # first, because simulating too many launches is slow
        _expect_few_launches(sensor, _raise_interval(sensor))
        _expect_patience(sensor, 3)

    arrival = 12 * 60
    situation = _("The uploads arrive after 12 minutes.")
    trial = Trial(situation, dag, world=_uploads(_STORES, arrival), parallelism=16, until="30m")
    trial.expect(
        all(task.pool == "default_pool" for task in dag.tasks),
        wanted=_("Every task uses `default_pool`."),
        cause=_("A task whose pool does not exist is never started."),
    )
    summary = trial["summary"]
    is_poking = any(not sensor.reschedule for sensor in sensors)
    keeps_slot = _("A sensor in poke mode keeps its slot, however seldom it pokes. Change its `mode`.")
    trial.expect(
        summary.state == "success" and (summary.ended_at or 0) <= 600,
        happened=describe(summary),
        wanted=_("`summary` finishes in the first 10 minutes."),
        cause=first_cause((is_poking and summary.state_at(300) == "scheduled", keeps_slot)),
    )
    for sensor in sensors:
        _expect_notices_within(sensor, 300)
        _expect_always_watching(trial, trial[sensor.task_id], is_poking)


def _expect_always_watching(trial: Trial, wait: TaskRun, is_poking: bool) -> None:
    """On another day the file comes sooner, so a sensor must poke all along, from minute 0."""
    moments = [0, *wait.pokes, wait.ended_at or trial.run.duration]
    start, end = max(pairwise(moments), key=lambda gap: gap[1] - gap[0])
    no_slot = _("A sensor with no slot cannot poke, and those in poke mode keep theirs. Change their `mode`.")
    trial.expect(
        end - start <= 300 + _SLACK,
        happened=_("`{task}` did not poke for {time}.", task=wait.task_id, time=format_duration(end - start)),
        wanted=_("It notices within {minutes} minutes.", minutes=5),
        cause=first_cause((is_poking and wait.state_at(end - _SLACK) == "scheduled", no_slot)),
    )
    trial.expect(
        wait.state == "success",
        happened=describe(wait),
        wanted=_("The task keeps waiting until `poke` answers true."),
    )


@exercise("write", "training_dag")
def one_job(dag: DAG) -> None:
    """Each run must start exactly one job, and wait for it without holding a slot."""
    world = World().job("spark", takes="47m").job("spark", takes="131m")
    require(
        len(dag.tasks) == 1 or any(task.upstream_task_ids for task in dag.tasks),
        happened=_("No task is upstream of another."),
        wanted=_("`wait` starts only after the job has been submitted."),
        cause=_("Join the tasks with `>>`. Reading an XCom does not order them."),
    )
    trial = Trial(
        _("The Dag runs on two days. The job takes 47 minutes, then 131."), dag, world=world, until="30h"
    )
    runs = trial.run.runs
    jobs = trial.run.jobs
    require(
        len(runs) == 2 and "wait" in runs[0].tasks,
        happened=_("The Dag does not run `wait` once a day."),
        wanted=_("The tasks keep the ids that the exercise gives them."),
        cause=_('Keep `schedule="@daily"` and `task_id="wait"`.'),
    )
    pokes = sum(len(run["wait"].pokes) for run in runs)
    forgets = _("Each poke runs on a new sensor, without its own XComs. Start the job in an upstream task.")
    trial.expect(
        len(jobs) == len(runs),
        happened=_("Jobs started in two runs: {count}.", count=len(jobs)),
        wanted=_("Each run starts exactly one job."),
        cause=first_cause(
            (len(jobs) >= pokes > len(runs), forgets),
            (len(jobs) == 1, _("Every run must start a job. An id kept in a Variable may be yesterday's.")),
        ),
    )
    sensor = dag.get_task("wait")
    for run, job in zip(runs, jobs, strict=True):
        wait = run["wait"]
        lateness = (wait.ended_at or 0) - (job.ended_at or trial.run.duration)
        wanted = _("`wait` succeeds within 10 minutes of the job's success.")
        trial.expect(
            wait.state == "success" and lateness >= 0,
            wanted=wanted,
            cause=first_cause((wait.state == "success", _true_on_success())),
        )
        if isinstance(sensor, BaseSensorOperator):
            _expect_notices_within(sensor, 600)
        trial.expect(lateness <= 600 + _SLACK, wanted=wanted)
        held = sum(task.slot_seconds for task in run.tasks.values())
        trial.expect(
            held < 300,
            happened=_("A slot was held for {time}.", time=format_duration(held)),
            wanted=_("No slot is held while the job runs."),
            cause=first_cause((wait.mode == "poke", _('Keep `mode="reschedule"`.'))),
        )

    world = World().job("spark", takes="20m", outcome="failed")
    tolerate = ["RuntimeError", "ValueError", "Exception"]
    trial = Trial(_("The job fails."), dag, world=world, until="5h", tolerate=tolerate)
    trial.expect(
        trial["wait"].state != "success", wanted=_("`wait` does not succeed."), cause=_true_on_success()
    )


def _true_on_success() -> str:
    return _('`poke` must be true only when the status of this run\'s job is `"success"`.')


@exercise("write", "night_dag")
def choose_modes(dag: DAG) -> None:
    """A short wait that must be noticed at once pokes, and a long one is rescheduled."""
    quick = _expect_sensor_on(dag, "quick", "quick.csv")
    slow = _expect_sensor_on(dag, "slow", "slow.csv")
    _expect_notices_within(quick, 10)
    _expect_few_launches(quick, _("For frequent checks in a short wait, poke mode is cheaper."))
    _expect_notices_within(slow, 15 * 60)
    _expect_few_launches(slow, _raise_interval(slow))
    _expect_patience(slow, 6)
    require(
        slow.reschedule,
        happened=_("`{task}` has `{name}={value}`.", task="slow", name="mode", value=repr(slow.mode)),
        wanted=_("No slot is held for hours."),
        cause=_("A sensor in poke mode keeps its slot, however seldom it pokes. Change its `mode`."),
    )
    arrivals = {"quick": 115, "slow": 50 * 60}
    world = World()
    for name, at in arrivals.items():
        world.file_arrives(f"{name}.csv", on="sftp", at=at)
    situation = _("`quick.csv` arrives in the second minute, and `slow.csv` after 50 minutes.")
    trial = Trial(situation, dag, world=world, until="2h")
    for name, most in (("quick", 10), ("slow", 15 * 60)):
        wait = trial[name]
        trial.expect(
            wait.state == "success" and (wait.ended_at or 0) <= arrivals[name] + most + _SLACK,
            happened=describe(wait),
            wanted=_("It notices within {time}.", time=format_duration(most)),
        )
