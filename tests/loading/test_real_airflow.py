"""deferlab in a process that has imported real Airflow. .ci/run builds the environment for this."""

import os
import subprocess

import pytest

VARIABLE = "DEFERLAB_AIRFLOW_PYTHON"

# Both releases have these paths.
OPERATORS = """
    import logging
    import warnings
    from airflow.sensors.base import BaseSensorOperator

    class Counting(BaseSensorOperator):
        def poke(self, context):
            print("printed")
            logging.getLogger("airflow.task").info("logged")
            warnings.warn("warned")
            return True
"""
DAG = """
    from datetime import timedelta
    from airflow import DAG
    from airflow.sensors.time_delta import TimeDeltaSensorAsync
    from operators import Counting

    with DAG("d", schedule=None) as dag:
        TimeDeltaSensorAsync(task_id="wait", delta=timedelta(hours=1)) >> Counting(task_id="count")
"""
SCRIPT = """
    import sys
    import airflow
    from deferlab import airflow_imports, check, compare, simulate

    def outcome():
        run = simulate("d.py")
        assert run.state == "success" and run["wait"].launches == 2, run
        return [line.text for line in run["count"].log]

    logged = outcome()  # before Airflow's lazy names are loaded
    assert logged[:3] == ["printed", "logged", "operators.py:9: UserWarning: warned"], logged

    import d
    from airflow.models.dagbag import DagBag

    before = dict(sys.modules)
    with airflow_imports():
        evicted = {name.partition(".")[0] for name in before.keys() - sys.modules.keys()}
    assert evicted == {"airflow", "d", "operators"}, evicted
    assert outcome()[:2] == logged[:2]
    assert not check("d.py").errors
    assert compare("d.py").succeeded
    assert [name for name, module in before.items() if sys.modules.get(name) is not module] == []

    bag = DagBag("d.py")
    assert not bag.import_errors, bag.import_errors
    assert type(bag.dags["d"]) is type(d.dag) is airflow.DAG
    assert airflow.DAG.__module__.startswith("airflow.")
    assert bag.dags["d"].get_task("count").poke({}) is True
"""
TESTS = """
    import pytest
    from deferlab import airflow_imports, simulate

    @pytest.fixture
    def real():
        import d
        return d.dag

    @pytest.mark.parametrize("again", range(2))
    def test_both(real, again):
        assert simulate("d.py")["count"].stdout == ["printed"]
        with airflow_imports():
            import d
            assert simulate(d.dag).state == "success"
        import d
        assert d.dag is real and type(real).__module__.startswith("airflow.")
        assert real.get_task("count").poke({}) is True
"""


@pytest.fixture
def python(write, tmp_path):
    """Run the Python that has both Airflow and deferlab, in a folder with a DAG and its operators."""
    if not (program := os.environ.get(VARIABLE)):
        give_up = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        give_up(f"{VARIABLE} does not name a Python that has apache-airflow, pytest and deferlab")
    write(OPERATORS, "operators.py")
    write(DAG, "d.py")
    settings = {"AIRFLOW_HOME": str(tmp_path / "home"), "AIRFLOW__CORE__LOAD_EXAMPLES": "False"}

    def run(*arguments):
        done = subprocess.run(
            [program, *arguments], cwd=tmp_path, env=os.environ | settings, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    return run


def test_a_script_simulates_and_then_uses_airflow_again(python, write):
    assert "printed" in python(write(SCRIPT, "script.py"))


def test_a_fixture_may_import_airflow(python, write):
    assert "2 passed" in python("-m", "pytest", "-q", write(TESTS, "test_d.py"))
