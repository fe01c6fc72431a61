"""A subclass of a stock class can override what Airflow's has, and use any name that it leaves free."""

import datetime as dt

import pytest

from deferlab import DAG, BaseOperator, EmptyOperator, World, simulate
from deferlab.sdk.definitions import timezone
from deferlab.standard.dag_runs import TriggerDagRunOperator
from deferlab.standard.external import ExternalTaskSensor
from deferlab.standard.files import FileSensor
from deferlab.standard.http.sensor import HttpSensor
from deferlab.standard.python import PythonOperator, PythonSensor
from deferlab.standard.stand_ins import StandInSensor
from deferlab.standard.temporal import (
    DateTimeSensor,
    DateTimeSensorAsync,
    DateTimeTrigger,
    TimeDeltaSensor,
    TimeSensor,
    WaitSensor,
)
from deferlab.standard.workflow_trigger import WorkflowTrigger

HOUR = dt.timedelta(hours=1)
ONE, TWO = (dt.datetime(2026, 1, 1, hour, tzinfo=dt.UTC) for hour in (1, 2))
WATCHES = {"external_dag_id": "d", "external_task_id": "up", "timeout": 600}
each_version = pytest.mark.parametrize("airflow", ["3.4", "2.11"])


def run_of(kind, body=None, airflow="3.4", world=None, **arguments):
    with DAG("d") as dag:
        EmptyOperator(task_id="up")
        type("Mine", (kind,), body or {})(task_id="t", **arguments)
    return simulate(dag, airflow=airflow, world=world)


@each_version
@pytest.mark.parametrize("deferrable", [False, True])
@pytest.mark.parametrize(
    "body",
    [
        {"_get_dttm_filter": lambda self, context: [ONE]},
        {"_handle_execution_date_fn": lambda self, context: ONE},
    ],
)
def test_an_override_chooses_the_run_to_watch(body, deferrable, airflow):
    arguments = {"deferrable": deferrable, "execution_date_fn": lambda date: date, "execution_timeout": HOUR}
    assert run_of(ExternalTaskSensor, {}, airflow, **WATCHES, **arguments)["t"].state == "success"
    assert run_of(ExternalTaskSensor, body, airflow, **WATCHES, **arguments)["t"].state == "failed"


@pytest.mark.parametrize(
    "body",
    [{"_get_logical_date": lambda self, context: ONE}, {"_poke_af3": lambda self, context, dates: False}],
)
def test_methods_of_the_providers_class_are_not_called_on_2_11(body):
    states = [run_of(ExternalTaskSensor, body, airflow, **WATCHES)["t"].state for airflow in ("3.4", "2.11")]
    assert states == ["failed", "success"]


@pytest.mark.parametrize("method", ["get_count", "_check_for_existence"])
def test_an_override_that_needs_a_database_is_refused_where_it_would_be_called(method):
    body = {method: lambda self, *args: 0}
    arguments = {**WATCHES, "check_existence": True}
    assert run_of(ExternalTaskSensor, body, "3.4", **arguments)["t"].state == "success"
    run = run_of(ExternalTaskSensor, body, "2.11", **arguments)
    assert run["t"].state == "failed"
    assert any(f"ExternalTaskSensor.{method}" in str(note.message) for note in run.notes)


@pytest.mark.parametrize(("airflow", "poll_interval"), [("3.4", 60), ("2.11", 2)])
def test_external_sensor_has_airflows_attributes(airflow, poll_interval):
    def poke(self, context):
        return (self.external_task_id, self.poll_interval) == ("t_2026-01-01", poll_interval)

    arguments = WATCHES | {"external_task_id": "t_{{ ds }}"}
    assert run_of(ExternalTaskSensor, {"poke": poke}, airflow, **arguments)["t"].state == "success"


@pytest.mark.parametrize(
    ("kind", "body", "arguments"),
    [
        (DateTimeSensor, {"_moment": TWO}, {"target_time": ONE}),
        (DateTimeSensorAsync, {"_moment": TWO}, {"target_time": ONE, "trigger_kwargs": {}}),
        (TimeDeltaSensor, {"_derive_base_time": lambda self, context: ONE}, {"delta": HOUR}),
        (TimeDeltaSensor, {"_resolve_delta": lambda self: 2 * HOUR}, {"delta": HOUR}),
        (WaitSensor, {"_resolve_time_to_wait": lambda self: 2 * HOUR}, {"time_to_wait": HOUR}),
        (
            TimeSensor,
            {"pre_execute": lambda self, context: setattr(self, "target_datetime", TWO)},
            {"target_time": dt.time(1)},
        ),
    ],
)
def test_an_override_chooses_the_time(kind, body, arguments):
    assert round(run_of(kind, body, **arguments)["t"].ended_at / 3600) == 2


def test_execute_callable_can_be_overridden():
    body = {"execute_callable": lambda self: self.op_kwargs}
    task = run_of(PythonOperator, body, python_callable=lambda ds: ds)["t"]
    assert task.return_value == {"ds": "2026-01-01"}


@pytest.mark.parametrize(
    ("kind", "arguments"),
    [
        (DateTimeSensor, {"target_time": ONE}),
        (TimeDeltaSensor, {"delta": HOUR, "deferrable": True}),
        (TimeSensor, {"target_time": dt.time(1)}),
        (FileSensor, {"filepath": "/in.csv", "deferrable": True}),
        (ExternalTaskSensor, WATCHES),
        (PythonSensor, {"python_callable": lambda: True}),
        (TriggerDagRunOperator, {"trigger_dag_id": "other"}),
        (StandInSensor, {}),
        (HttpSensor, {"endpoint": "/"}),
    ],
)
def test_likely_names_are_free(kind, arguments):
    names = "moment status _call _dates _folder _trigger _today _path _service _watcher _stand_in _ready_at"

    def __init__(self, **kwargs):
        kind.__init__(self, **kwargs)
        for name in names.split():
            setattr(self, name, 1)

    world = World().file_arrives("/in.csv", at="1h")
    assert run_of(kind, {"__init__": __init__}, world=world, **arguments)["t"].state == "success"


def test_file_sensor_looks_at_the_path_that_a_subclass_sets():
    body = {"pre_execute": lambda self, context: setattr(self, "path", "/in.csv")}
    world = World().file_arrives("/in.csv", at="1h")
    assert run_of(FileSensor, body, world=world, filepath="/other.csv")["t"].state == "success"


@pytest.mark.parametrize(("airflow", "state"), [("3.4", "success"), ("2.11", "failed")])
def test_fs_conn_id_is_a_template_on_3_4(airflow, state, monkeypatch):
    monkeypatch.setenv("AIRFLOW_CONN_DROP", '{"extra": {"path": "/drop"}}')
    world = World().file_arrives("/drop/in.csv", at="1m")
    run = run_of(FileSensor, {}, airflow, world, filepath="in.csv", fs_conn_id="{{ 'drop' }}", timeout=600)
    assert run["t"].state == state


@pytest.mark.parametrize(("airflow", "codes"), [("3.4", ["airflow-2-spelling"]), ("2.11", [])])
def test_a_triggers_moment_can_be_set_as_in_airflow_2(airflow, codes):
    def execute(self, context):
        trigger = DateTimeTrigger(timezone.utcnow())
        trigger.moment += HOUR
        self.defer(trigger=trigger, method_name="done")

    run = run_of(BaseOperator, {"execute": execute, "done": lambda self, context, event: None}, airflow)
    assert (round(run["t"].ended_at / 3600), [note.code for note in run.notes]) == (1, codes)


def test_workflow_trigger_finds_a_run_by_its_id():
    def execute(self, context):
        trigger = WorkflowTrigger(
            "d", [context["run_id"]], external_task_ids=["up"], failed_states=["success"]
        )
        self.defer(trigger=trigger, method_name="done", timeout=HOUR)

    def done(self, context, event):
        assert event == {"status": "failed"}

    assert run_of(BaseOperator, {"execute": execute, "done": done})["t"].state == "success"
