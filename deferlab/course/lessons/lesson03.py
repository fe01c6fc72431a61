"""Inside BaseSensorOperator.execute."""

from itertools import pairwise
from typing import Any

from deferlab.course.checks import (
    DAG,
    Trial,
    World,
    _,
    exercise,
    expect_answer,
    first_cause,
    format_duration,
    with_arguments,
)
from deferlab.standard.files import FileSensor

_PRICES = "/data/prices.csv"
_REPORT = "/out/report.csv"
_SLACK = 15  # seconds, for the scheduler and for the calls themselves
_SCHEDULING = 4  # seconds by which a rescheduled poke may be late


def _arrival(minutes: float | None) -> str:
    if minutes is None:
        return _("The file never arrives.")
    if minutes == 0:
        return _("The file is there from the start.")
    return _("The file arrives after {minutes} minutes.", minutes=minutes)


def _world(path: str, minutes: float | None, on: str | None = None) -> World:
    return World() if minutes is None else World().file_arrives(path, at=minutes * 60, on=on)


@exercise("predict", "pokes_made", "fails_at_minute", "state_if_late")
def last_poke(pokes: object, minute: object, state: object) -> None:
    """Predict the pokes of a sensor whose timeout falls between two of them."""
    with DAG("last_poke") as dag:
        FileSensor(task_id="wait", filepath=_PRICES, poke_interval=5 * 60, timeout=12 * 60)
    never = Trial(_arrival(None), dag)["wait"]
    late = Trial(_arrival(14), dag, world=_world(_PRICES, 14))["wait"]

    asleep = _("Nothing wakes a sleeping sensor. It looks at the clock only after a poke.")
    miscounted = _("Count the poke at minute 0, and the one that comes after the timeout.")
    found = _("A true answer ends the loop before the timeout is looked at.")
    expect_answer("fails_at_minute", minute, round(never.pokes[-1] / 60), {12: asleep})
    expect_answer("pokes_made", pokes, len(never.pokes), {2: miscounted, 3: miscounted})
    expect_answer("state_if_late", state, late.state, {"failed": found})


@exercise("repair", "prices_dag")
def optional_prices(dag: DAG) -> None:
    """The sensor must notice the file within 2 minutes, and skip after 30 without it."""
    for minutes in (3.2, 29.9):
        trial = Trial(_arrival(minutes), dag, world=_world(_PRICES, minutes))
        wait = trial["wait"]
        load = trial["load"]
        sensor = vars(dag.get_task("wait"))
        keep = _("Keep the sensor on the same file, with `load` downstream of it.")
        trial.expect(
            wait.state == "success",
            wanted=_("The sensor waits up to 30 minutes for the file."),
            cause=first_cause(
                (sensor.get("filepath") != _PRICES, keep),
                (
                    sensor.get("timeout", 1800) < 1800,
                    _("`timeout` is too short. A plain number means seconds, not minutes."),
                ),
            ),
        )
        trial.expect(
            load.state == "success" and (load.ended_at or 0) >= minutes * 60,
            wanted=_("`load` runs once the file has arrived."),
            cause=first_cause((sensor.get("filepath") != _PRICES or wait.index not in load.upstream, keep)),
        )

    trial = Trial(_arrival(None), dag, until="2h")
    wait = trial["wait"]
    # The worst case is a file that arrives just after a poke, so the longest gap decides.
    gaps = [later - earlier for earlier, later in pairwise(wait.pokes)] or [0]
    asleep = _("A file that arrives during the sleep is seen only at the next poke. Lower `poke_interval`.")
    trial.expect(
        max(gaps) <= 120 + _SCHEDULING,
        happened=_("The sensor slept for {time} between two pokes.", time=format_duration(max(gaps))),
        wanted=_("It notices within 2 minutes."),
        cause=first_cause((sensor.get("poke_interval", 0) > 120, asleep)),
    )
    trial.expect(
        wait.ended_at and wait.ended_at <= 32 * 60 + _SLACK,
        wanted=_("The sensor gives up after about 30 minutes."),
        cause=first_cause(
            (sensor.get("timeout", 0) > 1800, _("`timeout` is too long. If you leave it out, it is 7 days."))
        ),
    )
    trial.expect(
        wait.state == trial["load"].state == "skipped",
        wanted=_("With no file, both tasks are skipped and nothing fails."),
        cause=first_cause(
            (wait.state == "failed", _("A timeout fails the task unless the sensor has `soft_fail=True`."))
        ),
    )
    trial.expect(
        round(min(gaps)) >= 30,
        happened=_("The sensor poked {count} times.", count=len(wait.pokes)),
        wanted=_("It pokes at most twice a minute."),
        cause=_("`poke_interval` is too short. It is in seconds too."),
    )


@exercise("write", "HandmadeSensor")
def own_loop(sensor: Any) -> None:
    """A handwritten `execute` must poke, look at the timeout and sleep, in that order."""

    def simulated(minutes: float | None, interval: int, timeout: int) -> Trial:
        with DAG("own_loop") as dag:
            sensor(task_id="wait", path=_REPORT, poke_interval=interval, timeout=timeout, retries=1)
        situation = with_arguments(_arrival(minutes), poke_interval=interval, timeout=timeout, retries=1)
        return Trial(situation, dag, world=_world(_REPORT, minutes, on="sftp"), until="6h")

    for minutes, interval in ((7.5, 60), (0, 200), (21, 200)):
        trial = simulated(minutes, interval, timeout=1800)
        wait = trial["wait"]
        trial.expect(
            wait.state != "success" or (trial.run.calls("sftp") and (wait.ended_at or 0) >= minutes * 60),
            wanted=_("The task keeps waiting until `poke` answers true."),
            cause=_("Leaving `execute` means success. Call `self.poke(context)` again and again in a loop."),
        )
        trial.expect(
            wait.state == "success" and wait.try_number == 1,
            wanted=_("The first try succeeds once the file is there."),
            cause=_("Return when `poke` answers true, and give up only after `self.timeout` seconds."),
        )
        pokes = len(trial.run.calls("sftp"))
        trial.expect(
            pokes <= minutes * 60 / interval + 2,
            happened=_("The sensor poked {count} times.", count=pokes),
            wanted=_("One poke every `poke_interval` seconds."),
            cause=_("Sleep for `self.poke_interval` seconds after each false answer."),
        )
        trial.expect(
            (wait.ended_at or 0) <= minutes * 60 + (interval if minutes else 0) + _SLACK,
            wanted=_("The task ends at the first poke that finds the file."),
            cause=_("Poke first and sleep afterwards, for `self.poke_interval` seconds and no longer."),
        )

    for interval, timeout in ((60, 630), (300, 2000)):
        trial = simulated(None, interval, timeout)
        wait = trial["wait"]
        trial.expect(
            wait.ended_at is not None,
            wanted=_("The task fails at the first poke after the timeout."),
            cause=_(
                "Nothing outside the loop watches `timeout`. Compare the elapsed time with it on each round."
            ),
        )
        trial.expect(
            wait.error == "AirflowSensorTimeout" and wait.try_number == 1,
            wanted=_("The task fails with `AirflowSensorTimeout`, and is not retried."),
            cause=_(
                "Raise `AirflowSensorTimeout`. Returning is a success, and an ordinary error is retried."
            ),
        )
        trial.expect(
            timeout <= (wait.ended_at or 0) <= timeout + interval + _SLACK,
            wanted=_("The task fails at the first poke after the timeout."),
            cause=_("Measure from the start of `execute`, and compare with `self.timeout`."),
        )

    trial = simulated(14, interval=300, timeout=720)
    trial.expect(
        trial["wait"].state == "success",
        wanted=_("As in Airflow, the poke that follows the timeout can still succeed."),
        cause=_("Mind the order: poke, then look at the timeout, then sleep."),
    )
