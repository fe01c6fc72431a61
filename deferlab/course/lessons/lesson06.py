"""Deferring."""

import time
from datetime import timedelta
from typing import Any

from deferlab import events
from deferlab.course.checks import (
    DAG,
    Trial,
    World,
    _,
    exercise,
    expect_answer,
    expect_argument,
    first_cause,
    format_duration,
    require,
    with_arguments,
)
from deferlab.course.exercises import crash
from deferlab.course.lessons.resume_checks import RESUME_ERRORS, expect_resumable
from deferlab.sdk.sensor import BaseSensorOperator
from deferlab.standard.python import PythonOperator
from deferlab.standard.temporal import TimeDeltaSensor

_HOUR = 3600
_SLACK = 20  # seconds, for the scheduler and the triggerer
_DELIBERATE = ("RuntimeError", "ValueError", "Exception")  # with which a learner may mean to fail the task
# No verdict names it, so no list of bad statuses can be completed from the verdicts.
_UNHEARD_OF = "preempted"


def _simulated(
    situation: str, operator: Any, world: World | None = None, triggerers: int = 1, **arguments: int
) -> Trial:
    with DAG("exercise") as dag:
        operator(task_id="task", **arguments)
    tolerated = (*RESUME_ERRORS, *_DELIBERATE)
    trial = Trial(situation, dag, world=world, triggerers=triggerers, tolerate=tolerated, until="7h")
    expect_resumable(trial, "task")
    return trial


def _expect_deferred(trial: Trial) -> None:
    held = trial["task"].slot_seconds
    trial.expect(
        held < 60,
        happened=_("A slot was held for {time}.", time=format_duration(held)),
        wanted=_("No slot is held during the wait."),
        cause=_("Hand the wait to a trigger with `self.defer`, in place of sleeping."),
    )


def _expect_resumed_after(trial: Trial, seconds: int) -> None:
    task = trial["task"]
    _expect_deferred(trial)
    trial.expect(
        task.state == "success" and seconds <= (task.ended_at or 0) <= seconds + _SLACK,
        happened=crash(task.failure).happened
        if task.failure and not task.events_of(events.EXPIRED)
        else None,
        wanted=_("The task defers, and succeeds after {time}.", time=format_duration(seconds)),
        cause=first_cause(
            (
                task.state == "success" and "deferred" not in task.states,
                _("`execute` never called `self.defer`."),
            ),
            (task.events_of(events.EXPIRED), _("The `timeout` of `defer` is shorter than the wait.")),
            (
                task.state in ("success", "deferred") and len(task.events_of(events.DEFER)) == 1,
                _("Check the length of the wait. `timedelta` needs its unit, as in `minutes=` or `hours=`."),
            ),
        ),
    )


def _expect_failed(trial: Trial) -> None:
    trial.expect(
        trial["task"].state == "failed",
        wanted=_("The task fails."),
        cause=first_cause((trial["task"].state == "success", _every_other_status())),
    )


def _every_other_status() -> str:
    return _('Returning means success. Raise an error for every status other than `"success"`.')


def _ending(job: str, status: str) -> str:
    if status == _UNHEARD_OF:
        return _("The job `{job}` ends badly, with a status that you have not seen before.", job=job)
    return _("The job `{job}` ends as `{status}`.", job=job, status=status)


@exercise("fill", "warehouse_dag")
def one_line(dag: DAG) -> None:
    """All four loads must defer, so that the report gets a slot."""
    for region in ("north", "south", "east", "west"):
        expect_argument(dag, region, "deferrable", True, {"True": _("Write `True` with no quotes.")})
    world = World().job("bigquery", takes="2h")
    trial = Trial(_("There are four slots, and each load takes two hours."), dag, world=world, parallelism=4)
    trial.expect(
        trial["report"].state == "success" and (trial["report"].ended_at or 0) < _HOUR,
        wanted=_("The report does not wait for the loads."),
    )


@exercise("repair", "CoolDownOperator")
def by_hand(operator: Any) -> None:
    """The operator must defer for 30 minutes between its two messages."""
    trial = _simulated(_("The machine cools for 30 minutes."), operator)
    _expect_resumed_after(trial, 30 * 60)
    calls = trial.run.calls("machine", "send")
    sent = [(call.value.detail, round(call.at / 60)) for call in calls]
    told = ", ".join(f"`{call.value.detail}` ({format_duration(round(call.at))})" for call in calls)
    trial.expect(
        sent == [("stop", 0), ("start", 30)],
        happened=_("The machine was sent: {messages}.", messages=told or "`[]`"),
        wanted=_("It is sent `stop` at once, and `start` 30 minutes later."),
        cause=first_cause(
            (
                sent in ([("stop", 0)], [("stop", 0), ("start", 0)]),
                _("No line after `self.defer` ever runs. Send `start` from the resume method."),
            )
        ),
    )


@exercise("predict", "state_at_minute_40", "succeeds_at_minute", "final_try_number")
def way_back(state: object, minute: object, try_number: object) -> None:
    """Predict what happens to a deferred task whose trigger fires while the only slot is taken."""
    with DAG("way_back") as dag:
        TimeDeltaSensor(task_id="spark", delta=timedelta(minutes=30), deferrable=True, priority_weight=2)
        PythonOperator(task_id="other", python_callable=lambda: time.sleep(50 * 60))
    spark = Trial(_("There is a single slot."), dag, parallelism=1)["spark"]
    needs_slot = _("The triggerer does not run the resume method. The task has to get a worker slot again.")
    states = {
        "deferred": _("`deferred` ends with the event, whether or not a slot is free."),
        "queued": _("A `queued` task already has a slot. Without one, it stops a state earlier."),
        "running": needs_slot,
        "success": needs_slot,
    }
    expect_answer("state_at_minute_40", state, spark.state_at(40 * 60), states)
    expect_answer("succeeds_at_minute", minute, round((spark.ended_at or 0) / 60), {30: needs_slot})
    expect_answer("final_try_number", try_number, spark.try_number, {2: _("Resuming is not a retry.")})


@exercise("repair", "ExportOperator")
def false_success(operator: Any) -> None:
    """The operator must keep its folder across the deferral, and fail unless the job succeeded."""
    for takes in ("25m", "140m"):
        trial = _simulated(_ending("export", "success"), operator, World().job("spark", takes=takes))
        task = trial["task"]
        jobs = trial.run.jobs
        trial.expect(task.state == "success", wanted=_("The task succeeds."))
        trial.expect(
            [task.return_value] == [call.value.detail for call in trial.run.calls("s3", "put")],
            happened=_("The task returned `{value}`.", value=task.return_value),
            wanted=_("It returns the one folder that `execute` reserved."),
            cause=first_cause(
                (
                    "deferred" in task.states and task.return_value is None,
                    _(
                        "The task resumes on a new object. Pass the folder in the `kwargs` of `defer`, and"
                        " return that argument."
                    ),
                )
            ),
        )
        _expect_deferred(trial)
        trial.expect(
            len(jobs) == 1 and jobs[0].ended_at and (task.ended_at or 0) >= jobs[0].ended_at,
            wanted=_("The task starts one job, and ends after it."),
        )
    for status in ("failed", "cancelled", _UNHEARD_OF):
        world = World().job("spark", takes="25m", outcome=status)
        _expect_failed(_simulated(_ending("export", status), operator, world))


@exercise("write", "TrainAndScoreOperator")
def two_jobs(operator: Any) -> None:
    """The operator must run two jobs in turn, deferring for each with a timeout."""
    all_in_time = _("Give every call to `defer` a `timeout` of 3 hours.")

    for train, score in ((35, 10), (178, 178)):
        world = World().job("spark", takes=score * 60).job("train", takes=train * 60)
        situation = _(
            "Both jobs succeed: `train` in {train}, `score` in {score}.",
            train=format_duration(train * 60),
            score=format_duration(score * 60),
        )
        trial = _simulated(situation, operator, world)
        task = trial["task"]
        jobs = trial.run.jobs
        deferrals = len(task.events_of(events.DEFER))
        _expect_deferred(trial)
        trial.expect(
            task.state == "success",
            wanted=_("The task succeeds."),
            cause=first_cause((task.events_of(events.EXPIRED), all_in_time)),
        )
        trial.expect(
            _submitted(trial) == ["train", "score"]
            and jobs[1].started_at >= (jobs[0].ended_at or trial.run.duration),
            happened=_started(trial),
            wanted=_("`score` starts once, after `train` has ended."),
            cause=first_cause(
                (
                    deferrals and _submitted(trial) in (["train"], ["train", "score"]),
                    _("`defer` never returns. Start `score` in the method that resumes after `train`."),
                )
            ),
        )
        trial.expect(
            jobs[1].ended_at and (task.ended_at or 0) >= jobs[1].ended_at,
            wanted=_("The task ends after `score`."),
            cause=_("Defer a second time, with the id of the second job."),
        )

    for status in ("failed", "cancelled", _UNHEARD_OF):
        for job in ("train", "score"):
            world = World().job("spark", takes="2m").job(job, takes="2m", outcome=status)
            trial = _simulated(_ending(job, status), operator, world)
            trial.expect(
                _submitted(trial)[-1:] == [job],
                happened=_started(trial),
                wanted=_("`score` starts only after `train` has succeeded."),
                cause=_("Look at the event before you start the next job.")
                if status == "failed"
                else _("You cannot list every bad status. Compare with the one good status."),
            )
            _expect_failed(trial)

    for situation, world, triggerers in (
        (_("No triggerer is running."), World().job("spark", takes="10m"), 0),
        (_("The job `score` hangs."), World().job("spark", takes="30d").job("train", takes=0), 1),
    ):
        trial = _simulated(situation, operator, world, triggerers)
        task = trial["task"]
        trial.expect(
            task.state == "failed" and (task.ended_at or 0) <= 3 * _HOUR + 2 * _SLACK,
            wanted=_("The task gives up on a job after 3 hours."),
            cause=first_cause((task.state_at(3 * _HOUR + _SLACK) == "deferred", all_in_time)),
        )


def _submitted(trial: Trial) -> list[str]:
    return [call.value.detail for call in trial.run.calls("spark", "submit")]


def _started(trial: Trial) -> str:
    return _("Jobs started: `{jobs}`.", jobs=_submitted(trial))


@exercise("write", "OneHourSensor")
def own_sensor(sensor: Any) -> None:
    """The sensor must defer for an hour, and hand its own timeout to `defer`."""
    require(
        isinstance(sensor, type) and issubclass(sensor, BaseSensorOperator),
        happened=_("`OneHourSensor` is not a sensor class."),
        wanted=_("It is a subclass of `BaseSensorOperator`."),
    )
    situation = _("The sensor is to wait for an hour.")
    trial = _simulated(with_arguments(situation, timeout=2 * _HOUR), sensor, timeout=2 * _HOUR)
    trial.expect(
        sensor.execute is not BaseSensorOperator.execute or "deferred" in trial["task"].states,
        wanted=_("The task defers, and resumes when its trigger fires."),
        cause=_("`execute` never called `self.defer`."),
    )
    _expect_resumed_after(trial, _HOUR)
    for timeout in (600, 3000):
        trial = _simulated(with_arguments(situation, timeout=timeout), sensor, timeout=timeout)
        task = trial["task"]
        trial.expect(
            task.state == "failed" and timeout <= (task.ended_at or 0) <= timeout + _SLACK,
            wanted=_("The task fails after {time}.", time=format_duration(timeout)),
            cause=first_cause(
                (
                    task.state == "success",
                    _("Give `defer` the argument `timeout=timedelta(seconds=self.timeout)`."),
                )
            ),
        )
