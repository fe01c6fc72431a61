"""Each execution is a new process: nothing that it changes reaches another, or the caller."""

import enum
import functools
import io
import itertools
import logging
import os
import queue
import random
import select
import signal
import sys
import threading
import time
import warnings
from argparse import Namespace
from collections import Counter, UserList, deque
from concurrent.futures import ThreadPoolExecutor
from configparser import ConfigParser
from dataclasses import dataclass, field
from pathlib import Path
from time import monotonic, sleep
from unittest.mock import Mock

import pytest

from deferlab import (
    DAG,
    BaseOperator,
    BaseSensorOperator,
    BaseTrigger,
    EmptyOperator,
    PythonOperator,
    PythonSensor,
    TriggerEvent,
    simulate,
    task,
)

COUNT = 0
ROWS = []
NESTED = {"inner": (Counter(), deque())}
TICKETS = itertools.count(1)
ANSWERS = iter(range(1, 99))


@dataclass
class Tally:
    seen: list = field(default_factory=list)
    made = 0

    def bump(self):
        self.seen.append(1)
        return len(self.seen)


TALLY = Tally()


def by_global():
    global COUNT
    COUNT += 1
    return COUNT


def by_new_global():
    global UNDECLARED
    UNDECLARED = globals().get("UNDECLARED", 0) + 1
    return UNDECLARED


def by_list():
    ROWS.append(1)
    return len(ROWS)


def by_nested():
    NESTED["inner"][0]["n"] += 1
    return NESTED["inner"][0]["n"]


def by_class():
    Tally.made += 1
    return Tally.made


def by_default(seen=[]):  # noqa: B006
    seen.append(1)
    return len(seen)


def by_attribute():
    by_attribute.calls = getattr(by_attribute, "calls", 0) + 1
    return by_attribute.calls


def by_environment():
    os.environ["DEFERLAB_TRAIL"] = os.getenv("DEFERLAB_TRAIL", "") + "x"
    return len(os.environ["DEFERLAB_TRAIL"])


def by_library_module():
    os.path.deferlab_calls = getattr(os.path, "deferlab_calls", 0) + 1
    return os.path.deferlab_calls


def by_function_dict():
    rows = by_function_dict.__dict__.setdefault("rows", [])
    rows.append(1)
    return len(rows)


class Forbidding(type):
    def __setattr__(cls, name, value):
        raise AttributeError(name)


class Constants(metaclass=Forbidding):
    ROWS = []


@functools.cache
def cached():
    return []


def by_cache():
    cached().append(1)
    return len(cached())


def closure():
    count = 0

    def by_closure():
        nonlocal count
        count += 1
        return count

    return by_closure


class Indirect:
    @functools.cached_property
    def rows(self):
        return by_list()

    @classmethod
    def count(cls):
        return by_list()


class Kind(enum.Enum):
    ONE = 1

    def count(self):
        return by_list()


DISPATCHED = functools.singledispatch(lambda _: 0)
DISPATCHED.register(int, lambda _: by_list())
DECORATED = task(by_list)
OPTIONS = Namespace(rows=[])
QUEUE, WRAPPED_LIST = queue.Queue(), UserList()

COUNTERS = {
    "cached_property": lambda: Indirect().rows,
    "class_method": Indirect.count,
    "enum_method": lambda: Kind.ONE.count(),
    "singledispatch": lambda: DISPATCHED(1),
    "task_function": lambda: DECORATED.function(),
    "queue": lambda: QUEUE.put(1) or QUEUE.qsize(),
    "user_list": lambda: WRAPPED_LIST.append(1) or len(WRAPPED_LIST),
    **{f.__name__: f for f in (by_global, by_new_global, by_list, by_nested, by_class, by_default)},
    **{f.__name__: f for f in (by_attribute, by_environment, by_cache, closure())},
    **{f.__name__: f for f in (by_library_module, by_function_dict)},
    "namespace": lambda: OPTIONS.rows.append(1) or len(OPTIONS.rows),
    "closed_class": lambda: Constants.ROWS.append(1) or len(Constants.ROWS),
    "helper": lambda: by_list(),
    "instance": lambda: TALLY.bump(),
    "bound_method": Tally().bump,
    "partial": functools.partial(by_default, []),
    "count": lambda: next(TICKETS),
    "iterator": lambda: next(ANSWERS),
}


class Counting(BaseSensorOperator):
    def __init__(self, count, **kwargs):
        super().__init__(poke_interval=10, timeout=35, **kwargs)
        self.count = count

    def poke(self, context):
        print(seen := self.count())
        return seen == 3


@pytest.mark.parametrize("name", COUNTERS)
def test_a_counter_survives_pokes_but_not_a_new_process(name):
    with DAG("d") as dag:
        for task_id, mode in ("first", "poke"), ("beside", "poke"), ("leaving", "reschedule"):
            Counting(task_id=task_id, mode=mode, count=COUNTERS[name])
    for run in simulate(dag), simulate(dag):
        assert run["first"].stdout == run["beside"].stdout == ["1", "2", "3"]
        assert (run["leaving"].state, set(run["leaving"].stdout)) == ("failed", {"1"})
    assert (COUNT, ROWS, TALLY.seen, Tally.made) == (0, [], [], 0)
    assert "DEFERLAB_TRAIL" not in os.environ


def test_what_cannot_be_copied_is_marked():
    answers = (n == 2 for n in range(9))
    with DAG("d") as dag:
        PythonSensor(task_id="t", python_callable=lambda: next(answers), mode="reschedule")
    assert simulate(dag)["t"].assumed


class Shares(BaseTrigger):
    def serialize(self):
        return f"{__name__}.Shares", {}

    async def run(self):
        yield TriggerEvent(by_list())


class Defers(BaseOperator):
    def execute(self, context):
        ROWS.extend(range(10))
        self.defer(trigger=Shares(), method_name="done")

    def done(self, context, event):
        return [event, len(ROWS)]


def test_triggers_share_their_triggerers_memory_and_not_the_workers():
    with DAG("d") as dag:
        Defers(task_id="a") >> Defers(task_id="b")
    assert [task.return_value for task in simulate(dag)] == [[1, 0], [2, 0]]


def test_clocks_imported_before_the_simulation_are_virtual():
    def nap(pause=sleep):
        began = monotonic()
        sleep(3600)
        pause(60)
        return round(monotonic() - began)

    with DAG("d") as dag:
        PythonOperator(task_id="named", python_callable=nap)
        PythonOperator(task_id="direct", python_callable=time.sleep, op_args=[600])
    run = simulate(dag)
    assert (run["named"].return_value, round(run["direct"].ended_at)) == (3660, 600)


@pytest.mark.skipif(not hasattr(time, "clock_gettime"), reason="this system has no clock_gettime")
def test_clocks_named_by_id_are_virtual():
    def nap():
        ids = (time.CLOCK_MONOTONIC, time.CLOCK_REALTIME)
        before = [time.clock_gettime(one) for one in ids]
        time.sleep(600)
        return [round(time.clock_gettime(one) - then) for one, then in zip(ids, before, strict=True)]

    with DAG("d") as dag:
        PythonOperator(task_id="t", python_callable=nap)
    assert simulate(dag)["t"].return_value == [600, 600]


def test_random_is_seeded_yet_differs_between_executions():
    with DAG("d") as dag:
        for name in "ab":
            PythonOperator(task_id=name, python_callable=lambda draw=random.random: draw())
    values = [[task.return_value for task in simulate(dag, seed=seed)] for seed in (0, 0, 1)]
    assert values[0] == values[1] != values[2]
    assert values[0][0] != values[0][1]


def test_a_real_thread_is_marked_and_its_output_kept():
    def work():
        with ThreadPoolExecutor(1) as pool:
            pool.submit(print, "from a thread")

    with DAG("d") as dag:
        PythonOperator(task_id="t", python_callable=work)
    task = simulate(dag)["t"]
    assert (task.assumed, task.stdout) == (True, ["from a thread"])


@pytest.mark.parametrize("module", ["late_counter", "late_package.counter"])
def test_a_module_first_imported_by_a_task_is_imported_by_each_process(module, tmp_path, monkeypatch):
    (tmp_path / "late_package").mkdir()
    for file in "late_counter.py", "late_package/__init__.py", "late_package/counter.py":
        (tmp_path / file).write_text("ROWS = []")
    monkeypatch.syspath_prepend(tmp_path)

    def count():
        rows = __import__(module, fromlist=["ROWS"]).ROWS
        rows.append(1)
        return len(rows)

    with DAG("d") as dag:
        for task_id, mode in ("first", "poke"), ("beside", "poke"), ("leaving", "reschedule"):
            Counting(task_id=task_id, mode=mode, count=count)
    run = simulate(dag)
    assert run["first"].stdout == run["beside"].stdout == ["1", "2", "3"]
    assert (set(run["leaving"].stdout), module in sys.modules) == ({"1"}, False)


@pytest.mark.parametrize(
    "find",
    [
        lambda task, dag_run: task.params,
        lambda task, dag_run: task.dag.params,
        lambda task, dag_run: task.dag.default_args,
        lambda task, dag_run: dag_run.conf,
    ],
)
def test_what_the_context_leads_to_is_each_processs_own(find):
    def count(task, dag_run):
        rows = find(task, dag_run).setdefault("rows", [])
        rows.append(1)
        return len(rows)

    with DAG("d") as dag:
        PythonOperator(task_id="a", python_callable=count) >> PythonOperator(
            task_id="b", python_callable=count
        )
    assert [each.return_value for each in simulate(dag)] == [1, 1]
    assert dag.params == dag.default_args == BaseOperator.params == {}


def test_an_operators_params_include_the_dags():
    with DAG("d", params={"a": 1, "b": 1}) as dag:
        PythonOperator(task_id="t", python_callable=lambda task: task.params, params={"b": 2})
    assert simulate(dag)["t"].return_value == {"a": 1, "b": 2}


def test_the_working_directory_is_each_processs_own(tmp_path):
    before = os.getcwd()
    with DAG("d") as dag:
        moves = PythonOperator(task_id="a", python_callable=lambda: os.chdir(tmp_path) or os.getcwd())
        moves >> PythonOperator(task_id="b", python_callable=lambda: os.getcwd())
    assert [each.return_value for each in simulate(dag)] == [str(tmp_path.resolve()), before]
    assert os.getcwd() == before


def test_waiting_on_an_event_takes_virtual_time():
    with DAG("d") as dag:
        PythonOperator(task_id="t", python_callable=lambda: threading.Event().wait(90.5))
    waited = simulate(dag)["t"]
    assert (waited.return_value, int(waited.ended_at)) == (False, 90)


def test_a_macro_runs_in_the_process_of_its_task():
    with DAG("d", user_defined_macros={"count": by_list}) as dag:
        for name in "ab":
            PythonOperator(task_id=name, python_callable=lambda seen: seen, op_args=["{{ count() }}"])
    assert ([each.return_value for each in simulate(dag)], ROWS) == (["1", "1"], [])


def test_the_time_as_text_is_virtual():
    with DAG("d") as dag:
        PythonOperator(task_id="t", python_callable=lambda: {time.ctime(), time.asctime()})
    assert simulate(dag)["t"].return_value == {"Thu Jan  1 00:00:00 2026"}


class Settings:
    def __init__(self):
        self._values = {"rows": []}

    def __getattr__(self, name):
        return self._values[name]


class TwoArguments(Exception):
    def __init__(self, text, code):
        super().__init__(text)


def test_an_object_that_forwards_its_attributes_is_copied():
    settings = Settings()
    with DAG("d") as dag:
        PythonOperator(task_id="t", python_callable=lambda: settings.rows.append(1))
    found = simulate(dag)["t"]
    assert (found.state, found.assumed, settings.rows) == ("success", False, [])


def test_an_object_whose_copy_cannot_be_built_is_marked():
    error = TwoArguments("text", 1)
    with DAG("d") as dag:
        PythonOperator(task_id="reached", python_callable=lambda: str(error))
        PythonOperator(task_id="given", python_callable=lambda it: str(it), op_args=[error])
    assert [(each.return_value, each.assumed) for each in simulate(dag)] == [("text", True)] * 2


def marked(function, *args):
    with DAG("d") as dag:
        PythonSensor(task_id="t", python_callable=function, op_args=args, mode="reschedule", timeout=300)
    return simulate(dag)["t"].assumed


def test_a_librarys_object_that_carries_state_between_processes_is_marked():
    reached, given = ConfigParser(), ConfigParser()

    def second_time(parser):
        return parser.has_section("seen") or parser.add_section("seen")

    assert marked(lambda: second_time(reached))
    assert marked(second_time, given)
    assert marked(lambda buffer: buffer.write("x") and buffer.tell() > 1, io.StringIO())
    assert not marked(Mock(side_effect=[False, True]))  # it stands for the outside world


def test_a_librarys_object_that_carries_nothing_is_not():
    settings, path, log = ConfigParser(), Path("absent"), logging.getLogger("t")
    assert not marked(lambda: log.info("%s", path) or path.exists() or settings.has_section("ready"))


def test_what_a_task_does_to_the_dag_and_its_tasks_ends_with_its_process():
    def meddle(**context):
        own_dag = context["dag"]
        own_dag.visits = context["dag_run"].visits = 1
        own_dag.get_task("later").op_kwargs["word"] = "changed"
        later.retries = 7
        later >> EmptyOperator(task_id="added", dag=own_dag)
        return [own_dag.visits, later.op_kwargs["word"], own_dag.task_ids]

    def look(word, **context):
        return [
            word,
            context["task"].retries,
            *(hasattr(context[key], "visits") for key in ("dag", "dag_run")),
        ]

    with DAG("d") as dag:
        later = PythonOperator(task_id="later", python_callable=look, op_kwargs={"word": "first"})
        PythonOperator(task_id="meddler", python_callable=meddle) >> later
    run = simulate(dag)
    assert run["meddler"].return_value == [1, "changed", ["later", "meddler", "added"]]
    assert run["later"].return_value == ["first", 0, False, False]
    assert (dag.task_ids, later.downstream_task_ids, later.retries) == (["later", "meddler"], set(), 0)


def test_a_lock_holds_up_no_other_process():
    lock = threading.Lock()

    def work():
        with lock:
            time.sleep(600)

    with DAG("d") as dag:
        for name in "ab":
            PythonOperator(task_id=name, python_callable=work)
    assert [round(each.ended_at) for each in simulate(dag)] == [600, 600]


def take_nothing():
    with pytest.raises(queue.Empty):
        queue.Queue().get(timeout=90)


@pytest.mark.parametrize(
    "wait",
    [
        take_nothing,
        lambda: threading.Semaphore(0).acquire(timeout=90.2),
        lambda: select.select([], [], [], 90),
    ],
)
def test_other_ways_to_block_take_virtual_time(wait):
    with DAG("d") as dag:
        PythonOperator(task_id="t", python_callable=wait, do_xcom_push=False)
    waited = simulate(dag)["t"]
    assert (waited.state, int(waited.ended_at)) == ("success", 90)


@pytest.mark.skipif(not hasattr(signal, "alarm"), reason="this system has no alarms")
@pytest.mark.parametrize(
    ("name", "use"),
    [
        ("signal.signal", lambda: signal.signal(signal.SIGALRM, print)),
        ("signal.alarm", lambda: signal.alarm(0)),
    ],
)
def test_signals_are_refused_by_name(name, use):
    with DAG("d") as dag:
        PythonOperator(task_id="t", python_callable=use)
    assert f"does not simulate {name}" in simulate(dag)["t"].failure.message


def test_a_log_names_no_folder_and_a_failure_no_address():
    def work():
        print(warnings.formatwarning("careful", UserWarning, __file__, 7), end="")
        raise ValueError(object())

    with DAG("d") as dag:
        PythonOperator(task_id="t", python_callable=work)
    ran = simulate(dag)["t"]
    assert (ran.stdout, ran.failure.message) == (
        ["test_isolation.py:7: UserWarning: careful"],
        "<object object>",
    )


def test_a_real_thread_leaves_timed_waits_working():
    def with_thread():
        with ThreadPoolExecutor(1) as pool:
            pool.submit(int)
        with pytest.raises(queue.Empty):
            queue.Queue().get(timeout=0.01)

    with DAG("d") as dag:
        first = PythonOperator(task_id="first", python_callable=with_thread)
        first >> PythonOperator(task_id="later", python_callable=take_nothing)
    run = simulate(dag)
    assert (run.state, int(run["later"].slot_seconds)) == ("success", 90)


def test_changing_another_task_of_a_large_dag_is_marked():
    def meddle(dag):
        dag.get_task("t1").op_kwargs["word"] = "changed"

    with DAG("d") as dag:
        PythonOperator(task_id="meddler", python_callable=meddle)
        for number in range(100):
            PythonOperator(task_id=f"t{number}", python_callable=lambda word=None: word)
    assert [each.task_id for each in simulate(dag) if each.assumed] == ["meddler"]
