"""Code that runs in deferlab, or in Airflow 2, but not in the release of Airflow being checked for."""

import ast
import re
from collections.abc import Iterator

from deferlab.analysis.checker.findings import Finding, Results, Rule, Unexercised
from deferlab.analysis.checker.project import Project
from deferlab.analysis.checker.rules.external_dag_runs import WRONG_UPSTREAM
from deferlab.analysis.source import Function, last_name, methods, read
from deferlab.machine.owner import Note
from deferlab.messages import Message
from deferlab.sdk.operator import BaseOperator
from deferlab.standard.files import FileSensor

OLD_SPELLING = Rule(
    "airflow-2-spelling",
    "operators",
    Message("Under Airflow 3 the file does not load, or the task fails."),
    Message(
        "Use Airflow 3's name, such as schedule, logical_date or EmptyOperator. To check for Airflow 2,"
        " pass --airflow 2.11."
    ),
)
OLD_IMPORT = Rule(
    "airflow-2-import",
    "operators",
    Message("It works today with a warning, and will stop working in a later release."),
    Message("Change the import. To check for Airflow 2, pass --airflow 2.11."),
)
LENIENCY = Rule(
    "leniency",
    "operators",
    Message("Real Airflow is stricter than deferlab here, so the task may fail there."),
    Message("Put this right before you deploy."),
)

_REMOVED_KEY = r"((next_|prev_)?execution_date|(next|prev|yesterday|tomorrow)_ds(_nodash)?)"
_REMOVED_KEY_IN_TEMPLATE = re.compile(rf"\{{[{{%][^}}]*?(?<![\w.'\"]){_REMOVED_KEY}\b(?!\s*=)")
_REPORTED_ELSEWHERE = {"trigger-not-importable", "fs-connection"}
_RULE_FOR = {
    "airflow-2-spelling": OLD_SPELLING,
    "airflow-2-import": OLD_IMPORT,
    "shared-logical-date": WRONG_UPSTREAM,
}


def check(project: Project) -> Results:
    """Report Airflow 2's names under Airflow 3, and what deferlab allows but Airflow does not."""
    for note in project.run.notes:
        if note.code == "unscripted-callback":
            yield Unexercised(note.message)
        elif note.kind == "leniency" and note.code not in _REPORTED_ELSEWHERE:
            yield _from_note(note, () if note.task is None else (project.run.tasks[note.task].task_id,))
        elif note.code == "moving-start-date":
            yield note.message
    for sensor in project.sensors:
        if (
            isinstance(sensor, FileSensor)
            and sensor.fs_conn_id == "fs_default"
            and not sensor._connection_given
        ):
            message = Message(
                "FileSensor needs the connection fs_default, which a new Airflow does not have."
            )
            yield _from_note(Note("leniency", "fs-connection", message, sensor.defined_at), (sensor.task_id,))
    if not project.release.accepts_old_spellings:
        for operator in project.operators:
            for function in methods(operator):
                yield from _context_keys(function)
        read_already: set[object] = set()
        for task in project.tasks:
            yield from _templates(task)
            called = read(getattr(task, "python_callable", None))
            if called and called.node not in read_already:
                read_already.add(called.node)
                yield from _context_keys(called)
                yield from _context_parameters(called, task)


def _from_note(note: Note, tasks: tuple[str, ...]) -> Finding | Message:
    rule = _RULE_FOR.get(note.code, LENIENCY)
    if rule not in (OLD_SPELLING, OLD_IMPORT) and (note.location is None or note.location.in_cell):
        return note.message  # only a remark, since a notebook is not deployed
    return rule.finding(rule is OLD_SPELLING, note.location, note.message, *tasks)


def _no_such_key(name: str) -> Message:
    return Message("The context of Airflow 3 has no {name}.", name=name)


def _templates(task: BaseOperator) -> Iterator[Finding]:
    for field in task.template_fields:
        found = _REMOVED_KEY_IN_TEMPLATE.search(str(vars(task).get(field, "")))
        if found and found[1] not in (task.dag.user_defined_macros or ()):
            yield OLD_SPELLING.error(task.defined_at, _no_such_key(found[1]), task.task_id)


def _context_keys(function: Function) -> Iterator[Finding]:
    spread = function.node.args.kwarg
    for node in function.all(ast.Subscript):
        key = function.value_of(node.slice)
        holder = last_name(node.value)
        is_context = holder in ("context", "ctx") or (
            spread and holder == spread.arg and function.owner is None
        )
        guarded = any(
            isinstance(outer, ast.If | ast.IfExp | ast.Try | ast.BoolOp) for outer in function.around(node)
        )
        if (
            is_context
            and isinstance(key, str)
            and re.fullmatch(_REMOVED_KEY, key)
            and isinstance(node.ctx, ast.Load)
        ):
            yield OLD_SPELLING.finding(
                not guarded and holder in ("context", "ctx"), function.at(node), _no_such_key(key)
            )


def _context_parameters(function: Function, task: BaseOperator) -> Iterator[Finding]:
    arguments = function.node.args
    required = arguments.args[
        len(getattr(task, "op_args", ())) : len(arguments.args) - len(arguments.defaults)
    ]
    for argument in required:
        if re.fullmatch(_REMOVED_KEY, argument.arg) and argument.arg not in getattr(task, "op_kwargs", ()):
            yield OLD_SPELLING.error(function.at(argument), _no_such_key(argument.arg), task.task_id)
