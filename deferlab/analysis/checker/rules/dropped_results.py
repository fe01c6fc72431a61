"""A value that a poke gives, and that never reaches XCom."""

import ast

from deferlab.analysis.checker.findings import Results, Rule
from deferlab.analysis.checker.project import Project
from deferlab.analysis.pokes import poke_of
from deferlab.analysis.source import keyword, last_name, methods, names_used
from deferlab.messages import Message
from deferlab.sdk.runtime import Context
from deferlab.sdk.sensor import PokeReturnValue
from deferlab.sdk.states import SUCCESS
from deferlab.standard.stand_ins import StandInOperator

DROPPED_XCOM = Rule(
    "dropped-xcom",
    "execute",
    Message("The tasks downstream get None."),
    Message('Let execute return the value, or push it in poke with context["ti"].xcom_push.'),
)


def check(project: Project) -> Results:
    """Let each poke that gives an `xcom_value` answer at once, and see whether the task returns a value."""
    for tester in project.testers:
        poke = poke_of(tester.task)
        given = [
            function.at(call)
            for function in (poke.with_helpers() if poke else ())
            for call in function.calls
            if last_name(call.func) == "PokeReturnValue" and _has_value(call)
        ]
        pushes = "xcom_push" in names_used(methods(tester.operator)) or not tester.task.do_xcom_push
        if not given or pushes or isinstance(tester.task, StandInOperator):
            continue
        trial = tester.run(tester.world(), poke=_answer_at_once)
        if trial and trial.task.state is SUCCESS and trial.task.return_value is None:
            owner = next(base for base in tester.operator.__mro__ if "execute" in vars(base))
            problem = Message(
                "xcom_value never reaches XCom, since {owner}.execute does not return it.",
                owner=owner.__name__,
            )
            yield DROPPED_XCOM.warning(given[0], problem, *tester.task_ids)


def _has_value(call: ast.Call) -> bool:
    value = keyword(call, "xcom_value") or next(iter(call.args[1:]), None)
    return value is not None and ast.unparse(value) != "None"


def _answer_at_once(context: Context) -> PokeReturnValue:
    return PokeReturnValue(is_done=True, xcom_value={"key": "value"})
