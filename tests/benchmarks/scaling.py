"""Ten times the work, through each interface: ``python tests/benchmarks/scaling.py [WORD ...]``.

A word chooses the shapes whose names hold it.
"""

import runpy
import sys
import tempfile
import time
from pathlib import Path

from deferlab import check, compare, simulate, timeline

HEAD = """
import time
from datetime import timedelta
import requests
from airflow.providers.standard.operators.trigger_dagrun import TriggerDagRunOperator
from airflow.providers.standard.sensors.python import PythonSensor
from airflow.sdk import DAG, Asset, task

def wait(name="wait", **options):
    return PythonSensor(task_id=name, python_callable=lambda: True, **options)
"""
# For each: the smaller count, the DAG file, and lines of the world's file.
SHAPES = {
    "tasks behind a full pool": (
        300,
        'with DAG("d", max_active_tasks=4):\n'
        '    wait() >> [task(lambda: time.sleep(30), task_id=f"t{n}")() for n in range(COUNT)]',
        "",
    ),
    "tasks from one dict": (
        200,
        'TABLES = {f"t{n}": {"rows": [n]} for n in range(COUNT)}\n'
        "def load(name):\n"
        '    return TABLES[name]["rows"]\n'
        'with DAG("d"):\n'
        "    wait() >> [task(load, task_id=name)(name) for name in TABLES]",
        "",
    ),
    "runs of a DAG that triggers itself": (
        100,
        'with DAG("d"):\n'
        "    go_on = task.short_circuit(lambda: time.time() < 1767225600 + COUNT * 60, task_id='go_on')()\n"
        '    again = TriggerDagRunOperator(task_id="again", trigger_dag_id="d")\n'
        '    wait() >> task(lambda: time.sleep(56), task_id="work")() >> go_on >> again',
        "",
    ),
    "mapped instances": (
        100,
        'with DAG("d"):\n'
        '    waits = PythonSensor.partial(task_id="wait", python_callable=lambda n: True)\n'
        '    waits.expand(op_args=[[n] for n in range(COUNT)]) >> task(lambda: 1, task_id="sum")()',
        "",
    ),
    "setups and teardowns": (
        50,
        'with DAG("d"):\n'
        "    for n in range(COUNT):\n"
        '        with wait(f"close{n}").as_teardown(setups=wait(f"open{n}")):\n'
        '            wait(f"work{n}")',
        "",
    ),
    "asset events": (
        100,
        'with DAG("d", schedule=[Asset("sales")]):\n    wait()',
        'for n in range(COUNT):\n    world.asset_event("sales", at=60 * n)',
    ),
    "HTTP calls": (
        100,
        'with DAG("d"):\n'
        '    PythonSensor(task_id="wait", python_callable=lambda: requests.get("https://api.test/job").json())',
        'world.http("https://api.test/job", text="false")\n'
        'world.http("https://api.test/job", at=60 * COUNT, text="true")',
    ),
}
INTERFACES = {"simulate": simulate, "timeline": timeline, "compare": compare, "check": check}


def seconds_of(folder, shape, count):
    """CPU seconds for each interface, the best of two."""
    _, dag, lines = shape
    file = Path(folder, f"dag_{count}.py")
    file.write_text(f"{HEAD}\nCOUNT = {count}\n{dag}\n")
    world_file = Path(folder, "world.py")
    world_file.write_text(f"from deferlab import World\nworld = World()\nCOUNT = {count}\n{lines}\n")
    world = runpy.run_path(str(world_file))["world"]
    assert simulate(file, world=world).state == "success"
    best = dict.fromkeys(INTERFACES, float("inf"))
    for name in [*INTERFACES] * 2:
        began = time.process_time()
        repr(INTERFACES[name](file, world=world))
        best[name] = min(best[name], time.process_time() - began)
    return best


if __name__ == "__main__":
    for name, shape in SHAPES.items():
        if not sys.argv[1:] or any(word in name for word in sys.argv[1:]):
            with tempfile.TemporaryDirectory() as folder:
                few, many = (seconds_of(folder, shape, count) for count in (shape[0], 10 * shape[0]))
            figures = (f"{way} {many[way]:.2f} s, {many[way] / few[way]:.1f} times" for way in INTERFACES)
            print(f"{10 * shape[0]:,} {name}: {'; '.join(figures)}", flush=True)
