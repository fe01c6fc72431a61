"""The base of every task."""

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
from deferlab.sdk.definitions.arguments import check_id, old_spelling, set_task_options
from deferlab.sdk.definitions.dependencies import Node
from deferlab.sdk.definitions.logger import LoggingMixin
from deferlab.sdk.definitions.task_group import TaskGroup, enclosing_dag_and_group
from deferlab.sdk.definitions.xcom_arg import XComArg, references
from deferlab.sdk.exceptions import TaskDeferralError, TaskDeferralTimeout, TaskDeferred
from deferlab.sdk.runtime import Context
from deferlab.sdk.task_options import OPTION_DEFAULTS, TaskOptions
from deferlab.sdk.trigger import BaseTrigger, StartTriggerArgs

if TYPE_CHECKING:
    from deferlab.sdk.dag import DAG


FAIL = "__fail__"  # stands for the resume method when the deferral went wrong
TRIGGER_TIMEOUT = "Trigger timeout"


def _with_default_args(init: Callable[..., None], *, takes_options: bool = False) -> Callable[..., None]:
    """Fill in the arguments of one ``__init__`` from the `default_args` of the DAG and the group."""
    parameters = {*list(inspect.signature(init).parameters)[1:]}

    @wraps(init)
    def initialise(self: "BaseOperator", *args: Any, **kwargs: Any) -> None:
        if args:
            raise TypeError(Message("Operators take keyword arguments only, such as task_id=..."))
        options = OPTION_DEFAULTS if takes_options else ()
        dag, group = enclosing_dag_and_group(kwargs.get("dag"), kwargs.get("task_group"))
        for defaults in (kwargs.get("default_args"), group and group.default_args, dag and dag.default_args):
            if defaults:
                kwargs = {
                    name: defaults[name] for name in defaults if name in parameters or name in options
                } | kwargs
        init(self, **kwargs)
        if type(self).__init__ is initialise:  # the outermost call: every field is set
            if "task_id" not in vars(self):
                raise TypeError(
                    Message(
                        "{operator}.__init__ must call super().__init__(**kwargs).", operator=self.task_type
                    )
                )
            self.defined_at = notes.here()
            for field in self.template_fields:
                for reference in references(getattr(self, field, None)):
                    self.set_upstream(reference)

    return initialise


class BaseOperator(TaskOptions, Node, LoggingMixin):
    """One step of a DAG. Subclasses write `execute`; `TaskOptions` lists the common arguments."""

    start_from_trigger = False
    start_trigger_args: StartTriggerArgs | None = None
    inherits_from_empty_operator = False
    template_fields: Sequence[str] = ()
    template_ext: Sequence[str] = ()
    template_fields_renderers: dict[str, str] = {}
    render_template_as_native_obj: bool | None = None
    params: dict[str, Any] = {}
    do_xcom_push = True
    multiple_outputs = False
    owner = "airflow"
    email: Any = None
    email_on_retry = email_on_failure = True
    queue = "default"
    executor = run_as_user = resources = doc = doc_md = None
    executor_config: dict[str, Any] = {}
    inlets = outlets = operator_extra_links = ()
    is_setup = is_teardown = False
    ui_color = ui_fgcolor = "#fff"
    defined_at: Location | None = None  # not `location`, which many operators take as an argument
    _dag: "DAG | None" = None

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        if "__init__" in vars(cls):
            cls.__init__ = _with_default_args(cls.__init__)  # type: ignore[method-assign]
        if isinstance(cls.template_fields, str):
            cls.template_fields = (cls.template_fields,)

    def __init__(
        self,
        *,
        task_id: str,
        dag: "DAG | None" = None,
        task_group: TaskGroup | None = None,
        default_args: dict[str, Any] | None = None,
        **options: Any,
    ) -> None:
        check_id("task_id", task_id)
        dag, group = enclosing_dag_and_group(dag, task_group)
        self.task_id = group.child_id(task_id) if group else task_id
        self.task_group = group
        self.upstream_task_ids: set[str] = set()
        self.downstream_task_ids: set[str] = set()
        set_task_options(self, options, dag)
        if dag:
            dag.add_task(self)
        if group:
            group.children.append(self)

    __init__ = _with_default_args(__init__, takes_options=True)

    def execute(self, context: Context) -> Any:
        """Do the work. The result becomes the XCom ``return_value``."""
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
        if next_method == FAIL:
            reason = next_kwargs["error"]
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
        """Runs when a running task is stopped. A deferred task has no operator to call it on."""

    def render_template(self, content: Any, context: Context, jinja_env: object = None) -> Any:
        return templating.render(content, self, context)

    def render_template_fields(self, context: Context, jinja_env: object = None) -> None:
        templating.render_fields(self, context)

    def xcom_push(self, context: dict[str, Any], key: str, value: Any) -> None:
        notes.add(old_spelling("self.xcom_push(...)"))
        context["ti"].xcom_push(key=key, value=value)

    def xcom_pull(self, context: dict[str, Any], *args: Any, **kwargs: Any) -> Any:
        notes.add(old_spelling("self.xcom_pull(...)"))
        return context["ti"].xcom_pull(*args, **kwargs)

    @property
    def output(self) -> XComArg:
        return XComArg(self)

    @property
    def task_type(self) -> str:
        return type(self).__name__

    @cached_property
    def operator_name(self) -> str:
        return getattr(self, "custom_operator_name", self.task_type)

    @cached_property
    def task_display_name(self) -> str:
        return self.task_id

    @property
    def dag(self) -> "DAG":
        if self._dag is None:
            raise RuntimeError(Message("Task {task} is not in a DAG.", task=self.task_id))
        return self._dag

    @dag.setter
    def dag(self, dag: "DAG") -> None:
        dag.add_task(self)

    @property
    def dag_id(self) -> str:
        return self.dag.dag_id

    def has_dag(self) -> bool:
        return self._dag is not None

    @property
    def roots(self) -> "list[BaseOperator]":
        return [self]

    @property
    def upstream_list(self) -> "list[BaseOperator]":
        return self.get_direct_relatives(upstream=True)

    @property
    def downstream_list(self) -> "list[BaseOperator]":
        return self.get_direct_relatives()

    def add_child(self, child: "BaseOperator") -> None:
        dag = self._dag or child.dag
        if (child._dag or dag) is not dag:
            raise RuntimeError(
                Message("Tasks of different DAGs cannot be joined; use an ExternalTaskSensor.")
            )
        self.dag = child.dag = dag
        own_copy(self, "downstream_task_ids")
        own_copy(child, "upstream_task_ids")
        self.downstream_task_ids.add(child.task_id)
        child.upstream_task_ids.add(self.task_id)

    def get_direct_relative_ids(self, upstream: bool = False) -> set[str]:
        return self.upstream_task_ids if upstream else self.downstream_task_ids

    def get_direct_relatives(self, upstream: bool = False) -> "list[BaseOperator]":
        return [self.dag.task_dict[name] for name in sorted(self.get_direct_relative_ids(upstream))]

    def get_flat_relative_ids(self, *, upstream: bool = False) -> set[str]:
        found: set[str] = set()
        todo = [self]
        while todo:
            new = todo.pop().get_direct_relative_ids(upstream) - found
            found |= new
            todo += [self.dag.task_dict[name] for name in new]
        return found

    def get_flat_relatives(self, upstream: bool = False) -> "list[BaseOperator]":
        return [self.dag.task_dict[name] for name in sorted(self.get_flat_relative_ids(upstream=upstream))]

    @classmethod
    def partial(cls, **kwargs: object) -> NoReturn:
        notes.refuse("dynamic task mapping (partial, expand)")

    def __repr__(self) -> str:
        return f"<Task({self.task_type}): {self.task_id}>"
