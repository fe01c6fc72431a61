"""Exponential backoff."""

from itertools import pairwise
from typing import Any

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
)
from deferlab.course.lessons.wait_ranges import (
    WaitRange,
    begun_before,
    longest_wait,
    poke_waits,
    retry_multiplier,
    retry_waits,
    shortest_total,
)
from deferlab.sdk.sensor import BaseSensorOperator
from deferlab.standard.python import PythonSensor

_SLACK = 15  # seconds, for the scheduler and for the calls themselves
_HOUR = 3600


def _waits_with(**arguments: Any) -> list[WaitRange]:
    return poke_waits(PythonSensor(task_id="wait", python_callable=bool, **arguments))


def _export_ready(dag: DAG, at: float) -> Trial:
    world = World().file_arrives("export.csv", on="api", at=at)
    situation = _("The export is ready after {time}.", time=format_duration(at))
    return Trial(situation, dag, world=world, until="9h")


def _sensor_of(dag: DAG) -> Any:
    """The task `wait`, once a short simulation has shown that it waits for the export."""
    trial = _export_ready(dag, 10)
    wait = trial["wait"]
    sensor = dag.get_task("wait")
    is_export_sensor = isinstance(sensor, BaseSensorOperator) and trial.run.calls("api")
    trial.expect(
        is_export_sensor and (wait.state != "success" or (wait.ended_at or 0) >= 10),
        wanted=_("The task keeps waiting until `poke` answers true."),
        cause=_("Keep `ExportSensor` as it is, and change only its arguments."),
    )
    return sensor


def _expect_waits_within(waits: list[WaitRange], minutes: int, cause: str | None) -> None:
    too_long = [wait.longest for wait in waits if wait.longest > minutes * 60]
    require(
        not too_long,
        happened=_("One wait can last {time}.", time=format_duration(min(too_long, default=0))),
        wanted=_("No wait is longer than {minutes} minutes, whatever the jitter.", minutes=minutes),
        cause=cause,
    )


def _expect_few_requests(waits: list[WaitRange], most: int, hours: int, cause: str | None) -> None:
    require(
        shortest_total(waits[: most - 1]) >= hours * _HOUR,
        happened=_(
            "In {hours} hours, the task can send more than {count} requests.", hours=hours, count=most
        ),
        wanted=_("At most {count} requests.", count=most),
        cause=cause,
    )


def _uncapped(sensor: Any, minutes: int) -> str | None:
    """The cause of waits between pokes that are longer than `minutes`."""
    return first_cause((sensor.exponential_backoff, _set_ceiling(minutes)))


def _set_ceiling(minutes: int) -> str:
    return _(
        "The waits grow until something caps them. Set `max_wait` to {minutes} minutes.", minutes=minutes
    )


def _in_seconds(name: str) -> str:
    return _("`{name}` is too short. A plain number means seconds.", name=name)


@exercise("fill", "stock_dag")
def fewer_requests(dag: DAG) -> None:
    """Turn backoff on, and leave the interval alone."""
    expect_argument(dag, "wait", "exponential_backoff", True)
    expect_argument(dag, "wait", "poke_interval", 10)
    _export_ready(dag, 8 * 60)


@exercise("predict", "shortest_fourth_wait", "longest_fourth_wait")
def fourth_wait(shortest: object, longest: object) -> None:
    """Work out the range of one wait from the formula."""
    fourth = _waits_with(poke_interval=10, exponential_backoff=True)[3]
    exponent = _("The exponent is `n - 2`, so `base` is `poke_interval` times 4.")
    expect_answer("shortest_fourth_wait", shortest, fourth.shortest, dict.fromkeys((20, 80, 160), exponent))
    below_base = _("The jitter is a whole number, and always less than `base`.")
    expect_answer("longest_fourth_wait", longest, fourth.longest, {40: _jitter_adds(), 80: below_base})


def _jitter_adds() -> str:
    return _("`base` is only the shortest wait. The jitter adds to it.")


@exercise("fill", "bounded_dag")
def cap_the_wait(dag: DAG) -> None:
    """Give a sensor with backoff a ceiling of 20 minutes."""
    expect_argument(dag, "wait", "max_wait", 20 * 60, {20: _in_seconds("max_wait")})
    expect_argument(dag, "wait", "exponential_backoff", True, {False: _needs_backoff()})
    expect_argument(dag, "wait", "poke_interval", 60)
    _export_ready(dag, 4 * _HOUR)


def _needs_backoff() -> str:
    return _("Without backoff, `max_wait` is ignored.")


@exercise("predict", "shortest_first_wait", "longest_third_wait", "wait_without_backoff")
def the_waits(first: object, third: object, steady: object) -> None:
    """Predict the bounds of the waits with backoff, and the effect of `max_wait` without it."""
    waits = _waits_with(poke_interval=200, exponential_backoff=True, max_wait=500)
    half = _("The first `base` is half of `poke_interval`.")
    expect_answer("shortest_first_wait", first, waits[0].shortest, {200: half, 400: half})
    capped = _("`max_wait` is applied after the jitter.")
    causes = {400: _jitter_adds(), 799: capped, 800: capped, 999: capped, 1000: capped}
    expect_answer("longest_third_wait", third, waits[2].longest, causes)
    unchanged = _waits_with(poke_interval=200, max_wait=50)[0].longest
    expect_answer("wait_without_backoff", steady, unchanged, {50: _needs_backoff()})


@exercise("repair", "export_dag")
def late_export(dag: DAG) -> None:
    """The sensor must notice both early and late exports in time, with at most 60 requests."""
    sensor = _sensor_of(dag)
    waits = poke_waits(sensor)
    longest = longest_wait(waits)
    too_many = first_cause(
        (not sensor.exponential_backoff, _("Keep `exponential_backoff=True`.")),
        (not sensor.poke_interval, _("Waits that start from 0 never grow. Raise `poke_interval`.")),
        (longest <= 15, _in_seconds("max_wait")),
        (longest < 15 * 60, _("Raise `max_wait`, so that the waits can grow to nearly 15 minutes.")),
    )
    _expect_few_requests(waits, 60, 8, too_many)

    trial = Trial(_("The file never arrives."), dag, until="9h")
    trial.expect(
        sensor.timeout == 8 * _HOUR and (trial["wait"].ended_at or 0) >= 8 * _HOUR,
        wanted=_("The sensor waits up to 8 hours."),
        cause=first_cause((sensor.timeout != 8 * _HOUR, _("Keep `timeout` at 8 hours."))),
    )
    gap = max((after - before for before, after in pairwise(trial["wait"].pokes)), default=0)
    trial.expect(
        gap <= 15 * 60 + _SLACK,
        happened=_("The longest wait was {time}.", time=format_duration(gap)),
        wanted=_("It notices within {minutes} minutes.", minutes=15),
        cause=_uncapped(sensor, 15),
    )
    _expect_waits_within(waits, 15, _uncapped(sensor, 15))

    early = longest_wait(begun_before(120, waits))
    require(
        early <= 5 * 60,
        happened=_("A wait that begins in the first 2 minutes can last {time}.", time=format_duration(early)),
        wanted=_("It notices within {minutes} minutes.", minutes=5),
        cause=_("The first waits are too long. Lower `poke_interval`."),
    )


def _outlasted(dag: DAG, task_id: str, outage: float) -> Trial:
    """A trial in which the service is down from the start, and the task has succeeded all the same."""
    world = World().down("api", until=outage).file_arrives("export.csv", on="api", at=0)
    situation = _("The service is down for {time}.", time=format_duration(outage))
    trial = Trial(situation, dag, world=world, until="9h")
    record = trial[task_id]
    retries = dag.get_task(task_id).retries
    trial.expect(
        record.state == "success",
        wanted=_("The task succeeds once the service is back."),
        cause=first_cause(
            (record.error == "ConnectionError" and not retries, _("An error ends the try. Set `retries`.")),
            (record.error == "ConnectionError", _tries_ran_out()),
        ),
    )
    return trial


def _tries_ran_out() -> str:
    return _("The tries ran out before the service came back. Raise `retries`, or let the delays grow.")


def _expect_retries_cover(task: Any, outage: float) -> None:
    """With any jitter, the retries outlast the outage and are at most 10 minutes apart."""
    waits = retry_waits(task)
    grows = retry_multiplier(task) > 1
    cap = _("Set `max_retry_delay` to 10 minutes or less.") if grows else _("Lower `retry_delay`.")
    _expect_waits_within(waits[: task.retries], 10, cap)
    covered = shortest_total(waits[: task.retries])
    require(
        covered >= outage or task.retries > len(waits),
        happened=_("With the least jitter, the retries last only {time}.", time=format_duration(covered)),
        wanted=_("The task succeeds once the service is back."),
        cause=_("Raise `retries`."),
    )


@exercise("write", "publishing_dag")
def retry_policy(dag: DAG) -> None:
    """Retries must recover quickly from a short outage, and outlast a long one with few requests."""
    blip = _outlasted(dag, "publish", 20)
    blip.expect(
        blip.run.calls("api", "send") and blip["publish"].try_number > 1,
        wanted=_("A later try delivers the message."),
        cause=_("Leave the body of `publish` as it is. Airflow retries a task only if it raises."),
    )
    task = dag.get_task("publish")
    waits = retry_waits(task)
    # The worst case is the longest wait after the last try that can fall within the outage.
    *earlier, last = begun_before(20, waits)
    latest = min(20, sum(wait.longest for wait in earlier)) + last.longest
    require(
        latest <= 120,
        happened=_("After an outage of 20 seconds, success can take {time}.", time=format_duration(latest)),
        wanted=_("It succeeds within 2 minutes."),
        cause=first_cause(
            (waits[0].shortest == 300, _("`retry_delay` is too long. If you leave it out, it is 5 minutes.")),
            (not earlier, _("Lower `retry_delay`. With backoff, the jitter can nearly double it.")),
        ),
    )
    longest = longest_wait(waits)
    too_many = first_cause(
        (retry_multiplier(task) <= 1, _("Give `retry_exponential_backoff` a multiplier above 1.")),
        (task.max_retry_delay and longest <= 10, _in_seconds("max_retry_delay")),
        (task.max_retry_delay and longest < 600, _("Raise `max_retry_delay` to nearly 10 minutes.")),
    )
    _expect_few_requests(waits, 25, 2, too_many)
    _outlasted(dag, "publish", 2 * _HOUR)
    _expect_retries_cover(task, 2 * _HOUR)


@exercise("write", "partner_dag")
def outlast_an_outage(dag: DAG) -> None:
    """A sensor must back off between pokes, and outlast an outage, with no wait over 10 minutes."""
    sensor = _sensor_of(dag)
    expect_argument(dag, "wait", "exponential_backoff", True)
    expect_argument(dag, "wait", "poke_interval", 60, {1: _in_seconds("poke_interval")})
    expect_argument(dag, "wait", "max_wait", 600, {10: _in_seconds("max_wait"), None: _set_ceiling(10)})
    expect_argument(dag, "wait", "timeout", 8 * _HOUR, {8: _in_seconds("timeout")})
    if _outlasted(dag, "wait", 30 * 60)["wait"].try_number > 1:  # with silent_fail, it needs no retries
        _expect_retries_cover(sensor, 30 * 60)
