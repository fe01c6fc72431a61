"""Slots."""

from deferlab.course.exercises import Trial, describe, exercise, require
from deferlab.durations import format_duration
from deferlab.locales import _
from deferlab.results.record import TaskRun
from deferlab.sdk.dag import DAG
from deferlab.standard.python import PythonSensor
from deferlab.world.world import World

_SLACK = 15  # seconds, for the scheduler and for the calls themselves
_STORES = 20


def _sleeping_sensors(dag_id: str) -> DAG:
    with DAG(dag_id) as dag:
        for number in range(40):
            PythonSensor(task_id=f"wait_{number}", python_callable=bool, poke_interval=600)
    return dag


@exercise("predict", "running_with_one_dag", "state_of_the_others", "running_with_three_dags")
def who_runs(with_one: object, state: object, with_three: object) -> None:
    """Predict how many sensors get a slot with one DAG and with three, and where the rest wait."""
    require(
        isinstance(with_one, int | float) and isinstance(with_three, int | float) and isinstance(state, str),
        happened=_("An answer is missing, or is of the wrong type."),
        wanted=_("Two numbers, and the name of a state in quotes."),
        cause=_("Replace each `...` with your answer."),
    )

    def counted(answer: object, dags: int, cause: str) -> Trial:
        situation = _("Dags with 40 sensors each: {count}.", count=dags)
        trial = Trial(situation, *(_sleeping_sensors(f"dag_{n}") for n in range(dags)), until="5m")
        trial.expect(
            answer == sum(task.state == "running" for task in trial.run),
            happened=_("The number of running sensors was not {count}.", count=answer),
            wanted=_("The number that fits under all three limits."),
            cause=cause,
        )
        return trial

    one = counted(with_one, 1, _("Within one Dag run, `max_active_tasks` is the first limit to fill."))
    one.expect(
        str(state).strip().lower() in {task.state for task in one.run} - {"running"},
        happened=_("The other sensors were not in `{state}`.", state=state),
        wanted=_("The state of a task that is ready but has no slot."),
        cause=_("A `queued` task already has a slot. Without one, it stops a state earlier."),
    )
    counted(with_three, 3, _("Each run has its own 16, but `parallelism` counts all Dags together."))


@exercise("repair", "morning_dag")
def clear_the_jam(dag: DAG) -> None:
    """The sensors must leave a slot for `summary`, and still notice their files within 5 minutes."""
    # Both orders, so that the sensors left without a slot cannot be just those with the last files.
    for stores in (range(_STORES), reversed(range(_STORES))):
        arrivals = {store: 900 + 97 * place for place, store in enumerate(stores)}
        world = World()
        for store, at in arrivals.items():
            world.file_arrives(f"{store}.csv", on="sftp", at=at)
        situation = _("The uploads arrive one by one, from minute 15 on.")
        trial = Trial(situation, dag, world=world, parallelism=16, until="90m")
        trial.expect(
            all(task.pool == "default_pool" for task in dag.tasks),
            wanted=_("Every task uses `default_pool`."),
            cause=_("A task whose pool does not exist is never started."),
        )
        summary = trial["summary"]
        trial.expect(
            summary.state == "success" and (summary.ended_at or 0) <= 600,
            happened=describe(summary),
            wanted=_("`summary` finishes in the first 10 minutes."),
            cause=_("A sensor in poke mode keeps its slot, however seldom it pokes. Change its `mode`."),
        )
        for store, at in arrivals.items():
            _expect_file_noticed(trial, trial[f"wait_{store}"], at)


def _expect_file_noticed(trial: Trial, wait: TaskRun, arrival: float) -> None:
    ended = wait.ended_at or trial.run.duration
    trial.expect(
        ended >= arrival and wait.state not in ("failed", "skipped"),
        happened=describe(wait),
        wanted=_("The task keeps waiting until `poke` answers true."),
        cause=_("Keep each sensor on its own file, with a `timeout` of 3 hours."),
    )
    if wait.state_at(arrival) == "scheduled" and wait.mode == "poke":
        cause = _("Priority only changes who goes first. A sensor with no slot cannot poke.")
    else:
        cause = _(
            "A file that arrives during the sleep is seen only at the next poke. Lower `poke_interval`."
        )
    trial.expect(
        ended - arrival <= 300 + _SLACK,
        happened=_(
            "`{task}` had not noticed its file {time} after it arrived.",
            task=wait.task_id,
            time=format_duration(ended - arrival),
        ),
        wanted=_("It notices within {minutes} minutes.", minutes=5),
        cause=cause,
    )
    trial.expect(
        wait.launches <= ended / 60 + 2,
        happened=_(
            "`{task}` was launched {count} times in {time}.",
            task=wait.task_id,
            count=wait.launches,
            time=format_duration(ended),
        ),
        wanted=_("At most one launch a minute."),
        cause=_("In reschedule mode, every poke is a launch. Raise `poke_interval` above a minute."),
    )


@exercise("write", "training_dag")
def one_job(dag: DAG) -> None:
    """Each run must start exactly one job, and wait for it without holding a slot."""
    true_on_success = _('`poke` must be true only when the status of this run\'s job is `"success"`.')
    world = World().job("spark", takes="47m").job("spark", takes="131m")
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
    if len(jobs) > len(runs):
        cause = _("Each poke runs on a new sensor, without its own XComs. Start the job in an upstream task.")
    else:
        cause = _("Every run must start a job. An id kept in a Variable may be yesterday's.")
    trial.expect(
        len(jobs) == len(runs),
        happened=_("Jobs started in two runs: {count}.", count=len(jobs)),
        wanted=_("Each run starts exactly one job."),
        cause=cause,
    )
    for run, job in zip(runs, jobs, strict=True):
        wait = run["wait"]
        wanted = _("`wait` succeeds within 10 minutes of the job's success.")
        lateness = (wait.ended_at or 0) - (job.ended_at or trial.run.duration)
        trial.expect(wait.state == "success" and lateness >= 0, wanted=wanted, cause=true_on_success)
        trial.expect(lateness <= 600 + _SLACK, wanted=wanted, cause=_("Keep `poke_interval` at 5 minutes."))
        held = sum(task.slot_seconds for task in run.tasks.values())
        trial.expect(
            held < 300,
            happened=_("A slot was held for {time}.", time=format_duration(held)),
            wanted=_("No slot is held while the job runs."),
            cause=_('Keep `mode="reschedule"`, and do not sleep in a task.'),
        )

    world = World().job("spark", takes="20m", outcome="failed")
    trial = Trial(
        _("The job fails."),
        dag,
        world=world,
        until="5h",
        tolerate=["RuntimeError", "ValueError", "Exception"],
    )
    trial.expect(
        trial["wait"].state != "success", wanted=_("`wait` does not succeed."), cause=true_on_success
    )
