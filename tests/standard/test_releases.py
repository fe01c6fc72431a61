"""Where Airflow 2.11's own stock classes differ from the standard provider's, in a file and in a cell."""

import datetime as dt

import pytest

from deferlab import DAG, EmptyOperator, load, simulate
from deferlab.sdk import runtime
from deferlab.sdk.releases import release_named
from deferlab.standard.branching import SkipMixin
from deferlab.standard.calendar import BranchDateTimeOperator, BranchDayOfWeekOperator, DayOfWeekSensor
from deferlab.standard.dag_runs import TriggerDagRunOperator
from deferlab.standard.external import ExternalTaskSensor
from deferlab.standard.files import FileSensor
from deferlab.standard.temporal import TimeDeltaSensor, TimeDeltaSensorAsync, TimeSensor, TimeSensorAsync

HOUR = dt.timedelta(hours=1)
TIME_SENSORS = [(TimeDeltaSensor, {"delta": HOUR}), (TimeSensor, {"target_time": dt.time(1)})]


@pytest.fixture(params=["file", "cell"])
def alone(request):
    """Run one task. In a file the release is known as it is built, and in a cell it is not."""

    def run(kind, airflow, dag=None, **arguments):
        parsing = runtime.Parsing(release_named(airflow)) if request.param == "file" else None
        token = runtime.PARSING.set(parsing)
        try:
            with DAG("d", **dag or {}) as built:
                kind(task_id="t", **arguments)
        finally:
            runtime.PARSING.reset(token)
        return simulate(built, airflow=airflow)

    return run


def codes(run):
    return [note.code for note in run.notes]


@pytest.mark.parametrize(("kind", "arguments"), TIME_SENSORS)
@pytest.mark.parametrize("dag", [{}, {"default_args": {"deferrable": True}}])
def test_an_argument_that_2_11_refuses_works_and_is_noted(alone, kind, arguments, dag):
    old, new = (alone(kind, airflow, dag, deferrable=True, **arguments) for airflow in ("2.11", "3.4"))
    assert "deferred" in old["t"].states
    assert [(note.kind, note.code) for note in old.notes] == [("leniency", "airflow-3-argument")]
    assert f"{kind.__name__} refuses deferrable" in str(old.notes[0].message)
    assert new.notes == ()


def test_so_do_those_of_trigger_dag_run(alone):
    assert "airflow-3-argument" in codes(alone(TriggerDagRunOperator, "2.11", trigger_dag_id="x", note="n"))
    assert "airflow-3-argument" not in codes(alone(TriggerDagRunOperator, "2.11", trigger_dag_id="x"))


def test_a_file_is_noted_even_if_the_task_never_runs(tmp_path):
    (tmp_path / "dag.py").write_text(
        "from airflow import DAG\nfrom airflow.sensors.time_delta import TimeDeltaSensor\n"
        "with DAG('d'):\n    TimeDeltaSensor(task_id='t', delta=1, deferrable=False)\n"
    )
    [dag] = load(tmp_path / "dag.py", airflow="2.11")
    assert [(note.code, note.location.line) for note in dag.notes] == [("airflow-3-argument", 4)]


@pytest.mark.parametrize(("kind", "arguments"), TIME_SENSORS)
def test_deferrable_in_default_args_reaches_only_3_4(alone, kind, arguments):
    dag = {"default_args": {"deferrable": True}}
    old, new = (alone(kind, airflow, dag, **arguments) for airflow in ("2.11", "3.4"))
    assert (old["t"].state, codes(old)) == ("success", ["default-args-ignored"])
    assert "deferred" not in old["t"].states
    assert "deferred" in new["t"].states


@pytest.mark.parametrize(
    ("kind", "arguments"),
    [(TimeDeltaSensorAsync, {"delta": HOUR}), (TimeSensorAsync, {"target_time": dt.time(1)})],
)
def test_the_async_classes_defer_on_2_11_with_no_note(alone, kind, arguments):
    run = alone(kind, "2.11", end_from_trigger=True, **arguments)
    assert "deferred" in run["t"].states
    assert run.notes == ()


@pytest.mark.parametrize(
    ("kind", "arguments"),
    [
        (TimeSensor, {"target_time": dt.time(6, tzinfo=dt.UTC)}),
        (TimeSensor, {"target_time": dt.time(23, 59, 30), "poke_interval": 3600}),
        (TimeDeltaSensor, {"delta": 30}),
        (TimeDeltaSensor, {"delta": "{{ 30 }}"}),
    ],
)
def test_what_only_3_4_can_wait_for(alone, kind, arguments):
    assert alone(kind, "3.4", **arguments)["t"].state == "success"
    assert alone(kind, "2.11", **arguments)["t"].state == "failed"


def test_time_sensor_async_takes_the_machines_date_on_2_11(alone):
    behind = dt.timezone(-5 * HOUR)  # where it is 19:00 of the day before
    dag = {"start_date": dt.datetime(2025, 1, 1, tzinfo=behind), "schedule": None}
    ends = [alone(TimeSensorAsync, v, dag, target_time=dt.time(20))["t"].ended_at for v in ("3.4", "2.11")]
    assert [round(end / 3600) for end in ends] == [1, 25]


@pytest.mark.parametrize(
    ("airflow", "arguments", "pokes"),
    [("3.4", {}, 21), ("2.11", {}, 3), ("3.4", {"poke_interval": 50}, 3), ("2.11", {"poke_interval": 25}, 5)],
)
def test_poll_interval_sets_the_pokes_only_on_3_4(alone, airflow, arguments, pokes):
    run = alone(ExternalTaskSensor, airflow, external_dag_id="up", poll_interval=5, timeout=100, **arguments)
    assert len(run["t"].pokes) == pokes


def test_polling_for_a_dag_that_is_not_given_meets_no_limit(alone):
    run = alone(ExternalTaskSensor, "2.11", external_dag_id="up", deferrable=True)
    assert run["t"].state == "deferred"
    assert "task_steps" not in codes(run)


@pytest.mark.parametrize(("airflow", "minute"), [("3.4", 10), ("2.11", 2)])
def test_a_deferred_external_sensor_on_2_11_polls_by_poll_interval(airflow, minute):
    with DAG("d") as dag:
        TimeDeltaSensorAsync(task_id="up", delta=dt.timedelta(minutes=2))
        ExternalTaskSensor(
            task_id="t", external_dag_id="d", external_task_id="up", deferrable=True, poke_interval=600
        )
    assert round(simulate(dag, airflow=airflow)["t"].ended_at / 60) == minute


@pytest.mark.parametrize(
    ("kind", "arguments"),
    [
        (DayOfWeekSensor, {"week_day": "Thursday", "use_task_execution_day": True}),
        (BranchDayOfWeekOperator, {"week_day": "Thursday", "use_task_execution_day": True}),
        (
            BranchDateTimeOperator,
            {"target_lower": dt.time(1), "target_upper": None, "use_task_execution_date": True},
        ),
    ],
)
def test_old_names_for_use_task_logical_date(alone, kind, arguments):
    if kind is not DayOfWeekSensor:
        arguments = arguments | {"follow_task_ids_if_true": [], "follow_task_ids_if_false": []}
    old, new = (alone(kind, airflow, **arguments) for airflow in ("2.11", "3.4"))
    assert old.dags[0].get_task("t").use_task_logical_date
    assert (old["t"].state, codes(old), codes(new)) == ("success", [], ["airflow-2-spelling"])


@pytest.mark.parametrize("bases", [(FileSensor,), (SkipMixin, FileSensor), (FileSensor, SkipMixin)])
@pytest.mark.parametrize(("airflow", "noted"), [("2.11", []), ("3.4", ["airflow-2-spelling"])])
def test_a_stock_sensor_skips_as_in_airflow_2(bases, airflow, noted):
    class Skips(*bases):
        def poke(self, context):
            self.skip(context["dag_run"], context["logical_date"], self.downstream_list)
            return True

    with DAG("d") as dag:
        Skips(task_id="t", filepath="/x") >> EmptyOperator(task_id="next")
    run = simulate(dag, airflow=airflow)
    assert (run["t"].state, run["next"].state, codes(run)) == ("success", "skipped", noted)
