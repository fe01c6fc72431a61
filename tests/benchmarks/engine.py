"""The engine beside a bare SimPy model, in one run: ``python tests/benchmarks/engine.py``."""

import resource
import subprocess
import sys
import tempfile
import time
from datetime import UTC, datetime, timedelta
from functools import partial
from itertools import product
from pathlib import Path

import simpy

from deferlab import DAG, BaseSensorOperator, TimeDeltaSensor, simulate

SENSORS, WAIT, INTERVAL = 128, 7200, 60
ROOM = {"parallelism": SENSORS}
DEFERLAB = str(Path(sys.executable).with_name("deferlab"))

SMALL_DAG = """
from datetime import timedelta
from airflow.providers.standard.sensors.time_delta import TimeDeltaSensor
from airflow.sdk import DAG

with DAG("small", schedule=None):
    TimeDeltaSensor(task_id="wait", delta=timedelta(seconds=60), poke_interval=10)
"""


class Ready(BaseSensorOperator):
    def __init__(self, wait, **kwargs):
        super().__init__(**kwargs)
        self.at = 1_767_225_600 + wait  # the simulation's start, as time.time() gives it

    def poke(self, context):
        return time.time() >= self.at


class ReadsContext(BaseSensorOperator):
    def __init__(self, wait, **kwargs):
        super().__init__(**kwargs)
        self.wait = timedelta(seconds=wait)

    def poke(self, context):
        return datetime.now(UTC) >= context["logical_date"] + self.wait


def sensors(mode, count=SENSORS, wait=WAIT, kind=Ready):
    with DAG("sensors", max_active_tasks=count) as dag:
        for n in range(count):
            kind(task_id=f"s{n}", wait=wait, poke_interval=INTERVAL, mode=mode)
    return dag


def simpy_model(mode):
    """The same events from a bare model: every state and every poke, with a shared pool."""
    env, log = simpy.Environment(), []
    pool = simpy.Resource(env, SENSORS)

    def sensor(n):
        done = False
        while not done:
            log.append((env.now, n, "scheduled"))
            with pool.request() as slot:
                yield slot
                log.append((env.now, n, "queued"))
                yield env.timeout(0.1)
                log.append((env.now, n, "running"))
                while True:
                    done = env.now >= WAIT
                    log.append((env.now, n, "poke", done))
                    if done or mode == "reschedule":
                        break
                    yield env.timeout(INTERVAL)
            log.append((env.now, n, "success" if done else "up_for_reschedule"))
            if not done:
                yield env.timeout(INTERVAL)

    for n in range(SENSORS):
        env.process(sensor(n))
    env.run()


def best_of(times, *works, clock=time.process_time):
    """The works take turns, so that a busy moment of the machine falls on all alike."""
    best = [float("inf")] * len(works)
    for _ in range(times):
        for position, work in enumerate(works):
            began = clock()
            work()
            best[position] = min(best[position], clock() - began)
    return best


def succeed(dag, **options):
    assert simulate(dag, **options).state == "success"


def against_simpy():
    for kind, mode in product((Ready, ReadsContext), ("poke", "reschedule")):
        dag = sensors(mode, kind=kind)
        ours, peer = best_of(9, lambda dag=dag: succeed(dag, **ROOM), lambda mode=mode: simpy_model(mode))
        times = f"{ours * 1000:.0f} ms; SimPy {peer * 1000:.0f} ms; {ours / peer:.1f} times"
        print(f"128 {kind.__name__} sensors, {mode}: {times}")


def small_run():
    with tempfile.TemporaryDirectory() as home:
        file = Path(home, "small.py")
        file.write_text(SMALL_DAG)
        command = partial(subprocess.run, [DEFERLAB, "run", file], check=True, capture_output=True)
        (seconds,) = best_of(7, command, clock=time.perf_counter)
    print(f"deferlab run on a small DAG: {seconds:.2f} s")


def many_deferred():
    with DAG("deferred") as dag:
        for n in range(10_000):
            TimeDeltaSensor(task_id=f"s{n}", delta=timedelta(days=1), deferrable=True)
    (seconds,) = best_of(2, lambda: succeed(dag, triggerers=10))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(f"10,000 deferred for a day, on 10 triggerers: {seconds:.2f} s; process peak {peak:.0f} MB")


if __name__ == "__main__":
    small_run()
    against_simpy()
    many_deferred()
