import codecs
import sys

import pytest

from deferlab import DeferlabError, load, simulate

PLAIN = """from airflow.sdk import DAG, task
with DAG("受注"):
    @task
    def 集計():
        print("完了")
    集計()
"""
ONE_DAG = 'from airflow.sdk import DAG\nDAG("{}")\n'


@pytest.mark.parametrize(
    "source",
    [
        codecs.BOM_UTF8 + PLAIN.encode(),
        PLAIN.replace("\n", "\r\n").encode(),
        PLAIN.replace("\n", "\r").encode(),
        f"# coding: shift_jis\n{PLAIN}".encode("shift_jis"),
    ],
    ids=["bom", "crlf", "cr", "declared"],
)
def test_how_a_file_was_saved_makes_no_difference(source, write):
    expected = simulate(write(PLAIN)).to_dict()
    assert expected["runs"][0]["tasks"]["集計"]["stdout"] == ["完了"]
    assert simulate(write(source, "フォルダ 1/受注 (2).py")).to_dict() == expected


@pytest.mark.parametrize(
    ("source", "name", "message"),
    [
        ("x = 1\ndef f(:\n", "a.py", "a.py:2: SyntaxError"),
        ("import datetme", "a.py", "a.py:1: .*there is no module datetme"),
        ("from airflow.sdk import BaseTrigger", "a.py", "a.py:1: .*Import it from airflow.triggers.base"),
        ("from airflow.sdk import Dag", "a.py", "a.py:1: .*cannot import name 'Dag'"),
        ("import airflow.operator.dummy", "a.py", "a.py:1: .*Airflow has no module airflow.operator"),
        ("from airflow.sdk import dag\n@dag\ndef f(): ...", "a.py", "no DAG in a.py.*must also be called"),
        ("", "a.py", "no DAG in a.py"),
        ('{"cells": [], "flag": true}', "a.ipynb", "a.ipynb is a notebook"),
        (b"PK\x03\x04\x00\x00", "a.zip", "a.zip is not Python source"),
        (PLAIN.encode("utf-16"), "a.py", "UTF-16"),
        (PLAIN.encode("shift_jis"), "a.py", "a.py.*(?i:utf-8)"),
        ("raise SystemExit(3)", "a.py", "a.py:1: SystemExit: 3"),
        (
            """
            from airflow.sdk import DAG, BaseOperator
            with DAG("d"):
                a = BaseOperator(task_id="a")
                a >> BaseOperator(task_id="b") >> a
            """,
            "a.py",
            "has a cycle: a >> b >> a",
        ),
    ],
)
def test_a_file_that_cannot_be_used_gets_one_line_naming_the_cause(source, name, message, write):
    with pytest.raises(DeferlabError, match=message) as caught:
        load(write(source, name))
    assert "\n" not in str(caught.value)


def test_a_project_loads_with_its_packages_and_plugins(write, tmp_path):
    write("NAME = 'from_plugins'", "plugins/naming.py")
    write("SUFFIX = '_x'", "include/settings.py")
    write("from airflow.sdk import DAG\nfrom .base import make", "dags/common/__init__.py")
    write("from airflow.sdk import DAG\ndef make(name):\n    return DAG(name)", "dags/common/base.py")
    inner = write(
        """
        # An Airflow DAG
        from common import make
        from include.settings import SUFFIX
        from naming import NAME
        dag = make(NAME + SUFFIX)
        """,
        "dags/team/job.py",
    )
    for name in ("dags/job.py", "dags/old/one.py", "dags/draft_1.py", ".hidden/a.py", "env/lib/a.py"):
        write(ONE_DAG.format(name.replace("/", "-")), name)
    write("", "env/pyvenv.cfg")
    write("old/\ndraft_.*  # not yet", "dags/.airflowignore")
    path = list(sys.path)
    modules = set(sys.modules)

    assert [dag.dag_id for dag in load(inner)] == ["from_plugins_x"]
    for folder in (tmp_path, tmp_path / "dags"):
        assert [dag.dag_id for dag in load(folder)] == ["dags-job.py", "from_plugins_x"]
    assert sys.path == path
    assert not {"airflow", "common", "naming", "job"} & (set(sys.modules) - modules)
    assert not list(tmp_path.rglob("__pycache__"))


@pytest.mark.parametrize("importer", ["a.py", "z.py"])
def test_a_dag_file_that_another_imports_is_read_once(importer, write, tmp_path):
    write(ONE_DAG.format("shared"), "shared.py")
    write("import shared\n" + ONE_DAG.format("own"), importer)
    assert sorted(dag.dag_id for dag in load(tmp_path)) == ["own", "shared"]


def test_an_edited_helper_is_read_again(write):
    path = write("import helper\nfrom airflow.sdk import DAG\nDAG(helper.NAME)")
    for name in "ab":
        write(f"NAME = '{name}'", "helper.py")
        assert load(path)[0].dag_id == name


@pytest.mark.parametrize("name", ["json", "airflow", "pygments"])
def test_a_file_does_not_hide_the_module_of_its_name(name, write):
    source = f"import {name}\nassert getattr({name}, '__file__', '') != __file__\n" + ONE_DAG.format("d")
    assert len(load(write(source, f"{name}.py"))) == 1


def test_a_dag_that_is_not_registered_is_left_out(write):
    path = write("""
        from airflow.sdk import DAG
        DAG("private", auto_register=False)
        kept = DAG("kept", auto_register=False)
    """)
    assert [dag.dag_id for dag in load(path)] == ["kept"]


def test_a_slow_parse_is_noted(write):
    run = simulate(write("import time\ntime.sleep(60)\n" + ONE_DAG.format("d")))
    assert [note.code for note in run.notes] == ["slow-parse"]


@pytest.mark.parametrize(
    ("arguments", "task", "codes"),
    [
        ("", "DateTimeSensor(task_id='w', target_time=now() + HOUR)", ["moving-target"]),
        ("", "DateTimeSensor(task_id='w', target_time=SOON.isoformat())", ["moving-target"]),
        ("", "PythonSensor(task_id='w', python_callable=lambda: now() > SOON)", ["moving-target"]),
        ("", "PythonSensor(task_id='w', python_callable=lambda at: True, op_args=[SOON])", ["moving-target"]),
        ("", "DateTimeSensor(task_id='w', target_time=now() - HOUR)", []),
        ("", "DateTimeSensor(task_id='w', target_time='{{ logical_date.add(hours=1) }}')", []),
        ("", "PythonOperator(task_id='w', python_callable=lambda: print(SOON))", []),
        ("schedule='@daily', start_date=now()", "pass", ["moving-start-date"]),
        ("schedule=None, start_date=now()", "pass", []),
    ],
)
def test_a_time_that_would_move_at_each_parse_is_noted(arguments, task, codes, write):
    path = write(f"""
        from datetime import timedelta
        from pendulum import now
        from airflow.sdk import DAG
        from airflow.providers.standard.operators.python import PythonOperator
        from airflow.providers.standard.sensors.date_time import DateTimeSensor
        from airflow.providers.standard.sensors.python import PythonSensor
        HOUR = timedelta(hours=1)
        SOON = now() + HOUR
        with DAG("d", {arguments}):
            {task}
    """)
    run = simulate(path)
    assert (run.state, [note.code for note in run.notes]) == ("success", codes)
