"""What each setting does, to a DAG in a file and to one that a cell has built already."""

from datetime import UTC, datetime, timedelta

import pytest

from deferlab import World, airflow_imports, load, simulate

HEAD = """
from datetime import datetime, time, timedelta
from airflow.sdk import DAG, BaseSensorOperator, conf, task
from airflow.providers.standard.operators.bash import BashOperator
from airflow.providers.standard.operators.empty import EmptyOperator
from airflow.providers.standard.sensors.date_time import DateTimeSensor
from airflow.providers.standard.sensors.filesystem import FileSensor
from airflow.providers.standard.sensors.time_delta import TimeDeltaSensor, WaitSensor
from airflow.providers.standard.triggers.temporal import TimeDeltaTrigger
HOUR = timedelta(hours=1)
"""
DEFERS = {"operators.default_deferrable": True}


@pytest.fixture(params=["file", "cell", "loaded"])
def source_of(request, tmp_path):
    def build(code):
        path = tmp_path / "d.py"
        path.write_text(HEAD + code)
        if request.param == "file":
            return path
        if request.param == "loaded":  # under other settings than it will run with
            other = {"core.default_task_retries": 9, "core.max_active_tasks_per_dag": 9}
            return load(path, config=other | {"core.default_timezone": "America/Lima"})
        namespace = {"__name__": "__main__"}
        with airflow_imports():
            exec(compile(HEAD + code, str(path), "exec"), namespace)
        return namespace["dag"]

    return build


def deferred(run):
    return {task.task_id for task in run if "deferred" in task.states}


def test_default_deferrable_reaches_only_those_who_ask(source_of):
    source = source_of("""
class Asks(BaseSensorOperator):
    def __init__(self, deferrable=conf.getboolean("operators", "default_deferrable", fallback=False), **kw):
        super().__init__(**kw)
        self.deferrable = deferrable
    def execute(self, context):
        if self.deferrable:
            self.defer(trigger=TimeDeltaTrigger(HOUR), method_name="done")
    def done(self, context, event):
        pass

class DoesNotAsk(Asks):
    def __init__(self, deferrable=False, **kwargs):
        super().__init__(deferrable=deferrable, **kwargs)

with DAG("d") as dag:
    FileSensor(task_id="file", filepath="/a")
    FileSensor(task_id="at_once", filepath="/a", start_from_trigger=True)
    FileSensor.partial(task_id="mapped").expand(filepath=["/a"])
    TimeDeltaSensor(task_id="delta", delta=HOUR)
    WaitSensor(task_id="wait", time_to_wait=HOUR)
    Asks(task_id="asks")
    DoesNotAsk(task_id="does_not_ask")
    DateTimeSensor(task_id="cannot", target_time="2026-01-01T01:00:00")
    FileSensor(task_id="refuses", filepath="/a", deferrable=False)
    FileSensor(task_id="by_default_args", filepath="/a", default_args={"deferrable": False})
    FileSensor(task_id="afterwards", filepath="/a").deferrable = False
""")
    world = World().file_arrives("/a", at="1h")
    run = simulate(source, world=world, config=DEFERS)
    assert run.state == "success"
    assert deferred(run) == {"file", "at_once", "mapped", "delta", "wait", "asks"}
    assert deferred(simulate(source, world=world)) == {"at_once"}  # the DAG itself has not changed


def test_airflow_2s_own_time_sensors_do_not_ask(source_of):
    source = source_of("""
with DAG("d") as dag:
    TimeDeltaSensor(task_id="delta", delta=HOUR)
    FileSensor(task_id="file", filepath="/a", timeout=60)
""")
    assert deferred(simulate(source, config=DEFERS, airflow="2.11")) == {"file"}


def test_the_defaults_of_tasks(source_of):
    source = source_of("""
with DAG("d") as dag:
    FileSensor(task_id="sensor", filepath="/never", execution_timeout=None)
    FileSensor(task_id="own_timeout", filepath="/never", timeout=60, execution_timeout=None)
    BashOperator(task_id="slow", bash_command="sleep 1000")
    BashOperator(task_id="own_retries", bash_command="exit 1", retries=0)
""")
    core = {"default_task_retries": 2, "default_task_retry_delay": 20, "default_task_execution_timeout": 100}
    run = simulate(source, config={"core": core, "sensors.default_timeout": timedelta(minutes=10)})
    assert {task.task_id: (task.try_number, round(task.ended_at, -1)) for task in run} == {
        "sensor": (1, 600),
        "own_timeout": (1, 60),
        "slow": (3, 340),
        "own_retries": (1, 0),
    }


@pytest.mark.parametrize(
    "setting", ["core.parallelism", "core.max_active_tasks_per_dag", "core.default_pool_task_slot_count"]
)
def test_a_limit_on_slots(source_of, setting):
    source = source_of("""
with DAG("d") as dag:
    for name in "abcd":
        WaitSensor(task_id=name, time_to_wait=HOUR)
""")
    assert sorted(task.ended_at // 3600 for task in simulate(source, config={setting: 2})) == [1, 1, 2, 2]


def test_catchup_data_intervals_and_active_runs(source_of):
    source = source_of("""
with DAG("d", schedule="@daily", start_date=datetime(2025, 12, 29)) as dag:
    WaitSensor(task_id="wait", time_to_wait=HOUR)
""")
    scheduler = {"catchup_by_default": True, "create_cron_data_intervals": True}
    run = simulate(
        source, until="12h", backlog=True, config={"scheduler": scheduler, "core.max_active_runs_per_dag": 1}
    )
    assert [(each.logical_date.day, each.ended_at // 3600) for each in run.runs] == [
        (29, 1),
        (30, 2),
        (31, 3),
    ]


def test_the_default_timezone_is_that_of_dates_that_name_none(source_of):
    source = source_of("""
with DAG("d", schedule="0 12 * * *", default_args={"start_date": datetime(2025, 12, 1)}) as dag:
    DateTimeSensor(task_id="wait", target_time="2026-01-01T14:00:00")
""")
    run = simulate(source, until="12h", config={"core.default_timezone": "Asia/Tokyo"})
    assert run.runs[-1].logical_date == datetime(2026, 1, 1, 3, tzinfo=UTC)
    assert run.tasks[-1].ended_at // 3600 == 5
    assert run.dags[0].tasks[0].start_date == datetime(2025, 11, 30, 15, tzinfo=UTC)


def test_the_settings_of_the_components(source_of):
    source = source_of("""
with DAG("d") as dag:
    FileSensor(task_id="sweep", filepath="/never", deferrable=True, timeout=10)
    BashOperator(task_id="backoff", bash_command="exit 1", retries=1, retry_exponential_backoff=2)
    WaitSensor.partial(task_id="each").expand(time_to_wait=task(lambda: [1, 2, 3], task_id="list")())
""")
    config = {"core.max_map_length": 2, "core.max_task_retry_delay": 50}
    run = simulate(source, config=config | {"scheduler.trigger_timeout_check_interval": 200})
    assert (round(run["sweep"].ended_at, -1), round(run["backoff"].ended_at, -1)) == (200, 50)
    assert "max_map_length is 2" in run["list"].failure.message


def test_conf_in_a_task_sees_the_same_and_hides_secrets(source_of):
    source = source_of("""
with DAG("d") as dag:
    @task
    def read():
        print(conf.get("core", "fernet_key"), conf.get("mine", "password"))
        return [
            conf.getint("core", "parallelism"),
            conf.getint("core", "max_map_length", fallback=1),
            conf.getlist("mine", "teams"),
            conf.get("mine", "absent", fallback="x"),
            conf.has_option("mine", "absent"),
            conf.getsection("sensors"),
        ]
    read()
""")
    mine = {"teams": "a, b", "password": "hunter22"}
    task = simulate(source, config={"core.parallelism": 3, "core.fernet_key": "abcdefgh", "mine": mine})[
        "read"
    ]
    assert task.return_value == [3, 1024, ["a", "b"], "x", False, {"default_timeout": 604_800}]
    assert "*** ***" in str(task.log)
