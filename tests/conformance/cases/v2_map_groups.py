"""Mapped task groups run depth first: each index has its own failures, branches and results."""

# compare: [["group.second[1]", "group.first[0]"]]

import time

from airflow import DAG
from airflow.decorators import task
from airflow.decorators import task_group


@task
def listing(values):
    return values


@task
def first(n):
    if n == 0:
        time.sleep(25)
    if n == 2:
        raise ValueError("on purpose")
    return n + 10


@task
def second(n):
    print(f"MARK {n!r}")
    return n


@task(trigger_rule="all_done")
def collect(values):
    print(f"MARK {None if values is None else list(values)}")


@task(trigger_rule="one_failed")
def alarm():
    pass


@task_group
def group(n):
    value = first(n)
    value >> alarm()
    return second(value)


@task_group
def pair(n):
    return second(second.override(task_id="head")(n))


with DAG("v2_map_groups", schedule=None):
    collect(group.expand(n=[0, 1, 2]))
    collect.override(task_id="collect_one")(pair.override(group_id="one").expand(n=listing([5])))
    empty = pair.override(group_id="empty").expand(n=listing.override(task_id="nothing")([]))
    collect.override(task_id="collect_empty")(empty)
    pair.override(group_id="broken").expand_kwargs(first.override(task_id="breaks")(2))
