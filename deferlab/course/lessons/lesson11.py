"""Waiting for another Dag."""

import time
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from typing import Any

from deferlab import events
from deferlab.course.checks import DAG, Trial, World, _, exercise, expect_answer, first_cause, require
from deferlab.course.exercises import crash
from deferlab.results.record import DagRunRecord
from deferlab.sdk.definitions.assets import Asset, AssetAny
from deferlab.sdk.exceptions import AirflowException, AirflowSkipException
from deferlab.sdk.sensor import BaseSensorOperator
from deferlab.standard.external import ExternalTaskSensor
from deferlab.standard.python import PythonOperator

_MINUTE = 60
_HOUR = 3600
_SLACK = 30  # seconds, for the scheduler
_TONIGHT = datetime(2026, 1, 1, 2, tzinfo=UTC)  # the logical date of the run of `sales`
_SALES_DATA = "sales_data"
_FLAG = "/inbox/bank.done"


def _sales(minutes: float = 40, fault: str = "", outlets: Sequence[Asset] = ()) -> DAG:
    """The other team's Dag, whose export takes so long. `fault` names what goes wrong tonight."""

    def fetch() -> None:
        if fault == "holiday":
            raise AirflowSkipException
        if fault == "fetch":
            raise AirflowException

    def export(ti: Any) -> None:
        is_first_try = ti.try_number == 1
        time.sleep(minutes * _MINUTE if is_first_try else _MINUTE)
        if fault == "export" or (fault == "first try" and is_first_try):
            raise AirflowException

    with DAG("sales", schedule="0 2 * * *") as dag:
        PythonOperator(task_id="fetch", python_callable=fetch) >> PythonOperator(
            task_id="export",
            python_callable=export,
            retries=int(fault == "first try"),
            retry_delay=timedelta(minutes=20),
            outlets=list(outlets),
        )
    return dag


def _export_takes(minutes: float) -> str:
    return _("The export takes {minutes} minutes.", minutes=minutes)


def _runs_of(trial: Trial, dag: DAG) -> list[DagRunRecord]:
    return [run for run in trial.run.runs if run.dag_id == dag.dag_id]


def _arguments(dag: DAG) -> dict[str, Any]:
    return vars(dag.get_task("wait"))


def _shown(date: object) -> str:
    return f"{date:%Y-%m-%d %H:%M}" if isinstance(date, datetime) else str(date)


def _expect_sought(trial: Trial, right: datetime, causes: Sequence[tuple[object, str]] = ()) -> None:
    """The sensor looked at `sales`, for the run of this date and no other."""
    searches = [event.value for event in trial["wait"].events_of(events.SEEKS)]
    trial.expect(
        searches and searches[0].dag_id == "sales" and searches[0].task_ids in ((), ("export",)),
        wanted=_("The sensor watches `export` in the Dag `sales`."),
    )
    trial.expect(
        searches[0].logical_dates == (right,),
        happened=_(
            "The sensor looked for the logical date {date}.", date=", ".join(map(_shown, _sought(trial)))
        ),
        wanted=_("It looks for the run of {date}.", date=_shown(right)),
        cause=first_cause(*causes),
    )


def _sought(trial: Trial) -> list[Any]:
    """The dates that the sensor's first try looked for. The learner's function may have given anything."""
    searches = trial["wait"].events_of(events.SEEKS)
    return list(searches[0].value.logical_dates) if searches else []


def _expect_build_after_export(trial: Trial, cause: str | None = None) -> None:
    build = trial["build"]
    trial.expect(
        build.state == "success" and (build.ended_at or 0) >= (trial["sales", "export"].ended_at or 0),
        wanted=_("`build` runs only after the export has succeeded, and does run then."),
        cause=cause,
    )


def _subtracted() -> str:
    return _("The delta is subtracted from your logical date, so a positive one looks back.")


def _not_the_clock() -> str:
    return _("A logical date does not depend on when a task really starts or ends.")


@exercise("repair", "report_dag")
def right_run(dag: DAG) -> None:
    """The sensor must seek tonight's run of `sales`, and wait for it if it is late."""
    for minutes in (40, 150):
        trial = Trial(_export_takes(minutes), _sales(minutes), dag, tolerate=["TypeError"], until="6h")
        trial.expect(
            [run.logical_date for run in _runs_of(trial, dag)] == [_TONIGHT + timedelta(minutes=90)],
            happened=_("The schedule of `report` has changed."),
            wanted=_("`report` keeps its schedule, at 03:30."),
        )
        wait = trial["wait"]
        delta = _arguments(dag).get("execution_delta") or timedelta()
        trial.expect(
            isinstance(delta, timedelta),
            wanted=_("The code runs without a Python error."),
            cause=_("`execution_delta` must be a `timedelta`."),
        )
        if wait.failure and wait.error == "TypeError":
            raise crash(wait.failure, trial)
        causes = [
            (delta < timedelta(), _subtracted()),
            (delta == timedelta(minutes=50), _not_the_clock()),
            (
                delta in (timedelta(1.5), timedelta(90), timedelta(5400), timedelta(1, 30)),
                _("A bare number in `timedelta` counts days."),
            ),
        ]
        _expect_sought(trial, _TONIGHT, causes)
        _expect_build_after_export(trial)


@exercise("predict", "delta_hours", "hour_if_late", "hour_by_hand")
def which_date(delta: object, late: object, by_hand: object) -> None:
    """Predict the dates that a sensor seeks across midnight, when it is late, and in a manual run."""

    def hour_sought(situation: str, schedule: str | None, start: str, delay: float = 0) -> int:
        with DAG("stock", schedule="0 22 * * *") as stock:
            PythonOperator(task_id="count", python_callable=lambda: time.sleep(25 * _MINUTE))
        with DAG("orders", schedule=schedule) as orders:
            PythonOperator(task_id="busy", python_callable=lambda: time.sleep(delay)) >> ExternalTaskSensor(
                task_id="wait", external_dag_id="stock", execution_delta=timedelta(hours=3), timeout=_HOUR
            )
        hour: int = _sought(Trial(situation, stock, orders, start=start))[0].hour
        return hour

    late_hour = hour_sought(_("The sensor starts an hour late."), "0 1 * * *", "2026-01-01T22:00", _HOUR)
    manual_hour = hour_sought(_("`orders` is triggered by hand."), None, "2026-01-02T09:00")
    midnight = _("The subtraction can cross midnight: count back from 01:00 to 22:00 on the day before.")
    arithmetic = _("The sensor knows nothing of the other Dag's schedule. It only subtracts.")
    given = delta / timedelta(hours=1) if isinstance(delta, timedelta) else delta
    expect_answer("delta_hours", given, 3, {-3: _subtracted(), 21: midnight, -21: midnight})
    expect_answer("hour_if_late", late, late_hour, {23: _not_the_clock()})
    expect_answer("hour_by_hand", by_hand, manual_hour, {22: arithmetic})


@exercise("repair", "alert_dag")
def no_hope(dag: DAG) -> None:
    """The sensor must follow each ending of the export at its next poke, and outwait a retry."""
    for situation, sales, state in (
        (_("`export` fails at 03:42."), _sales(102, "export"), "failed"),
        (_("`fetch` fails."), _sales(fault="fetch"), "upstream_failed"),
        (_("It is a holiday, and both tasks are skipped."), _sales(fault="holiday"), "skipped"),
    ):
        trial = Trial(situation, sales, dag, until="6h")
        wait = trial["wait"]
        sensor = _arguments(dag)
        _expect_sought(trial, _TONIGHT)
        ending = "skipped" if state == "skipped" else "failed"
        name = f"{ending}_states"
        known_at = max(trial["export"].ended_at or 0, 3.5 * _HOUR)
        trial.expect(
            wait.state == ending and (wait.ended_at or 0) <= known_at + 5 * _MINUTE + _SLACK,
            wanted=_("The sensor ends as `{state}` within 5 minutes.", state=ending),
            cause=first_cause(
                (state in sensor["allowed_states"], _("A state in `allowed_states` lets `build` run.")),
                (
                    state not in sensor[name],
                    _("`export` ended as `{state}`. Add `{state}` to `{name}`.", state=state, name=name),
                ),
                (
                    sensor["soft_fail"] and wait.state == "skipped" != ending,
                    _("`soft_fail` turns the failure into a skip."),
                ),
            ),
        )

    for situation, sales in (
        (_export_takes(200), _sales(200)),
        (_("`export` fails at 03:42, and its retry succeeds."), _sales(102, "first try")),
    ):
        sensor = _arguments(dag)
        not_final = {"running", "up_for_retry"} & {*sensor["failed_states"], *sensor["skipped_states"]}
        cause = _("A task that is `running` or `up_for_retry` may still succeed.")
        _expect_build_after_export(Trial(situation, sales, dag, until="6h"), first_cause((not_final, cause)))


@exercise("repair", "dashboard_dag")
def latest_run(dag: DAG) -> None:
    """At each hour, the function must give the latest 02:00. The first of a month catches `day - 1`."""
    for hour in (0, 1, 2, 3, 12, 23):
        now = datetime(2026, 3, 1, hour, tzinfo=UTC)
        right = now - timedelta(hours=(hour - 2) % 24)
        situation = _("`dashboard` runs at {date}.", date=_shown(now))
        trial = Trial(situation, _sales(), dag, start=now, tolerate=["AttributeError"])
        sought = _sought(trial)
        dates = [date for date in sought if isinstance(date, datetime) and date.tzinfo]
        failure = trial["wait"].failure
        if failure and failure.name == "AttributeError" and len(dates) == len(sought):
            raise crash(failure, trial)
        causes = [
            (None in sought, _("The function gave `None`. Every branch needs a `return`.")),
            (len(dates) < len(sought), _("Return a `datetime` with a time zone, as `logical_date` is.")),
            (any(date.timetz() != right.timetz() for date in dates), _("`sales` has no run with that date.")),
            (any(date > now for date in dates), _("That run is still in the future.")),
            (any(date < right for date in dates), _("That run exists, but there is a newer one.")),
        ]
        _expect_sought(trial, right, causes)
        trial.expect(trial["build"].state == "success", wanted=_("`{task}` succeeds.", task="build"))


def _assets_of(schedule: object) -> list[Asset]:
    """The assets that a schedule names."""
    conditions = schedule if isinstance(schedule, list | tuple) else [schedule]
    parts = (part for each in conditions if hasattr(each, "parts") for part in each.parts())
    return [part for part in parts if isinstance(part, Asset)]


def _require_asset_schedule(dag: DAG) -> None:
    require(
        _assets_of(dag.schedule),
        happened=_("`{dag}` starts by the clock or by hand.", dag=dag.dag_id),
        wanted=_("An update to the data starts it."),
        cause=_("Its `schedule` names no asset."),
    )


def _require_no_sensor(dag: DAG) -> None:
    sensors = [task.task_id for task in dag.tasks if isinstance(task, BaseSensorOperator)]
    require(
        not sensors,
        happened=_("`{task}` is a sensor.", task=next(iter(sensors), "")),
        wanted=_("No task waits."),
        cause=_("Delete the sensor: the run does not start until the data is there."),
    )


@exercise("repair", "producer_dag", "consumer_dag")
def no_sensor(producer: DAG, consumer: DAG) -> None:
    """`report` must run once, straight after the export, and not at all if that fails."""
    _require_asset_schedule(consumer)
    _require_no_sensor(consumer)
    senders = {task.task_id: task.outlets for task in producer.tasks if task.outlets}
    sent = [asset for outlets in senders.values() for asset in outlets]
    cause = first_cause(
        (not senders, _("No task lists the asset in its `outlets`.")),
        (set(senders) != {"export"}, _("`outlets` belongs on `export` alone, which makes the data.")),
        (
            any(asset not in sent for asset in _assets_of(consumer.schedule)),
            _("The outlet and the schedule must be assets of the same name."),
        ),
    )
    for minutes in (30, 200):
        world = World().takes("export", minutes * _MINUTE)
        trial = Trial(_export_takes(minutes), producer, consumer, world=world, until="8h")
        done = trial["export"].ended_at or 0
        starts = [run.started_at or 0 for run in _runs_of(trial, consumer)]
        trial.expect(
            len(starts) == 1 and 0 <= starts[0] - done <= _SLACK,
            happened=_("Runs of `{dag}`: {count}.", dag=consumer.dag_id, count=len(starts))
            if len(starts) != 1
            else None,
            wanted=_("`report` runs once, as soon as the export has succeeded."),
            cause=cause,
        )
        _expect_build_after_export(trial)


@exercise("write", "reconcile_dag")
def both_sources(dag: DAG) -> None:
    """The Dag must run once both have come, in either order, and never for one alone."""
    require(
        isinstance(dag, DAG),
        happened=_("`{name}` is not a Dag.", name="reconcile_dag"),
        wanted=_("`with DAG(...) as {name}:` defines it.", name="reconcile_dag"),
    )
    _require_asset_schedule(dag)
    _require_no_sensor(dag)
    assets = _assets_of(dag.schedule)
    triggers = [vars(watcher.trigger) for asset in assets for watcher in asset.watchers]
    intervals = [trigger.get("poke_interval") for trigger in triggers]
    cause = first_cause(
        (
            len(assets) == 1 or isinstance(dag.schedule, AssetAny),
            _("One update is enough for this schedule. Join the two assets with `&`, not `and` or `|`."),
        ),
        (
            all(asset.name != _SALES_DATA for asset in assets),
            _("The other Dag's asset is named `sales_data`, letter for letter."),
        ),
        (
            all(trigger.get("filepath") != _FLAG for trigger in triggers),
            _("No watcher in the schedule looks at `{path}`.", path=_FLAG),
        ),
        (
            any(not isinstance(each, int | float) or each > 5 * _MINUTE for each in intervals),
            _("The trigger's `poke_interval` must be a number of seconds, and at most 300."),
        ),
    )
    # The simulation starts at 02:00, with the export. A file that comes just after a look waits longest.
    for situation, flag_at, minutes, fault in (
        (_("The bank's file comes after the export."), _HOUR + 10, 40, ""),
        (_("The bank's file comes before the export ends."), 10, 40, ""),
        (_("The export fails, and the bank's file comes."), 10, 40, "export"),
        (_("The export succeeds, and the bank's file never comes."), None, 40, ""),
        (_("The export is quick, and the bank's file comes just after it."), 10, 0.05, ""),
    ):
        world = World() if flag_at is None else World().file_arrives(_FLAG, at=flag_at)
        sales = _sales(minutes, fault, [Asset(_SALES_DATA)])
        trial = Trial(situation, sales, dag, world=world, start=_TONIGHT, until="90m")
        runs = _runs_of(trial, dag)
        counted = _("Runs of `{dag}`: {count}.", dag=dag.dag_id, count=len(runs))
        if flag_at is None or fault == "export":
            trial.expect(
                not runs, happened=counted, wanted=_("No run starts until both have come."), cause=cause
            )
            continue
        wanted = _("One run starts, within 5 minutes of the later of the two.")
        trial.expect(len(runs) == 1, happened=counted, wanted=wanted, cause=cause)
        delay = (runs[0].started_at or 0) - max(flag_at, trial["export"].ended_at or 0)
        trial.expect(0 <= delay <= 5 * _MINUTE + _SLACK, wanted=wanted, cause=cause)
        trial.expect(trial["match"].state == "success", wanted=_("`{task}` succeeds.", task="match"))
