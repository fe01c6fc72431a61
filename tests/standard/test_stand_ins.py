from datetime import timedelta

import pytest

from deferlab import DAG, World, airflow_imports, simulate, task

with airflow_imports():
    from airflow.providers.amazon.aws.sensors.s3 import S3KeySensor
    from airflow.providers.cncf.kubernetes.operators.pod import KubernetesPodOperator
    from airflow.providers.common.sql.operators.sql import SQLExecuteQueryOperator
    from airflow.providers.google.cloud.operators import bigquery
    from airflow.providers.http.sensors.http import HttpSensor
    from airflow.providers.sftp.sensors.sftp import SFTPSensor
    from astronomer.providers.amazon.aws.sensors.s3 import S3KeySensorAsync
    from astronomer.providers.core.sensors.filesystem import FileSensorAsync

    BigQueryInsertJobOperator = bigquery.BigQueryInsertJobOperator

HOUR = World().takes("t", "1h")


def run_one(kind, world=None, **arguments):
    with DAG("d") as dag:
        kind(task_id="t", **arguments)
    return simulate(dag, world=world)


@pytest.mark.parametrize(
    ("kind", "arguments", "launches", "slot_minutes"),
    [
        (S3KeySensor, {"bucket_key": "k", "poke_interval": 600}, 1, 60),
        (S3KeySensor, {"bucket_key": "k", "mode": "reschedule", "poke_interval": 600}, 7, 0),
        (S3KeySensor, {"bucket_key": "k", "deferrable": True}, 2, 0),
        (S3KeySensorAsync, {"bucket_key": "k"}, 2, 0),
        (HttpSensor, {"endpoint": "up", "deferrable": True}, 2, 0),
        (HttpSensor, {"endpoint": "up", "deferrable": True, "response_check": bool}, 1, 60),
        (KubernetesPodOperator, {"image": "x", "startup_timeout_seconds": 5}, 1, 60),
        (KubernetesPodOperator, {"deferrable": True, "poll_interval": 2}, 2, 0),
    ],
)
def test_a_stand_in_waits_for_the_given_time_in_its_own_way(kind, arguments, launches, slot_minutes):
    done = run_one(kind, HOUR, **arguments)["t"]
    assert (done.state, done.ended_at // 60, done.assumed) == ("success", 60, True)
    assert (done.launches, done.slot_seconds // 60) == (launches, slot_minutes)
    assert "--takes t=" in str(done.notes)


@pytest.mark.parametrize(
    ("kind", "arguments", "error"),
    [
        (S3KeySensor, {"bucket_key": "k", "timeout": 600}, "AirflowSensorTimeout"),
        (S3KeySensor, {"bucket_key": "k", "timeout": 600, "deferrable": True}, "AirflowSensorTimeout"),
        (KubernetesPodOperator, {"execution_timeout": timedelta(minutes=10)}, "AirflowTaskTimeout"),
    ],
)
def test_it_times_out_on_a_given_time_but_never_on_the_default(kind, arguments, error):
    assert run_one(kind, HOUR, **arguments)["t"].error == error
    by_default = run_one(kind, **arguments)["t"]
    assert (by_default.state, by_default.assumed) == ("success", True)
    assert by_default.ended_at > 60


@pytest.mark.parametrize(
    ("base", "arguments"),
    [
        (S3KeySensor, {"bucket_key": "k"}),
        (KubernetesPodOperator, {}),
        (SFTPSensor, {"path": "/in", "timeout": 1}),
        (SQLExecuteQueryOperator, {"sql": "select 1"}),
        (BigQueryInsertJobOperator, {"configuration": {}}),
    ],
)
def test_a_subclass_keeps_its_arguments_and_the_mark(base, arguments):
    class Own(base):
        def __init__(self, region, **kwargs):
            super().__init__(**kwargs)
            self.region = region

        def pre_execute(self, context):
            print(self.region)

    done = run_one(Own, region="eu", **arguments)["t"]
    assert (done.stdout, done.assumed) == (["eu"], True)


def test_a_subclass_that_needs_the_real_operator_is_stopped():
    class Own(KubernetesPodOperator):
        def execute(self, context):
            return self.hook.get_pod("k")

    assert "needs Own.hook" in run_one(Own)["t"].failure.message


def test_a_result_given_to_a_stand_in_is_waited_for():
    with DAG("d") as dag:
        name = task(lambda: "k", task_id="name")()
        sensor = S3KeySensor(task_id="t", bucket_key=name)
        task.docker(lambda key: 1 / 0, task_id="box", image="x")(name)
    assert sensor.upstream_task_ids == dag.get_task("box").upstream_task_ids == {"name"}
    assert [done.assumed for done in simulate(dag)] == [False, True, True]


def test_the_async_twin_of_a_modelled_sensor_is_that_sensor():
    done = run_one(FileSensorAsync, World().file_arrives("/in/a", "1h"), filepath="/in/a")["t"]
    assert ("deferred" in done.states, done.ended_at // 60, done.assumed) == (True, 60, False)


def test_http_sensor_meets_outages_and_is_counted():
    world = World().down("http", until="150s").slow("http", 30, at="150s").file_arrives("up", "5m", on="http")
    assert run_one(HttpSensor, world, endpoint="up")["t"].error == "ConnectionError"
    run = run_one(HttpSensor, world, endpoint="up", silent_fail=True)
    assert [call.value.action for call in run.calls("http")] == ["refused"] * 3 + ["exists"] * 2
    assert run["t"].state == "success"


def test_a_virtualenv_function_runs_here_without_its_module():
    def needs_a_library():
        import no_such_library  # noqa: F401

    with DAG("d") as dag:
        task.virtualenv(lambda n: n + 1, task_id="adds", requirements=["x"])(1)
        task.external_python(lambda: HOUR, task_id="global", python="/no/python")()
        task.virtualenv(needs_a_library)()
    assert [(done.return_value, done.error, done.assumed) for done in simulate(dag)] == [
        (2, None, True),
        (None, "NameError", True),
        (None, None, True),
    ]
