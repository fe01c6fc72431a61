"""A large dict is copied entry by entry. Each task must still see what a whole private copy would show."""

import pytest

from deferlab import simulate
from deferlab.machine.isolation.plaindata import Frozen

FILE = """
import json
from airflow.sdk import DAG
from airflow.providers.standard.operators.python import PythonOperator

SHARED = []
TABLE = {{f"t{{n}}": {{"seen": [], "shared": {shared}}} for n in range({size})}}
ALIAS = TABLE

def work(own):
    {body}

with DAG("d"):
    for name in ["t0", "t1", "t2"]:
        PythonOperator(task_id=name, python_callable=work, op_args=[name])
"""


def results(tmp_path, body, size=50, shared="0"):
    file = tmp_path / f"d{size}.py"
    file.write_text(FILE.format(body=body, size=size, shared=shared))
    run = simulate(file)
    assert run.state == "success"
    assert not any(task.assumed for task in run.tasks)
    return [task.return_value for task in run.tasks]


@pytest.mark.parametrize(
    "body",
    [
        'TABLE["t0"]["seen"].append(own); return TABLE.get("t0")',
        'TABLE["t0"]["seen"].append(own); return ALIAS["t0"], "t1" in ALIAS, ALIAS.get("no", 1)',
        'TABLE["t0"]["seen"] += [own]; TABLE["new"] = own; return ALIAS["t0"], ALIAS["new"]',
        'ALIAS.pop("t0"); return "t0" in TABLE',
        'return TABLE["t0"], json.dumps(TABLE)[:20], isinstance(TABLE, dict)',
        'return TABLE["t0"], type(globals()["TAB" + "LE"]).__name__',
        'TABLE["t0"]["shared"].append(own); return TABLE["t1"]',
        'TABLE["t0"]["shared"].append(own); return SHARED',
    ],
)
@pytest.mark.parametrize("shared", ["SHARED", "SHARED if n == 0 else []"])
def test_a_large_dict_behaves_as_a_small_one(tmp_path, body, shared):
    assert results(tmp_path, body, 50, shared) == results(tmp_path, body, 3, shared)


def test_what_a_task_copies_does_not_grow_with_the_dict(tmp_path, monkeypatch):
    sizes = []
    thaw = Frozen.thaw
    monkeypatch.setattr(Frozen, "thaw", lambda self: sizes.append(len(self.copied)) or thaw(self))
    assert results(tmp_path, 'return TABLE[own]["seen"]', 500) == [[], [], []]
    assert max(sizes) < 20
