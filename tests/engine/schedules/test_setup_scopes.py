"""Setup and teardown. tests/conformance has the recordings; these are the invariants and the errors."""

import time

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from deferlab import (
    DAG,
    AirflowSkipException,
    EmptyOperator,
    PythonOperator,
    TriggerRule,
    simulate,
)
from deferlab.sdk.states import FINISHED
from deferlab.standard.taskflow import task
from deferlab.standard.taskflow import teardown as teardown_task  # pytest 7 would call "teardown" itself


def act(task_id, seconds=0, error=None, **options):
    def work():
        time.sleep(seconds)
        if error:
            raise error

    return PythonOperator(task_id=task_id, python_callable=work, **options)


STEP = st.tuples(st.integers(0, 60), st.sampled_from([None, None, ValueError, AirflowSkipException]))
RULE = st.sampled_from(
    [TriggerRule.ALL_SUCCESS, TriggerRule.ALL_DONE, TriggerRule.ONE_FAILED, TriggerRule.NONE_FAILED]
)


@settings(max_examples=60, derandomize=True, deadline=None)
@given(STEP, st.lists(STEP, min_size=1, max_size=3), STEP, RULE, STEP)
def test_work_runs_only_inside_its_scope_and_alone_decides_the_run(setup, first, last, rule, cleanup):
    with DAG("d") as dag:
        opens = act("setup", *setup)
        work = [act(f"work{n}", *step) for n, step in enumerate(first)]
        (
            opens
            >> work
            >> act("last", *last, trigger_rule=rule)
            >> act("teardown", *cleanup).as_teardown(setups=opens)
        )
    run = simulate(dag)
    assert {task.state for task in run} <= FINISHED
    assert (run["teardown"].launches == 1) == (run["setup"].state == "success")
    assert run["setup"].state == "success" or not any(task.launches for task in run.tasks[1:])
    assert (run.state == "failed") == (run["last"].state in ("failed", "upstream_failed"))
    if run["teardown"].launches:
        assert run["teardown"].spans[1].start >= max(task.ended_at for task in run.tasks[:-1])


def test_why_names_the_setup_or_the_work():
    with DAG("d") as dag:
        opens = act("setup")
        (
            opens
            >> [act("slow", 600), act("breaks", error=ValueError)]
            >> act("joins")
            >> act("teardown").as_teardown(setups=opens)
        )
        act("bad_setup", error=ValueError).as_setup() >> act("near") >> act("far", trigger_rule="all_done")
    run = simulate(dag)
    assert "work that it tears down: slow (running)" in str(run.why("teardown", at="5m"))
    assert "setup did not succeed: bad_setup (failed)" in str(run.why("far"))


def test_what_airflow_refuses_is_refused():
    with DAG("d") as dag:
        opens = EmptyOperator(task_id="setup").as_setup()
        opens >> EmptyOperator(task_id="work", trigger_rule="all_done")
        with pytest.raises(ValueError, match="both"):
            opens.as_teardown()
        with pytest.raises(RuntimeError, match="with block"), dag.get_task("work"):
            pass
        with pytest.raises(ValueError, match="trigger rule"):
            teardown_task(task(print, trigger_rule="all_done"))
    with pytest.raises(ValueError, match="must be all_success"):
        simulate(dag)


def test_nested_blocks_of_both_kinds_get_the_arrows_that_airflow_gives_them():
    def empty(name):
        return EmptyOperator(task_id=name)

    with DAG("d") as dag:
        with empty("closes").as_teardown():
            with empty("opens").as_setup():
                empty("inside")
            empty("after")
        with empty("outer").as_setup(), empty("inner").as_setup() >> empty("end").as_teardown():
            empty("work")
    arrows = {f"{task.task_id}>{other}" for task in dag.tasks for other in task.downstream_task_ids}
    assert arrows == {"opens>inside", "inside>closes", "inner>outer", "outer>work", "work>end", "inner>end"}
