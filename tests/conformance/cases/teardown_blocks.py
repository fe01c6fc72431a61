"""With blocks, decorators and groups draw arrows; a teardown may wait for its whole scope, and may fail the run."""

import time

from airflow.providers.standard.operators.python import PythonOperator
from airflow.sdk import DAG, TaskGroup, Variable, setup, task, teardown


def around(task_id, **options):
    def work(task):
        print("MARK", sorted(task.upstream_task_ids), sorted(task.downstream_task_ids))

    return PythonOperator(task_id=task_id, python_callable=work, **options)


@setup
def create():
    return "cluster-1"


@teardown(on_failure_fail_dagrun=True)
def delete(cluster):
    raise ValueError(cluster)


@task
def slow(run_id=None):
    time.sleep(30)
    Variable.set(f"teardown_blocks.{run_id}", "done")


@task
def breaks():
    raise ValueError("on purpose")


@teardown
def looks(run_id=None):
    print("MARK slow was", Variable.get(f"teardown_blocks.{run_id}", "running"))


with DAG("teardown_blocks", schedule=None):
    with delete(create()):
        around("first") >> around("second")
        with around("inner_teardown").as_teardown(setups=around("inner_setup")):
            around("inner")
        around("late")

    with TaskGroup("group") as group:
        opens = around("opens")
        opens >> around("work") >> around("closes").as_teardown(setups=opens)
    group >> around("after_group")

    # `joins` is settled by the failure while `slow` still runs.
    begins = around("begins").as_setup()
    begins >> [slow(), breaks()] >> around("joins") >> (last := looks())
    begins >> last
