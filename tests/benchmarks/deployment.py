"""A night of 100 DAG files, beside Airflow parsing them: ``python tests/benchmarks/deployment.py [VENV]``.

VENV is a virtual environment with real Airflow 3.4 (see tests/conformance/README.md).
"""

import os
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

FILES = 100

# 23 tasks. Three are rescheduling sensors, each on a DAG that runs up to three hours earlier.
DAG_FILE = """
from datetime import datetime, timedelta
from airflow.providers.standard.operators.bash import BashOperator
from airflow.providers.standard.operators.empty import EmptyOperator
from airflow.providers.standard.operators.python import PythonOperator
from airflow.providers.standard.sensors.external_task import ExternalTaskSensor
from airflow.sdk import DAG

def load(table, ds):
    print("loading", table, ds)
    return 1

defaults = {{"retries": 2, "retry_delay": timedelta(minutes=5)}}
with DAG("dag_{number}", schedule="0 {hour} * * *", start_date=datetime(2024, 1, 1), default_args=defaults):
    start = EmptyOperator(task_id="start")
    done = EmptyOperator(task_id="done")
    for other, hours in {sought}:
        start << ExternalTaskSensor(
            task_id=f"wait_{{other}}",
            external_dag_id=f"dag_{{other}}",
            external_task_id="done",
            execution_delta=timedelta(hours=hours),
            mode="reschedule",
            poke_interval=300,
            timeout=6 * 3600,
        )
    for n in range(9):
        extract = BashOperator(task_id=f"extract_{{n}}", bash_command="sleep 120; echo {{{{ ds }}}}")
        start >> extract >> PythonOperator(task_id=f"load_{{n}}", python_callable=load, op_args=[n]) >> done
"""

DAG_BAG = f"""
import sys
from airflow.dag_processing.dagbag import DagBag
assert len(DagBag(sys.argv[1]).dags) == {FILES}
"""


def write_folder(folder):
    folder.mkdir()
    for number in range(FILES):
        others = range(number - 3, number)  # the first three DAGs wait for the last three of the day before
        sought = [(other % FILES, (number // 10 - other % FILES // 10) % 24) for other in others]
        text = DAG_FILE.format(number=number, hour=number // 10, sought=sought)
        (folder / f"dag_{number}.py").write_text(text)


def cpu_of(command, environment):
    """The least CPU time of five whole processes, with their children."""
    times = []
    for _ in range(5):
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        subprocess.run(command, env=environment, check=True, capture_output=True)
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
        times.append(after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime)
    return min(times)


def main(venv=None):
    with tempfile.TemporaryDirectory() as home:
        folder = Path(home, "dags")
        write_folder(folder)
        environment = os.environ | {"AIRFLOW_HOME": f"{home}/airflow"}
        environment.pop("PYTHONDONTWRITEBYTECODE", None)
        peer = venv and cpu_of([f"{venv}/bin/python", "-c", DAG_BAG, folder], environment)
        print(f"DagBag: {peer:.2f} s" if peer else "No Airflow was given.")
        for command in ("run", "check", "compare"):
            ours = cpu_of([sys.executable, "-m", "deferlab", command, folder], environment)
            print(f"{command}: {ours:.2f} s" + (f"; {ours / peer:.2f} times" if peer else ""), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
