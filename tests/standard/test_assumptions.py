"""A task's code is replaced when it is given a duration, or with `assume` when it reaches the unscripted."""

import pytest

from deferlab import DeferlabError, World, check, simulate

HEAD = """import asyncio, os, socket, subprocess
from dataclasses import dataclass
from datetime import datetime, timedelta
import acme_sdk
from airflow.providers.postgres.hooks.postgres import PostgresHook
from airflow.providers.standard.operators.bash import BashOperator
from airflow.providers.standard.operators.empty import EmptyOperator
from airflow.providers.standard.sensors.external_task import ExternalTaskSensor
from airflow.providers.standard.sensors.filesystem import FileSensor
from airflow.providers.standard.sensors.python import PythonSensor
from airflow.sdk import DAG, BaseOperator, Variable, task
from airflow.triggers.base import BaseTrigger, TriggerEvent

class Poll(BaseTrigger):
    def serialize(self):
        return "night.Poll", {}
    async def run(self):
        yield TriggerEvent(await acme_sdk.poll())

class Job(BaseOperator):
    def execute(self, context):
        self.defer(trigger=Poll(), method_name="done")
    def done(self, context, event):
        assert event["status"] == "ok"

@dataclass
class Keys:
    public: str

with DAG("night", schedule="@daily", start_date=datetime(2025, 1, 1)):
"""


@pytest.fixture
def run(tmp_path):
    def call(body, **options):
        path = tmp_path / "night.py"
        path.write_text(HEAD + "".join(f"    {line}\n" for line in body.splitlines()))
        return simulate(path, **options)

    return call


@pytest.mark.parametrize(
    ("body", "waits_in"),
    [
        ("task(lambda: 1 / 0, task_id='t')()", "running"),
        ("BashOperator(task_id='t', bash_command='exit 1')", "running"),
        ("EmptyOperator(task_id='t')", "running"),
        ("PythonSensor(task_id='t', python_callable=bool)", "running"),
        ("PythonSensor(task_id='t', python_callable=bool, mode='reschedule')", "up_for_reschedule"),
        ("FileSensor(task_id='t', filepath='/never', deferrable=True)", "deferred"),
        ("Job(task_id='t')", "deferred"),
    ],
)
def test_any_task_takes_the_time_that_it_is_given(body, waits_in, run):
    task = run(body, world=World().takes("t", "2h"))["t"]
    assert (task.state, task.assumed, task.state_at(3630)) == ("success", True, waits_in)
    assert 7200 <= task.ended_at < 7270


@pytest.mark.parametrize(
    ("body", "error"),
    [
        ("PythonSensor(task_id='t', python_callable=bool, timeout=3600)", "AirflowSensorTimeout"),
        ("task(lambda: 1, task_id='t', execution_timeout=timedelta(hours=1))()", "AirflowTaskTimeout"),
    ],
)
def test_its_timeouts_still_apply(body, error, run):
    assert run(body, world=World().takes("t", "2h"))["t"].error == error


@pytest.mark.parametrize("name", ["night.t", "*", "EmptyOperator"])
def test_the_ways_to_name_it(name, run):
    assert run("EmptyOperator(task_id='t')", world=World().takes(name, "1h"))["t"].ended_at // 60 == 60


def test_a_name_that_matches_nothing_is_an_error(run):
    with pytest.raises(DeferlabError, match=r"'laod'.*nearest are: load"):
        run("EmptyOperator(task_id='load')", world=World().takes("laod", "1h"))


@pytest.mark.parametrize(
    "code",
    [
        "acme_sdk.load()",
        "__import__('tensorflow_acme').fit()",
        "PostgresHook().get_records('select 1')",
        "Variable.get('bucket').upper()",
        "os.environ['ACME_REGION']",
        "subprocess.run(['true'])",
    ],
)
@pytest.mark.parametrize(
    "body", ["task(lambda: {}, task_id='t')()", "PythonSensor(task_id='t', python_callable=lambda: {})"]
)
def test_what_is_unscripted_is_assumed_only_on_request(body, code, run):
    assumed = run(body.format(code), assume=True)["t"]
    assert (assumed.state, assumed.assumed) == ("success", True)
    assert run(body.format(code))["t"].state == "failed"


def test_a_real_mistake_fails_all_the_same(run):
    assert run("task(lambda: {}['key'], task_id='t')()", assume=True)["t"].error == "KeyError"


def test_a_trigger_that_reaches_the_unscripted_waits_in_the_triggerer(run):
    task = run("Job(task_id='t')", assume=True)["t"]
    assert (task.state, task.assumed, task.state_at(30)) == ("success", True, "deferred")


def test_what_needs_a_stand_ins_result_is_assumed_too(run):
    body = """rows = task(lambda: acme_sdk.rows(), task_id='rows')()
task(lambda rows: rows[0]['id'] + 1, task_id='uses')(rows)
task(lambda row: print(row), task_id='each').expand(row=rows)
rows >> task(lambda: 1, task_id='after')()"""
    result = run(body, assume=True)
    assert result.state == "success"
    assert [name for name in ("rows", "uses", "after") if result[name].assumed] == ["rows", "uses"]
    assert len(result.runs[0].instances_of("each")) == 1


def test_a_branch_that_is_assumed_skips_nothing_and_says_so(run):
    body = "task.branch(lambda: acme_sdk.pick(), task_id='t')() >> [EmptyOperator(task_id=n) for n in 'ab']"
    result = run(body, assume=True)
    assert [task.state for task in result.tasks] == ["success"] * 3
    assert "skips none" in str(result)


def test_a_class_in_an_xcom_needs_a_setting_of_the_deployment(run):
    body = "task(lambda keys: keys.public, task_id='t')(task(lambda: Keys('k'), task_id='make')())"
    assert run(body)["t"].error == "ImportError"
    assert "allowed_deserialization_classes" in str(run(body, assume=True)["t"].notes)


@pytest.mark.parametrize("how", ["mode='reschedule'", "deferrable=True", "check_existence=True"])
@pytest.mark.parametrize("release", ["3.4", "2.11"])
def test_a_dag_that_was_not_given_is_assumed_unless_its_name_is_a_slip(how, release, run):
    body = f"ExternalTaskSensor(task_id='t', external_dag_id='{{}}', timeout=3600, {how})"
    options = {"airflow": release, "until": "2h"}
    task = run(body.format("elsewhere"), assume=True, **options)["t"]
    assert (task.state, task.assumed) == ("success", True)
    assert run(body.format("nigt"), assume=True, **options)["t"].state != "success"
    assert run(body.format("elsewhere"), **options)["t"].state != "success"


def test_a_pool_that_was_not_given_is_assumed_to_exist(run):
    body = "task(lambda: 1, task_id='t', pool='db')()"
    assumed = run(body, assume=True)
    assert (assumed.state, "no limit: db." in str(assumed)) == ("success", True)
    assert run(body)["t"].state == run(body, assume=True, pools={"db": 0})["t"].state == "scheduled"


def test_the_guessed_length_of_a_job_does_not_time_out_a_sensor(run):
    body = """from airflow.providers.google.cloud.operators.bigquery import BigQueryInsertJobOperator
BigQueryInsertJobOperator(task_id='job', configuration={})
ExternalTaskSensor(task_id='t', external_dag_id='night', external_task_id='job', timeout=3600)"""
    assert run(body, assume=True).state == "success"
    assert run(body, assume=True, world=World().job(takes="2h"))["t"].error == "AirflowSensorTimeout"


@pytest.mark.parametrize(
    ("schedule", "makes", "options", "state"),
    [
        ("'@daily'", "EmptyOperator(task_id='load_' + Variable.get('table'))", "", "success"),
        ("'@daily'", "if Variable.get('env') == 'prod': EmptyOperator(task_id='load_a')", "", "success"),
        (
            "Variable.get('cron')",
            "EmptyOperator(task_id='load_a')",
            "execution_delta=timedelta(1)",
            "success",
        ),
        (
            "'@daily'",
            "EmptyOperator(task_id='load_a')",
            "execution_delta=timedelta(Variable.get('n'))",
            "success",
        ),
        ("'@daily'", "EmptyOperator(task_id='load_b')", "", "failed"),
    ],
)
def test_a_sensor_does_not_fail_on_a_guess_about_the_other_dag(
    schedule, makes, options, state, run, tmp_path
):
    watches = "external_dag_id='up', external_task_id='load_a'"
    body = f"""ExternalTaskSensor(task_id='t', {watches}, timeout=600, {options})
with DAG('up', schedule={schedule}, start_date=datetime(2025, 1, 1)):
    {makes}"""
    task = run(body, assume=True)["t"]
    assert (task.state, task.assumed) == (state, state == "success")
    assert bool(check(tmp_path / "night.py").errors) == (state == "failed")
