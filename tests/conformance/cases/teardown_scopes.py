"""Setups that fail or skip, near and far; a teardown beside a short circuit and a branch; a failing teardown is no leaf."""

import time

from airflow.providers.standard.operators.python import BranchPythonOperator, PythonOperator, ShortCircuitOperator
from airflow.sdk import DAG
from airflow.sdk.exceptions import AirflowSkipException


def act(task_id, error=None, seconds=0, **options):
    def work():
        time.sleep(seconds)
        if error:
            raise error("on purpose")

    return PythonOperator(task_id=task_id, python_callable=work, **options)


with DAG("teardown_scopes", schedule=None):
    # The far task's own rule would let it run, but its setup did not succeed.
    for name, error in (("broken", ValueError), ("skipped", AirflowSkipException)):
        setup = act(f"{name}_setup", error)
        far = act(f"{name}_far", trigger_rule="all_done")
        setup >> act(f"{name}_near") >> far >> act(f"{name}_teardown").as_teardown(setups=setup)
    # A task after the teardown is out of the scope.
    dag_leaf = act("after", trigger_rule="all_done")
    dag_leaf << far.dag.get_task("broken_teardown")

    # One good setup of two is enough for the teardown, whose own failure counts for nothing.
    good, bad = act("good_setup"), act("bad_setup", AirflowSkipException)
    [good, bad] >> act("work") >> act("failing_teardown", ValueError).as_teardown(setups=[good, bad])

    setup = act("gate_setup")
    gate = ShortCircuitOperator(task_id="gate", python_callable=lambda: False)
    setup >> gate >> act("gated") >> act("gate_teardown").as_teardown(setups=setup)

    setup = act("branch_setup")
    branch = BranchPythonOperator(task_id="branch", python_callable=lambda: "chosen")
    setup >> branch >> [act("chosen"), act("branch_teardown").as_teardown(setups=setup)]
