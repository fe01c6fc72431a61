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
from deferlab.machine.isolation.reach import Place, read_place
from deferlab.machine.isolation.tables import Tables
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


def _reachable(
    tasks: list[BaseOperator], reaches: dict[tuple[int, ...], Any], tables: Tables
) -> list[_Value]:
    """In an order that depends only on the code, so that two parses can be paired."""
    own = [(task, name) for task in tasks for name in vars(task) if name not in _NOT_DATA]
    attributes = {str(position): vars(task)[name] for position, (task, name) in enumerate(own)}
    kinds = list(dict.fromkeys(map(type, tasks)))
    reach = Snapshot(kinds[0], attributes, reaches, also=kinds[1:], tables=tables).reach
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


class _Varying(NamedTuple):
    """The values of one task that differ between parses, by their position among all that it can reach."""

    names: list[str]
    values: dict[int, _Value]


class Reparser:
    """Finds the varying values of one DAG's tasks, and renews them as each execution starts.

    :param later: the same DAG, parsed at another time and with another seed.
    :param can_parse: False if the file sleeps as it is parsed. Its tasks are then only marked.
    """

    def __init__(
        self, dag: DAG, later: DAG, file: Path, repairs: Repairs, cost: int, *, can_parse: bool
    ) -> None:
        self._dag = dag
        self._file = file
        self._repairs = repairs
        self._cost = cost + _COST_OF_A_PARSE if can_parse else _BUDGET + 1
        self.varying: dict[str, _Varying] = {}  # by task id
        reaches: dict[tuple[int, ...], Any] = {}
        tables = Tables()
        digests: dict[int, object] = {}  # tasks share most of what they reach

        def digest(value: _Value) -> object:
            held = read_place(value.place)
            if id(held) not in digests:
                digests[id(held)] = _digest(held)
            return digests[id(held)]

        def compare(tasks: list[BaseOperator]) -> _Varying:
            first = _reachable(tasks, reaches, tables)
            second = _reachable([later.get_task(task.task_id) for task in tasks], reaches, tables)
            pairs = enumerate(zip(first, second, strict=False))
            differing = {n: one for n, (one, other) in pairs if digest(one) != digest(other)}
            return _Varying([value.name for value in first], differing)

        tasks = [task for task in dag.tasks if later.has_task(task.task_id)]
        # Tasks share their helpers, so one look at them all is much quicker, and seldom finds anything.
        together = compare(tasks).values.values() if tasks else ()
        if not any(value.key for value in together):  # only their own attributes differ
            tasks = list({id(value.place[0]): value.place[0] for value in together}.values())
        for task in tasks:
            if (varying := compare([task])).values:
                self.varying[task.task_id] = varying

    def __call__(self, task: BaseOperator) -> None:
        """Renew the values of `task`, which is the running process's own copy."""
        if not (varying := self.varying.get(task.task_id)):
            return
        process = current_process()
        assert process
        _spent[process.clock] = spent = _spent.get(process.clock, 0) + self._cost
        fresh = self._parse(task.task_id, process.clock) if spent <= _BUDGET else None
        values = _reachable([fresh], {}, Tables()) if fresh else []
        if [value.name for value in values] != varying.names:
            message = Message(
                "{name} is computed as the file is parsed. Airflow parses the file again for every execution,"
                " and would get another value each time. Here it has kept its first.",
                name=next(iter(varying.values.values())).name,
            )
            notes.note("assumed", "parsed-once", message)
            return
        ti = running_ti()
        as_declared = vars(ti.task)
        for position, (name, key, place) in varying.values.items():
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
