"""Give each execution the values that a new parse of its file would give.

Airflow parses a file again in every process, so ``START = time.time()`` or ``WORK = mkdtemp()`` at the top
differs in each. Parsing is slow, so deferlab first finds such values, by comparing two parses. Only a task
that can reach one has its file parsed again as it starts.
"""

import hashlib
import pickle
import re
import sys
from collections.abc import Iterable
from contextvars import Context
from pathlib import Path
from types import FunctionType, ModuleType, SimpleNamespace
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

from deferlab.engine.execution.task_log import running_ti
from deferlab.loading.parsing import Parser
from deferlab.loading.repairs import Repairs
from deferlab.machine import notes
from deferlab.machine.clock import Clock, current_process
from deferlab.machine.isolation.memory import Snapshot
from deferlab.machine.isolation.plaindata import ATOMS, Shared, can_be_rebuilt, is_foreign
from deferlab.machine.isolation.reach import Place, Reach, Survey, read_place
from deferlab.machine.owner import OWNER, Note
from deferlab.machine.process_settings import settings_restored
from deferlab.machine.usercode import without_addresses
from deferlab.messages import Message
from deferlab.sdk import runtime
from deferlab.sdk.dag import DAG
from deferlab.sdk.operator import BaseOperator

# A false match only costs a second parse.
_MAY_VARY = re.compile(
    rb"\b(?:now|utcnow|today|yesterday|tomorrow|time|time_ns|monotonic\w*|perf_counter\w*|localtime|gmtime|ctime"
    rb"|strftime|days_ago|uuid[147]|urandom|mk[ds]?temp|\w*Temporary\w+)\s*\(|\b(?:random|secrets)\b"
)
_NOT_DATA = ("start_date", "end_date", "upstream_task_ids", "downstream_task_ids", "defined_at")
# What one simulation may spend on parsing again, in tasks built. Each module run costs as much as 20.
_BUDGET = 40_000
_COST_OF_A_PARSE = 20
_spent: WeakKeyDictionary[Clock, int] = WeakKeyDictionary()


def may_vary(files: Iterable[str]) -> bool:
    """A quick look at the text of some files, to tell whether a second parse could differ."""
    return any(_MAY_VARY.search(Path(file).read_bytes()) for file in files if file.endswith(".py"))


class _Value(NamedTuple):
    """Something that a task can reach."""

    name: str
    key: tuple[int, str] | None  # None for an attribute of the task itself
    place: Place


def _reachable(tasks: list[BaseOperator], survey: Survey) -> list[_Value]:
    """In an order that depends only on the code, so that two parses can be paired."""
    own = [(task, name) for task in tasks for name in vars(task) if name not in _NOT_DATA]
    attributes = {str(position): vars(task)[name] for position, (task, name) in enumerate(own)}
    kinds = list(dict.fromkeys(map(type, tasks)))
    reach = Snapshot(kinds[0], attributes, {}, also=kinds[1:], survey=survey).reach
    return [
        *(_Value(name, None, (task, name)) for task, name in own if name not in task.recomputed_attributes),
        *(_Value(key[1], key, place) for key, place in reach.places.items()),
    ]


class _Describer(pickle.Pickler):
    """Writes data so that equal data from two parses gives equal bytes."""

    def persistent_id(self, value: Any) -> Any:
        if type(value) in ATOMS:
            return None
        if isinstance(value, type | FunctionType | ModuleType | Shared):
            return "code"
        if is_foreign(value) or not can_be_rebuilt(value):
            return without_addresses(repr(value))
        return None


def _digest(value: object) -> object:
    if type(value) in ATOMS:
        return repr(value)
    digest = hashlib.blake2b()
    describer = _Describer(SimpleNamespace(write=digest.update), pickle.HIGHEST_PROTOCOL)
    describer.fast = True  # no memo, which would tell equal strings from identical ones
    try:
        describer.dump(value)
    except Exception:  # it holds itself, or will not be read
        return None
    return digest.digest()


class Reparser:
    """Finds the varying values of one DAG's tasks, and renews them as each execution starts.

    :param later: the same DAG, parsed at another time and with another seed.
    :param survey: shared by the DAGs of one reading.
    :param can_parse: False if the file sleeps as it is parsed. Its tasks are then only marked.
    """

    def __init__(
        self,
        dag: DAG,
        later: DAG,
        file: Path,
        repairs: Repairs,
        cost: int,
        survey: Survey,
        *,
        can_parse: bool,
    ) -> None:
        self._dag = dag
        self._file = file
        self._repairs = repairs
        self._cost = cost + _COST_OF_A_PARSE if can_parse else _BUDGET + 1
        self._survey = survey
        self._later = later
        self._digests: dict[int, tuple[object, object]] = {}  # by id, with the value: tasks share most
        # Tasks share their helpers, so one look at them all is much quicker, and seldom finds anything.
        tasks = [task for task in dag.tasks if later.has_task(task.task_id)]
        self.varying = list(self._compare(tasks)[1].values()) if tasks else []
        self._shared_keys = {value.key for value in self.varying if value.key}
        self._with_own = {value.place[0].task_id for value in self.varying if not value.key}
        self._by_task: dict[str, tuple[list[str], dict[int, _Value]]] = {}

    def _compare(self, tasks: list[BaseOperator]) -> tuple[list[str], dict[int, _Value]]:
        """The names of all that the tasks can reach, and the values that differ, by position."""

        def digest(value: _Value) -> object:
            held = read_place(value.place)
            if id(held) not in self._digests:
                self._digests[id(held)] = (held, _digest(held))
            return self._digests[id(held)][1]

        first = _reachable(tasks, self._survey)
        second = _reachable([self._later.get_task(task.task_id) for task in tasks], self._survey)
        pairs = enumerate(zip(first, second, strict=False))
        differing = {n: one for n, (one, other) in pairs if digest(one) != digest(other)}
        return [value.name for value in first], differing

    def prepare(self, task_id: str, reach: Reach) -> None:
        """Find the task's own varying values, if it can have any. `reach` is what its code can get at."""
        is_suspect = task_id in self._with_own or not self._shared_keys.isdisjoint(reach.places)
        if is_suspect and task_id not in self._by_task and self._later.has_task(task_id):
            self._by_task[task_id] = self._compare([self._dag.get_task(task_id)])

    def renew(self, task: BaseOperator) -> None:
        """Renew the values of `task`, which is the running process's own copy."""
        names, varying = self._by_task.get(task.task_id, ([], {}))
        if not varying:
            return
        process = current_process()
        assert process
        _spent[process.clock] = spent = _spent.get(process.clock, 0) + self._cost
        fresh = self._parse(task.task_id, process.clock) if spent <= _BUDGET else None
        values = _reachable([fresh], Survey()) if fresh else []
        if [value.name for value in values] != names:
            message = Message(
                "{name} is computed as the file is parsed. Airflow parses the file again for every execution,"
                " and would get another value each time. Here it has kept its first.",
                name=next(iter(varying.values())).name,
            )
            notes.note("assumed", "parsed-once", message)
            return
        ti = running_ti()
        as_declared = vars(ti.task)
        for position, (name, key, place) in varying.items():
            value = read_place(values[position].place)
            if _digest(value) == _digest(read_place(place)):
                continue
            if key:
                process.memory.assign(key, place, value)
            elif as_declared.get(name) is read_place(place):  # unless a widget or the checker has changed it
                vars(task)[name] = value
            message = Message(
                "{name} is computed as the file is parsed. Airflow parses the file again for every execution,"
                " so each gets another value.",
                name=name,
            )
            ti.worker_log.note_on_failure = Note("warning", "parsed-again", message)

    def _parse(self, task_id: str, clock: Clock) -> BaseOperator | None:
        """The task from a new parse, with new copies of the user's modules; None if that goes wrong."""
        installation = runtime.task_installation()
        parsing = runtime.Parsing(
            installation.release,
            dict(installation.variables),
            installation.connections,
            config=installation.config,
        )
        parser = Parser(self._repairs)
        context = Context()
        context.run(OWNER.set, parser)
        modules = {name: sys.modules.pop(name) for name in self._dag.modules if name in sys.modules}
        before = set(sys.modules)
        try:
            with settings_restored():
                context.run(parser.run, self._file, parsing)
        finally:
            _spent[clock] += _COST_OF_A_PARSE * len(modules.keys() & sys.modules.keys())
            for name in sys.modules.keys() - before:
                if name.rstrip("_") == self._file.stem:
                    del sys.modules[name]
            sys.modules.update(modules)
        dags = [] if parser.error else [dag for dag in parsing.dags if dag.dag_id == self._dag.dag_id]
        return dags[0].task_dict.get(task_id) if dags else None
