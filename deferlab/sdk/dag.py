"""A DAG: its tasks, its schedule and its limits.

A DAG only describes work, and holds no state. Each time that it runs, the engine makes a `DagRun`, with one
`TaskInstance` for each task, and those have the states.

Three of its arguments decide how its tasks wait. `max_active_tasks` is used up by sensors that sleep in their
slots. `max_active_runs` is used up by a run whose tasks are waiting in any way, even deferred.
`dagrun_timeout` ends every wait in the run.
"""

import os
from datetime import datetime, timedelta, tzinfo
from graphlib import CycleError, TopologicalSorter
from types import ModuleType
from typing import TYPE_CHECKING, Any

from deferlab.machine import notes
from deferlab.machine.clock import own_copy
from deferlab.machine.isolation.plaindata import Shared
from deferlab.machine.owner import Note
from deferlab.messages import Message
from deferlab.sdk import runtime
from deferlab.sdk.config import DEFAULT_CONFIG
from deferlab.sdk.definitions import timezone
from deferlab.sdk.definitions.arguments import check_id, old_spelling, set_dag_options, without_unknown
from deferlab.sdk.definitions.configured import configure_dag, given_to_dag, set_dates
from deferlab.sdk.definitions.origin import Origin
from deferlab.sdk.definitions.params import param_values
from deferlab.sdk.definitions.task_group import TaskGroup, WithBlock
from deferlab.sdk.exceptions import AirflowDagCycleException, DuplicateTaskIdFound, TaskNotFound

if TYPE_CHECKING:
    from deferlab.sdk.operator import BaseOperator


class DAG(WithBlock, Shared):
    """Tasks, the order between them, and when to run them. Tasks made in its ``with`` block belong to it.

    :param dag_id: its name: letters, digits, dashes, dots and underscores.
    :param default_args: defaults for the arguments of all its tasks.
    :param params: values that tasks read as ``context["params"]``. A run's conf overrides them.
    :param schedule: a cron expression, a preset such as "@daily", a timedelta, or the assets to wait for.
        With None, `simulate` starts one manual run.
    :param start_date: the earliest logical date of a run. It also gives the schedule its time zone.
    :param end_date: the latest logical date of a run.
    :param catchup: whether the runs missed since `start_date` are made up. The default is False in Airflow
        3.4, and True in 2.11.
    :param max_active_tasks: how many tasks may be queued or running, 16 by default. Airflow 3.4 counts them
        in each run, and 2.11 over all runs.
    :param max_active_runs: how many runs may be running, 16 by default.
    :param dagrun_timeout: a timedelta after which a run fails, and its unfinished tasks are skipped.
    :param on_success_callback: a function of the context, called when a run succeeds.
    :param on_failure_callback: the same, when a run fails.
    :param options: Airflow's other arguments, such as `tags`, `doc_md` and `user_defined_macros`.
    :raises TypeError: for an argument that Airflow does not have.
    :raises Unsupported: for one that would change the waiting and is not simulated, such as `fail_fast`.

    Example::

        from datetime import timedelta
        from deferlab import DAG, BashOperator, FileSensor, simulate

        with DAG("nightly", dagrun_timeout=timedelta(hours=2)) as dag:
            wait = FileSensor(task_id="wait", filepath="/never.csv")
            wait >> BashOperator(task_id="load", bash_command="sleep 60")
        simulate(dag).state  # 'failed'
    """

    # Each annotated name below is an argument, with its default.

    # When runs are created, and what limits them.
    schedule: Any = None
    start_date: datetime | None = None
    end_date: datetime | None = None
    catchup: bool | None = None  # None: the release's default
    max_active_tasks: int = 16
    max_active_runs: int = 16
    dagrun_timeout: timedelta | None = None
    on_success_callback: Any = None
    on_failure_callback: Any = None

    # Templates and descriptions, which have no effect on waiting.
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
        options = without_unknown({"default_args": default_args, "params": params, **options})
        self.default_args = dict(without_unknown(options.pop("default_args", None) or {}))
        params = options.pop("params", None)
        self._declared_params = {**(params or {}), **self.default_args.pop("params", {})}
        self.params = param_values(self._declared_params)
        self.task_dict: dict[str, BaseOperator] = {}
        self.task_group_dict: dict[str, TaskGroup] = {}
        self.defined_at = notes.here()
        self.fileloc = self.defined_at.file if self.defined_at else ""
        self.notes: list[Note] = []
        # What its tasks and triggers can import, if it was read from a file.
        self.modules: dict[str, ModuleType] = {}
        self.folders: list[str] = []
        self.secrets = runtime.secrets()  # those that its file meets as it is parsed
        self.origin: Origin | None = None
        set_dag_options(self, options)
        # The deployment's settings decide the time zone and the limits, where the author has not.
        self._given = given_to_dag(options, self.default_args)
        self._config = DEFAULT_CONFIG
        self.timezone: tzinfo = timezone.utc
        set_dates(self, self._config)
        configure_dag(self, runtime.config())
        if parsing := runtime.PARSING.get():  # this is how the loader finds the DAGs of a file
            parsing.dags.append(self)

    # Its tasks, and the order in which they wait for each other.

    @property
    def tasks(self) -> "list[BaseOperator]":
        """Every task, in the order in which they were added."""
        return list(self.task_dict.values())

    @property
    def task_ids(self) -> list[str]:
        """The ids of `tasks`, each with the prefix of its group."""
        return list(self.task_dict)

    @property
    def roots(self) -> "list[BaseOperator]":
        """The tasks with nothing upstream, which may start as soon as the run does."""
        return [task for task in self.tasks if not task.upstream_task_ids]

    @property
    def leaves(self) -> "list[BaseOperator]":
        """The tasks with nothing downstream. Only their states decide whether a run succeeds."""
        return [task for task in self.tasks if not task.downstream_task_ids]

    def topological_sort(self) -> "list[BaseOperator]":
        """The tasks, each after all those that it depends on.

        :raises AirflowDagCycleException: if the dependencies form a cycle.
        """
        graph = {name: sorted(task.upstream_task_ids) for name, task in self.task_dict.items()}
        try:
            return [self.task_dict[name] for name in TopologicalSorter(graph).static_order()]
        except CycleError as error:
            cycle = " >> ".join(error.args[1])
            raise AirflowDagCycleException(
                Message("DAG {dag} has a cycle: {cycle}.", dag=self.dag_id, cycle=cycle)
            ) from None

    def has_task(self, task_id: str) -> bool:
        """Whether `get_task` would find that id."""
        return task_id in self.task_dict

    def get_task(self, task_id: str) -> "BaseOperator":
        """The task with that id, which includes the prefix of its group.

        :raises TaskNotFound: if there is none.
        """
        if task_id not in self.task_dict:
            raise TaskNotFound(Message("DAG {dag} has no task {task!r}.", dag=self.dag_id, task=task_id))
        return self.task_dict[task_id]

    def add_task(self, task: "BaseOperator") -> None:
        """Make `task` part of this DAG. Adding it again changes nothing.

        :raises DuplicateTaskIdFound: if another task has its id.
        """
        own_copy(self, "task_dict")  # what a running task adds, the scheduler never sees
        if task.task_id in self.task_group_dict or self.task_dict.setdefault(task.task_id, task) is not task:
            raise DuplicateTaskIdFound(
                Message("DAG {dag} already has a task {task!r}.", dag=self.dag_id, task=task.task_id)
            )
        task._dag = self

    def add_tasks(self, tasks: "list[BaseOperator]") -> None:
        """Call `add_task` for each."""
        for task in tasks:
            self.add_task(task)

    def set_dependency(self, upstream_task_id: str, downstream_task_id: str) -> None:
        """``upstream >> downstream``, for tasks given by their ids."""
        self.get_task(upstream_task_id).set_downstream(self.get_task(downstream_task_id))

    # Its other arguments.

    def aware(self, date: datetime | str | None) -> datetime | None:
        """`date` with a time zone: its own, or else the DAG's. Text is parsed, and None stays None."""
        if isinstance(date, str):
            return self.aware(timezone.parse(date, self.timezone))
        return date and timezone.coerce_datetime(date, self.timezone)

    def param_layers(self) -> tuple[dict[str, Any], dict[str, Any]]:
        """The params as declared, and those that were set on `params` afterwards."""
        first = param_values(self._declared_params)
        later = {
            name: given
            for name, given in self.params.items()
            if name not in first or first[name] is not given
        }
        return self._declared_params, later

    def note_old_spelling(self, spelling: str) -> None:
        """Note that the DAG uses a spelling which only Airflow 2 accepts."""
        self.notes.append(old_spelling(spelling))

    @property
    def schedule_interval(self) -> Any:
        """Airflow 2's name for `schedule`."""
        return self.schedule

    @property
    def folder(self) -> str:
        """The folder of the file that defines the DAG."""
        return os.path.dirname(self.fileloc)

    def test(self, *args: object, **kwargs: object) -> None:
        """Raises `Unsupported`. Use ``simulate(dag)`` instead."""
        notes.refuse("dag.test() (deferlab.simulate(dag))")

    def __repr__(self) -> str:
        return f"<DAG: {self.dag_id}>"
