"""Operators, tasks and DAGs."""

from datetime import timedelta
from itertools import pairwise

from deferlab.course.checks import DAG, Trial, World, _, exercise, expect_answer, first_cause, require
from deferlab.results.record import TaskRun
from deferlab.standard.python import PythonOperator
from deferlab.world.clients import Client

_SLACK = 15  # seconds, for the scheduler
_LOADS = ("orders", "refunds")
_VISITS = "/out/visits.csv"


def _start_of(task: TaskRun) -> float:
    return next((span.start for span in task.spans if span.state == "running"), -1)


def _follows(dag: DAG, later: str, earlier: str) -> bool:
    return earlier in dag.get_task(later).get_flat_relative_ids(upstream=True)


@exercise("fill", "shop_dag")
def draw_arrows(dag: DAG) -> None:
    """Both loads follow `wait` side by side, and `mail` follows only when both have succeeded."""
    for arrival, orders, refunds in ((12, 20, 5), (3, 4, 30)):
        world = World().file_arrives("/out/sales.csv", at=arrival * 60, on="sftp")
        trial = Trial(
            _(
                "The file arrives at minute {arrival}."
                " `orders` takes {orders} minutes and `refunds` {refunds}.",
                arrival=arrival,
                orders=orders,
                refunds=refunds,
            ),
            dag,
            world=world.takes("orders", orders * 60).takes("refunds", refunds * 60),
            until="3h",
        )
        found = max(trial["wait"].ended_at or 0, arrival * 60)
        for name, other in (_LOADS, _LOADS[::-1]):
            trial.expect(
                _start_of(trial[name]) >= found,
                happened=_("`{task}` did not wait for `{other}`.", task=name, other="wait"),
                wanted=_("Both loads start as soon as `wait` has found the file."),
                cause=first_cause(
                    (
                        not _follows(dag, name, "wait"),
                        _("Each load needs an arrow from `wait`. In `a >> b`, `a` runs first."),
                    )
                ),
            )
            trial.expect(
                _start_of(trial[name]) <= found + _SLACK,
                happened=_("`{task}` started late.", task=name),
                wanted=_("Both loads start as soon as `wait` has found the file."),
                cause=first_cause(
                    (
                        _follows(dag, name, other),
                        _("One load waits for the other. Put them in a list, so that they run side by side."),
                    )
                ),
            )
        for name in _LOADS:
            trial.expect(
                _start_of(trial["mail"]) >= (trial[name].ended_at or 0),
                happened=_("`{task}` did not wait for `{other}`.", task="mail", other=name),
                wanted=_("`mail` goes out only when both loads have succeeded."),
                cause=first_cause(
                    (
                        not _follows(dag, "mail", name),
                        _("`mail` needs an arrow from each load, since either may be the slower one."),
                    )
                ),
            )

    world = World().file_arrives("/out/sales.csv", at=0, on="sftp").down("sql", until="180m")
    trial = Trial(_outage("sql", 180), dag, world=world, until="2h")
    trial.expect(
        not trial.run.calls("smtp"),
        wanted=_("`mail` goes out only when both loads have succeeded."),
        cause=_("Leave the tasks' arguments as they were. The arrows are all that you need."),
    )


@exercise("predict", "upload_tries", "extract_tries", "gives_up_at_minute")
def count_tries(uploads: object, extracts: object, minute: object) -> None:
    """Predict how many tries two tasks take in an outage, and when the retries run out."""
    with DAG("count_tries", default_args={"retries": 3, "retry_delay": timedelta(minutes=10)}) as dag:
        extract = PythonOperator(task_id="extract", python_callable=lambda: None)
        extract >> PythonOperator(task_id="upload", python_callable=lambda: Client("storage").put("sales"))

    back = Trial(_("The service is back after 15 minutes."), dag, world=World().down("storage", until="15m"))
    never = Trial(_("The service never comes back."), dag, world=World().down("storage"))

    miscounted = _("Count the first try too. After a success, no more retries are used.")
    upstream = _("A retry repeats only the task that failed, not those upstream of it.")
    delays = _("`retries=3` gives four tries, with a delay between each two and none after the last.")
    expect_answer("upload_tries", uploads, back["upload"].try_number, {2: miscounted, 4: miscounted})
    expect_answer("extract_tries", extracts, back["extract"].try_number, dict.fromkeys((2, 3, 4), upstream))
    last_minute = round((never["upload"].ended_at or 0) / 60)
    expect_answer("gives_up_at_minute", minute, last_minute, {20: delays, 40: delays})


def _outage(service: str, minutes: int) -> str:
    return _("`{service}` is down for the first {minutes} minutes.", service=service, minutes=minutes)


@exercise("repair", "report_dag")
def safe_retry(dag: DAG) -> None:
    """Retries and reruns must leave one report for each day, and a retry must not repeat the mail."""
    for service in ("dashboard", "smtp", "storage"):
        world = World().down(service, until="12m")
        _expect_one_of_each(Trial(_outage(service, 12), dag, world=world))

    world = World()
    for task in dag.tasks:
        world.clear(task.task_id, at="30h")
    again = Trial(_("The next day, someone runs the same run's tasks again."), dag, world=world)
    _expect_reports(again, 1, _("The clock's date has moved on. `ds` stays the same for the whole run."))

    days = Trial(_("The Dag runs on two days in a row."), dag, until="36h")
    _expect_reports(
        days,
        2,
        _("With a fixed name, each day overwrites the last. Keep the schedule, and put `ds` in the name."),
    )


def _expect_reports(trial: Trial, count: int, cause: str) -> None:
    names = sorted({f"`{call.value.detail}`" for call in trial.run.calls("storage", "put")})
    trial.expect(
        len(names) == count,
        happened=_("Reports stored: {names}.", names=", ".join(names)),
        wanted=_("Each day's run leaves one report of its own."),
        cause=_unfilled(names) or cause,
    )


def _unfilled(names: list[str]) -> str | None:
    braces = _('The braces were not filled in. Inside a function, use an f-string: `f"...{ds}"`.', ds="{ds}")
    return first_cause((any("{" in name for name in names), braces))


def _expect_one_of_each(trial: Trial) -> None:
    stored = trial.run.calls("storage", "put")
    mails = trial.run.calls("smtp", "send")
    trial.expect(
        trial.run.state == "success" and stored and mails and trial.run.calls("dashboard", "put"),
        wanted=_("In the end the report is stored, the dashboard is refreshed and the mail is sent."),
        cause=_("Keep all three calls and the retries. Let errors through, or Airflow will not retry."),
    )
    _expect_reports(trial, 1, _("The name changes from one try to the next. Build it from `ds`."))
    trial.expect(
        len(mails) == 1,
        happened=_("The team got {count} mails.", count=len(mails)),
        wanted=_("Exactly one mail, after the report is stored."),
        cause=first_cause(
            (
                mails[-1].at - mails[0].at > _SLACK,
                _(
                    "A later step failed, and the retry sent the mail again."
                    " Send it last, or in its own task."
                ),
            )
        ),
    )
    trial.expect(
        mails[0].at > stored[0].at,
        happened=_("The mail went out before the report was stored."),
        wanted=_("Exactly one mail, after the report is stored."),
        cause=_("Put the task that sends the mail downstream of the one that stores the report."),
    )


@exercise("write", "visits_dag")
def own_pipeline(dag: DAG) -> None:
    """A daily Dag must wait for the file, then store it under the logical date, through an outage."""
    require(
        not callable(dag),
        happened=_("`visits_dag` is a function, not a Dag."),
        wanted=_("`visits_dag` holds the Dag."),
        cause=_("A function with `@dag` makes its Dag when you call it: `visits_dag = visits()`."),
    )
    world = World().file_arrives(_VISITS, at="170m", on="sftp")
    trial = Trial(_("The file arrives after {minutes} minutes.", minutes=170), dag, world=world)
    wait = trial["wait"]
    is_elsewhere = getattr(dag.get_task("wait"), "path", None) != _VISITS
    trial.expect(
        wait.state == "success" and (wait.ended_at or 0) >= 170 * 60,
        wanted=_("`wait` ends once the file has arrived."),
        cause=first_cause(
            (is_elsewhere, _('`wait` should be an `SFTPSensor` with `path="/out/visits.csv"`.'))
        ),
    )
    trial.expect(
        _start_of(trial["store"]) >= 170 * 60,
        happened=_("`{task}` did not wait for `{other}`.", task="store", other="wait"),
        wanted=_("`store` runs after `wait`."),
        cause=first_cause((not _follows(dag, "store", "wait"), _("It needs an arrow from `wait`."))),
    )
    _expect_visits(trial)

    world = World().file_arrives(_VISITS, at=0, on="sftp").down("warehouse", until="12m")
    trial = Trial(_outage("warehouse", 12), dag, world=world)
    trial.expect(
        trial["store"].state == "success",
        wanted=_("`store` is retried until the service is back."),
        cause=first_cause(
            (trial["store"].error == "ConnectionError", _("The tries ran out. Give `store` more `retries`."))
        ),
    )
    _expect_visits(trial)

    world = World().file_arrives(_VISITS, at=0, on="sftp").clear("store", at="30h")
    _expect_visits(Trial(_("The next day, someone runs the same run's tasks again."), dag, world=world))

    world = World().file_arrives(_VISITS, at=0, on="sftp")
    trial = Trial(_("The Dag runs on two days in a row."), dag, world=world, until="49h")
    starts = [run.started_at or 0 for run in trial.run.runs]
    trial.expect(
        {round((later - earlier) / 3600) for earlier, later in pairwise(starts[-2:])} == {24},
        happened=_("Runs in two days: {count}.", count=len(starts)),
        wanted=_("The Dag runs once a day."),
        cause=_('Give the Dag `schedule="@daily"`.'),
    )
    _expect_visits(trial)


def _expect_visits(trial: Trial) -> None:
    names = sorted({str(call.value.detail) for call in trial.run.calls("warehouse", "put")})
    trial.expect(
        names == sorted({f"visits/{run.logical_date:%Y-%m-%d}" for run in trial.run.runs}),
        happened=_("Put on `warehouse`: {names}.", names=", ".join(f"`{name}`" for name in names[:3]) or "-"),
        wanted=_("Each run puts `visits/` and its own logical date."),
        cause=_unfilled(names),
    )
