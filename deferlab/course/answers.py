"""Checks of one value: the answer to a question, or one argument of a task."""

from collections.abc import Mapping
from datetime import timedelta
from enum import Enum
from typing import Any
from unicodedata import normalize

from deferlab.course.exercises import Miss, no_such_task
from deferlab.locales import _
from deferlab.sdk.dag import DAG
from deferlab.sdk.states import TaskInstanceState


def expect_answer(name: str, given: object, right: object, causes: Mapping[Any, str] | None = None) -> None:
    """End the check unless the learner's variable `name`, whose value is `given`, equals `right`.

    `causes` has the explanation of each wrong value that you foresee; any other gets none. Case and spaces
    around a text do not count, and a `timedelta` counts as its seconds.
    """
    wanted = _("`{name}` holds the answer to the question.", name=name)
    if given is ...:
        raise Miss(_("`{name}` has no answer yet.", name=name), wanted, _("Replace `...` with your answer."))
    plain = _comparable(given, any_case=True)
    if plain != _comparable(right, any_case=True):
        cause = _cause_for(plain, causes, any_case=True)
        if isinstance(plain, str) and isinstance(right, int | float):
            cause = _("The answer is a number. Write it with no quotes and no unit.")
        elif state := _state_labelled(plain, right):
            cause = _('That is the state\'s label. Write its identifier: `"{state}"`.', state=state)
        raise Miss(_("`{name}` is not `{value}`.", name=name, value=_shown(given)), wanted, cause)


def expect_argument(
    dag: DAG, task_id: str, name: str, right: object, causes: Mapping[Any, str] | None = None
) -> None:
    """End the check unless the task's argument `name` equals `right`. `causes` is as for `expect_answer`."""
    if not isinstance(dag, DAG) or not dag.has_task(task_id):
        raise no_such_task(_("The Dag has no task `{task}`.", task=task_id))
    given = getattr(dag.get_task(task_id), name, None)
    if _comparable(given) != _comparable(right):
        raise Miss(
            _("`{task}` has `{name}={value}`.", task=task_id, name=name, value=_shown(given)),
            _("`{name}` has the value that the exercise asks for.", name=name),
            _cause_for(_comparable(given), causes),
        )


def _state_labelled(plain: object, right: object) -> str | None:
    """The state whose label in the pictures' legends was given, where the answer is a state."""
    from deferlab.views.svg.states import state_label

    states = [state.value for state in TaskInstanceState]
    if right not in states or plain in states:
        return None
    return next((state for state in states if _comparable(state_label(state), any_case=True) == plain), None)


def _cause_for(plain: object, causes: Mapping[Any, str] | None, any_case: bool = False) -> str | None:
    known = (causes or {}).items()
    return next((cause for value, cause in known if _comparable(value, any_case) == plain), None)


def _comparable(value: object, any_case: bool = False) -> object:
    if isinstance(value, Enum):
        value = value.value
    if isinstance(value, timedelta):
        return value.total_seconds()
    if isinstance(value, list | tuple):
        return [_comparable(item, any_case) for item in value]
    if isinstance(value, str) and any_case:
        return normalize("NFKC", value).strip().casefold()
    return value


def _shown(value: object) -> str:
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return repr(value.value if isinstance(value, Enum) else value).removeprefix("datetime.")[:200]
