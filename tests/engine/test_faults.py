"""Faults and interventions, as observed on Airflow 3.4 (see tests/conformance/README.md)."""

import asyncio
import time
from datetime import timedelta

import anyio
import pytest

from deferlab import (
    DAG,
    BaseOperator,
    BaseTrigger,
    EmptyOperator,
    PythonOperator,
    TaskInstanceState,
    TimeDeltaSensor,
    TriggerEvent,
    World,
    simulate,
)
from deferlab.standard.approval import ApprovalOperator

LAUNCH = ["scheduled", "queued", "running"]


class Nap(BaseTrigger):
    def __init__(self, seconds, how="await"):
        super().__init__()
        self.seconds, self.how = seconds, how

    def serialize(self):
        return f"{__name__}.Nap", {"seconds": self.seconds, "how": self.how}

    async def run(self):
        match self.how:
            case "await":
                await anyio.sleep(self.seconds)
            case "block":
                time.sleep(self.seconds)
            case "to_thread":
                await asyncio.to_thread(time.sleep, self.seconds)
            case "executor":
                await asyncio.get_running_loop().run_in_executor(None, time.sleep, self.seconds)
            case "anyio":
                await anyio.to_thread.run_sync(time.sleep, self.seconds)
        yield TriggerEvent("done")


class Job(BaseOperator):
    def __init__(self, seconds=100, how="await", limit=None, **kwargs):
        super().__init__(**kwargs)
        self.seconds, self.how, self.limit = seconds, how, limit

    def execute(self, context):
        self.defer(trigger=Nap(self.seconds, self.how), method_name="done", timeout=self.limit)

    def done(self, context, event):
        return event


class Slow(BaseOperator):
    def __init__(self, seconds=30, **kwargs):
        super().__init__(**kwargs)
        self.seconds = seconds

    def execute(self, context):
        time.sleep(self.seconds)
        print("end")

    def on_kill(self):
        print("on_kill")


def one(operator, world=None, options=None, **arguments):
    with DAG("d") as dag:
        operator(task_id="t", **arguments)
    return simulate(dag, world=world, **options or {})["t"]


def phases(task):
    return [event.value[0] for event in task.events_of("trigger")]


def starts(task):
    return [round(event.at) for event in task.events_of("trigger") if event.value[0] == "start"]


def test_no_triggerer_leaves_the_task_deferred_despite_execution_timeout():
    task = one(Job, options={"triggerers": 0}, execution_timeout=timedelta(seconds=5))
    assert task.state == "deferred"


def test_a_late_triggerer_finishes_the_task():
    task = one(Job, World().start_triggerer(at=500), {"triggerers": 0})
    assert (task.state, starts(task)) == ("success", [501])


def test_the_sweep_fails_a_task_with_no_triggerer_on_a_worker():
    task = one(Job, options={"triggerers": 0}, limit=20)
    assert task.states == [*LAUNCH, "deferred", *LAUNCH, "failed"]
    assert (task.error, task.spans[4].end) == ("TaskDeferralTimeout", 30)


def test_an_event_before_the_sweep_still_wins():
    assert one(Job, seconds=10, limit=3).state == "success"


def test_a_restart_cleans_up_and_runs_the_trigger_from_the_top():
    task = one(Job, World().restart_triggerer(at=50))
    assert phases(task) == ["start", "cancel", "cleanup", "start", "event", "cleanup"]
    assert (task.state, task.try_number, starts(task)) == ("success", 1, [1, 56])


def test_a_killed_triggerer_skips_cleanup_and_another_takes_over():
    task = one(Job, World().kill_triggerer(at=50), {"triggerers": 2})
    assert phases(task) == ["start", "lost", "start", "event", "cleanup"]
    assert (task.state, starts(task)) == ("success", [1, 81])


@pytest.mark.parametrize(("airflow", "ending"), [("3.4", ["on_kill", "cleanup"]), ("2.11", ["cleanup"])])
def test_clearing_a_deferred_task_cancels_its_trigger(airflow, ending):
    task = one(Job, World().clear("t", at=50), {"airflow": airflow})
    assert phases(task) == ["start", "cancel", *ending, "start", "event", "cleanup"]
    assert (task.state, task.try_number) == ("success", 2)


def test_a_cleared_python_task_runs_to_its_end_first():
    task = one(Slow, World().clear("t", at=10))
    assert task.states == [*LAUNCH, "restarting", "none", *LAUNCH, "success"]
    assert (task.stdout, task.try_number) == (["on_kill", "end", "end"], 2)


@pytest.mark.parametrize(("airflow", "stopped_at"), [("3.4", 71), ("2.11", 11)])
def test_a_cleared_task_that_goes_on_is_stopped(airflow, stopped_at):
    task = one(Slow, World().clear("t", at=10), {"airflow": airflow}, seconds=600)
    assert (task.spans[4].state, task.spans[4].end) == ("restarting", stopped_at)
    assert task.stdout == ["on_kill", "end"]


def test_marking_failed_uses_no_retry():
    task = one(Slow, World().mark("t", "failed", at=10), retries=3)
    assert (task.states, task.ended_at) == ([*LAUNCH, "failed"], 10)


def test_clearing_a_failed_task_reopens_its_run():
    with DAG("d") as dag:
        TimeDeltaSensor(task_id="t", delta=timedelta(minutes=1), poke_interval=10, timeout=30)
    run = simulate(dag, world=World().clear("t", at=120))
    assert (run.state, run["t"].states) == ("success", [*LAUNCH, "failed", "none", *LAUNCH, "success"])


def test_a_lost_worker_keeps_its_slot_until_the_heartbeat_is_missed():
    task = one(Slow, World().lose_worker("t", at=10), retries=1)
    assert task.states == [*LAUNCH, "up_for_retry", *LAUNCH, "success"]
    assert (task.spans[3].end, task.stdout) == (310, ["end"])


def test_a_task_stuck_in_the_queue_is_requeued_twice():
    assert one(Slow, World().stop_workers(at=0), retries=1).states == [*LAUNCH[:2] * 3, "failed"]
    assert one(Slow, World().stop_workers(at=0, until=100)).ended_at == pytest.approx(130.1)


@pytest.mark.parametrize(("at", "before"), [(5, "running"), (35, "success")])
def test_a_removed_task_does_not_fail_the_run(at, before):
    with DAG("d") as dag:
        Slow(task_id="gone") >> Slow(task_id="next")
    run = simulate(dag, world=World().remove("gone", at=at))
    assert (run.state, run["gone"].states[-2:], run["next"].state) == (
        "success",
        [before, "removed"],
        "success",
    )


@pytest.mark.parametrize(
    ("how", "late"), [("block", True), ("to_thread", False), ("executor", False), ("anyio", False)]
)
def test_only_a_blocking_call_delays_other_triggers(how, late):
    with DAG("d") as dag:
        Job(task_id="quick", seconds=10)
        Job(task_id="heavy", seconds=100, how=how)
    run = simulate(dag)
    assert (run["quick"].ended_at > 100) is late
    assert 100 < run["heavy"].ended_at < 105
    assert bool(run["heavy"].events_of("blocked")) is late


def test_a_blocked_triggerer_does_not_delay_another():
    with DAG("d") as dag:
        Job(task_id="heavy", seconds=100, how="block")
        Slow(task_id="pause", seconds=5) >> Job(task_id="quick", seconds=10)
    assert simulate(dag, triggerers=2)["quick"].ended_at < 25


def test_triggers_beyond_capacity_wait_by_priority():
    with DAG("d") as dag:
        for name, weight in ("low", 1), ("high", 9), ("middle", 5):
            Job(task_id=name, priority_weight=weight)
    run = simulate(dag, triggerer_capacity=1)
    assert [starts(run[name]) for name in ("high", "middle", "low")] == [[1], [103], [205]]


def test_task_code_can_run_its_own_event_loop():
    async def main():
        await asyncio.gather(asyncio.sleep(3600), asyncio.sleep(60))
        return "slept"

    task = one(PythonOperator, python_callable=lambda: asyncio.run(main()))
    assert (task.return_value, round(task.ended_at)) == ("slept", 3600)


def test_every_state_can_be_reached():
    with DAG("d") as dag:
        PythonOperator(task_id="bad", python_callable=lambda: 1 / 0, retries=1) >> EmptyOperator(
            task_id="below"
        )
        TimeDeltaSensor(
            task_id="soft", delta=timedelta(hours=1), timeout=90, mode="reschedule", soft_fail=True
        )
        ApprovalOperator(task_id="ask", subject="Go?")
        Job(task_id="gone")
        Slow(task_id="again")
    run = simulate(
        dag, world=World().clear("again", at=5).remove("gone", at=9).answer("ask", "Approve", at=60)
    )
    assert {state for task in run for state in task.states} == set(TaskInstanceState)
    assert run["ask"].state == "success"


@pytest.mark.parametrize(("airflow", "restarts_at", "tries"), [("3.4", 1, 3), ("2.11", 5, 2)])
def test_when_a_cleared_running_task_starts_again_and_with_how_many_retries(airflow, restarts_at, tries):
    task = one(
        Slow,
        World().clear("t", at=10).lose_worker("t", at="7m").lose_worker("t", at="20m"),
        {"airflow": airflow},
        seconds=900,
        retries=1,
    )
    assert [span.start // 60 for span in task.spans if span.state == "running"][1] == restarts_at
    assert (task.state, task.try_number) == ("failed", tries)
