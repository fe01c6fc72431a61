"""When scheduled runs are created."""

import time

from deferlab import DAG, START, PythonOperator, simulate


def test_no_scheduled_run_is_created_while_max_active_runs_are_unfinished():
    def work(logical_date):
        time.sleep(60 if logical_date == START else 86_400)

    with DAG("d", schedule="@hourly", start_date=START, max_active_runs=2) as dag:
        PythonOperator(task_id="t", python_callable=work)
    runs = simulate(dag, until="6h").runs
    assert [(run.logical_date.hour, run.state) for run in runs] == [
        (0, "success"),
        (1, "running"),
        (2, "running"),
    ]
