"""Waiting on a real service."""

from datetime import timedelta
from functools import partial
from pathlib import Path
from types import ModuleType
from typing import Any

from deferlab import events
from deferlab.course.checks import (
    DAG,
    Trial,
    World,
    _,
    exercise,
    expect_argument,
    first_cause,
    require,
)
from deferlab.course.exercises import Miss
from deferlab.course.judging import judge
from deferlab.course.lessons.trigger_checks import (
    SLACK,
    TRIGGER_ERRORS,
    expect_sound_trigger,
    imported,
    require_portable,
)
from deferlab.course.source import lesson_named
from deferlab.course.unit_tests import failures_in
from deferlab.loading.imports import airflow_imports
from deferlab.sdk.operator import BaseOperator
from deferlab.sdk.runtime import Context
from deferlab.sdk.sensor import BaseSensorOperator

_HOST = "api.example.com"
_API = f"https://{_HOST}"
_CONNECTIONS = {"vendor": {"conn_type": "http", "host": _API, "login": "ana", "password": "s3cret"}}
_MODULE = "vendor_exports"
_NO_ANSWER = ("ConnectError", "ReadTimeout")
_ROWS = 731  # not the lesson's number, so that it has to be read from the answer


def _export(minutes: float, status: str = "DONE", job: str = "e1", world: World | None = None) -> World:
    """A world in which that export runs until then, and ends so."""
    url = f"{_API}/exports/{job}"
    ending = {"status": status, "rows": _ROWS} if status == "DONE" else {"status": status}
    return (world or World()).http(url, json={"status": "RUNNING"}).http(url, at=minutes * 60, json=ending)


def _ends(minutes: float, status: str = "DONE") -> str:
    return _("The export ends as `{status}` after {minutes} minutes.", status=status, minutes=minutes)


def _expect_success_after(trial: Trial, minutes: float, *causes: tuple[object, str]) -> None:
    wait = trial["wait"]
    is_early = wait.state == "success" and (wait.ended_at or 0) < minutes * 60
    trial.expect(
        wait.state == "success" and not is_early,
        wanted=_("The task succeeds once the export is done, and not before."),
        cause=first_cause(
            *causes,
            (is_early, _("Your function answered true while the export was still running.")),
            (
                wait.error == "AirflowSensorTimeout",
                _("Your function never answered true. It must return a comparison with `DONE`, in capitals."),
            ),
        ),
    )


@exercise("fill", "health_dag")
def own_connection(dag: DAG) -> None:
    """The sensor must name the vendor's connection."""
    address = _("Give the Connection's id, and not its address.")
    expect_argument(dag, "wait", "http_conn_id", "vendor", {_API: address, _HOST: address})
    expect_argument(dag, "wait", "endpoint", "health")
    world = World().http(f"{_API}/health", at="3m")
    trial = Trial(_("The service is ready after 3 minutes."), dag, world=world, connections=_CONNECTIONS)
    trial.expect(trial["wait"].state == "success", wanted=_("`wait` succeeds once the service is ready."))


@exercise("fill", "finished_dag")
def read_the_body(dag: DAG) -> None:
    """`response_check` must accept DONE, and nothing else."""
    expect_argument(dag, "wait", "http_conn_id", "vendor")
    expect_argument(dag, "wait", "endpoint", "exports/e1")
    _expect_success_after(Trial(_ends(12), dag, world=_export(12), connections=_CONNECTIONS, until="2h"), 12)
    trial = Trial(_ends(2, "FAILED"), dag, world=_export(2, "FAILED"), connections=_CONNECTIONS, until="10m")
    trial.expect(
        trial["wait"].state != "success",
        wanted=_("A failed export does not count as a success."),
        cause=_("Your function answers true for `FAILED` too."),
    )


@exercise("write", "wait_for_export")
def function_sensor(sensor: Any) -> None:
    """A ``@task.sensor`` must give the rows of a finished export, and fail at once with a failed one."""
    with DAG("export") as dag:
        if hasattr(sensor, "override"):
            sensor.override(task_id="wait")("e7")
    require(
        dag.tasks and isinstance(dag.tasks[0], BaseSensorOperator),
        happened=_("`wait_for_export` does not make a sensor."),
        wanted=_("It is a function with `@task.sensor(...)` above it."),
    )
    unit = _("A plain number means seconds.")
    expect_argument(dag, "wait", "poke_interval", 120, {2: unit})
    expect_argument(dag, "wait", "timeout", 3600, {1: unit, 60: unit})
    expect_argument(dag, "wait", "mode", "reschedule", {"poke": _("In poke mode a sensor keeps its slot.")})

    def simulated(minutes: int, status: str) -> Trial:
        world = _export(minutes, status, "e7", World().http("*", status=404, method="*"))
        return Trial(
            _ends(minutes, status),
            dag,
            world=world,
            connections=_CONNECTIONS,
            until="2h",
            tolerate=["HttpErrorException"],
        )

    trial = simulated(9, "DONE")
    asked = [call.value for call in trial.run.calls(_HOST)]
    _expect_success_after(
        trial,
        9,
        (
            any(call.action == "POST" for call in asked),
            _('The default method of `HttpHook` is POST. Give it `"GET"`.'),
        ),
        (
            any(call.detail != f"{_API}/exports/e7" for call in asked),
            _("Your code asked about another export or address. Build `exports/…` from `job_id`."),
        ),
    )
    trial.expect(
        trial["wait"].return_value == _ROWS,
        happened=_("The task's result was `{value}`.", value=repr(trial["wait"].return_value)[:200]),
        wanted=_("Its result is the `rows` of the vendor's answer."),
        cause=_("A sensor's result is the `xcom_value` of the `PokeReturnValue` that ends the wait."),
    )
    trial = simulated(5, "FAILED")
    wait = trial["wait"]
    trial.expect(
        wait.state == "failed" and 5 * 60 <= (wait.ended_at or 0) <= 7 * 60 + SLACK,
        wanted=_("The task fails at the first poke that finds the export failed."),
        cause=first_cause(
            (wait.error == "AirflowSensorTimeout", _("A false answer only means “not yet”. Raise an error."))
        ),
    )


class _AwaitExport(BaseOperator):
    """Defers to the learner's trigger, and returns its event."""

    def __init__(self, *, module: ModuleType, interval: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self._make_trigger = partial(module.ExportTrigger, "e1", poll_interval=interval)

    def execute(self, context: Context) -> None:
        self.defer(trigger=self._make_trigger(), method_name="ended", timeout=timedelta(minutes=40))

    def ended(self, context: Context, event: Any) -> Any:
        return event


def _awaited(module: ModuleType, situation: str, world: World, interval: int = 120) -> Trial:
    with DAG("export") as dag:
        _AwaitExport(task_id="wait", module=module, interval=interval)
    tolerate = (*TRIGGER_ERRORS, *_NO_ANSWER, "HTTPStatusError")
    return Trial(situation, dag, world=world, connections=_CONNECTIONS, tolerate=tolerate)


def _errors_of(trial: Trial) -> list[str]:
    return [event.value.name for event in trial["wait"].events_of(events.ERROR) if event.actor == "triggerer"]


def _expect_event(trial: Trial, module: ModuleType, minutes: int, status: str, interval: int = 120) -> None:
    """The trigger outlives the world's errors, keeps its pace, and fires with the export's dict."""
    wait = trial["wait"]
    for error in _errors_of(trial):
        trial.expect(
            error not in (*_NO_ANSWER, "HTTPStatusError"),
            happened=_("The trigger stopped with `{error}`, which failed the task.", error=error),
            wanted=_("It asks again after an error that may pass."),
            cause=_("Catch `httpx.TransportError`, which covers both refusals and timeouts.")
            if error in _NO_ANSWER
            else _("Catch `httpx.HTTPStatusError`, and go on if its status is 500 or more."),
        )
    expect_sound_trigger(trial, module, ready_at=minutes * 60)
    asked = [call.at for call in trial.run.calls(_HOST)]
    trial.expect(
        wait.state == "success",
        wanted=_("The trigger fires when the export has ended, whatever its status."),
        cause=first_cause(
            (status == "FAILED", _("The loop goes on after `FAILED`, as if only `DONE` ended an export."))
        ),
    )
    trial.expect(
        isinstance(wait.return_value, dict)
        and wait.return_value.get("status") == status
        and (status != "DONE" or wait.return_value.get("rows") == _ROWS),
        happened=_("The event was `{value}`.", value=repr(wait.return_value)[:200]),
        wanted=_("The event is the export's dict, as `fetch` gave it."),
    )
    trial.expect(
        len(asked) <= minutes * 60 / interval + 3,
        happened=_(
            "The trigger made {count} requests in {minutes} minutes.", count=len(asked), minutes=minutes
        ),
        wanted=_("It sleeps for `poll_interval` after each request, even one that went wrong."),
    )
    trial.expect(
        (wait.ended_at or 0) <= minutes * 60 + interval + SLACK,
        wanted=_("The end of the export is noticed at the next look, `poll_interval` later at most."),
    )


@exercise("repair", f"{_MODULE}.py")
def steady_trigger(file: Path) -> None:
    """The trigger must outlive errors that may pass, stop at the others, and fire at every ending."""
    require_portable(file)
    url = f"{_API}/exports/e1"
    with imported(file) as module:
        world = (
            _export(13).slow(_HOST, 3).down(_HOST, at="4m", until="250s").slow(_HOST, 99, at="6m", until="8m")
        )
        situation = _(
            "The service refuses one request, and leaves another unanswered. The export takes 13 minutes."
        )
        _expect_event(_awaited(module, situation, world), module, 13, "DONE")

        world = _export(7).http(url, at="1m", status=500).http(url, at="3m", status=503)
        world.http(url, at="7m", json={"status": "DONE", "rows": _ROWS}).slow(_HOST, 3)
        situation = _("For some minutes the service answers with 500, and then 503.")
        _expect_event(_awaited(module, situation, world), module, 7, "DONE")

        for status in ("FAILED", "CANCELLED"):
            trial = _awaited(module, _ends(7, status), _export(7, status), interval=300)
            _expect_event(trial, module, 7, status, interval=300)

        for code in (401, 404):
            situation = _("The service answers every request with {status}.", status=code)
            trial = _awaited(module, situation, World().http(url, status=code))
            trial.expect(
                _errors_of(trial) and (trial["wait"].ended_at or 0) <= SLACK,
                wanted=_("The trigger raises the error at once."),
                cause=first_cause(
                    (
                        len(trial.run.calls(_HOST)) > 1,
                        _("Asking again only hides this error. Raise it for any status below 500."),
                    )
                ),
            )


def _trigger_module(old: str = "", new: str = "") -> dict[str, ModuleType]:
    """The lesson's own solution of the trigger, with `old` changed to `new`."""
    code = next(s.body for s in lesson_named("10").sections if s.key == "solution: steady_trigger")
    module = ModuleType(_MODULE)
    with airflow_imports():
        exec(code.partition("\n")[2].replace(old, new), vars(module))
    return {_MODULE: module}


@exercise("write", f"test_{_MODULE}.py")
def trigger_tests(file: Path) -> None:
    """The tests must pass on a correct trigger, and catch each of four faulty ones."""
    require_portable(file)
    for name, failure in failures_in(file, _trigger_module()).items():
        require(
            not failure,
            happened=_("`{test}` fails on a correct trigger: {failure}", test=name, failure=failure),
            wanted=_("Every test passes on a correct trigger."),
        )
    no_answer = 'self.log.warning("No answer: %r", error)'
    faults = (
        ('!= "RUNNING"', '== "DONE"', _("Your tests pass on a trigger that goes on waiting after `FAILED`.")),
        (no_answer, "raise", _("Your tests pass on a trigger that stops at an outage.")),
        (
            "TriggerEvent(job)",
            'TriggerEvent(job | {"status": "DONE"})',
            _("Your tests pass on a trigger that reports a failed export as `DONE`."),
        ),
        (
            no_answer,
            'job = {"status": "UNKNOWN"}; break',
            _("Your tests pass on a trigger that fires at an outage."),
        ),
    )
    for old, new, happened in faults:
        require(
            any(failures_in(file, _trigger_module(old, new)).values()),
            happened=happened,
            wanted=_(
                "Some test fails on it. A test has its own name that begins with `test_`, and an `assert`."
            ),
        )


def _night(*exports: tuple[int, int, str]) -> World:
    """Each export is the minute from which a POST gives its id, the minute at which it ends, and how."""
    world = World()
    for number, (start, end, status) in enumerate(exports, 1):
        world.http(f"{_API}/exports", at=start * 60, json={"id": f"e{number}"}, method="POST")
        _export(end, status, f"e{number}", world)
    return world


def _expect_exports(situation: str, file: Path, world: World, count: int, wanted: str) -> None:
    trial = Trial(
        situation, file, world=world, connections=_CONNECTIONS, tolerate=[*_NO_ANSWER, "HTTPStatusError"]
    )
    started = len(trial.run.calls(_HOST, "POST"))
    trial.expect(
        started == count,
        happened=_("The task started {count} exports.", count=started) if started > 1 else None,
        wanted=wanted,
        cause=first_cause(
            (
                started > count,
                _("The retry did not find the id. `set` it in the state store before you defer."),
            ),
            (0 < started < count, _("The retry found the failed export's id. `delete` it before you raise.")),
        ),
    )
    trial.expect(
        trial["export"].state == "success" and trial["export"].return_value == _ROWS,
        wanted=_("The task succeeds, and returns the number of rows."),
    )


@exercise("repair", "vendor_dag.py")
def remember_the_job(file: Path) -> None:
    """A retry must go back to a running export, and replace a failed one."""
    require_portable(file)
    same = _("A retry waits for the export that is under way.")
    world = _night((0, 30, "DONE"), (20, 55, "DONE"), (45, 80, "DONE"))
    _expect_exports(_ends(30), file, world, 1, same)

    world = _night((0, 8, "DONE"), (2, 15, "DONE")).http(f"{_API}/exports/e1", at="2m", status=401)
    world.http(f"{_API}/exports/e1", at="4m", json={"status": "DONE", "rows": _ROWS})
    _expect_exports(_("For two minutes the service turns the password down."), file, world, 1, same)

    try:
        world = _night((0, 3, "FAILED"), (3, 12, "DONE"))
        _expect_exports(_ends(3, "FAILED"), file, world, 2, _("A retry replaces a failed export."))
    except Miss:  # this night needs a trigger that fires at a failure
        require(
            judge(steady_trigger, "", {}).status == "passed",
            happened=_("Your trigger does not pass exercise 4 yet."),
            wanted=_("This exercise uses that trigger, so repair it first."),
        )
        raise

    world = _night((0, 6, "DONE"), (2, 6, "DONE")).clear("export", at="3m")
    trial = Trial(_("Someone clears the task at minute 3."), file, world=world, connections=_CONNECTIONS)
    trial.expect(
        len(trial.run.calls(_HOST, "POST")) == 2,
        happened=_("The task went back to the old export."),
        wanted=_("A cleared task starts a new export, and so does the next run."),
        cause=_("The id is kept in a place that outlives the task instance. Use `task_state_store`."),
    )
