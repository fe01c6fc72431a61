"""Operators that call a Python function."""

import asyncio
import inspect
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from typing import Any

from deferlab.messages import Message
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
    """Pass those keywords that the function asks for."""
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
        return {**context, **self.op_kwargs, "templates_dict": self.templates_dict}


class PythonOperator(_CallsPython):
    _replay_of_answers: Replay | None = None

    def __init__(
        self, *, templates_exts: Sequence[str] = (), show_return_value_in_logs: bool = True, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        if templates_exts:
            self.template_ext = templates_exts
        self.show_return_value_in_logs = show_return_value_in_logs

    def determine_kwargs(self, context: Context) -> Mapping[str, Any]:
        return _asked_for(self.python_callable, self.op_args, context)

    def execute_callable(self) -> Any:
        return self.python_callable(*self.op_args, **self.op_kwargs)

    def execute(self, context: Context) -> Any:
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
    def poke(self, context: Context) -> PokeReturnValue | bool:
        self.log.info("Poking callable: %s", getattr(self.python_callable, "__name__", "callable"))
        answer = call_with_context(self.python_callable, self.op_args, self._context_with_op_kwargs(context))
        return answer if isinstance(answer, PokeReturnValue) else bool(answer)


class BranchPythonOperator(BaseBranchOperator, PythonOperator):
    def choose_branch(self, context: Context) -> Any:
        return PythonOperator.execute(self, context)


class ShortCircuitOperator(PythonOperator, SkipMixin):
    def __init__(self, *, ignore_downstream_trigger_rules: bool = True, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.ignore_downstream_trigger_rules = ignore_downstream_trigger_rules

    def execute(self, context: Context) -> Any:
        condition = super().execute(context)
        self.log.info("Condition result is %s", condition)
        if not condition:
            self._skip_what_follows(context["ti"], everything=self.ignore_downstream_trigger_rules)
        return condition
