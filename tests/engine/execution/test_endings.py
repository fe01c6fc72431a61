"""What callbacks are told, and the corners of the worker and the triggerer that no recording shows."""

import asyncio
import os
import time
from datetime import timedelta

import pytest

from deferlab import (
    DAG,
    START,
    BaseOperator,
    BaseTrigger,
    BashOperator,
    DateTimeSensorAsync,
    EmptyOperator,
    PythonOperator,
    PythonSensor,
    ShortCircuitOperator,
    TimeDeltaTrigger,
    TriggerEvent,
    WaitSensor,
    simulate,
)
from deferlab.standard.dag_runs import TriggerDagRunOperator
from deferlab.standard.workflow_trigger import WorkflowTrigger


def report(context):
    print(context["ti"].task_id, context["reason"])


def printed(run):
    return [event.value[1] for task in run for event in task.events_of("log") if event.value[0] == "STDOUT"]


@pytest.mark.parametrize(("airflow", "task_id"), [("3.4", "wait"), ("2.11", "load")])
def test_a_dags_failure_callback_gets_a_task_and_the_reason(airflow, task_id):
    with DAG("d", on_failure_callback=report) as dag:
        PythonSensor(task_id="wait", python_callable=lambda: False, timeout=0) >> EmptyOperator(
            task_id="load"
        )
    assert printed(simulate(dag, airflow=airflow)) == [f"{task_id} task_failure"]


@pytest.mark.parametrize(("minutes", "line"), [(60, "slow success"), (5, "slow timed_out")])
def test_a_dags_callback_gets_the_task_that_it_waited_for(minutes, line):
    callbacks = {"on_success_callback": report, "on_failure_callback": report}
    with DAG("d", dagrun_timeout=timedelta(minutes=minutes), **callbacks) as dag:
        BashOperator(task_id="slow", bash_command="sleep 600")
        EmptyOperator(task_id="quick")
    assert printed(simulate(dag)) == [line]


@pytest.mark.parametrize(("airflow", "seconds"), [("3.4", 25), ("2.11", 100)])
def test_a_slow_failure_callback_keeps_the_task_running(airflow, seconds):
    with DAG("d") as dag:
        BashOperator(task_id="work", bash_command="exit 1", on_failure_callback=lambda _: time.sleep(100))
    work = simulate(dag, airflow=airflow)["work"]
    assert (work.state, round(work.ended_at)) == ("failed", seconds)


class Listens(BaseOperator):
    def execute(self, context):
        self.defer(trigger=TimeDeltaTrigger(timedelta(minutes=10)), method_name="heard")

    def heard(self, context, event):
        TriggerDagRunOperator(task_id="inner", trigger_dag_id="worker").execute(context)
        self.execute(context)


@pytest.mark.parametrize(("airflow", "state", "runs"), [("3.4", "success", 1), ("2.11", "deferred", 3)])
def test_triggering_a_run_ends_the_task_only_in_airflow_3(airflow, state, runs):
    with DAG("worker") as worker:
        EmptyOperator(task_id="work")
    with DAG("listener") as listener:
        Listens(task_id="listen")
        TriggerDagRunOperator(task_id="unused", trigger_dag_id="worker", trigger_rule="all_failed")
        listener.set_dependency("listen", "unused")
    run = simulate(listener, worker, until="35m", airflow=airflow)
    assert run["listen"].state == state
    assert sum(each.dag_id == "worker" for each in run.runs) == runs


@pytest.mark.parametrize(("arguments", "state"), [("", "deferred"), (", map_indexes=-1", "success")])
def test_a_triggerer_answers_only_a_pull_with_map_indexes(arguments, state):
    with DAG("d") as dag:
        when = PythonOperator(task_id="when", python_callable=lambda: "2026-01-01T00:10:00")
        template = f"{{{{ ti.xcom_pull('when'{arguments}) }}}}"
        when >> DateTimeSensorAsync(task_id="wait", target_time=template, start_from_trigger=True)
    wait = simulate(dag, until="1h")["wait"]
    assert wait.state == state
    assert [note.code for note in wait.notes] == ["xcom-pull-hangs"] * (state == "deferred")


class Stops(BaseTrigger):
    def __init__(self, how):
        if how == "constructor":
            raise ValueError
        self.how = how

    def serialize(self):
        return f"{__name__}.Stops", {"how": self.how}

    async def run(self):
        if self.how == "blocks":
            time.sleep(90)
        if self.how == "raises":
            raise ValueError
        if time.time() % 3600 < 60:
            raise asyncio.CancelledError
        yield TriggerEvent(None)

    async def cleanup(self):
        await asyncio.sleep(120)


class Defers(BaseOperator):
    def execute(self, context):
        trigger = Stops(None)
        trigger.how = self.task_id
        self.defer(trigger=trigger, method_name="resume")

    def resume(self, context, event):
        pass


@pytest.mark.parametrize(("how", "state"), [("raises", "failed"), ("cancels", "success")])
def test_a_trigger_that_stops_is_cleaned_up_first(how, state):
    with DAG("d") as dag:
        Defers(task_id=how)
    task = simulate(dag)[how]
    assert (task.state, task.ended_at // 60) == (state, 2)


@pytest.mark.parametrize(("airflow", "assumed"), [("3.4", False), ("2.11", True)])
def test_a_constructor_that_would_stop_the_triggerer_is_marked(airflow, assumed):
    with DAG("d") as dag:
        Defers(task_id="constructor")
    task = simulate(dag, airflow=airflow)["constructor"]
    assert (task.state, task.assumed) == ("failed", assumed)


def own_task_id():
    time.sleep(5)
    return os.getenv("AIRFLOW_CTX_TASK_ID")


def test_each_process_has_its_own_context_variables():
    with DAG("d") as dag:
        for name in "ab":
            PythonOperator(task_id=name, python_callable=own_task_id)
    assert [task.return_value for task in simulate(dag)] == ["a", "b"]
    assert "AIRFLOW_CTX_TASK_ID" not in os.environ


def test_why_names_the_short_circuit_that_ended_a_wait():
    with DAG("d") as dag:
        gate = ShortCircuitOperator(task_id="gate", python_callable=lambda: time.sleep(60))
        gate >> WaitSensor(
            task_id="wait", time_to_wait=timedelta(hours=1), deferrable=True, trigger_rule="always"
        )
    run = simulate(dag)
    assert run["wait"].states[-2:] == ["deferred", "skipped"]
    assert "short circuit" in str(run.why("wait"))


@pytest.mark.parametrize(("airflow", "hidden"), [("3.4", True), ("2.11", False)])
def test_tasks_at_their_own_limit_hide_a_later_one_from_the_scheduler(airflow, hidden):
    with DAG("d", max_active_tasks=2) as dag:
        busy = BashOperator.partial(task_id="busy", max_active_tis_per_dag=1, priority_weight=9)
        busy.expand(bash_command=["sleep 600"] * 3)
        BashOperator(task_id="small", bash_command="true")
    run = simulate(dag, airflow=airflow)
    assert (run["small"].ended_at > 600) is hidden
    assert ("looks only at" in str(run.why("small", at=300))) is hidden


@pytest.mark.parametrize(
    ("airflow", "triggerers", "assumed"), [("3.4", 2, True), ("3.4", 1, False), ("2.11", 2, False)]
)
def test_a_stall_that_would_move_triggers_is_marked(airflow, triggerers, assumed):
    with DAG("d") as dag:
        Defers(task_id="blocks")
    assert simulate(dag, airflow=airflow, triggerers=triggerers)["blocks"].assumed is assumed


class Watches(Defers):
    def execute(self, context):
        trigger = WorkflowTrigger(
            "d", execution_dates=[START], external_task_ids=["work"], failed_states=["failed"]
        )
        self.defer(trigger=trigger, method_name="resume")


@pytest.mark.parametrize(("airflow", "minutes"), [("3.4", 10), ("2.11", 0)])
def test_airflow_2s_workflow_trigger_does_not_wait_if_it_has_failed_states(airflow, minutes):
    with DAG("d") as dag:
        BashOperator(task_id="work", bash_command="sleep 600")
        Watches(task_id="wait")
    assert simulate(dag, airflow=airflow)["wait"].ended_at // 60 == minutes


@pytest.mark.parametrize(("other_waits", "state"), [(0, "skipped"), (3600, "success")])
def test_the_scheduler_skips_a_running_task_unless_another_is_deferred(other_waits, state):
    with DAG("d") as dag:
        WaitSensor(task_id="other", time_to_wait=timedelta(seconds=other_waits), deferrable=True)
        work = BashOperator(task_id="work", bash_command="sleep 600", trigger_rule="one_success")
        gate = ShortCircuitOperator(task_id="gate", python_callable=lambda: time.sleep(60))
        [EmptyOperator(task_id="start"), gate] >> work
    work = simulate(dag)["work"]
    assert (work.states[-2:], work.assumed) == (["running", state], False)
