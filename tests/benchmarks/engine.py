"""The engine beside its peers, in one run: ``python tests/benchmarks/engine.py [--airflow VENV]``.

VENV is a virtual environment with real Airflow 3.4 (see tests/conformance/README.md).
"""

import argparse
import os
import resource
import subprocess
import sys
import tempfile
import time
import tracemalloc
from datetime import UTC, datetime, timedelta
from itertools import product
from pathlib import Path

import simpy

from deferlab import DAG, BaseSensorOperator, PythonOperator, TimeDeltaSensor, simulate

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

AIRFLOW_LOOP = f"""
import time
from unittest import mock
from airflow.sdk import DAG, BaseSensorOperator

now = 0.0
def sleep(seconds):
    global now
    now += seconds

class Ready(BaseSensorOperator):
    def poke(self, context):
        return time.monotonic() >= {WAIT}

with DAG("peer") as dag:
    sensors = [Ready(task_id=f"s{{n}}", poke_interval={INTERVAL}) for n in range({SENSORS})]
for name, wrap in ("Mock objects", lambda f: mock.MagicMock(side_effect=f)), ("plain functions", lambda f: f):
    best = float("inf")
    for _ in range(5):
        with mock.patch("time.sleep", wrap(sleep)), mock.patch("time.monotonic", wrap(lambda: now)):
            began = time.process_time()
            for sensor in sensors:
                now = 0.0
                sensor.execute({{}})
            best = min(best, time.process_time() - began)
    print("RESULT", name, best, sep="|")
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
    results = {}
    for kind, mode in product((Ready, ReadsContext), ("poke", "reschedule")):
        dag = sensors(mode, kind=kind)
        ours, peer = best_of(9, lambda dag=dag: succeed(dag, **ROOM), lambda mode=mode: simpy_model(mode))
        times = f"{ours * 1000:.0f} ms; SimPy {peer * 1000:.0f} ms; {ours / peer:.1f} times"
        print(f"128 {kind.__name__} sensors, {mode}: {times}")
        results[kind, mode] = ours
    return results[Ready, "poke"]


def whole_process(poke_seconds, venv):
    with tempfile.TemporaryDirectory() as home:
        file = Path(home, "dags", "small.py")
        file.parent.mkdir()
        file.write_text(SMALL_DAG)
        env = os.environ | {"AIRFLOW_HOME": home, "AIRFLOW__CORE__LOAD_EXAMPLES": "False"}

        def call(*command):
            return subprocess.run(command, env=env, check=True, capture_output=True, text=True).stdout

        for flags in (["--json"], ["--html", f"{home}/out.html"], []):
            (ours,) = best_of(7, lambda f=flags: call(DEFERLAB, "run", file, *f), clock=time.perf_counter)
            print(f"deferlab run {' '.join(flags[:1])}: {ours:.2f} s")
        if venv:
            for line in call(f"{venv}/bin/python", "-c", AIRFLOW_LOOP).splitlines():
                if line.startswith("RESULT"):
                    _, clock, text = line.split("|")
                    ms, ratio = float(text) * 1000, float(text) / poke_seconds
                    print(f"Airflow's execute, clock of {clock}: {ms:.0f} ms; {ratio:.1f} times ours")
            call(f"{venv}/bin/airflow", "db", "migrate")
            (real,) = best_of(
                1, lambda: call(f"{venv}/bin/airflow", "dags", "test", "small"), clock=time.perf_counter
            )
            print(f"airflow dags test: {real:.0f} s; {real / ours:.0f} times ours")


def many_deferred():
    with DAG("deferred") as dag:
        for n in range(10_000):
            TimeDeltaSensor(task_id=f"s{n}", delta=timedelta(days=1), deferrable=True)
    for triggerers in (10, 1):
        (seconds,) = best_of(3, lambda n=triggerers: succeed(dag, triggerers=n))
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
        print(
            f"10,000 deferred for a day, {triggerers} triggerers: {seconds:.2f} s; process peak {peak:.0f} MB"
        )


def queue(count):
    with DAG("queue") as dag:
        for n in range(count):
            PythonOperator(task_id=f"t{n}", python_callable=lambda: time.sleep(30), pool="small")
    return dag, {"pools": {"small": 4}}


def chain_of(count):
    with DAG("chain") as dag:
        tasks = [PythonOperator(task_id=f"t{n}", python_callable=int) for n in range(count)]
    for before, after in zip(tasks, tasks[1:], strict=False):  # noqa: RUF007
        before >> after
    return dag, {}


def hourly(count):
    with DAG("hourly", schedule="@hourly") as dag:
        TimeDeltaSensor(task_id="wait", delta=timedelta(minutes=5)) >> PythonOperator(
            task_id="t", python_callable=int
        )
    return dag, {"until": timedelta(hours=count)}


def scaling():
    shapes = {
        "tasks behind a full pool": (queue, 1000),
        "tasks in a chain": (chain_of, 1000),
        "pokes": (lambda count: (sensors("poke", 16, count * INTERVAL), {}), 1000),
        "runs": (hourly, 200),
    }
    for name, (build, count) in shapes.items():
        cases = [build(count), build(10 * count)]
        seconds = best_of(3, *(lambda case=case: succeed(case[0], **case[1]) for case in cases))
        peaks = []
        for dag, options in cases:
            tracemalloc.start()
            succeed(dag, **options)
            peaks.append(tracemalloc.get_traced_memory()[1])
            tracemalloc.stop()
        print(
            f"{count:,} to {10 * count:,} {name}: {seconds[0]:.2f} s to {seconds[1]:.2f} s;"
            f" {seconds[1] / seconds[0]:.1f} times the time, {peaks[1] / peaks[0]:.1f} times the memory"
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--airflow", metavar="VENV")
    arguments = parser.parse_args()
    many_deferred()
    whole_process(against_simpy(), arguments.airflow)
    scaling()
