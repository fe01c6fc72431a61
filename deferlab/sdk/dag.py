"""A DAG: its tasks, its schedule and its limits."""

import os
from datetime import datetime, timedelta, tzinfo
from graphlib import CycleError, TopologicalSorter
from types import ModuleType
from typing import TYPE_CHECKING, Any

from deferlab.machine import notes
from deferlab.machine.clock import own_copy
from deferlab.machine.isolation.plaindata import Shared
from deferlab.messages import Message
from deferlab.sdk import runtime
from deferlab.sdk.definitions import timezone
from deferlab.sdk.definitions.arguments import check_id, old_spelling, set_dag_options
from deferlab.sdk.definitions.params import param_values
from deferlab.sdk.definitions.task_group import Block, TaskGroup
from deferlab.sdk.exceptions import AirflowDagCycleException, DuplicateTaskIdFound, TaskNotFound

if TYPE_CHECKING:
    from deferlab.sdk.operator import BaseOperator


class DAG(Block, Shared):
    """Tasks, the order between them, and when to run them. Each attribute below is an argument."""

    schedule: Any = None
    start_date: datetime | None = None
    end_date: datetime | None = None
    catchup: bool | None = None  # None: the release's default
    max_active_tasks: int = 16
    max_active_runs: int = 16
    dagrun_timeout: timedelta | None = None
    on_success_callback: Any = None
    on_failure_callback: Any = None
    template_searchpath: str | list[str] | None = None
    template_undefined: Any = None
    user_defined_macros: dict[str, Any] | None = None
    user_defined_filters: dict[str, Any] | None = None
    jinja_environment_kwargs: dict[str, Any] | None = None
    render_template_as_native_obj: bool = False
    auto_register: bool = True
    description: str | None = None
    doc_md: str | None = None
    tags: Any = ()

    def __init__(
        self,
        dag_id: str,
        *,
        default_args: dict[str, Any] | None = None,
        params: dict[str, Any] | None = None,
        **options: Any,
    ) -> None:
        check_id("dag_id", dag_id)
        self.dag_id = dag_id
        self.default_args = dict(default_args or {})
        self._declared_params = {**(params or {}), **self.default_args.pop("params", {})}
        self.params = param_values(self._declared_params)
        self.task_dict: dict[str, BaseOperator] = {}
        self.task_group_dict: dict[str, TaskGroup] = {}
        self.defined_at = notes.here()
        self.fileloc = self.defined_at.file if self.defined_at else ""
        self.notes: list[notes.Note] = []
        # What its tasks and triggers can import, if it was read from a file.
        self.modules: dict[str, ModuleType] = {}
        self.folders: list[str] = []
        set_dag_options(self, options)
        start = self.start_date or self.default_args.get("start_date")
        start = timezone.parse(start) if isinstance(start, str) else start
        self.timezone: tzinfo = (start and start.tzinfo) or timezone.utc
        self.start_date = self.aware(start)
        self.end_date = self.aware(self.end_date)
        if parsing := runtime.PARSING.get():
            parsing.dags.append(self)

    def param_layers(self) -> tuple[dict[str, Any], dict[str, Any]]:
        """The params as declared, and those that were set afterwards."""
        first = param_values(self._declared_params)
        later = {name: given for name, given in self.params.items() if first.get(name, self) is not given}
        return self._declared_params, later

    def note_old_spelling(self, spelling: str) -> None:
        self.notes.append(old_spelling(spelling))

    def aware(self, date: datetime | str | None) -> datetime | None:
        if isinstance(date, str):
            return self.aware(timezone.parse(date, self.timezone))
        return date and timezone.coerce_datetime(date, self.timezone)

    @property
    def schedule_interval(self) -> Any:
        return self.schedule

    @property
    def folder(self) -> str:
        return os.path.dirname(self.fileloc)

    @property
    def tasks(self) -> "list[BaseOperator]":
        return list(self.task_dict.values())

    @property
    def task_ids(self) -> list[str]:
        return list(self.task_dict)

    @property
    def roots(self) -> "list[BaseOperator]":
        return [task for task in self.tasks if not task.upstream_task_ids]

    @property
    def leaves(self) -> "list[BaseOperator]":
        return [task for task in self.tasks if not task.downstream_task_ids]

    def has_task(self, task_id: str) -> bool:
        return task_id in self.task_dict

    def get_task(self, task_id: str) -> "BaseOperator":
        if task_id not in self.task_dict:
            raise TaskNotFound(Message("DAG {dag} has no task {task!r}.", dag=self.dag_id, task=task_id))
        return self.task_dict[task_id]

    def add_task(self, task: "BaseOperator") -> None:
        own_copy(self, "task_dict")  # what a running task adds, the scheduler never sees
        if self.task_dict.setdefault(task.task_id, task) is not task:
            raise DuplicateTaskIdFound(
                Message("DAG {dag} already has a task {task!r}.", dag=self.dag_id, task=task.task_id)
            )
        task._dag = self

    def add_tasks(self, tasks: "list[BaseOperator]") -> None:
        for task in tasks:
            self.add_task(task)

    def set_dependency(self, upstream_task_id: str, downstream_task_id: str) -> None:
        self.get_task(upstream_task_id).set_downstream(self.get_task(downstream_task_id))

    def test(self, *args: object, **kwargs: object) -> None:
        notes.refuse("dag.test() (deferlab.simulate(dag))")

    def topological_sort(self) -> "list[BaseOperator]":
        graph = {name: sorted(task.upstream_task_ids) for name, task in self.task_dict.items()}
        try:
            return [self.task_dict[name] for name in TopologicalSorter(graph).static_order()]
        except CycleError as error:
            cycle = " >> ".join(error.args[1])
            raise AirflowDagCycleException(
                Message("DAG {dag} has a cycle: {cycle}.", dag=self.dag_id, cycle=cycle)
            ) from None

    def __repr__(self) -> str:
        return f"<DAG: {self.dag_id}>"
