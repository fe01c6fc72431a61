"""The base of every task, and the two methods that let a task defer.

An operator lives for one execution only. For each, a worker builds it anew from the DAG file, and calls
`execute`. Deferring therefore does not pause a task. It goes like this:

1. `execute` calls `defer`, which raises `TaskDeferred`. The process ends and frees its slot.
2. The database keeps the trigger's arguments, and the name and arguments of the resume method. Local
   variables, and whatever was set on `self`, are lost.
3. A triggerer runs the trigger. When that fires, the task waits for a slot again.
4. A worker builds a new operator, and calls `resume_execution` in place of `execute`.

All four steps belong to one try. Read `BaseOperator` as far as `on_kill`; the rest is for building DAGs.
"""

import inspect
from collections.abc import Callable, Sequence
from datetime import timedelta
from functools import cached_property, wraps
from typing import TYPE_CHECKING, Any, NoReturn

from deferlab.machine import notes
from deferlab.machine.clock import own_copy
from deferlab.machine.usercode import Location
from deferlab.messages import Message
from deferlab.sdk import runtime
from deferlab.sdk.definitions import templating
from deferlab.sdk.definitions.arguments import (
    CHECKED_WHEN_SET,
    check_id,
    checked_option,
    old_spelling,
    set_task_options,
    without_unknown,
)
from deferlab.sdk.definitions.configured import follows_default_deferrable
from deferlab.sdk.definitions.dependencies import Node
from deferlab.sdk.definitions.logger import LoggingMixin
from deferlab.sdk.definitions.operator_classes import (
    check_start_trigger_args,
    check_template_fields,
    lacks_kwargs,
    takes_any_keyword,
)
from deferlab.sdk.definitions.task_group import TaskGroup, enclosing_dag_and_group
from deferlab.sdk.definitions.xcom_arg import XComArg, references
from deferlab.sdk.exceptions import TaskDeferralError, TaskDeferralTimeout, TaskDeferred
from deferlab.sdk.runtime import Context
from deferlab.sdk.task_options import OPTION_DEFAULTS, TaskOptions
from deferlab.sdk.trigger import BaseTrigger, StartTriggerArgs

if TYPE_CHECKING:
    from deferlab.sdk.dag import DAG
    from deferlab.sdk.mapping.operators import OperatorPartial, TaskMapping


# When a deferral goes wrong, Airflow stores FAIL in place of the resume method's name, with the reason.
FAIL = "__fail__"
TRIGGER_TIMEOUT = "Trigger timeout"  # the reason, if time ran out


def _with_default_args(init: Callable[..., None], *, takes_options: bool = False) -> Callable[..., None]:
    """Wrap one ``__init__`` so that its missing arguments come from `default_args`.

    Every subclass's ``__init__`` is wrapped, so `default_args` can supply the arguments that it adds. With
    `takes_options`, the names in `OPTION_DEFAULTS` are filled in as well.
    """
    parameters = dict(list(inspect.signature(init).parameters.items())[1:])  # all but `self`
    asks_config = follows_default_deferrable(init, parameters.get("deferrable"))
    required = {name for name, each in parameters.items() if each.default is each.empty}
    takes_airflows_arguments = "default_args" in parameters or takes_any_keyword(init)

    @wraps(init)
    def initialise(self: "BaseOperator", *args: Any, **kwargs: Any) -> None:
        if args:
            raise TypeError(Message("Operators take keyword arguments only, such as task_id=..."))
        if not takes_airflows_arguments:
            raise lacks_kwargs(type(self), "__init__")
        options = OPTION_DEFAULTS if takes_options else ()
        dag, group = enclosing_dag_and_group(kwargs.get("dag"), kwargs.get("task_group"))
        # The nearest source wins: an argument, then the task's own defaults, its group's and its DAG's.
        kwargs = without_unknown(kwargs, required)
        for defaults in (kwargs.get("default_args"), group and group.default_args, dag and dag.default_args):
            if defaults:
                accepted = {
                    name: defaults[name] for name in defaults if name in parameters or name in options
                }
                kwargs = accepted | kwargs
        if asks_config and "deferrable" not in kwargs:  # last comes [operators] default_deferrable
            init(self, **kwargs, deferrable=runtime.config().default_deferrable)
            self.left_to_config += ("deferrable",)
        else:
            init(self, **kwargs)
        if type(self).__init__ is initialise and "expand_input" not in vars(self):  # every field is set
            if "task_id" not in vars(self):
                raise TypeError(
                    Message(
                        "{operator}.__init__ must call super().__init__(**kwargs).", operator=self.task_type
                    )
                )
            self.defined_at = notes.here()
            check_template_fields(self)
            if runtime.release().start_trigger_function_is_error:
                check_start_trigger_args(self)
            for field in self.template_fields:
                self._wait_for_results_in(getattr(self, field, None))

    return initialise


class BaseOperator(TaskOptions, Node, LoggingMixin):
    """One step of a DAG. A subclass writes `execute`, and may call `defer` there to wait without a slot.

    :param task_id: the task's name, unique in its DAG.
    :param dag: its DAG; by default that of the enclosing ``with`` block.
    :param task_group: its group; by default that of the enclosing ``with`` block.
    :param default_args: defaults for its other arguments, ahead of those of the group and the DAG.
    :param retries: how many more tries follow a failed one. The default is 0.
    :param retry_delay: the wait before a retry, 5 minutes by default.
    :param retry_exponential_backoff: what each retry multiplies that wait by. True means 2.
    :param max_retry_delay: the longest wait that this backoff may reach.
    :param execution_timeout: a timedelta that limits each execution on a worker. Passing it fails the try. In
        Airflow 2.11 the time spent deferred counts too.
    :param trigger_rule: how the tasks upstream must end for this one to run. See `TriggerRule`.
    :param depends_on_past: wait until this task has succeeded or been skipped in the previous run.
    :param wait_for_downstream: wait likewise for the tasks directly after it in that run.
    :param pool: the name of the `Pool` that it takes slots from.
    :param pool_slots: how many slots of that pool it takes.
    :param priority_weight: when slots are scarce, the task with the higher weight goes first.
    :param weight_rule: whose weights are added to its own: "downstream" (the default), "upstream", or
        "absolute" for none.
    :param max_active_tis_per_dag: how many instances of this task may be active, over all runs.
    :param max_active_tis_per_dagrun: the same, within one run.
    :param on_failure_callback: a function of the context, or a list of them. There are also
        `on_execute_callback`, `on_success_callback`, `on_retry_callback` and `on_skipped_callback`.
    :param options: Airflow's other arguments, such as `params`, `do_xcom_push`, `owner` and `doc_md`.
    :raises TypeError: for an argument that Airflow does not have.
    :raises Unsupported: for one that would change the waiting and is not simulated, such as `retry_policy`.

    Example::

        from datetime import timedelta
        from deferlab import DAG, BaseOperator, TimeDeltaTrigger, simulate

        class Export(BaseOperator):
            def execute(self, context):
                trigger = TimeDeltaTrigger(timedelta(hours=1))
                self.defer(trigger=trigger, method_name="finish", kwargs={"job": 7})

            def finish(self, context, event, job):
                return f"job {job} is done"

        with DAG("example") as dag:
            Export(task_id="export")
        simulate(dag)["export"].return_value  # 'job 7 is done'
    """

    # With these the scheduler defers the task itself, and `execute` is never called.
    start_from_trigger = False
    start_trigger_args: StartTriggerArgs | None = None
    # With this the scheduler marks the task as a success, without a worker.
    inherits_from_empty_operator = False
    _is_stand_in = False  # it only takes time, whatever its arguments are
    recomputed_attributes: tuple[str, ...] = ()  # taken from the clock when it is built, and again as it runs

    # The attributes that hold Jinja templates, and the file endings that name a template file.
    template_fields: Sequence[str] = ()
    template_ext: Sequence[str] = ()
    template_fields_renderers: dict[str, str] = {}
    render_template_as_native_obj: bool | None = None
    params: dict[str, Any] = {}

    # What is stored of the result of `execute`.
    do_xcom_push = True
    multiple_outputs = False

    # Operators read these, but they have no effect on waiting.
    owner = "airflow"
    email: Any = None
    email_on_retry = True
    email_on_failure = True
    queue = "default"
    allow_nested_operators = True
    executor = None
    run_as_user = None
    resources = None
    doc = None
    doc_md = None
    executor_config: dict[str, Any] = {}
    inlets: Any = ()  # the assets whose events it reads
    outlets: Any = ()  # the assets that get an event when it succeeds
    operator_extra_links = ()
    is_setup = False
    is_teardown = False
    on_failure_fail_dagrun = False  # of a teardown
    ui_color = "#fff"
    ui_fgcolor = "#fff"

    # The line that made the task. It is not called `location`, which many operators take as an argument.
    defined_at: Location | None = None
    _dag: "DAG | None" = None
    left_to_config: tuple[str, ...] = ()  # the arguments that it took from the deployment's settings

    # Only a mapped task has these: see `deferlab.sdk.mapping.operators`.
    mapping: "TaskMapping | None" = None
    partial_kwargs: dict[str, Any]
    expand_input: Any
    map_index_template: str | None = None
    _already_resolved: dict[int, Any] = {}  # by id: items of a result, which are not read as templates

    def __init__(
        self,
        *,
        task_id: str,
        dag: "DAG | None" = None,
        task_group: TaskGroup | None = None,
        default_args: dict[str, Any] | None = None,
        **options: Any,
    ) -> None:
        if "expand_input" in vars(self):  # a mapped task is being built again, and is in its DAG already
            set_task_options(self, options, dag)
            return
        check_id("task_id", task_id)
        dag, group = enclosing_dag_and_group(dag, task_group)
        self.task_id = group.child_id(task_id) if group else task_id
        self.task_group = group
        self.upstream_task_ids: set[str] = set()
        self.downstream_task_ids: set[str] = set()
        self.inlets = []
        self.outlets = []
        set_task_options(self, options, dag)
        if dag:
            dag.add_task(self)
        if group:
            group.add(self)

    __init__ = _with_default_args(__init__, takes_options=True)

    # Running and waiting. The stepper finds its sentences for `defer` and `resume_execution` by the text
    # of their lines.

    def execute(self, context: Context) -> Any:
        """Do the work. Returning makes the task succeed, and the result becomes its XCom ``return_value``.

        It is called from the top for every try and after every reschedule, but not after a deferral.
        """
        raise NotImplementedError(Message("{operator} needs an execute method.", operator=self.task_type))

    def defer(
        self,
        *,
        trigger: BaseTrigger,
        method_name: str,
        kwargs: dict[str, Any] | None = None,
        timeout: timedelta | float | None = None,
    ) -> NoReturn:
        """End this execution. When `trigger` fires, `method_name` is called on a new operator."""
        raise TaskDeferred(trigger=trigger, method_name=method_name, kwargs=kwargs, timeout=timeout)

    def resume_execution(self, next_method: str, next_kwargs: dict[str, Any], context: Context) -> Any:
        """Call the resume method, or raise if the trigger failed or timed out."""
        if next_method == FAIL:
            reason = next_kwargs.get("error", "Unknown")
            if reason == TRIGGER_TIMEOUT and runtime.release().has_deferral_timeout_error:
                raise TaskDeferralTimeout(reason)
            raise TaskDeferralError(reason)
        method = getattr(self, next_method)
        return method(context, **next_kwargs)

    def pre_execute(self, context: Context) -> None:
        """Runs before every execution, each reschedule and resume included."""
        if self._pre_execute_hook and not runtime.release().hooks_run_beside_methods:
            self._pre_execute_hook(context)

    def post_execute(self, context: Context, result: Any = None) -> None:
        """Runs after an execution that returned."""
        if self._post_execute_hook and not runtime.release().hooks_run_beside_methods:
            self._post_execute_hook(context, result)

    def on_kill(self) -> None:
        """Runs when a running task is stopped, or passes its `execution_timeout`.

        A deferred task has no operator to call it on. `BaseTrigger.on_kill` is for that case.
        """

    # Templates and results. Nothing from here on decides how a task waits.

    def render_template(self, content: Any, context: Context, jinja_env: object = None) -> Any:
        """A copy of `content` with its Jinja templates filled in from `context`."""
        return templating.render(content, self, context)

    def render_template_fields(self, context: Context, jinja_env: object = None) -> None:
        """Fill in the templates of every attribute in `template_fields`. Each execution does so anew."""
        templating.render_fields(self, context)

    @property
    def output(self) -> XComArg:
        """A reference to this task's future result, to pass to another task."""
        return XComArg(self)

    def xcom_push(self, context: dict[str, Any], key: str, value: Any) -> None:
        """Airflow 2's spelling of ``context["ti"].xcom_push``."""
        notes.add(old_spelling("self.xcom_push(...)"))
        context["ti"].xcom_push(key=key, value=value)

    def xcom_pull(self, context: dict[str, Any], *args: Any, **kwargs: Any) -> Any:
        """Airflow 2's spelling of ``context["ti"].xcom_pull``."""
        notes.add(old_spelling("self.xcom_pull(...)"))
        return context["ti"].xcom_pull(*args, **kwargs)

    # Its place in the DAG.

    @property
    def dag(self) -> "DAG":
        """The task's DAG. Assigning one adds the task to it.

        :raises RuntimeError: if the task is not in a DAG yet.
        """
        if self._dag is None:
            raise RuntimeError(Message("Task {task} is not in a DAG.", task=self.task_id))
        return self._dag

    @dag.setter
    def dag(self, dag: "DAG") -> None:
        dag.add_task(self)

    @property
    def dag_id(self) -> str:
        """The id of its DAG. Like `dag`, this raises if there is none."""
        return self.dag.dag_id

    def has_dag(self) -> bool:
        """Whether `dag` can be read without an error."""
        return self._dag is not None

    @property
    def roots(self) -> "list[BaseOperator]":
        """The tasks that an arrow to this one reaches: only itself."""
        return [self]

    @property
    def upstream_list(self) -> "list[BaseOperator]":
        """The tasks directly before this one, sorted by id."""
        return self.get_direct_relatives(upstream=True)

    @property
    def downstream_list(self) -> "list[BaseOperator]":
        """The tasks directly after this one, sorted by id."""
        return self.get_direct_relatives()

    def add_child(self, child: "BaseOperator") -> None:
        """Make `child` wait for this task. If only one of the two has a DAG, the other joins it.

        :raises RuntimeError: if they are in different DAGs, or neither is in one.
        """
        if child.task_id in self.downstream_task_ids and child._dag is self._dag:
            return
        dag = self._dag or child.dag
        if (child._dag or dag) is not dag:
            raise RuntimeError(
                Message("Tasks of different DAGs cannot be joined; use an ExternalTaskSensor.")
            )
        self.dag = dag
        child.dag = dag
        # An arrow that a running task draws must stay in its own process, as it would in Airflow.
        own_copy(self, "downstream_task_ids")
        own_copy(child, "upstream_task_ids")
        self.downstream_task_ids.add(child.task_id)
        child.upstream_task_ids.add(self.task_id)

    def get_direct_relative_ids(self, upstream: bool = False) -> set[str]:
        """The ids of the tasks directly after this one, or with `upstream` directly before it."""
        return self.upstream_task_ids if upstream else self.downstream_task_ids

    def get_direct_relatives(self, upstream: bool = False) -> "list[BaseOperator]":
        """The tasks of `get_direct_relative_ids`, sorted by id."""
        return [self.dag.task_dict[name] for name in sorted(self.get_direct_relative_ids(upstream))]

    def get_flat_relative_ids(self, *, upstream: bool = False) -> set[str]:
        """The ids of all tasks after this one, however far; or with `upstream`, before it."""
        found: set[str] = set()
        todo = [self]
        while todo:
            new = todo.pop().get_direct_relative_ids(upstream) - found
            found |= new
            todo += [self.dag.task_dict[name] for name in new]
        return found

    def get_flat_relatives(self, upstream: bool = False) -> "list[BaseOperator]":
        """The tasks of `get_flat_relative_ids`, sorted by id."""
        return [self.dag.task_dict[name] for name in sorted(self.get_flat_relative_ids(upstream=upstream))]

    # Subclasses and names.

    def __setattr__(self, name: str, value: Any) -> None:
        """An argument that a DAG file sets afterwards counts as if it had been given at first."""
        if name in CHECKED_WHEN_SET and not runtime.CONTEXT.get():
            value = checked_option(name, value)
        super().__setattr__(name, value)
        if name in self.left_to_config:
            self.left_to_config = tuple(other for other in self.left_to_config if other != name)
        if self.defined_at and name in self.template_fields and not runtime.CONTEXT.get():
            self._wait_for_results_in(value)

    def _config_changed(self) -> None:
        """The arguments in `left_to_config` have new values. Work out again whatever depends on them."""

    def _wait_for_results_in(self, value: Any) -> None:
        """A task waits for those whose results are in its template fields."""
        for reference in references(value):
            self.set_upstream(reference)

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        if "__init__" in vars(cls):
            cls.__init__ = _with_default_args(cls.__init__)  # type: ignore[method-assign]
        if isinstance(cls.template_fields, str):
            cls.template_fields = (cls.template_fields,)

    @classmethod
    def partial(cls, *, task_id: str, **kwargs: Any) -> "OperatorPartial":
        """Begin a mapped task, with the arguments that its instances share. `expand` adds the others."""
        from deferlab.sdk.mapping.operators import OperatorPartial  # which imports this module

        return OperatorPartial(cls, {"task_id": task_id, **kwargs})

    @property
    def is_mapped(self) -> bool:
        """Whether `expand` or `expand_kwargs` made it."""
        return self.mapping is not None

    @property
    def task_type(self) -> str:
        """The name of the operator's class."""
        return type(self).__name__

    @cached_property
    def operator_name(self) -> str:
        """What Airflow's UI calls the operator: `custom_operator_name`, or else `task_type`."""
        return getattr(self, "custom_operator_name", self.task_type)

    @cached_property
    def task_display_name(self) -> str:
        """What Airflow's UI calls the task: its id, unless this argument was given."""
        return self.task_id

    def __repr__(self) -> str:
        return f"<Task({self.task_type}): {self.task_id}>"
