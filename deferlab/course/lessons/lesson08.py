"""Which timeout fires."""

import inspect
import re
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
from deferlab.results.record import TaskRun
from deferlab.sdk.sensor import BaseSensorOperator
from deferlab.standard.providers import SFTPSensor
from deferlab.views.base.prose import paragraph

_INVOICES = "/out/invoices.csv"
_DATA = "orders.csv"
_MARKER = "orders.done"
_SLACK = 30  # seconds, for the scheduler's sweep and the last launch


def _means_days() -> str:
    return _("The first argument of `timedelta` is days. Write `minutes=`.")


@exercise("fill", "stock_dag")
def cut_off(dag: DAG) -> None:
    """Give one poke 2 minutes, and leave the whole wait its hour."""
    expect_argument(dag, "wait", "execution_timeout", 120, {timedelta(2): _means_days()})
    expect_argument(dag, "wait", "timeout", 3600)
    expect_argument(dag, "wait", "mode", "reschedule")
    Trial(_("The server hangs from minute 5 on."), dag, world=World().slow("sftp", "3h", at="5m"))


@exercise("predict", "poke_limit", "poke_minute", "reschedule_limit", "reschedule_minute")
def which_limit(poke_limit: Any, poke_minute: Any, reschedule_limit: Any, reschedule_minute: Any) -> None:
    """Predict which timeout ends a sensor, and when, in poke mode and in reschedule mode."""
    asleep = _("In poke mode the sensor sleeps on the worker, so the whole wait is one execution.")
    retried = _("`execution_timeout` is retried. Add up both tries and the delay between them.")
    _expect_ending("poke", poke_limit, poke_minute, {"timeout": asleep}, dict.fromkeys((20, 25, 40), retried))
    brief = _("In reschedule mode each poke is an execution of its own, and lasts only a moment.")
    final = _("A sensor's `timeout` is final, so there is no second try.")
    twice = dict.fromkeys(range(120, 130), final)
    _expect_ending("reschedule", reschedule_limit, reschedule_minute, {"execution_timeout": brief}, twice)


def _expect_ending(
    mode: str, limit: object, minute: object, limit_causes: dict[str, str], minute_causes: dict[int, str]
) -> None:
    with DAG("which_limit") as dag:
        SFTPSensor(
            task_id="wait",
            path=_INVOICES,
            mode=mode,
            timeout=3600,
            execution_timeout=timedelta(minutes=20),
            retries=1,
        )
    wait = Trial(with_arguments(_("The file never arrives."), mode=f'"{mode}"'), dag)["wait"]
    expect_answer(f"{mode}_limit", limit, wait.events_of(events.EXPIRED)[-1].value, limit_causes)
    ended = round((wait.ended_at or 0) / 60)
    if not (isinstance(minute, int | float) and abs(minute - ended) <= 2):
        expect_answer(f"{mode}_minute", minute, ended, minute_causes)


@exercise("repair", "invoices_dag")
def two_hour_wait(dag: DAG) -> None:
    """The sensor must wait 2 hours in all, and cut off and retry any request that hangs."""

    def arriving(minutes: int) -> World:
        return World().file_arrives(_INVOICES, at=minutes * 60, on="sftp")

    def simulated(situation: str, world: World | None = None) -> Trial:
        return Trial(situation, dag, world=world, until="5h")

    trial = simulated(_("The file arrives after {minutes} minutes.", minutes=120), arriving(120))
    wait = trial["wait"]
    sensor = vars(dag.get_task("wait"))
    timeout = getattr(dag.get_task("wait"), "timeout", 7200)
    trial.expect(
        wait.mode == "reschedule" and "deferred" not in wait.states,
        wanted=_("The sensor stays in reschedule mode."),
        cause=_("Only in reschedule mode does `execution_timeout` bound each request separately."),
    )
    too_short = _("`execution_timeout` is too short. Leave room for a request of 30 seconds.")
    trial.expect(
        wait.state == "success" and (wait.ended_at or 0) >= 7200,
        wanted=_("The sensor waits up to 2 hours for the file."),
        cause=first_cause(
            (sensor.get("path") != _INVOICES, _("Keep the sensor on the same file.")),
            (wait.error == "AirflowTaskTimeout", too_short),
            (timeout < 7200, _("`timeout` must cover the whole wait. Once it runs out, no retry follows.")),
        ),
    )

    trial = simulated(_("The file never arrives."))
    wait = trial["wait"]
    too_long = _("Set `timeout` to 2 hours. `execution_timeout` does not count the time between pokes.")
    trial.expect(
        wait.state == "failed" and (wait.ended_at or 0) <= 125 * 60,
        wanted=_("The sensor fails after about 2 hours."),
        cause=first_cause(
            (timeout > 7200, too_long),
            (sensor.get("soft_fail"), _("`soft_fail=True` turns the failure into `skipped`. Remove it.")),
        ),
    )
    second_poke = wait.pokes[:2][-1]

    trial = simulated(_("Every request takes 30 seconds."), arriving(50).slow("sftp", "30s"))
    trial.expect(
        trial["wait"].state == "success" and trial["wait"].try_number == 1,
        wanted=_("A slow answer is not cut off."),
        cause=first_cause((trial["wait"].events_of(events.EXPIRED), too_short)),
    )

    hanging = arriving(50).slow("sftp", "3h", at=second_poke - 0.1, until=second_poke + 1)
    trial = simulated(_("One request hangs, and the file arrives later."), hanging)
    longest = max(span.end - span.start for span in trial["wait"].spans if span.state == "running")
    trial.expect(
        round(longest) <= 120,
        happened=_("One poke held a worker for {time}.", time=format_duration(longest)),
        wanted=_("A request that hangs is cut off within 2 minutes."),
        cause=_(
            "`timeout` is checked only after a poke returns. `execution_timeout` is what interrupts one."
        ),
    )
    no_retry = _("Being cut off fails the try. The task needs `retries` to go on.")
    trial.expect(
        trial["wait"].state == "success",
        wanted=_("After a poke is cut off, the sensor carries on waiting."),
        cause=first_cause((not dag.get_task("wait").retries, no_retry)),
    )


@exercise("fill", "payroll_dag")
def run_deadline(dag: DAG) -> None:
    """The scheduler must end the run after 90 minutes."""
    trial = Trial(_("The file never arrives."), dag, until="3h")
    trial.expect(
        dag.dagrun_timeout == timedelta(minutes=90),
        wanted=_("The scheduler ends the run after 90 minutes."),
        cause=first_cause(
            (
                dag.dagrun_timeout is None,
                _("The run has no limit. `dagrun_timeout` is an argument of `DAG`."),
            ),
            (dag.dagrun_timeout == timedelta(90), _means_days()),
        ),
    )


def _awaiting(sensor: Any, timeout: int, arrivals: dict[str, int | None]) -> Trial:
    """A trial of a sensor class. `timeout` and each file's arrival are in minutes."""
    require(
        isinstance(sensor, type) and issubclass(sensor, BaseSensorOperator),
        happened=_("This is not a sensor class, so it has no `timeout`."),
        wanted=_("The task succeeds if its files arrive within `timeout`."),
        cause=_("Subclass `BaseSensorOperator`."),
    )
    with DAG("deadline") as dag:
        sensor(task_id="wait", timeout=timeout * 60)
    world = World()
    told = [_("`timeout` is {minutes} minutes.", minutes=timeout)]
    for name, minutes in arrivals.items():
        if minutes is None:
            told.append(_("`{file}` never arrives.", file=name))
        else:
            world.file_arrives(f"/data/{name}", at=minutes * 60)
            told.append(_("`{file}` arrives at minute {minute}.", file=name, minute=minutes))
    trial = Trial(paragraph(told), dag, world=world, until="4h", tolerate=["AttributeError"])
    for error in (event.value for event in trial["wait"].events_of(events.ERROR)):
        if error.name == "AttributeError":
            miss = crash(error, trial)
            if _deferrals(trial["wait"]) and _is_named_in_execute(sensor, error.message):
                miss.cause = _(
                    "What you stored on `self` is gone: the task resumes on a new object."
                    " Pass it in the `kwargs` of `defer`."
                )
            raise miss
    return trial


def _is_named_in_execute(sensor: Any, message: str) -> bool:
    """Whether `execute` used the attribute that this AttributeError's message says is missing."""
    missing = re.match(rf"'{sensor.__name__}' object has no attribute '(\w+)'", message)
    return bool(missing and missing[1] in inspect.unwrap(sensor.execute).__code__.co_names)


def _deferrals(wait: TaskRun) -> int:
    return sum(state == "deferred" for state in wait.states)


def _expect_success(trial: Trial, cause_of_timeout: str | None) -> None:
    wait = trial["wait"]
    trial.expect(
        wait.state == "success",
        wanted=_("The task succeeds if its files arrive within `timeout`."),
        cause=cause_of_timeout if wait.error == "AirflowSensorTimeout" else None,
    )


def _expect_failure_at(trial: Trial, minute: int, cause: str | None) -> None:
    wait = trial["wait"]
    trial.expect(
        wait.error == "AirflowSensorTimeout" and abs((wait.ended_at or 0) - minute * 60) <= _SLACK,
        wanted=_("The task fails with `AirflowSensorTimeout` at minute {minute}.", minute=minute),
        cause=cause,
    )


def _expect_first_deferral_bounded(sensor: Any, files: list[str]) -> None:
    first = _("The first `defer` needs a `timeout=` taken from `self.timeout`, which is in seconds.")
    trial = _awaiting(sensor, 45, dict.fromkeys(files))
    wait = trial["wait"]
    is_mistimed = wait.state == "deferred" or wait.error == "AirflowSensorTimeout"
    _expect_failure_at(trial, 45, first_cause((is_mistimed and _deferrals(wait) == 1, first)))


@exercise("write", "OrdersSensor")
def pass_it_on(sensor: Any) -> None:
    """A sensor that defers must hand its `timeout` to `defer`."""
    for timeout, arrival in ((30, 10), (150, 148)):
        trial = _awaiting(sensor, timeout, {_DATA: arrival})
        wait = trial["wait"]
        trial.expect(
            _deferrals(wait),
            wanted=_("The task stays deferred until its files are there."),
            cause=first_cause((wait.pokes, _("This sensor does not defer. Write `execute`, not `poke`."))),
        )
        is_early = (wait.ended_at or 0) < arrival * 60
        _expect_success(trial, _("Work from `self.timeout`, which is in seconds.") if is_early else None)
        trial.expect(not is_early, wanted=_("The task stays deferred until its files are there."))
    _expect_first_deferral_bounded(sensor, [_DATA])


@exercise("write", "DeliverySensor")
def one_deadline(sensor: Any) -> None:
    """Two deferrals in a row must share the sensor's one `timeout`."""
    all_the_time = _(
        "Either wait may use nearly all the time. Work from `self.timeout`, which is in seconds."
    )
    for timeout, data, marker in ((60, 5, 58), (150, 145, 148), (60, 30, 10)):
        trial = _awaiting(sensor, timeout, {_DATA: data, _MARKER: marker})
        wait = trial["wait"]
        is_early = (wait.ended_at or 0) < max(data, marker) * 60
        _expect_success(trial, all_the_time if is_early else None)
        trial.expect(
            not is_early and wait.slot_seconds < 60,
            wanted=_("The task stays deferred until its files are there."),
            cause=_("Keep both deferrals, one for each file."),
        )

    _expect_first_deferral_bounded(sensor, [_DATA, _MARKER])
    new_clock = _("Each `defer` starts a new clock. Give the second one only the time that is left.")
    unbounded = _("The second `defer` needs a `timeout=` too: the time that is left.")
    for timeout, arrival in ((60, 40), (100, 15)):
        trial = _awaiting(sensor, timeout, {_DATA: arrival, _MARKER: None})
        wait = trial["wait"]
        is_late = wait.error == "AirflowSensorTimeout" and (wait.ended_at or 0) > timeout * 60
        cause = first_cause((wait.state == "deferred", unbounded), (is_late, new_clock))
        _expect_failure_at(trial, timeout, cause)
