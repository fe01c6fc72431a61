"""A branch or a short circuit in a mapped task group acts on its own index."""

from airflow.operators.empty import EmptyOperator
from airflow import DAG
from airflow.decorators import task
from airflow.decorators import task_group


@task
def listing():
    return ["left", "right"]


@task.branch
def choose(side):
    return f"branches.{side}"


@task.short_circuit
def gate(side):
    return side == "left"


@task_group
def branches(side):
    sides = [EmptyOperator(task_id="left"), EmptyOperator(task_id="right")]
    choose(side) >> sides >> EmptyOperator(task_id="join", trigger_rule="none_failed_min_one_success")


@task_group
def gates(side):
    gate(side) >> EmptyOperator(task_id="next") >> EmptyOperator(task_id="last", trigger_rule="all_done")


with DAG("v2_map_group_branches", schedule=None):
    branches.expand(side=listing()) >> EmptyOperator(task_id="end")
    gates.expand(side=["left", "right"]) >> EmptyOperator(task_id="after", trigger_rule="all_done")
