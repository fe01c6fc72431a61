"""Branches, short circuits and failures before mapped tasks, mapped short circuits, and trigger rules after them."""

from airflow.exceptions import AirflowSkipException
from airflow.operators.empty import EmptyOperator
from airflow import DAG
from airflow.decorators import task


@task
def ends(how):
    if how == "skip":
        raise AirflowSkipException("on purpose")
    if how == "fail":
        raise ValueError("on purpose")
    return ["ok"]


@task.branch
def choose():
    return None


@task.short_circuit
def gate(go):
    return go


def mapped(name, values=("ok", "ok"), **options):
    return ends.override(task_id=name, **options).expand(how=list(values))


with DAG("v2_map_skipping", schedule=None):
    listing = ends.override(task_id="listing")("ok")
    branch = choose()
    listing >> branch >> [mapped("unchosen"), ends.override(task_id="unchosen_result").expand(how=listing)]
    gate(False) >> mapped("gated") >> mapped("gated_too", trigger_rule="all_done")
    gate.override(task_id="gates").expand(go=[True, False]) >> [
        EmptyOperator(task_id="after_gates"),
        mapped("mapped_after_gates"),
    ]
    mixed = mapped("mixed", ["ok", "skip", "fail"])
    mixed >> mapped("after_failure", trigger_rule="none_failed")
    for rule in ("one_success", "one_failed", "all_failed", "none_skipped", "all_done"):
        mixed >> EmptyOperator(task_id=rule, trigger_rule=rule)
