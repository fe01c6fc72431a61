"""Operators that call a Python function."""

import asyncio
import inspect
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from typing import Any

from deferlab.messages import Message
from deferlab.sdk.definitions.generators import call_to_end
from deferlab.sdk.exceptions import AirflowException
from deferlab.sdk.operator import BaseOperator
from deferlab.sdk.runtime import Context
from deferlab.sdk.sensor import BaseSensorOperator, PokeReturnValue
from deferlab.standard.branching import BaseBranchOperator, SkipMixin, SkipsInAirflow2
from deferlab.world.questions import Answer, Replay, answer_in


@lru_cache(maxsize=256)
def _parameters(function: Callable[..., Any]) -> tuple[tuple[str, ...], tuple[str, ...], bool]:
    """The positional names, all names, and whether it takes any keyword."""
    try:
        parameters = inspect.signature(function).parameters.values()
    except ValueError:  # a builtin with no signature
        return (), (), False
    named = [p for p in parameters if p.kind not in (p.VAR_KEYWORD, p.VAR_POSITIONAL)]
    positional = tuple(p.name for p in named if p.kind is not p.KEYWORD_ONLY)
    return positional, tuple(p.name for p in named), any(p.kind is p.VAR_KEYWORD for p in parameters)


def _asked_for(
    function: Callable[..., Any], args: Sequence[Any], offered: Mapping[str, Any]
) -> Mapping[str, Any]:
    read = _parameters if inspect.isfunction(function) else _parameters.__wrapped__
    positional, names, takes_all = read(function)
    for name in positional[: len(args)]:
        if name in offered:
            raise ValueError(Message("The argument name {name!r} is reserved for the context.", name=name))
    return offered if takes_all else {name: offered[name] for name in names if name in offered}


def call_with_context(function: Callable[..., Any], args: Sequence[Any], offered: Mapping[str, Any]) -> Any:
    """Call `function` with `args`, and with those of the `offered` keywords that its signature names."""
    return function(*args, **_asked_for(function, args, offered))


class _CallsPython(BaseOperator):
    template_fields: Sequence[str] = ("templates_dict", "op_args", "op_kwargs")

    def __init__(
        self,
        *,
        python_callable: Callable[..., Any],
        op_args: Sequence[Any] | None = None,
        op_kwargs: Mapping[str, Any] | None = None,
        templates_dict: dict[str, Any] | None = None,
        **kwargs: Any,
    ) -> None:
        provide_context = kwargs.pop("provide_context", None)
        super().__init__(**kwargs)
        if provide_context is not None and self.has_dag():
            self.dag.note_old_spelling("provide_context=...")
        if not callable(python_callable):
            raise AirflowException(Message("python_callable must be the function itself, without ()."))
        self.python_callable = python_callable
        self.op_args = op_args or ()
        self.op_kwargs = op_kwargs or {}
        self.templates_dict = templates_dict

    def _context_with_op_kwargs(self, context: Context) -> Context:
        context.update(self.op_kwargs, templates_dict=self.templates_dict)  # callbacks see them too
        return context


class PythonOperator(_CallsPython):
    """Call a Python function. What it returns is the task's result, which is stored as an XCom.

    The function also gets any part of the context that it names as an argument, such as `ds` or `ti`. Inside
    it, ``time.sleep`` passes virtual time. `task` makes the same task from a decorated function.

    :param python_callable: the function itself, without ``()``.
    :param op_args: its positional arguments. Templated.
    :param op_kwargs: its keyword arguments. Templated.
    :param templates_dict: values to render, which it gets as the argument `templates_dict`.
    :param templates_exts: endings, such as ``".sql"``, that mark a templated value as the name of a file to
        read.
    :param show_return_value_in_logs: whether to write the result to the task's log.
    :param kwargs: those of `BaseOperator`, such as `task_id` and `retries`.

    Example::

        from deferlab import DAG, PythonOperator, simulate

        def report(table, ds):
            return f"{table} for {ds}"

        with DAG("demo") as demo:
            PythonOperator(task_id="report", python_callable=report, op_args=["orders"])
        print(simulate(demo)["report"].return_value)  # orders for 2026-01-01
    """

    _replay_of_answers: Replay | None = None

    def __init__(
        self, *, templates_exts: Sequence[str] = (), show_return_value_in_logs: bool = True, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        if templates_exts:
            self.template_ext = templates_exts
        self.show_return_value_in_logs = show_return_value_in_logs

    def determine_kwargs(self, context: Context) -> Mapping[str, Any]:
        """The part of `context` that the function's signature asks for."""
        return _asked_for(self.python_callable, self.op_args, context)

    def execute_callable(self) -> Any:
        """Call the function. A subclass can override this to do something around the call."""
        return call_to_end(self.python_callable, *self.op_args, **self.op_kwargs)

    def execute(self, context: Context) -> Any:
        """Call the function, and return its result."""
        self.op_kwargs = self.determine_kwargs(self._context_with_op_kwargs(context))
        result = self.execute_callable()
        if inspect.iscoroutine(result):
            result = asyncio.run(result)
        if self.show_return_value_in_logs:
            self.log.info("Done. Returned value was: %s", result)
        return result

    def resume_with_input(self, context: Context, event: Answer, key: str, answered: list[Any]) -> Any:
        """Run the callable again from its start, after it called `request_input`."""
        self._replay_of_answers = Replay({**dict(answered), key: answer_in(event)}, latest=key)
        result = self.execute(context)
        self._replay_of_answers.check_latest_was_read()
        return result


class PythonSensor(_CallsPython, BaseSensorOperator, SkipsInAirflow2):
    """Wait until a Python function returns something true.

    The function also gets any part of the context that it names as an argument.

    :param python_callable: called at each poke. It can return a `PokeReturnValue` to store an XCom as well.
    :param op_args: its positional arguments. Templated.
    :param op_kwargs: its keyword arguments. Templated.
    :param templates_dict: values to render, which it gets as the argument `templates_dict`.
    :param kwargs: those of `BaseSensorOperator`, such as `poke_interval`, `timeout` and `mode`.

    Example::

        from deferlab import DAG, Client, PythonSensor, World, simulate

        def report_is_ready():
            return Client("api").exists("/report")

        with DAG("demo") as demo:
            PythonSensor(task_id="wait", python_callable=report_is_ready, mode="reschedule")
        run = simulate(demo, world=World().file_arrives("/report", at="1h", on="api"))
        print(run["wait"].ended_at // 3600)  # 1.0
    """

    def poke(self, context: Context) -> PokeReturnValue | bool:
        """Call the function once."""
        self.log.info("Poking callable: %s", getattr(self.python_callable, "__name__", "callable"))
        answer = call_with_context(self.python_callable, self.op_args, self._context_with_op_kwargs(context))
        return answer if isinstance(answer, PokeReturnValue) else bool(answer)


class BranchPythonOperator(BaseBranchOperator, PythonOperator):
    """Let a Python function choose which tasks run next. The others directly downstream are skipped.

    :param python_callable: returns the id of a task or task group, a list of ids, or None to skip them all.
    :param kwargs: the other arguments of `PythonOperator`.

    Example::

        from deferlab import DAG, BranchPythonOperator, EmptyOperator, simulate

        with DAG("demo") as demo:
            choose = BranchPythonOperator(task_id="choose", python_callable=lambda: "small")
            choose >> [EmptyOperator(task_id="small"), EmptyOperator(task_id="large")]
        print(simulate(demo)["large"].state)  # skipped
    """

    def choose_branch(self, context: Context) -> Any:
        """Call the function, which names the branches."""
        return PythonOperator.execute(self, context)


class ShortCircuitOperator(PythonOperator, SkipMixin):
    """Skip what is downstream if a Python function returns something false.

    It asks once. To wait for a condition, use `PythonSensor`.

    :param python_callable: returns whether to go on.
    :param ignore_downstream_trigger_rules: skip every task downstream. If False, only those directly
        downstream are skipped, and the rest follow their own trigger rules.
    :param kwargs: the other arguments of `PythonOperator`.

    Example::

        from deferlab import DAG, EmptyOperator, ShortCircuitOperator, simulate

        with DAG("demo") as demo:
            any_rows = ShortCircuitOperator(task_id="any_rows", python_callable=lambda: False)
            any_rows >> EmptyOperator(task_id="load")
        print(simulate(demo)["load"].state)  # skipped
    """

    def __init__(self, *, ignore_downstream_trigger_rules: bool = True, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.ignore_downstream_trigger_rules = ignore_downstream_trigger_rules

    def execute(self, context: Context) -> Any:
        """Call the function, and skip what follows if its result is false."""
        condition = super().execute(context)
        self.log.info("Condition result is %s", condition)
        if not condition:
            self._skip_what_follows(context["ti"], everything=self.ignore_downstream_trigger_rules)
        return condition
