"""Where settings come from, which wins, and what a bad one gets."""

import dataclasses
import json

import pytest
from typer.testing import CliRunner

from deferlab import DAG, DeferlabError, EmptyOperator, check, compare, load, simulate
from deferlab.cli import app
from deferlab.configuration import keys
from deferlab.configuration.recorded import recorded
from deferlab.configuration.sources import machine_settings_hidden
from deferlab.options import settings_from
from deferlab.sdk.config import Config
from deferlab.sdk.releases import RELEASES

SOURCE = """
from airflow.sdk import DAG, conf
from airflow.providers.standard.sensors.filesystem import FileSensor
with DAG("d", description=conf.get("sensors", "default_timeout")):
    FileSensor(task_id="wait", filepath="/never.csv")
"""


@pytest.fixture
def project(tmp_path):
    (tmp_path / "dags/team").mkdir(parents=True)
    (tmp_path / "dags/team/d.py").write_text(SOURCE)
    (tmp_path / "airflow.cfg").write_text("[sensors]\ndefault_timeout = 100\n[core]\nparallelism = 4\n")
    return tmp_path


def timeout_in(project, **options):
    [dag] = load(project / "dags/team/d.py", **options)
    assert float(dag.description) == dag.tasks[0].timeout  # conf.get agrees
    return dag.tasks[0].timeout


def test_each_source_comes_before_the_next(project, monkeypatch, tmp_path_factory):
    other = tmp_path_factory.mktemp("other")
    for name, seconds in [("airflow.cfg", 50), ("chosen.cfg", 200), ("named.cfg", 300)]:
        (other / name).write_text(f"[sensors]\ndefault_timeout = {seconds}\n")
    monkeypatch.setenv("AIRFLOW_HOME", str(other))
    assert timeout_in(project) == 100
    (project / "airflow.cfg").unlink()
    assert timeout_in(project) == 50
    monkeypatch.setenv("AIRFLOW_CONFIG", str(other / "chosen.cfg"))
    assert timeout_in(project) == 200
    assert timeout_in(project, config=other / "named.cfg") == 300
    monkeypatch.setenv("AIRFLOW__SENSORS__DEFAULT_TIMEOUT", "400")
    assert timeout_in(project, config=other / "named.cfg") == 400
    assert timeout_in(project, config={"sensors.default_timeout": 500}) == 500
    assert timeout_in(project, config={"sensors": {"default_timeout": 600}}) == 600


def test_a_lesson_sees_none_of_the_machine(project, monkeypatch):
    monkeypatch.setenv("AIRFLOW__SENSORS__DEFAULT_TIMEOUT", "400")
    with machine_settings_hidden():
        assert timeout_in(project) == 604_800
        assert timeout_in(project, config={"sensors.default_timeout": 5}) == 5
    assert timeout_in(project) == 400


def test_a_file_above_the_repository_is_not_the_projects(project):
    (project / "dags/.git").mkdir()
    assert timeout_in(project) == 604_800


def test_a_file_with_a_bom_and_crlf_reads_the_same(project):
    (project / "airflow.cfg").write_bytes(
        b"\xef\xbb\xbf[sensors]\r\nDEFAULT_TIMEOUT = 70\r\n[a]\r\nb = 5%\r\n"
    )
    assert timeout_in(project) == 70


def test_every_command_says_what_it_read_and_a_flag_wins(project):
    dags = project / "dags"
    said = f"Read from {project / 'airflow.cfg'}: [sensors] default_timeout = 100, [core] parallelism = 4"
    run = simulate(dags)
    assert run.settings.parallelism == 4
    assert said in str(run)
    assert said in map(str, compare(dags).remarks)
    assert said in map(str, check(dags).remarks)
    result = CliRunner().invoke(app, ["run", str(dags), "--json", "--parallelism", "32"])
    [note] = [note for note in json.loads(result.stdout)["notes"] if note["kind"] == "settings"]
    assert note["message"] == said.removesuffix(", [core] parallelism = 4")


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ({"operators.default_deferrable": "yes"}, r"\[operators\] default_deferrable must be True or False"),
        ({"sensors.default_timeout": "1h"}, "default_timeout must be a number from 0"),
        ({"sensors.default_timeout": "nan"}, "default_timeout must be a number from 0"),
        ({"core.parallelism": 0}, "parallelism must be a whole number from 1"),
        ({"core.default_task_retries": "2 # two"}, "must be a whole number"),
        ({"core.default_task_retry_delay": 10**30}, "must be a whole number"),
        ({"core.default_timezone": "Mars/Olympus"}, "must be a time zone"),
        ({"core.default_timezone": "Asia"}, "must be a time zone"),
        ({"operators.default_deferable": True}, "Did you mean 'operators.default_deferrable'"),
        ({"core.default_deferrable": True}, "Did you mean 'operators.default_deferrable'"),
        ({"default_deferrable": True}, "Did you mean 'operators.default_deferrable'"),
        ({"nothing": 1}, "section.key"),
        ("/no/such.cfg", "does not exist"),
        (5, "config must be a dict"),
    ],
)
def test_a_bad_setting_is_named(config, message):
    with pytest.raises(DeferlabError, match=message):
        settings_from({"config": config})


@pytest.mark.parametrize("text", ["password = hunter22\n", "[a]\nhunter22\n", "[a]\nb = 1\nb = hunter22\n"])
def test_a_broken_file_gets_its_line_number_and_is_not_quoted(project, text):
    (project / "airflow.cfg").write_text(text)
    with pytest.raises(DeferlabError, match=rf"airflow.cfg:{text.count(chr(10))}: ") as caught:
        timeout_in(project)
    assert "hunter22" not in str(caught.value)


def test_each_release_reads_its_own_names():
    old = {"triggerer.default_capacity": 7, "core.dag_concurrency": 3, "core.parallelism": 0}
    two = settings_from({"airflow": "2.11", "config": old})
    assert (two.triggerer_capacity, two.config.max_active_tasks_per_dag, two.parallelism) == (7, 3, 10**9)
    three = settings_from({"config": old | {"core.parallelism": 1}})
    assert (three.triggerer_capacity, three.config.max_active_tasks_per_dag) == (7, 16)
    too_new = settings_from({"airflow": "2.11", "config": {"triggerer.capacity": 7}})
    assert too_new.triggerer_capacity == 1000
    assert "Its name there is [triggerer] default_capacity" in str(too_new.config_notes[0].message)


def test_a_setting_that_is_not_simulated_is_a_warning():
    with DAG("d") as dag:
        EmptyOperator(task_id="t")
    [note] = simulate(dag, config={"scheduler.use_job_schedule": False, "core.parallelism": 32}).notes
    assert (note.kind, note.code) == ("warning", "setting-ignored")


@pytest.mark.parametrize("release", RELEASES, ids=lambda release: release.name)
def test_the_defaults_are_airflows(release):
    defaults = recorded(release).defaults | keys.UNLISTED
    for name, kind in keys.OF_CONFIG.items():
        if name in defaults:
            assert getattr(Config(), name.partition(".")[2]) == kind.read(defaults[name]), name
    fields = {field.name for field in dataclasses.fields(Config)} - {"given", "home"}
    assert fields == {name.partition(".")[2] for name in keys.OF_CONFIG}
