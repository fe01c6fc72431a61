"""Placeholders for imported names: those of a missing library, and those of Airflow that are not modelled."""

from functools import cache
from typing import Any, NoReturn

from deferlab.machine import notes
from deferlab.sdk import runtime
from deferlab.sdk.dag import DAG
from deferlab.sdk.definitions.placeholders import Placeholder, name_of, note_loop, stop_at
from deferlab.sdk.exceptions import AirflowException
from deferlab.sdk.operator import BaseOperator
from deferlab.sdk.task_options import OPTION_DEFAULTS

_TASK_ENDINGS = ("Operator", "Sensor", "OperatorAsync", "SensorAsync")
_NOT_TASKS = ("Builder", "Hook", "Trigger", "Key", "Instance", "Config", "Client")  # though given a task_id
_DECIDING = ("Branch", "ShortCircuit")  # such an operator chooses which tasks run
_DAG_ARGUMENTS = ("schedule", "schedule_interval", "start_date", "end_date", "catchup", "default_args")


class Imported(Placeholder):
    """A module, class, function or constant. One that is used to make a task or a DAG makes a stand-in."""

    def _member(self, name: str) -> Any:
        found = imported(self._name, name)
        return super()._member(name) if isinstance(found, Placeholder) else found

    def _result(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        name = self._name.rpartition(".")[2]
        if name.endswith(("Dag", "DAG")) and (dag_id := kwargs.get("dag_id")):
            dag = DAG(dag_id, **{key: kwargs[key] for key in _DAG_ARGUMENTS if key in kwargs})
            note_loop(self._name, 1)
            task_class(name)(task_id=name, dag=dag)
            return dag
        if name.endswith("TaskGroup"):
            note_loop(self._name, 1)
            return task_class(name)(task_id=kwargs.get("group_id") or name, dag=kwargs.get("dag"))
        if name == "override" and not args and "task_id" in kwargs:  # of a function marked @task
            options = {key: kwargs[key] for key in kwargs.keys() & {"task_id", *OPTION_DEFAULTS}}
            kind = task_class(self._name.split(".")[-2])
            return lambda *args, **kwargs: kind(op_args=args, op_kwargs=kwargs, **options).output
        if "task_id" in kwargs and not args and not name.endswith(_NOT_TASKS):
            return task_class(name)(**kwargs)
        return super()._result(args, kwargs)


def imported(path: str, name: str) -> Any:
    """What ``from path import name`` gives. Exceptions and operators are real classes."""
    if name.endswith("Warning"):
        return _class(name, DeprecationWarning)
    if name[0].isupper() and (
        path.endswith(("exceptions", "errors", ".exc")) or name.endswith(("Error", "Exception"))
    ):
        return _class(name, AirflowException if path.startswith("airflow.") else Exception)
    if name[0].isupper() and name.endswith(_TASK_ENDINGS):
        return task_class(name)
    return Imported(f"{path}.{name}")


@cache
def _class(name: str, base: type) -> type:
    return type(name, (base,), {})


@cache
def task_class(name: str) -> type[BaseOperator]:
    """A stand-in for an operator of which only the name is known."""
    from deferlab.standard.branching import SkipMixin
    from deferlab.standard.stand_ins import StandInOperator, StandInSensor

    if any(word in name for word in _DECIDING):  # no duration says which way it goes
        return type(name, (StandInOperator, SkipMixin), {"execute": lambda self, context: stop_at(name)})
    return type(name, (StandInSensor if "Sensor" in name else StandInOperator,), {})


class Refused(Placeholder):
    """A name of Airflow's that would change the waiting. It is refused only when it is called."""

    def __call__(self, *args: object, **kwargs: object) -> NoReturn:
        """Raise `Unsupported`."""
        notes.refuse(name_of(self))


def is_parsing() -> bool:
    """Whether the running code is the top level of a DAG file, or something that it calls."""
    return runtime.PARSING.get() is not None and not runtime.running_task()
