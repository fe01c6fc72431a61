import pytest

from deferlab import DAG, DeferlabError, World, airflow_imports, simulate, task

with airflow_imports():
    from airflow.providers.standard.sensors.filesystem import FileSensor
    from airflow.sdk import BaseHook, Connection, Variable


def outcome(function, *arguments, **options):
    with DAG("d") as dag:
        task(function, task_id="t")(*arguments)
    return simulate(dag, **options)["t"]


def host():
    return str(BaseHook.get_connection("api").host)


@pytest.mark.parametrize(
    "given", ["http://given", '{"host": "given"}', {"host": "given"}, Connection("api", host="given")]
)
def test_a_given_connection_outranks_the_environment(given, monkeypatch):
    monkeypatch.setenv("AIRFLOW_CONN_API", "http://environment")
    assert outcome(host).return_value == "environment"
    assert outcome(host, connections={"api": given}).return_value == "given"


def test_a_given_variable_outranks_the_environment(monkeypatch):
    monkeypatch.setenv("AIRFLOW_VAR_ZONE", "environment")
    assert outcome(lambda: Variable.get("zone")).return_value == "environment"
    assert outcome(lambda: Variable.get("zone"), variables={"zone": "given"}).return_value == "given"


def test_a_uri_has_airflows_parts():
    uri = "http://https://ana:p%40ss@example.com:8443/v1?timeout=5"
    found = Connection("api", uri=uri)
    assert (found.conn_type, found.host, found.port) == ("http", "https://example.com", 8443)
    assert (found.password, found.schema, found.extra_dejson) == ("p@ss", "v1", {"timeout": "5"})
    assert found.get_uri() == uri


def test_a_template_reads_it_and_its_password_is_masked():
    done = outcome(
        lambda text: print(text),
        "{{ conn.api.host }} {{ conn.api.password }}",
        connections={"api": "http://ana:s3cret-word@example.com"},
    )
    assert done.stdout == ["example.com ***"]


def test_one_that_cannot_be_read_is_refused_without_its_text():
    with pytest.raises(DeferlabError, match="api cannot be read") as raised:
        outcome(host, connections={"api": "http://ana:s3cret@example.com:port"})
    assert "s3cret" not in str(raised.value)


def test_a_missing_one_is_a_placeholder_only_under_assume():
    assert outcome(host).error == "AirflowNotFoundException"
    done = outcome(host, assume=True)
    assert (done.state, done.assumed) == ("success", True)
    assert "Connection api" in str(done.notes)
    assert "Connection api" in str(outcome(lambda: BaseHook.get_hook("api"), assume=True).notes)


def test_code_that_expects_it_to_be_missing_gets_the_error():
    def optional():
        try:
            return BaseHook.get_connection("api").host
        except Exception:
            return "none"

    assert outcome(optional, assume=True).return_value == "none"


def test_a_file_that_reads_a_missing_one_loads(tmp_path):
    (tmp_path / "d.py").write_text(
        "from airflow.sdk import DAG, BaseHook, task\n"
        "HOST = BaseHook.get_connection('api').host\n"
        "with DAG('d'):\n"
        "    task(lambda: 1, task_id='t')()\n"
    )
    run = simulate(tmp_path / "d.py")
    assert run.state == "success"
    assert "--conn" in str(run.notes)


@pytest.mark.parametrize("deferrable", [False, True])
def test_a_file_sensor_takes_its_folder_from_it(deferrable):
    with DAG("d") as dag:
        FileSensor(task_id="t", filepath="a.csv", fs_conn_id="drop", timeout=600, deferrable=deferrable)
    world = World().file_arrives("/drop/a.csv", at="5m")
    assert simulate(dag, world=world, connections={"drop": "fs://?path=%2Fdrop"})["t"].state == "success"
