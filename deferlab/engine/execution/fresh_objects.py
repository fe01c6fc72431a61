"""Build operators and triggers afresh, as each of Airflow's processes has to."""

import importlib
import sys
from collections.abc import Iterable
from typing import Any
from weakref import WeakKeyDictionary

from deferlab.engine.execution import leaks, serialization
from deferlab.engine.execution.context import context_variables
from deferlab.engine.execution.dag_state import DagState
from deferlab.engine.execution.process_state import ProcessState, check_handles
from deferlab.engine.mapping import on_worker
from deferlab.engine.task_instance import TaskInstance
from deferlab.engine.triggerer import TriggerRow
from deferlab.machine import notes
from deferlab.machine.isolation.memory import Memory, Snapshot
from deferlab.machine.isolation.plaindata import Frozen
from deferlab.machine.isolation.reach import Reach, Survey
from deferlab.machine.process_settings import set_own_variables
from deferlab.messages import Message
from deferlab.sdk.dag import DAG
from deferlab.sdk.definitions.params import param_values
from deferlab.sdk.operator import BaseOperator
from deferlab.sdk.runtime import Context
from deferlab.sdk.trigger import BaseTrigger

_STRUCTURE = ("upstream_task_ids", "downstream_task_ids", "defined_at")  # not the task's data
_READ_ENVIRONMENT = frozenset({"environ", "environb", "getenv", "getenvb", "expandvars"})


class FreshObjects:
    """Makes the operator of each execution and the trigger of each deferral, with no state from before."""

    def __init__(self, dags: Iterable[DAG]) -> None:
        self.process_state = ProcessState(dags)
        self.leaks = leaks.Leaks()
        self._dag_state = DagState()
        self.reaches: dict[tuple[int, ...], Any] = {}
        self._survey = Survey()
        self._snapshots: dict[int, Snapshot] = {}
        self._imported: WeakKeyDictionary[Memory, dict[str, type[BaseTrigger]]] = WeakKeyDictionary()

    def _snapshot_of(self, ti: TaskInstance) -> Snapshot:
        """The task as its DAG file left it, from which every execution starts."""
        task = ti.task
        if id(task) not in self._snapshots:
            in_templates = (task.dag.user_defined_macros, task.dag.user_defined_filters)
            macros = [macro for given in in_templates if given for macro in given.values()]
            macros += on_worker.other_code_of(task) if task.mapping else []
            kept = _STRUCTURE + on_worker.shared_attributes(task) if task.mapping else _STRUCTURE
            self._snapshots[id(task)] = Snapshot(
                type(task), vars(task), self.reaches, kept, macros, self._survey
            )
        return self._snapshots[id(task)]

    def new_operator(self, ti: TaskInstance) -> tuple[BaseOperator, Memory]:
        """A copy of the task as its DAG file left it, and the private memory of the process to run it."""
        snapshot = self._snapshot_of(ti)
        memory = Memory()
        task = object.__new__(type(ti.task))
        task.__dict__ = snapshot.restore(memory)
        if not ti.reschedule_count:
            self._watch(ti, snapshot)
            origin = ti.run.dag.origin
            if origin and origin.parse_again:
                origin.parse_again.prepare(ti.task.task_id, snapshot.reach)
        if snapshot.reach.names:  # a stock task runs no code of the user's
            self._isolate_from_dag(ti, task, snapshot.reach, memory)
        self.process_state.prepare_worker(ti, snapshot, memory)
        return task, memory

    def finish_operator(self, ti: TaskInstance, task: BaseOperator, context: Context) -> None:
        """The part of parsing the file that can only be done inside the task's process, as that starts."""
        snapshot = self._snapshot_of(ti)
        if snapshot.foreign or snapshot.reach.names or snapshot.reach.unisolated:
            self.process_state.check(ti, snapshot)
        origin = ti.run.dag.origin
        if origin and origin.parse_again:
            origin.parse_again.renew(task)
        if task.mapping:
            on_worker.build_instance(ti, task, context)
        if not task.allow_nested_operators:  # that forbids only other tasks to call its `execute`
            vars(task).pop("execute", None)
        if not _READ_ENVIRONMENT.isdisjoint(snapshot.reach.names):
            set_own_variables(context_variables(context))

    def _isolate_from_dag(self, ti: TaskInstance, task: BaseOperator, reach: Reach, memory: Memory) -> None:
        """Give the process its own copy of whatever its code could change on the DAG or the run."""
        run = ti.run.for_tasks
        places, watched = self._dag_state.exposed_to(run.dag, reach)
        for place in places:
            memory.add_copy(*place)
        if watched:
            self.leaks.watch(ti, watched, "DAG")
        if "conf" in reach.names:
            memory.add_copy(run, "conf")
        for name in reach.attributes:
            if not hasattr(type(run), name) and name not in vars(run):
                memory.add_copy(run, name)
        if "params" in reach.names:
            task.params = Frozen(param_values(run.dag.params | task.params)).thaw()

    def _watch(self, ti: TaskInstance, snapshot: Snapshot) -> None:
        """Keep track of the values that could not be copied, so that the task can be marked if need be."""
        if snapshot.reach.unisolated:
            leaks.mark(ti, type(snapshot.reach.unisolated[0]).__name__)
        for value in snapshot.foreign:
            self.leaks.watch(ti, value, type(value).__name__)

    def new_trigger(self, row: TriggerRow, memory: Memory) -> BaseTrigger:
        """Build the row's trigger from its class path and arguments, in a triggerer with that `memory`.

        :raises ImportError: if the path leads nowhere, or an argument may not be deserialized.
        :raises TypeError: if the class is no trigger, or does not take those arguments.
        """
        ti = row.ti
        classpath, stored, _ = row.deferral
        return self._trigger_class(classpath, ti.run.dag, ti, memory)(**serialization.load(stored))

    def new_watcher(self, row: TriggerRow, dag: DAG, memory: Memory) -> BaseTrigger:
        """`new_trigger`, for an asset watcher that the file of `dag` defines. It has no task."""
        classpath, stored, _ = row.deferral
        return self._trigger_class(classpath, dag, None, memory)(**serialization.load(stored))

    def _trigger_class(
        self, classpath: str, dag: DAG, ti: TaskInstance | None, memory: Memory
    ) -> type[BaseTrigger]:
        imported = self._imported.setdefault(memory, {})
        if classpath not in imported:
            kind = _import(classpath)
            memory.swap()
            try:
                snapshot = Snapshot(kind, {}, self.reaches)
                snapshot.restore(memory)
                if ti:
                    self._watch(ti, snapshot)
            finally:
                memory.swap()
            if ti:
                self.process_state.check_trigger(ti, snapshot)
            else:
                check_handles(snapshot, dag.defined_at)
            imported[classpath] = kind
        found = imported[classpath]
        module = found.__module__
        if module == "__main__" or getattr(sys.modules.get(module), "__file__", None) == dag.fileloc:
            message = Message(
                "{trigger} is defined beside its DAG. A real triggerer could not import it: put it in"
                " a module on the triggerer's path.",
                trigger=found.__name__,
            )
            notes.note("leniency", "trigger-not-importable", message)
        return found


def _import(classpath: str) -> type[BaseTrigger]:
    module, _, name = classpath.rpartition(".")
    try:
        found = getattr(importlib.import_module(module), name)
    except (ImportError, AttributeError, ValueError) as error:
        raise ImportError(
            Message("The triggerer cannot import {path}, the path that serialize() gave.", path=classpath)
        ) from error
    if not (isinstance(found, type) and issubclass(found, BaseTrigger)):
        raise TypeError(Message("{path} is not a subclass of BaseTrigger.", path=classpath))
    return found
