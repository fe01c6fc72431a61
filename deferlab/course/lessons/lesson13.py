"""Incidents. A diagnosis is checked with no `Trial`, so that its verdict shows no timeline."""

import re
from collections.abc import Iterator, Mapping
from datetime import UTC, datetime, timedelta
from fnmatch import fnmatch
from unicodedata import normalize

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
)
from deferlab.course.lessons import incidents
from deferlab.results.record import DagRunRecord, TaskRun

CAUSES = (
    "late_data",
    "short_timeout",
    "wrong_date",
    "pool_full",
    "pool_missing",
    "no_triggerer",
    "blocked_loop",
    "trigger_error",
)
_HOUR = 3600
_POKING = "Poking for file "
_RATES = "/data/rates.csv"


def _expect_cause(given: object, right: str, against: Mapping[str, str]) -> None:
    """`against` has the evidence that rules out each likely mistake."""
    name = normalize("NFKC", str(given)).strip().casefold()
    require(
        name in CAUSES,
        happened=_("You have not named one of the causes."),
        wanted=_("One of these, in quotes: {causes}.", causes=", ".join(f"`{each}`" for each in CAUSES)),
    )
    require(
        name == right,
        happened=_("The evidence does not point to `{value}`.", value=name),
        wanted=_("A cause that explains all that Airflow shows."),
        cause=against.get(name),
    )


@exercise("predict", "invoices_cause", "invoices_timeout")
def invoices_incident(cause: object, timeout: object) -> None:
    """The sensor gave up after a minute."""
    on_time = _("The export came at its usual time. See when the sensor ended.")
    _expect_cause(cause, "short_timeout", {"late_data": on_time})
    right = vars(incidents.invoices().dags[0].get_task("wait_export"))["timeout"]
    waited = _("That is how long it waited. A sensor notices its timeout only after a poke.")
    expect_answer("invoices_timeout", timeout, right, {60: waited, 60.002: waited})


@exercise("predict", "margins_cause", "margins_delta")
def margins_incident(cause: object, minutes: object) -> None:
    """The sensor seeks a run that does not exist."""
    done = _("`stock` had succeeded before the sensor began. Waiting longer would not help.")
    _expect_cause(cause, "wrong_date", {"short_timeout": done, "late_data": done})
    dates = {run.dag_id: run.logical_date for run in incidents.margins().runs if run.logical_date}
    right = (dates["margins"] - dates["stock"]).total_seconds() / 60
    if isinstance(minutes, timedelta):
        minutes = minutes.total_seconds() / 60
    causes = {
        60: _("That is what the sensor has now."),
        -right: _("`execution_delta` is subtracted from the sensor's own logical date."),
    }
    expect_answer("margins_delta", minutes, right, causes)


@exercise("predict", "finance_cause", "finance_holders")
def finance_incident(cause: object, holders: object) -> None:
    """Deferred tasks help to fill the pool."""
    against = {
        "pool_missing": _("The list of pools has `warehouse`."),
        "no_triggerer": _("`load` is not deferred, so it needs no triggerer."),
    }
    _expect_cause(cause, "pool_full", against)
    right = {task.task_id for task in incidents.finance() if task.state in task.claims[0][0].counts}
    given = set(map(str, holders)) if isinstance(holders, list | tuple | set) else None
    require(
        given == right,
        happened=_("Those are not the tasks that hold the slots."),
        wanted=_("`finance_holders` is a list of the id of each task that holds one."),
        cause=first_cause(
            (given and "wait_leads" in given, _("A task in `up_for_reschedule` holds no slot in any pool.")),
            (given and "load" in given, _("A task in `scheduled` is still waiting for its slot.")),
            (given and given < right, _("They do not fill the pool. Read every column of its row.")),
        ),
    )


@exercise("predict", "shipments_cause", "shipments_since")
def shipments_incident(cause: object, since: object) -> None:
    """The triggerer's log ends in the night."""
    against = {
        "late_data": _("The file has been there since 02:10."),
        "trigger_error": _("A trigger that raises wakes its task, which then fails."),
        "pool_full": _("A task that waits for a slot is `scheduled`. This one is not."),
        "blocked_loop": _("A triggerer whose loop is stuck logs an error about that. This log simply ends."),
    }
    _expect_cause(cause, "no_triggerer", against)
    run = incidents.shipments()
    [crash] = events.TRIGGERER.among(run.events)
    right = f"{run.history.start + timedelta(seconds=crash.at):%H:%M}"
    if clock := re.search(r"(\d?\d)\s*[:.h時시]\s*(\d\d)", normalize("NFKC", str(since))):
        since = f"{clock[1]:0>2}:{clock[2]}"
    causes = {
        "00:00": _("The task was deferred then, and all was still well."),
        "02:10": _("The file came then. The trouble began earlier."),
    }
    expect_answer("shipments_since", since, right, causes)


@exercise("predict", "quotes_cause", "quotes_culprit")
def quotes_incident(cause: object, culprit: object) -> None:
    """One trigger holds up the others."""
    against = {
        "no_triggerer": _("The triggers are still writing to their tasks' logs."),
        "trigger_error": _("A trigger that raises wakes its task, which then fails."),
    }
    _expect_cause(cause, "blocked_loop", against)
    run = incidents.quotes()
    [right] = (task.task_id for task in run if task.events_of(events.BLOCKED))
    at_the_end = _("The triggerer writes its line when a block ends. Work out when each block began.")
    expect_answer("quotes_culprit", culprit, right, {task.task_id: at_the_end for task in run})


def _run_of(trial: Trial, dag: DAG, date: datetime) -> DagRunRecord:
    """The learner's run for that logical date."""
    runs = [run for run in trial.run.runs if run.dag_id == dag.dag_id and run.logical_date == date]
    trial.expect(
        runs and all(run.run_type == "scheduled" for run in runs),
        happened=_("The Dag has no scheduled run at {time} UTC.", time=f"{date:%Y-%m-%d %H:%M}"),
        wanted=_("It runs each day at {time} UTC.", time=f"{date:%H:%M}"),
        cause=first_cause(
            (
                dag.start_date and dag.start_date > date,
                _("Its `start_date` is later. You can leave that out."),
            ),
        ),
    )
    return runs[0]


def _task_of(trial: Trial, run: DagRunRecord, task_id: str) -> TaskRun:
    trial.expect(
        task_id in run.tasks,
        happened=_("The Dag has no task `{task}`.", task=task_id),
        wanted=_("The tasks keep the ids that the exercise gives them."),
    )
    return run[task_id]


def _expect_prompt(trial: Trial, task: TaskRun, ready_at: float, within: float, cause: str | None) -> None:
    """The task must start after its inputs are ready, and soon after. `cause` is why it never starts."""
    wanted = _(
        "`{task}` starts within {time} of the moment when all that it needs is there.",
        task=task.task_id,
        time=format_duration(within),
    )
    trial.expect(
        task.state_at(ready_at - 2) == "none" or task.state in ("skipped", "upstream_failed"),
        happened=_("`{task}` started too early.", task=task.task_id),
        wanted=wanted,
    )
    trial.expect(task.state == "success", wanted=wanted, cause=cause)
    started_at = next((span.start for span in task.spans if span.state == "running"), task.ended_at or 0)
    trial.expect(
        started_at - ready_at <= within,
        happened=_(
            "`{task}` started {time} after that moment.",
            task=task.task_id,
            time=format_duration(started_at - ready_at),
        ),
        wanted=wanted,
    )


def _expect_failure(trial: Trial, run: DagRunRecord, task_id: str, by: float, wanted: str) -> None:
    is_skipped = run[task_id].state == "skipped"
    waits_on = any(task.ended_at is None or task.ended_at > by for task in run.tasks.values())
    trial.expect(
        run.state == "failed" and (run.ended_at or 0) <= by and run[task_id].state != "success",
        wanted=wanted,
        cause=first_cause(
            (is_skipped, _("A skip is not a failure, so nobody would be told.")),
            (waits_on, _("A wait went on for too long. Its `timeout` counts from when that task starts.")),
        ),
    )


def _gave_up_early(run: DagRunRecord, ready_at: float) -> tuple[bool, str]:
    return (
        any(
            task.events_of(events.EXPIRED) and (task.ended_at or 0) <= ready_at for task in run.tasks.values()
        ),
        _("A timeout ended the wait before its input came."),
    )


@exercise("repair", "rates_dag")
def small_site(dag: DAG) -> None:
    """With no triggerer and one slot, only reschedule mode fits."""
    with DAG("audit", schedule="15 * * * *", default_args={"pool": "shared"}) as audit:
        incidents.work("audit", 5)
    midnight = datetime(2026, 1, 1, tzinfo=UTC)

    def night(situation: str, world: World) -> tuple[Trial, DagRunRecord]:
        trial = Trial(situation, dag, audit, world=world, pools={"shared": 1}, triggerers=0, until="8h")
        run = _run_of(trial, dag, midnight)
        _task_of(trial, run, "load")
        trial.expect(
            all(task.pool == "shared" for task in dag.tasks),
            happened=_("A task runs outside the pool `shared`."),
            wanted=_("Every task stays in that pool."),
        )
        trial.expect(
            not any("deferred" in task.states for task in run.tasks.values()),
            happened=_("A task was deferred, and nothing ran its trigger."),
            wanted=_("The Dag works on this Airflow as it is."),
            cause=_("This Airflow has no triggerer."),
        )
        audits = (task for task in trial.run if task.dag_id == "audit")
        delay = max(
            span.end - span.start for task in audits for span in task.spans if span.state == "scheduled"
        )
        holds_slot = any(task.mode == "poke" for task in run.tasks.values())
        trial.expect(
            delay <= 60,
            happened=_("`audit` waited {time} for the slot.", time=format_duration(delay)),
            wanted=_("`audit` never waits more than a minute."),
            cause=first_cause((holds_slot, _("The sensor keeps the only slot while it sleeps."))),
        )
        _expect_cheap(trial, run, launches=100, slot_seconds=600)
        return trial, run

    # The worst case for freshness is a file that just misses a poke.
    for at in (3 * _HOUR, 1, 6 * _HOUR):
        situation = _("The file arrives at {time}.", time=f"{midnight + timedelta(seconds=at):%H:%M:%S}")
        trial, run = night(situation, World().file_arrives(_RATES, at=at))
        _expect_prompt(trial, run["load"], at, 600, first_cause(_gave_up_early(run, at)))
    trial, run = night(_("The file never arrives."), World())
    _expect_failure(trial, run, "load", 7 * _HOUR, _("The run fails by 07:00, and `load` does not run."))


@exercise("write", "dispatch_dag")
def from_nothing(dag: DAG) -> None:
    """Wait for another Dag and a file, cheaply and with a deadline."""
    require(
        isinstance(dag, DAG) and dag.dag_id != "stock",
        happened=_("`dispatch_dag` is not a Dag of your own."),
        wanted=_("It is a Dag with the id `dispatch`. The check supplies `stock`."),
    )
    on_time = 3 * _HOUR
    just_missed = 4 * _HOUR + 5  # the worst case for freshness
    last_moment = 8 * _HOUR
    nights = (
        (_("`publish` succeeds at 03:00, and the file arrives at 06:00."), on_time, 6 * _HOUR),
        (_("The file is there at 03:00, and `publish` succeeds at 06:00."), 6 * _HOUR, on_time),
        (_("The file arrives just after 04:00."), on_time, just_missed),
        (_("`publish` succeeds just after 04:00."), just_missed, on_time),
        (_("Both come at 08:00, and the triggerer restarts at 05:00."), last_moment, last_moment),
        (_("`publish` succeeds at 08:00, and the file never arrives."), last_moment, None),
        (_("The file arrives at 08:00, and `publish` never ends."), None, last_moment),
    )
    for day, (situation, published_at, file_at) in enumerate(nights, 1):
        midnight = datetime(2026, 1, day, tzinfo=UTC)
        path = f"/data/routes/{midnight:%Y-%m-%d}.csv"
        world = World()
        if published_at == file_at:
            world.restart_triggerer(at="5h")
        if file_at:
            world.file_arrives(path, at=file_at)
        stock = incidents.stock_dag((published_at or 12 * _HOUR) - 2.5 * _HOUR - 1)
        trial = Trial(situation, dag, stock, world=world, start=midnight, until="10h")
        run = _run_of(trial, dag, midnight + timedelta(hours=4))
        send = _task_of(trial, run, "send")
        if published_at and file_at:
            ready_at = max(published_at, file_at)
            in_vain = _seeks_in_vain(run, midnight + timedelta(hours=2.5), path)
            cause = first_cause(*in_vain, _gave_up_early(run, ready_at))
            _expect_prompt(trial, send, ready_at, 120, cause)
        else:
            wanted = _("The run fails by 09:00, and `send` does not run.")
            _expect_failure(trial, run, "send", 9 * _HOUR, wanted)
        _expect_cheap(trial, run, launches=10, slot_seconds=120)


def _seeks_in_vain(run: DagRunRecord, date: datetime, path: str) -> Iterator[tuple[bool, str]]:
    """For each run and file that a failed sensor looked for: whether it is the wrong one, and that cause."""
    for task in (task for task in run.tasks.values() if task.state != "success"):
        for sought in (each for event in task.events_of(events.SEEKS) for each in event.value.logical_dates):
            shown = f"{sought:%Y-%m-%d %H:%M}"
            yield sought != date, _("A sensor sought a run at {date}, and `stock` has none.", date=shown)
        for line in (line for line in task.log[:1] if line.text.startswith(_POKING)):
            pattern = line.text.removeprefix(_POKING)
            wrong_file = _("A sensor looked for `{path}`, which is not this run's file.", path=pattern)
            yield not fnmatch(path, pattern), wrong_file


def _expect_cheap(trial: Trial, run: DagRunRecord, launches: int, slot_seconds: float) -> None:
    count = sum(task.launches for task in run.tasks.values())
    used = sum(task.slot_seconds for task in run.tasks.values())
    trial.expect(
        count <= launches and used <= slot_seconds,
        happened=_(
            "The night took {time} of slot time and {count} launches.",
            time=format_duration(used),
            count=count,
        ),
        wanted=_(
            "At most {time} of slot time and {count} launches.",
            time=format_duration(slot_seconds),
            count=launches,
        ),
    )
