"""Exponential backoff."""

from itertools import pairwise
from typing import Any

from deferlab.course.exercises import Trial, exercise, require
from deferlab.durations import format_duration
from deferlab.locales import _
from deferlab.sdk.backoff import poke_base
from deferlab.sdk.dag import DAG
from deferlab.standard.python import PythonSensor
from deferlab.world.world import World

_SLACK = 15  # seconds, for the scheduler and for the calls themselves
_HOUR = 3600


def _longest_gap(trial: Trial) -> float:
    return max((after.at - before.at for before, after in pairwise(trial.run.calls("api"))), default=0)


@exercise("predict", "shortest_first_wait", "longest_third_wait", "wait_without_backoff")
def the_waits(first: object, third: object, steady: object) -> None:
    """Predict the bounds of the waits with backoff, and the effect of `max_wait` without it."""
    require(
        all(isinstance(answer, int | float) for answer in (first, third, steady)),
        happened=_("An answer is missing, or is of the wrong type."),
        wanted=_("Three numbers of seconds."),
        cause=_("Replace each `...` with your answer."),
    )

    def simulated(**arguments: Any) -> Trial:
        with DAG("the_waits") as dag:
            PythonSensor(task_id="wait", python_callable=bool, poke_interval=200, timeout=1800, **arguments)
        return Trial(", ".join(f"`{name}={value}`" for name, value in arguments.items()), dag)

    def expect(trial: Trial, answer: object, right: float, cause: str) -> None:
        waits = ", ".join(str(round(after - before)) for before, after in pairwise(trial["wait"].pokes[:5]))
        trial.expect(
            answer == right,
            happened=_("You answered {answer}. This run's first waits: {waits}.", answer=answer, waits=waits),
            wanted=_("The answer holds whatever the jitter is."),
            cause=cause,
        )

    trial = simulated(exponential_backoff=True, max_wait=500)
    expect(trial, first, poke_base(200, 1), _("The first `base` is half of `poke_interval`."))
    if third == poke_base(200, 3):
        cause = _("`base` is only the shortest wait. The jitter adds to it.")
    else:
        cause = _("Work out the range for `n = 3`. `max_wait` is applied after the jitter.")
    expect(trial, third, min(2 * poke_base(200, 3) - 1, 500), cause)
    trial = simulated(exponential_backoff=False, max_wait=50)
    pokes = trial["wait"].pokes
    expect(trial, steady, round(pokes[1] - pokes[0]), _("Without backoff, `max_wait` is ignored."))


@exercise("repair", "export_dag")
def late_export(dag: DAG) -> None:
    """The sensor must notice both early and late exports in time, with at most 60 requests."""
    lower_interval = _("The first waits are too long. Lower `poke_interval`.")
    lower_ceiling = _("The waits grow until something caps them. Set `max_wait` to 15 minutes or less.")
    keep_timeout = _("Keep `timeout` at 8 hours.")
    for minutes, most_late in ((0.2, 5), (2, 5), (190, 15), (475, 15)):
        world = World().file_arrives("export.csv", on="api", at=minutes * 60)
        trial = Trial(
            _("The export is ready after {time}.", time=format_duration(minutes * 60)), dag, world=world
        )
        wait = trial["wait"]
        trial.expect(wait.state == "success", wanted=_("The sensor waits up to 8 hours."), cause=keep_timeout)
        lateness = (wait.ended_at or 0) - minutes * 60
        trial.expect(
            lateness >= 0 and trial.run.calls("api"),
            wanted=_("The task keeps waiting until `poke` answers true."),
            cause=_("Keep `ExportSensor` as it is, and change only its arguments."),
        )
        trial.expect(
            lateness <= most_late * 60 + _SLACK,
            happened=_(
                "The sensor noticed the file {time} after it arrived.", time=format_duration(lateness)
            ),
            wanted=_("It notices within {minutes} minutes.", minutes=most_late),
            cause=lower_interval if minutes <= 2 else lower_ceiling,
        )

    trial = Trial(_("The file never arrives."), dag, until="9h")
    trial.expect(trial["wait"].ended_at, wanted=_("The sensor waits up to 8 hours."), cause=keep_timeout)
    trial.expect(
        _longest_gap(trial) <= 15 * 60 + _SLACK,
        happened=_("The longest wait was {time}.", time=format_duration(_longest_gap(trial))),
        wanted=_("It notices within {minutes} minutes.", minutes=15),
        cause=lower_ceiling,
    )
    _expect_few_requests(
        trial, 60, _("Keep `exponential_backoff=True`, and let the waits grow to nearly 15 minutes.")
    )


def _expect_few_requests(trial: Trial, most: int, cause: str) -> None:
    count = len(trial.run.calls("api"))
    trial.expect(
        count <= most,
        happened=_("The service received {count} requests.", count=count),
        wanted=_("At most {count} requests.", count=most),
        cause=cause,
    )


@exercise("write", "publishing_dag")
def retry_policy(dag: DAG) -> None:
    """Retries must recover quickly from a short outage, and outlast a long one with few requests."""

    def outlasted(outage: float) -> Trial:
        world = World().down("api", until=outage)
        trial = Trial(_("The service is down for {time}.", time=format_duration(outage)), dag, world=world)
        publish = trial["publish"]
        wanted = _("A later try delivers the message.")
        trial.expect(
            publish.state == "success",
            wanted=wanted,
            cause=_(
                "The tries ran out before the service came back. Raise `retries`, or let the delays grow."
            ),
        )
        trial.expect(
            trial.run.calls("api", "send") and publish.try_number > 1,
            wanted=wanted,
            cause=_("Leave the body of `publish` as it is. Airflow retries a task only if it raises."),
        )
        return trial

    blip = outlasted(20)
    blip.expect(
        (blip["publish"].ended_at or 0) <= 120 + _SLACK,
        wanted=_("It succeeds within 2 minutes."),
        cause=_("`retry_delay` is too long. If you leave it out, it is 5 minutes."),
    )
    outage = outlasted(2 * _HOUR)
    outage.expect(
        _longest_gap(outage) <= 600 + _SLACK,
        happened=_("The longest wait was {time}.", time=format_duration(_longest_gap(outage))),
        wanted=_("At most 10 minutes pass between two tries."),
        cause=_("Set `max_retry_delay` to 10 minutes or less."),
    )
    _expect_few_requests(
        outage,
        25,
        _("Let the delays grow to nearly 10 minutes: give `retry_exponential_backoff` a multiplier above 1."),
    )
