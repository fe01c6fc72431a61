"""Stand-ins take the arguments of their real class, and wait as it does."""

import json
from pathlib import Path

import pytest

from deferlab import DAG, BaseOperator, World, check, compare, load, simulate
from deferlab.loading.names import find
from deferlab.standard import provider_facts

HOMES = {
    "S3KeySensor": "amazon.aws.sensors.s3",
    "EmrContainerSensor": "amazon.aws.sensors.emr",
    "S3KeysUnchangedSensor": "amazon.aws.sensors.s3",
    "GlacierJobOperationSensor": "amazon.aws.sensors.glacier",
    "FTPSensor": "ftp.sensors.ftp",
    "SFTPSensor": "sftp.sensors.sftp",
    "HttpSensor": "http.sensors.http",
    "HttpOperator": "http.operators.http",
    "SqlSensor": "common.sql.sensors.sql",
    "HivePartitionSensor": "apache.hive.sensors.hive_partition",
    "GCSObjectExistenceSensor": "google.cloud.sensors.gcs",
    "GCSObjectsWithPrefixExistenceSensor": "google.cloud.sensors.gcs",
    "BigQueryTableExistenceSensor": "google.cloud.sensors.bigquery",
    "BigQueryInsertJobOperator": "google.cloud.operators.bigquery",
    "GKEStartPodOperator": "google.cloud.operators.kubernetes_engine",
    "KubernetesPodOperator": "cncf.kubernetes.operators.pod",
    "DatabricksRunNowOperator": "databricks.operators.databricks",
    "DbtCloudRunJobOperator": "dbt.cloud.operators.dbt",
    "MSGraphAsyncOperator": "microsoft.azure.operators.msgraph",
    "AcmeSensor": "acme.sensors.acme",
}
S3 = {"bucket_key": "s3://b/k"}
FTP = {"path": "/in.csv"}
TABLE = {"project_id": "p", "dataset_id": "d", "table_id": "t"}
GKE = {"location": "l", "cluster_name": "c"}
FLEET_DEFERS = {"operators.default_deferrable": True}


def provided(name):
    return find(f"airflow.providers.{HOMES[name]}", name)


def dag_with(name, arguments, dag_id="d", **options):
    with DAG(dag_id, **options) as dag:
        provided(name)(task_id="t", **arguments)
    return dag


def taking(duration):
    return World().takes("*", duration)


@pytest.mark.parametrize(
    ("name", "arguments", "wrong"),
    [
        ("S3KeySensor", S3, "deferable"),
        ("FTPSensor", FTP, "deferrable"),
        ("SFTPSensor", FTP, "time_out"),
        ("HttpSensor", {"endpoint": "e"}, "poll_interval"),
        ("HttpOperator", {}, "poke_interval"),
        ("SqlSensor", {"conn_id": "c", "sql": "s"}, "query"),
        ("GCSObjectExistenceSensor", {"bucket": "b", "object": "o"}, "prefix"),
        ("GCSObjectsWithPrefixExistenceSensor", {"bucket": "b", "prefix": "o"}, "object"),
        ("BigQueryInsertJobOperator", {"configuration": {}}, "mode"),
        ("GKEStartPodOperator", GKE, "soft_fail"),
    ],
)
def test_an_argument_that_no_version_has_is_an_error(name, arguments, wrong):
    dag_with(name, arguments)
    message = rf"{name} has no argument '{wrong}' in apache-airflow-providers-[\w-]+ up to \d+\.\d+"
    with pytest.raises(TypeError, match=message):
        dag_with(name, arguments | {wrong: 1})
    with pytest.raises(TypeError, match=message):
        provided(name).partial(task_id="t", **{wrong: 1})


def test_the_error_names_every_slip_and_what_was_meant():
    with pytest.raises(TypeError, match=r"'deferable', 'time_out' .* Did you mean 'deferrable', 'timeout'\?"):
        dag_with("S3KeySensor", S3 | {"deferable": True, "time_out": 60})


def test_a_required_argument_may_come_from_default_args():
    with pytest.raises(TypeError, match="FTPSensor needs the argument 'path'"):
        dag_with("FTPSensor", {})
    assert dag_with("FTPSensor", {}, default_args=FTP).get_task("t").path == "/in.csv"


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("GCSObjectExistenceSensor", {"bucket": "b", "object": "o", "delegate_to": "x"}),
        ("GKEStartPodOperator", GKE | {"is_delete_operator_pod": True, "node_selectors": {}}),
        ("DatabricksRunNowOperator", {"durable": False}),
        ("AcmeSensor", {"anything": 1, "deferrable": True}),
    ],
)
def test_arguments_of_older_versions_of_bases_and_of_unknown_providers_pass(name, arguments):
    assert simulate(dag_with(name, arguments)).state == "success"


@pytest.mark.parametrize(("pin", "loads"), [("==999.0.0", True), (">=999", True), ("==3.0.0", False)])
def test_a_project_that_pins_a_newer_provider_may_use_newer_arguments(tmp_path, pin, loads):
    (tmp_path / "requirements.txt").write_text(f"apache-airflow-providers-ftp{pin}\n")
    (tmp_path / "d.py").write_text(
        "from airflow.sdk import DAG\nfrom airflow.providers.ftp.sensors.ftp import FTPSensor\n"
        "with DAG('d'):\n    FTPSensor(task_id='t', path='p', novelty=1)\n"
    )
    if loads:
        assert simulate(tmp_path / "d.py").state == "success"
    else:
        with pytest.raises(Exception, match="no argument 'novelty'"):
            load(tmp_path / "d.py")


@pytest.mark.parametrize(
    ("of_dag", "of_task"), [("", "**acme.options()"), ("default_args=acme.DEFAULTS", "")]
)
def test_a_required_argument_may_be_hidden_by_a_placeholder(tmp_path, of_dag, of_task):
    (tmp_path / "d.py").write_text(
        "import acme\nfrom airflow.sdk import DAG\nfrom airflow.providers.ftp.sensors.ftp import FTPSensor\n"
        f"with DAG('d', {of_dag}):\n    FTPSensor(task_id='t', {of_task})\n"
    )
    assert simulate(tmp_path / "d.py", assume=True).state == "success"


def test_a_subclass_keeps_its_own_arguments_and_sees_the_real_defaults():
    class Owned(BaseOperator):
        def __init__(self, team=None, **kwargs):
            super().__init__(**kwargs)

    class Mine(provided("FTPSensor")):
        def __init__(self, folder, **kwargs):
            super().__init__(path=f"{folder}/x", **kwargs)

    class Mixed(provided("FTPSensor"), Owned):
        pass

    assert Mine(task_id="t", folder="f").ftp_conn_id == "ftp_default"
    assert Mixed(task_id="t", path="p", team="a").team == "a"
    with pytest.raises(TypeError, match="FTPSensor has no argument 'team'"):
        Mine(task_id="t", folder="f", team="a")


@pytest.mark.parametrize(
    ("name", "arguments", "defers"),
    [
        ("S3KeySensor", S3, True),
        ("S3KeySensor", S3 | {"deferrable": False}, False),
        ("KubernetesPodOperator", {}, True),
        ("DatabricksRunNowOperator", {}, True),
        ("FTPSensor", FTP, False),
        ("DbtCloudRunJobOperator", {"wait_for_termination": False}, False),
        ("HttpSensor", {"endpoint": "e", "response_check": bool}, False),
        ("SqlSensor", {"conn_id": "c", "sql": "s", "success": bool}, False),
        ("AcmeSensor", {}, False),
    ],
)
def test_default_deferrable_reaches_the_classes_that_ask_for_it(name, arguments, defers):
    dag = dag_with(name, arguments)
    assert "deferred" not in simulate(dag)["t"].states
    assert ("deferred" in simulate(dag, config=FLEET_DEFERS)["t"].states) == defers
    assert not check(dag, config=FLEET_DEFERS).errors


def test_deferrable_in_default_args_is_ignored_by_a_class_that_lacks_it():
    inherited = {"default_args": {"deferrable": True}}
    assert "deferred" not in simulate(dag_with("FTPSensor", FTP, **inherited))["t"].states
    assert "deferred" in simulate(dag_with("S3KeySensor", S3, **inherited))["t"].states


@pytest.mark.parametrize(
    ("name", "arguments", "seconds"),
    [
        ("HivePartitionSensor", {"table": "t"}, 180),
        ("HivePartitionSensor", {"table": "t", "poke_interval": 50}, 100),
        ("BigQueryTableExistenceSensor", TABLE, 120),
        ("BigQueryTableExistenceSensor", TABLE | {"deferrable": True}, 65),
        ("BigQueryTableExistenceSensor", TABLE | {"deferrable": True, "poke_interval": 60}, 120),
        ("EmrContainerSensor", {"virtual_cluster_id": "v", "job_id": "j", "deferrable": True}, 70),
        ("DatabricksRunNowOperator", {}, 90),
        ("DatabricksRunNowOperator", {"polling_period_seconds": 100}, 100),
    ],
)
def test_a_stand_in_polls_at_the_rate_of_its_class(name, arguments, seconds):
    task = simulate(dag_with(name, arguments), world=taking(62))["t"]
    assert seconds <= task.ended_at < seconds + 4


@pytest.mark.parametrize(
    ("name", "arguments", "mode"),
    [
        ("FTPSensor", FTP, "reschedule"),
        ("FTPSensor", FTP | {"mode": "reschedule"}, "reschedule"),
        ("HttpSensor", {"endpoint": "e", "response_check": bool}, "reschedule"),
        ("SqlSensor", {"conn_id": "c", "sql": "s", "success": bool}, "reschedule"),
        ("S3KeySensor", S3, "deferred"),
        ("KubernetesPodOperator", {}, "deferred"),
    ],
)
def test_compare_recommends_only_a_mode_that_the_class_has(name, arguments, mode):
    comparison = compare(dag_with(name, arguments), world=taking("2h"))
    assert comparison.recommended == mode
    assert ("deferrable=True" in str(comparison)) == (mode == "deferred")


def test_compare_reschedules_the_sensor_that_cannot_defer_with_the_rest():
    dags = dag_with("KubernetesPodOperator", {}, "pod"), dag_with("FTPSensor", FTP, "ftp")
    comparison = compare(*dags, world=taking("2h"))
    assert comparison.recommended == "deferred"
    pod, ftp = (str(change.message) for change in comparison.changes)
    assert pod.startswith("Set deferrable=True")
    assert ftp == 'Set mode="reschedule".'
    assert "FTPSensor cannot defer in apache-airflow-providers-ftp" in str(comparison)


def test_a_sensor_for_poke_mode_only_refuses_reschedule_and_is_never_told_to_use_it():
    arguments = {"bucket_name": "b", "prefix": "p"}
    with pytest.raises(ValueError, match="poke mode only"):
        dag_with("S3KeysUnchangedSensor", arguments | {"mode": "reschedule"})
    comparison = compare(dag_with("S3KeysUnchangedSensor", arguments), world=taking("2h"))
    assert (comparison.recommended, round(comparison["reschedule"].slot_hours)) == ("deferred", 2)
    with DAG("d", max_active_tasks=1) as dag:
        provided("S3KeysUnchangedSensor")(task_id="t", priority_weight=9, **arguments)
        provided("KubernetesPodOperator")(task_id="work")
    [finding] = check(dag, world=taking("2h"))
    assert str(finding.fix).startswith("Use deferrable=True,")


def test_a_sensor_has_the_default_mode_of_its_class():
    dag = dag_with("GlacierJobOperationSensor", {"vault_name": "v", "job_id": "j"})
    assert simulate(dag, world=taking("1h"))["t"].launches == 4


def test_a_class_that_always_defers_is_offered_no_other_mode():
    comparison = compare(dag_with("MSGraphAsyncOperator", {"url": "u"}), world=taking("2h"))
    assert all("deferred" in result.waiting[0].states for result in comparison)
    assert not comparison.changes


def test_compare_says_what_default_deferrable_would_do_for_a_fleet():
    dags = [
        dag_with("S3KeySensor", S3, "follows"),
        dag_with("S3KeySensor", S3 | {"deferrable": False}, "opts_out"),
        dag_with("FTPSensor", FTP, "cannot"),
    ]
    text = str(compare(*dags, world=taking("2h")))
    assert "default_deferrable = True and no edits, 1 of the 3 waiting tasks defer. Slot-hours: 4.00." in text
    assert "default_deferrable reaches none" in str(compare(*dags[1:], world=taking("2h")))


@pytest.mark.parametrize(
    ("name", "arguments", "offered"), [("FTPSensor", FTP, False), ("S3KeySensor", S3, True)]
)
def test_check_proposes_deferring_only_where_the_class_can(name, arguments, offered):
    with DAG("d", max_active_tasks=2) as dag:
        for task_id in "ab":
            provided(name)(task_id=task_id, priority_weight=9, **arguments)
        provided("KubernetesPodOperator")(task_id="work")
    [finding] = check(dag, world=taking("2h"))
    assert ("deferrable=True" in str(finding.fix)) == offered


def test_every_row_of_the_table_is_consistent():
    count = 0
    for file in Path(provider_facts.__file__).parent.glob("*.json"):
        module = f"airflow.providers.{file.stem.replace('-', '.')}.operators.any"
        for name in json.loads(file.read_text()).keys() - {"version"}:
            facts = provider_facts.facts_of(f"{module}.{name}")
            assert {*facts.needs, *facts.ruled_out_by} <= facts.defaults.keys()
            assert not facts.has_switch or "deferrable" in facts.arguments
            count += 1
    assert count > 1000
