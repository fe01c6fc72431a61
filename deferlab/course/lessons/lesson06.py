"""Deferring."""

import time
from datetime import timedelta
from typing import Any

from deferlab import events
from deferlab.course.exercises import Trial, exercise, require
from deferlab.durations import format_duration
from deferlab.locales import _
from deferlab.sdk.dag import DAG
from deferlab.standard.python import PythonOperator
from deferlab.standard.temporal import TimeDeltaSensor
from deferlab.world.world import World

_HOUR = 3600


def _deliberate(operator: Any) -> set[str]:
    """The errors with which a learner may mean to fail the task, their own classes included."""
    theirs = getattr(getattr(operator, "execute", operator), "__globals__", {})
    return {"RuntimeError", "ValueError", "Exception", "AssertionError", *theirs}


def _alone(operator: Any) -> DAG:
    with DAG("exercise") as dag:
        operator(task_id="spark")
    return dag


def _expect_deferred(trial: Trial) -> None:
    held = trial["spark"].slot_seconds
    trial.expect(
        held < 60,
        happened=_("A slot was held for {time}.", time=format_duration(held)),
        wanted=_("No slot is held while the job runs."),
        cause=_("Hand the wait to `SparkJobTrigger` with `self.defer`, in place of sleeping."),
    )


def _expect_failed(trial: Trial) -> None:
    trial.expect(
        trial["spark"].state == "failed",
        wanted=_("The task fails."),
        cause=_('Returning means success. Raise an error for every status other than `"success"`.'),
    )


def _ending(job: str, status: str) -> str:
    return _("The job `{job}` ends as `{status}`.", job=job, status=status)


@exercise("predict", "state_at_minute_40", "succeeds_at_minute", "final_try_number")
def way_back(state: object, minute: object, try_number: object) -> None:
    """Predict what happens to a deferred task whose trigger fires while the only slot is taken."""
    require(
        isinstance(state, str) and isinstance(minute, int | float) and isinstance(try_number, int | float),
        happened=_("An answer is missing, or is of the wrong type."),
        wanted=_("Two numbers, and the name of a state in quotes."),
        cause=_("Replace each `...` with your answer."),
    )
    with DAG("way_back") as dag:
        TimeDeltaSensor(task_id="spark", delta=timedelta(minutes=30), deferrable=True, priority_weight=2)
        PythonOperator(task_id="other", python_callable=lambda: time.sleep(50 * 60))
    trial = Trial(_("There is a single slot."), dag, parallelism=1)
    spark = trial["spark"]
    state = str(state).strip().lower()
    needs_slot = _("The triggerer does not run the resume method. The task has to get a worker slot again.")
    causes = {
        "deferred": _("`deferred` ends with the event, whether or not a slot is free."),
        "queued": _("A `queued` task already has a slot. Without one, it stops a state earlier."),
    }
    trial.expect(
        state == spark.state_at(40 * 60),
        happened=_("At minute 40 the task was not in `{state}`.", state=state),
        wanted=_("The state of a task that is ready but has no slot."),
        cause=causes.get(state, needs_slot),
    )
    trial.expect(
        minute == round((spark.ended_at or 0) / 60),
        wanted=_("`succeeds_at_minute` is the minute at which the task succeeds."),
        cause=needs_slot,
    )
    trial.expect(
        try_number == spark.try_number,
        happened=_("`try_number` was not {count}.", count=try_number),
        wanted=_("`final_try_number` counts tries, not launches."),
        cause=_("Resuming is not a retry."),
    )


@exercise("repair", "ExportOperator")
def false_success(operator: Any) -> None:
    """The operator must keep its folder across the deferral, and fail unless the job succeeded."""
    dag = _alone(operator)
    for takes in ("25m", "140m"):
        world = World().job("spark", takes=takes)
        trial = Trial(
            _ending("export", "success"), dag, world=world, tolerate=["AttributeError", "TypeError"]
        )
        spark = trial["spark"]
        jobs = trial.run.jobs
        failure = spark.failure
        if failure and (failure.name == "TypeError" or "finish" in failure.message):
            cause = _("The resume method must exist, and take `context`, `event` and each key of `kwargs`.")
        else:
            cause = _("The task resumes on a new object. Pass the folder in the `kwargs` of `defer`.")
        trial.expect(
            [spark.return_value] == [call.value.detail for call in trial.run.calls("s3", "put")],
            happened=_("Your code raised `{error}`: {message}", error=failure.name, message=failure.message)
            if failure
            else _("The task returned `{value}`.", value=spark.return_value),
            wanted=_("It returns the one folder that `execute` reserved."),
            cause=cause,
        )
        _expect_deferred(trial)
        trial.expect(
            len(jobs) == 1 and jobs[0].ended_at and (spark.ended_at or 0) >= jobs[0].ended_at,
            wanted=_("The task starts one job, and ends after it."),
            cause=_("Hand the wait to `SparkJobTrigger` with `self.defer`, in place of sleeping."),
        )
    for status in ("failed", "cancelled", "lost"):
        world = World().job("spark", takes="25m", outcome=status)
        _expect_failed(Trial(_ending("export", status), dag, world=world, tolerate=_deliberate(operator)))


@exercise("write", "TrainAndScoreOperator")
def two_jobs(operator: Any) -> None:
    """The operator must run two jobs in turn, deferring for each with a timeout."""
    dag = _alone(operator)
    all_in_time = _("Give every call to `defer` a `timeout` of 3 hours.")

    def simulated(situation: str, world: World, triggerers: int = 1) -> tuple[Trial, list[str]]:
        trial = Trial(
            situation, dag, world=world, triggerers=triggerers, tolerate=_deliberate(operator), until="7h"
        )
        return trial, [call.value.detail for call in trial.run.calls("spark", "submit")]

    def started(names: list[str]) -> str:
        return _("Jobs started: `{jobs}`.", jobs=names)

    for train, score in (("35m", "10m"), ("170m", "175m")):
        world = World().job("spark", takes=score).job("train", takes=train)
        situation = _("Both jobs succeed: `train` in {train}, `score` in {score}.", train=train, score=score)
        trial, names = simulated(situation, world)
        spark = trial["spark"]
        jobs = trial.run.jobs
        _expect_deferred(trial)
        trial.expect(
            spark.state == "success",
            wanted=_("The task succeeds."),
            cause=all_in_time
            if spark.events_of(events.EXPIRED)
            else _('Raise an error only when the status is not `"success"`.'),
        )
        trial.expect(
            names == ["train", "score"] and jobs[1].started_at >= (jobs[0].ended_at or trial.run.duration),
            happened=started(names),
            wanted=_("`score` starts once, after `train` has ended."),
            cause=_("`defer` never returns. Start `score` in the method that resumes after `train`."),
        )
        trial.expect(
            jobs[1].ended_at and (spark.ended_at or 0) >= jobs[1].ended_at,
            wanted=_("The task ends after `score`."),
            cause=_("Defer a second time, with the id of the second job."),
        )

    for job, status in (("train", "cancelled"), ("train", "failed"), ("score", "failed"), ("score", "lost")):
        world = World().job("spark", takes="10m").job(job, takes="10m", outcome=status)
        trial, names = simulated(_ending(job, status), world)
        trial.expect(
            names[-1:] == [job],
            happened=started(names),
            wanted=_("`score` starts only after `train` has succeeded."),
            cause=_("Look at the event before you start the next job."),
        )
        _expect_failed(trial)

    for situation, world, triggerers in (
        (_("No triggerer is running."), World().job("spark", takes="10m"), 0),
        (_("The job `score` hangs."), World().job("spark", takes="30d").job("train", takes="1m"), 1),
    ):
        trial, _names = simulated(situation, world, triggerers)
        trial.expect(
            trial["spark"].state == "failed" and (trial["spark"].ended_at or 0) <= 3 * _HOUR + 300,
            wanted=_("The task gives up on a job after 3 hours."),
            cause=all_in_time,
        )
