"""Which timeout fires."""

from datetime import timedelta
from typing import Any

from deferlab import events
from deferlab.course.exercises import Trial, exercise, require, with_arguments
from deferlab.durations import format_duration
from deferlab.locales import _
from deferlab.sdk.dag import DAG
from deferlab.standard.providers import SFTPSensor
from deferlab.views.base.prose import paragraph
from deferlab.world.world import World

_INVOICES = "/out/invoices.csv"
_LIMITS = ("timeout", "execution_timeout")
_SLACK = 30  # seconds, for the scheduler's sweep and the last launch


@exercise("predict", "poke_limit", "poke_minute", "reschedule_limit", "reschedule_minute")
def which_limit(poke_limit: Any, poke_minute: Any, reschedule_limit: Any, reschedule_minute: Any) -> None:
    """Predict which timeout ends a sensor, and when, in poke mode and in reschedule mode."""
    require(
        all(limit in _LIMITS for limit in (poke_limit, reschedule_limit))
        and all(isinstance(minute, int | float) for minute in (poke_minute, reschedule_minute)),
        happened=_("An answer is missing, or is of the wrong type."),
        wanted=_('For each mode, `"timeout"` or `"execution_timeout"`, and a number.'),
        cause=_("Replace each `...` with your answer."),
    )
    _expect_ending(
        "poke",
        poke_limit,
        poke_minute,
        _("In poke mode the sensor sleeps on the worker, so the whole wait is one execution."),
        _("`execution_timeout` is retried. Add up both tries and the delay between them."),
    )
    _expect_ending(
        "reschedule",
        reschedule_limit,
        reschedule_minute,
        _("In reschedule mode each poke is an execution of its own, and lasts only a moment."),
        _("A sensor's `timeout` is final, so there is no second try."),
    )


def _expect_ending(mode: str, limit: str, minute: float, why_limit: str, why_minute: str) -> None:
    with DAG("which_limit") as dag:
        SFTPSensor(
            task_id="wait",
            path=_INVOICES,
            mode=mode,
            timeout=3600,
            execution_timeout=timedelta(minutes=20),
            retries=1,
        )
    trial = Trial(with_arguments(_("The file never arrives."), mode=f'"{mode}"'), dag)
    trial.expect(
        limit == trial["wait"].events_of(events.EXPIRED)[-1].value,
        happened=_("`{limit}` did not fire.", limit=limit),
        wanted=_("The limit that ends the task."),
        cause=why_limit,
    )
    trial.expect(
        abs(minute - (trial["wait"].ended_at or 0) / 60) <= 2.5,
        happened=_("The sensor did not fail at minute {minute}.", minute=minute),
        wanted=_("The minute at which the task fails for good."),
        cause=why_minute,
    )


@exercise("repair", "invoices_dag")
def two_hour_wait(dag: DAG) -> None:
    """The sensor must wait 2 hours in all, and cut off and retry any request that hangs."""

    def arriving(minutes: int) -> World:
        return World().file_arrives(_INVOICES, at=minutes * 60, on="sftp")

    def simulated(situation: str, world: World | None = None) -> Trial:
        return Trial(situation, dag, world=world, until="5h")

    trial = simulated(_("The file arrives after {minutes} minutes.", minutes=118), arriving(118))
    wait = trial["wait"]
    trial.expect(
        wait.mode == "reschedule" and wait.pokes and "deferred" not in wait.states,
        wanted=_("The sensor stays in reschedule mode."),
        cause=_("Only in reschedule mode does `execution_timeout` bound each request separately."),
    )
    trial.expect(
        wait.state == "success" and (wait.ended_at or 0) >= 118 * 60,
        wanted=_("The sensor waits up to 2 hours for the file."),
        cause=_("`timeout` must cover the whole wait. Once it runs out, no retry follows."),
    )

    trial = simulated(_("The file never arrives."))
    trial.expect(
        trial["wait"].state == "failed" and (trial["wait"].ended_at or 0) <= 125 * 60 + _SLACK,
        wanted=_("The sensor fails after about 2 hours."),
        cause=_("Set `timeout` to 2 hours. `execution_timeout` does not count the time between pokes."),
    )
    second_poke = trial["wait"].pokes[:2][-1]

    trial = simulated(_("Every request takes 30 seconds."), arriving(50).slow("sftp", "30s"))
    trial.expect(
        trial["wait"].state == "success" and trial["wait"].try_number == 1,
        wanted=_("A slow answer is not cut off."),
        cause=_("`execution_timeout` is too short. Leave room for a request of 30 seconds."),
    )

    hanging = arriving(50).slow("sftp", "3h", at=second_poke - 0.1, until=second_poke + 1)
    trial = simulated(_("One request hangs, and the file arrives later."), hanging)
    longest = max(span.end - span.start for span in trial["wait"].spans if span.state == "running")
    trial.expect(
        longest <= 121,
        happened=_("One poke held a worker for {time}.", time=format_duration(longest)),
        wanted=_("A request that hangs is cut off within 2 minutes."),
        cause=_(
            "`timeout` is checked only after a poke returns. `execution_timeout` is what interrupts one."
        ),
    )
    trial.expect(
        trial["wait"].state == "success",
        wanted=_("After a poke is cut off, the sensor carries on waiting."),
        cause=_("Being cut off fails the try. The task needs `retries` to go on."),
    )


@exercise("write", "DeliverySensor")
def one_deadline(sensor: Any) -> None:
    """Two deferrals in a row must share the sensor's one `timeout`."""

    def simulated(timeout: int, data: int | None, marker: int | None) -> Trial:
        with DAG("one_deadline") as dag:
            sensor(task_id="wait", timeout=timeout * 60, retries=1)
        world = World()
        told = [_("`timeout` is {minutes} minutes.", minutes=timeout)]
        for name, minutes in (("orders.csv", data), ("orders.done", marker)):
            if minutes is None:
                told.append(_("`{file}` never arrives.", file=name))
            else:
                world.file_arrives(f"/data/{name}", at=minutes * 60)
                told.append(_("`{file}` arrives at minute {minute}.", file=name, minute=minutes))
        trial = Trial(paragraph(told), dag, world=world, until="6h", tolerate=["AttributeError"])
        errors = [event.value for event in trial["wait"].events_of(events.ERROR)]
        for error in (error for error in errors if error.name == "AttributeError"):
            trial.expect(
                False,
                happened=_("Your code raised `{error}`: {message}", error=error.name, message=error.message),
                wanted=_("The code runs without a Python error."),
                cause=_(
                    "Check the name. If you stored it on `self`, it is gone:"
                    " the task resumes on a new object. Pass it in the `kwargs` of `defer`."
                ),
            )
        return trial

    for timeout, data, marker in ((60, 5, 55), (150, 140, 145), (60, 30, 10)):
        trial = simulated(timeout, data, marker)
        wait = trial["wait"]
        trial.expect(
            wait.state == "success" and wait.try_number == 1,
            wanted=_("The task succeeds if both files arrive within `timeout`."),
            cause=_(
                "Either wait may use nearly all the time. Work from `self.timeout`, which is in seconds."
            ),
        )
        trial.expect(
            (wait.ended_at or 0) >= max(data, marker) * 60 and wait.slot_seconds < 60,
            wanted=_("The task stays deferred until both files are there."),
            cause=_("Keep both deferrals, one for each file."),
        )

    first = _("The first `defer` needs a `timeout=` taken from `self.timeout`. Nothing else watches it.")
    second = _("Each `defer` starts a new clock. Give the second one only the time that is left.")
    for timeout, arrival, cause in ((45, None, first), (60, 40, second), (100, 15, second)):
        trial = simulated(timeout, arrival, None)
        wait = trial["wait"]
        trial.expect(
            wait.error == "AirflowSensorTimeout" and abs((wait.ended_at or 0) - timeout * 60) <= _SLACK,
            wanted=_("The task fails with `AirflowSensorTimeout` at minute {minute}.", minute=timeout),
            cause=cause,
        )
