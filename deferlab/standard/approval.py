"""Waiting for a person, which needs neither a slot nor a trigger. `World.answer` plays the person."""

from collections.abc import Sequence
from datetime import timedelta
from typing import Any, NoReturn
from urllib.parse import urlencode, urljoin

from deferlab.engine.execution.task_log import running_ti
from deferlab.machine import notes
from deferlab.messages import Message
from deferlab.sdk import runtime
from deferlab.sdk.definitions import timezone
from deferlab.sdk.definitions.arguments import as_list
from deferlab.sdk.definitions.params import param_values
from deferlab.sdk.exceptions import TaskAwaitingInput
from deferlab.sdk.operator import BaseOperator
from deferlab.sdk.runtime import Context, get_current_context
from deferlab.standard.bash import BashOperator
from deferlab.standard.branching import SkipMixin
from deferlab.standard.configuration import conf
from deferlab.standard.python import PythonOperator
from deferlab.standard.virtualenv import PythonVirtualenvOperator
from deferlab.world.deployment import current_deployment
from deferlab.world.questions import Answer, HITLRejectException, Question, Replay, answer_in


def _listed(defaults: str | list[str] | None) -> list[str] | None:
    return None if defaults is None else as_list(defaults)


def _ask(
    question: Question,
    context: Context,
    notifiers: Any,
    timeout: timedelta | None,
    method_name: str,
    **kwargs: Any,
) -> NoReturn:
    if not runtime.release().has_awaiting_input:
        notes.refuse("awaiting_input (Airflow 2.11)")
    current_deployment().questions[running_ti()] = question
    context["task"].log.info("Waiting for response")
    for notifier in as_list(notifiers):
        notifier(context)
    if timeout and question.defaults is not None:  # a person's answer replaces it
        kwargs["event"] = question.answer(question.defaults, timezone.utcnow() + timeout, None, {})
    raise TaskAwaitingInput(method_name=method_name, kwargs=kwargs, timeout=timeout)


def request_input(
    *,
    subject: str,
    options: list[str],
    body: str | None = None,
    defaults: str | list[str] | None = None,
    multiple: bool = False,
    params: dict[str, Any] | None = None,
    notifiers: Any = None,
    assigned_users: Any = None,
    timeout: timedelta | None = None,
    key: str | None = None,
) -> Answer:
    """End this execution. When the callable runs again and gets here, this returns the answer."""
    context = get_current_context()
    task = context["task"]
    if not isinstance(task, PythonOperator) or isinstance(task, PythonVirtualenvOperator | BashOperator):
        raise TypeError(
            Message("request_input works in @task and PythonOperator, not in {kind}.", kind=task.task_type)
        )
    question = Question(options, _listed(defaults), multiple, dict(params or {}))
    key = subject if key is None else key
    replay = task._replay_of_answers or Replay({})
    if (answer := replay.take(key)) is None:
        answered = [[*pair] for pair in replay.answers.items()]
        _ask(question, context, notifiers, timeout, "resume_with_input", key=key, answered=answered)
    return answer


class HITLOperator(BaseOperator):
    """Ask a person to choose among `options`, and return the answer. HITL is "human in the loop".

    The task is `awaiting_input` meanwhile. At `response_timeout` it takes `defaults`, or fails if there are
    none.
    """

    template_fields: Sequence[str] = ("subject", "body")

    def __init__(
        self,
        *,
        subject: str,
        options: list[str],
        body: str | None = None,
        defaults: str | list[str] | None = None,
        multiple: bool = False,
        params: dict[str, Any] | None = None,
        notifiers: Any = None,
        assigned_users: Any = None,
        response_timeout: timedelta | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        if self.execution_timeout and not response_timeout:  # its meaning before response_timeout existed
            response_timeout = self.execution_timeout
            self.execution_timeout = None
        self.subject = subject
        self.options = options
        self.body = body
        self.multiple = multiple
        self.defaults = _listed(defaults)
        self.response_timeout = response_timeout
        self.notifiers = as_list(notifiers)
        self.assigned_users = assigned_users
        self.__form = dict(params or {})
        self.params = param_values(self.__form)  # the person has yet to fill them in, so no schema applies
        self._as_hitl_question()  # bad arguments stop the load

    def _as_hitl_question(self) -> Question:
        return Question(self.options, self.defaults, self.multiple, self.__form)

    def execute(self, context: Context) -> None:
        """Ask the question, which ends this execution."""
        _ask(self._as_hitl_question(), context, self.notifiers, self.response_timeout, "execute_complete")

    def execute_complete(self, context: Context, event: dict[str, Any]) -> Any:
        """Resume with the answer, which becomes the task's result."""
        answer = answer_in(event)
        del answer["timedout"]
        return answer

    @staticmethod
    def generate_link_to_ui_from_context(
        *,
        context: Context,
        base_url: str | None = None,
        options: list[str] | None = None,
        params_input: dict[str, Any] | None = None,
    ) -> str:
        """The address of the question's page in Airflow's UI, for a notifier to send."""
        ti = context["ti"]
        query = {
            **({"_options": as_list(options)} if options else {}),
            **(params_input or {}),
            "map_index": -1,
        }
        path = f"/dags/{ti.dag_id}/runs/{ti.run_id}/tasks/{ti.task_id}/required_actions?{urlencode(query)}"
        return urljoin(base_url or conf.get("api", "base_url"), path)


class ApprovalOperator(HITLOperator, SkipMixin):
    """Ask a person to approve or reject. Rejecting skips what follows, or fails with `fail_on_reject`."""

    APPROVE = "Approve"
    REJECT = "Reject"

    def __init__(
        self, *, ignore_downstream_trigger_rules: bool = False, fail_on_reject: bool = False, **kwargs: Any
    ) -> None:
        super().__init__(options=[self.APPROVE, self.REJECT], multiple=False, **kwargs)
        self.ignore_downstream_trigger_rules = ignore_downstream_trigger_rules
        self.fail_on_reject = fail_on_reject

    def execute_complete(self, context: Context, event: dict[str, Any]) -> Any:
        """Resume with the answer, and act on a rejection."""
        answer = super().execute_complete(context, event)
        if answer["chosen_options"][0] == self.REJECT:
            if self.fail_on_reject:
                raise HITLRejectException(Message("The answer was Reject, and fail_on_reject is set."))
            self._skip_what_follows(context["ti"], everything=self.ignore_downstream_trigger_rules)
        return answer


class HITLBranchOperator(HITLOperator, SkipMixin):
    """Let a person choose the branch. Each option is a task id, or `options_mapping` gives it one."""

    def __init__(self, *, options_mapping: dict[str, str] | None = None, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.options_mapping = options_mapping or {}
        for option in self.options_mapping:
            if objection := self._as_hitl_question().objection_to([option]):
                raise ValueError(objection)

    def execute_complete(self, context: Context, event: dict[str, Any]) -> Any:
        """Resume with the answer, and skip the branches not chosen."""
        chosen = super().execute_complete(context, event)["chosen_options"]
        return self.do_branch(context, [self.options_mapping.get(option, option) for option in chosen])


class HITLEntryOperator(HITLOperator):
    """Ask a person to fill in the form `params`. By default the only option is "OK"."""

    OK = "OK"

    def __init__(self, **kwargs: Any) -> None:
        if "options" not in kwargs:
            kwargs = {"options": [self.OK], "defaults": [self.OK]} | kwargs
        super().__init__(**kwargs)
