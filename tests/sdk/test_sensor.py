"""Sensors: their modes, timeouts and backoff. The workshop's card makes most of these claims."""

from datetime import time, timedelta
from itertools import pairwise

import pytest

from deferlab import (
    DAG,
    BaseSensorOperator,
    BashOperator,
    DateTimeSensorAsync,
    FileSensor,
    PythonSensor,
    TimeDeltaSensor,
    TimeDeltaSensorAsync,
    TimeSensor,
    Unsupported,
    WaitSensor,
    World,
    simulate,
)
from deferlab.engine.settings import POKE_COST
from deferlab.loading.imports import airflow_imports
from deferlab.sdk.releases import RELEASES

with airflow_imports():
    from airflow.providers.sftp.sensors.sftp import SFTPSensor

HOUR = timedelta(hours=1)

each_release = pytest.mark.parametrize("airflow", [release.name for release in RELEASES])


def alone(operator, *, world=None, airflow="3.4", triggerers=1, **arguments):
    with DAG("d") as dag:
        operator(task_id="wait", **arguments)
    return simulate(dag, world=world or World(), airflow=airflow, triggerers=triggerers)["wait"]


def ending(task):
    return task.state, task.try_number, round(task.ended_at / 60)


def waiting_for_a_file(**arguments):
    return alone(SFTPSensor, **{"path": "/in.csv", "poke_interval": 600, **arguments})


@pytest.mark.parametrize(
    ("arguments", "error", "cause"),
    [
        ({"poke_interval": -1}, ValueError, "poke_interval"),
        ({"timeout": "60"}, ValueError, "timeout"),
        ({"max_wait": float("nan")}, ValueError, "max_wait"),
        ({"mode": "defer"}, ValueError, "mode"),
        ({"soft_fail": True, "never_fail": True}, ValueError, "never_fail"),
        ({"deferrable": True}, TypeError, "deferrable"),
        ({"execution_timeout": 60}, ValueError, "timedelta"),
        ({"trigger_rule": "most_done"}, ValueError, "most_done"),
        ({"task_id": "two words"}, ValueError, "task_id"),
        ({"retry_policy": "any"}, Unsupported, r"test_sensor.py:\d+.*retry_policy"),
    ],
)
def test_a_bad_argument_is_refused_at_construction(arguments, error, cause):
    with pytest.raises(error, match=cause):
        BaseSensorOperator(**{"task_id": "t"} | arguments)


def test_only_sensors_have_a_mode():
    with pytest.raises(TypeError, match="mode"):
        BashOperator(task_id="job", bash_command="true", mode="reschedule")


@each_release
def test_the_slot_and_the_launches_in_each_mode(airflow):
    world = World().file_arrives("/in.csv", at="55m", on="sftp")
    poke, reschedule, deferred = (
        waiting_for_a_file(world=world, airflow=airflow, **how)
        for how in ({}, {"mode": "reschedule"}, {"deferrable": True})
    )
    assert {ending(task) for task in (poke, reschedule, deferred)} == {("success", 1, 60)}
    assert (poke.launches, round(poke.slot_seconds / 60)) == (1, 60)
    assert reschedule.launches == len(reschedule.pokes) == 7
    assert deferred.launches == 2
    assert max(reschedule.slot_seconds, deferred.slot_seconds) < 30


@each_release
@pytest.mark.parametrize("mode", ["poke", "reschedule"])
def test_timeout_is_7_days_by_default_and_is_not_retried(airflow, mode):
    task = waiting_for_a_file(mode=mode, poke_interval=24 * HOUR, retries=2, airflow=airflow)
    assert ending(task) == ("failed", 1, 7 * 24 * 60)


@pytest.mark.parametrize(
    ("airflow", "mode", "minute"),
    [("3.4", "poke", 105), ("3.4", "reschedule", 105), ("2.11", "poke", 105), ("2.11", "reschedule", 65)],
)
def test_a_retry_restarts_the_clock_unless_rescheduling_in_2_11(airflow, mode, minute):
    world = World().down("sftp", at="39m", until="42m")
    task = waiting_for_a_file(mode=mode, timeout=3500, retries=2, world=world, airflow=airflow)
    assert ending(task) == ("failed", 2, minute)


@each_release
@pytest.mark.parametrize("mode", ["poke", "reschedule"])
def test_timeout_is_noticed_only_after_a_false_poke(airflow, mode):
    late = World().file_arrives("/in.csv", at="15m", on="sftp")
    limits = {"mode": mode, "timeout": 660, "airflow": airflow}
    assert ending(waiting_for_a_file(**limits)) == ("failed", 1, 20)
    assert ending(waiting_for_a_file(world=late, **limits)) == ("success", 1, 20)


@each_release
def test_sleeps_count_towards_execution_timeout_which_is_retried(airflow):
    limits = {"timeout": 3500, "retries": 1, "airflow": airflow}
    assert ending(waiting_for_a_file(execution_timeout=HOUR / 4, **limits)) == ("failed", 2, 35)
    assert ending(waiting_for_a_file(execution_timeout=HOUR * 2, **limits)) == ("failed", 1, 60)


@each_release
def test_a_rescheduling_sensor_recovers_from_a_stuck_poke(airflow):
    world = World().slow("sftp", "5h", at="9m", until="12m").file_arrives("/in.csv", at="30m", on="sftp")
    limits = {"timeout": 3500, "execution_timeout": HOUR / 60, "retries": 2}
    task = waiting_for_a_file(mode="reschedule", world=world, airflow=airflow, **limits)
    assert ending(task) == ("success", 2, 36)


@pytest.mark.parametrize(
    ("airflow", "sensor", "arguments", "minute"),
    [
        ("3.4", FileSensor, {"filepath": "/in.csv", "deferrable": True}, 10),
        ("2.11", FileSensor, {"filepath": "/in.csv", "deferrable": True}, 10),
        ("3.4", TimeDeltaSensor, {"delta": HOUR, "deferrable": True}, 10),
        ("3.4", TimeDeltaSensorAsync, {"delta": HOUR}, 10),
        ("2.11", TimeDeltaSensorAsync, {"delta": HOUR}, 60),
        ("3.4", TimeSensor, {"target_time": time(1), "deferrable": True}, 60),
        ("3.4", WaitSensor, {"time_to_wait": HOUR, "deferrable": True}, 60),
        ("3.4", DateTimeSensorAsync, {"target_time": "2026-01-01T01:00:00+00:00"}, 60),
    ],
)
def test_which_sensors_hand_their_timeout_to_defer(airflow, sensor, arguments, minute):
    task = alone(sensor, timeout=600, airflow=airflow, **arguments)
    assert "deferred" in task.states
    assert ending(task) == ("failed" if minute == 10 else "success", 1, minute)


@each_release
@pytest.mark.parametrize("how", [{}, {"mode": "reschedule"}, {"deferrable": True}])
def test_soft_fail_skips_the_sensor_and_what_follows(airflow, how):
    with DAG("d") as dag:
        wait = FileSensor(task_id="wait", filepath="/in.csv", timeout=300, soft_fail=True, **how)
        wait >> BashOperator(task_id="report", bash_command="true")
    assert [task.state for task in simulate(dag, airflow=airflow)] == ["skipped", "skipped"]


@each_release
def test_max_wait_caps_the_lateness_of_backoff(airflow):
    def longest_gap(**cap):
        backoff = {"poke_interval": 60, "exponential_backoff": True, "timeout": 4 * HOUR}
        pokes = waiting_for_a_file(airflow=airflow, **backoff, **cap).pokes
        return round(max(later - earlier for earlier, later in pairwise(pokes)))

    assert longest_gap(max_wait=600) == 600
    assert longest_gap() > 3600


def test_a_wait_of_exactly_timeout_has_not_timed_out():
    # Airflow's test is ``run_duration() > self.timeout``. The first poke ends after exactly POKE_COST.
    task = alone(FileSensor, filepath="/in.csv", mode="reschedule", timeout=POKE_COST)
    assert (len(task.pokes), task.error) == (2, "AirflowSensorTimeout")


def test_silent_fail_still_logs_each_error():
    task = alone(PythonSensor, python_callable=lambda: 1 / 0, silent_fail=True, timeout=90)
    logged = [line for line in task.log if line.text.startswith("Sensor poke failed")]
    assert [(line.level, "ZeroDivisionError" in line.text) for line in logged] == [("ERROR", True)] * 3
