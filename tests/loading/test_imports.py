import importlib
import re
import sys
from pathlib import Path

import pytest

from deferlab import DeferlabError, Unsupported, airflow_imports, load, simulate

ONE_DAG = '\nfrom airflow import DAG\nDAG("d")\n'


@pytest.mark.parametrize(
    ("line", "code"),
    [
        ("from airflow.sdk import BaseSensorOperator", None),
        ("from airflow.providers.common.compat.sdk import TaskDeferred, conf, timezone", None),
        ("from airflow.sensors.base import BaseSensorOperator", "airflow-2-import"),
        ("from airflow.operators.dummy import DummyOperator", "airflow-2-spelling"),
        ("from airflow.contrib.sensors.file_sensor import FileSensor", "airflow-2-spelling"),
        ("import airflow; airflow.utils.dates.days_ago(1)", "airflow-2-spelling"),
        ("from airflow.operators.python import *; PythonOperator", "airflow-2-import"),
    ],
)
def test_an_old_spelling_is_noted_under_airflow_3_only(line, code, write):
    path = write(line + ONE_DAG)
    notes = simulate(path).notes
    assert (code in {note.code for note in notes}) if code else notes == ()
    assert simulate(path, airflow="2.11").notes == ()


@pytest.mark.parametrize(
    ("release", "expected"), [("3.4", "sdk-empty-3.4.1-True"), ("2.11", "core-dummy-2.11.2-False")]
)
def test_a_fallback_gets_the_answer_of_the_release(release, expected, write):
    path = write("""
        import airflow
        from airflow.providers.common.compat.version_compat import AIRFLOW_V_3_0_PLUS
        try:
            from airflow.sdk import DAG
            first = "sdk"
        except ImportError:
            from airflow import DAG
            first = "core"
        try:
            from airflow.operators.dummy import DummyOperator
            second = "dummy"
        except ModuleNotFoundError:
            second = "empty"
        try:
            import airflow.no_such_module
        except ImportError:
            DAG(f"{first}-{second}-{airflow.__version__}-{AIRFLOW_V_3_0_PLUS}")
    """)
    run = simulate(path, airflow=release)
    assert (run.runs[0].dag_id, run.notes) == (expected, ())


@pytest.mark.parametrize(
    ("imported", "use", "feature"),
    [
        (
            "airflow.sdk import PartitionMapper",
            "type('Mine', (PartitionMapper,), {})",
            "Mine(PartitionMapper)",
        ),
    ],
)
def test_what_is_not_simulated_is_refused_when_used_and_not_before(imported, use, feature, write):
    assert len(load(write(f"from {imported}{ONE_DAG}"))) == 1
    with pytest.raises(Unsupported, match=rf"my_dag.py:3: deferlab does not simulate .*{re.escape(feature)}"):
        load(write(f"from {imported}\ntry:\n    {use}\nexcept Exception:\n    pass{ONE_DAG}"))


def test_a_hook_used_in_a_task_fails_that_task_without_a_retry(write):
    path = write("""
        from airflow.providers.postgres.hooks.postgres import PostgresHook
        from airflow.sdk import DAG, task
        with DAG("d"):
            task(lambda: PostgresHook(), task_id="query", retries=3)()
    """)
    task = simulate(path)["query"]
    assert (task.state, task.try_number, task.error) == ("failed", 1, "NotKnown")
    assert "my_dag.py:4" in task.failure.message


def test_a_notifier_is_refused_only_when_it_would_be_sent(write):
    path = write("""
        from airflow.providers.slack.notifications.slack import send_slack_notification
        from airflow.sdk import DAG, task
        with DAG("d", default_args={"on_failure_callback": send_slack_notification(text="x")}):
            task(lambda: 1, task_id="good")()
            task(lambda: 1 / 0, task_id="bad")()
    """)
    run = simulate(path)
    assert (run["good"].state, run["good"].notes, run["bad"].error) == ("success", (), "ZeroDivisionError")
    assert "send_slack_notification" in str(run["bad"].notes)


def test_airflow_2_habits_and_helpers(write):
    path = write("""
        import time
        from asgiref.sync import sync_to_async
        from airflow import DAG, macros
        from airflow.configuration import conf
        from airflow.models.param import Param
        from airflow.operators.python_operator import PythonOperator
        from airflow.sensors.base import BaseSensorOperator, poke_mode_only
        from airflow.triggers.base import BaseTrigger, TriggerEvent
        from airflow.utils.dates import days_ago
        from airflow.utils.decorators import apply_defaults

        class Slow(BaseTrigger):
            def serialize(self):
                return "my_dag.Slow", {}
            @sync_to_async
            def look(self):
                time.sleep(100)
            async def run(self):
                await self.look()
                yield TriggerEvent(1)

        @poke_mode_only
        class Wait(BaseSensorOperator):
            @apply_defaults
            def __init__(self, *args, defers=conf.getboolean("operators", "default_deferrable"), **kwargs):
                super().__init__(*args, **kwargs)
            def execute(self, context):
                self.defer(trigger=Slow(), method_name="done")
            def done(self, context, event):
                pass

        with DAG("d", schedule_interval="@daily", start_date=days_ago(2), params={"n": Param(3)}):
            [Wait(task_id="one"), Wait(task_id="two")] >> PythonOperator(
                task_id="show",
                provide_context=True,
                python_callable=lambda **context: macros.ds_add(context["ds"], context["params"]["n"]),
            )
    """)
    run = simulate(path, airflow="2.11")
    assert run["show"].return_value == "2026-01-03"
    assert not run["one"].events_of("blocked")
    with pytest.raises(DeferlabError, match="poke mode only"):
        load(write(path.read_text().replace('task_id="one"', 'task_id="one", mode="reschedule"')))


def test_the_documented_tests_pass_beside_an_airflow_that_is_already_imported(write, tmp_path, monkeypatch):
    page = (Path(__file__).parents[2] / "docs" / "unit-tests.md").read_text(encoding="utf-8")
    files = dict(re.findall(r"```python\n# (\S+\.py)\n(.*?)```", page, re.DOTALL))
    for name, source in files.items():
        write(source, name)
    write("", "real/airflow/__init__.py")
    write("class BaseSensorOperator: ...", "real/airflow/sdk.py")
    write("class BaseTrigger: ...\nclass TriggerEvent: ...", "real/airflow/triggers/base.py")
    monkeypatch.chdir(tmp_path)
    for folder in ("real", "plugins", "tests"):
        monkeypatch.syspath_prepend(tmp_path / folder)
    before = set(sys.modules)
    try:
        real = importlib.import_module("orders")
        tests = vars(importlib.import_module("test_orders"))
        tests["test_the_dag_waits_for_the_export"]()
        with airflow_imports():
            tests["test_the_sensor_survives_a_triggerer_restart"](importlib.import_module("orders"))
        assert sys.modules["orders"] is real
        assert sys.modules["airflow.sdk"].BaseSensorOperator in real.ExportSensor.__bases__
    finally:
        for name in set(sys.modules) - before:
            if name.partition(".")[0] in ("airflow", "orders", "test_orders"):
                del sys.modules[name]


def test_a_library_that_airflow_has_patched_is_not_imported_afresh(write, tmp_path, monkeypatch):
    patch = "import library, warnings\ndef hook(): ...\nlibrary.hook = warnings.patched_in = hook"
    write(patch, "site-packages/airflow/__init__.py")
    write("hook = None", "site-packages/library.py")
    write("from airflow import hook", "site-packages/provider.py")
    write("from provider import hook", "site-packages/built_on_provider.py")
    names = {"airflow", "library", "provider", "built_on_provider"}
    monkeypatch.syspath_prepend(tmp_path / "site-packages")
    monkeypatch.setattr("warnings.patched_in", None, raising=False)
    try:
        importlib.import_module("built_on_provider")
        before = set(sys.modules)
        with airflow_imports():
            assert before - set(sys.modules) == names - {"library"}
        assert before <= set(sys.modules)
    finally:
        for name in names:
            sys.modules.pop(name, None)


def test_a_star_imports_no_name_that_the_release_has_dropped(tmp_path):
    file = tmp_path / "star.py"
    file.write_text(
        "from airflow.sdk import DAG, task\nfrom airflow.triggers.base import *\n"
        "with DAG('d'):\n    task(lambda: TriggerEvent(1).payload, task_id='a')()\n"
    )
    run = simulate(file)
    assert (run["a"].return_value, run.notes) == (1, ())
