"""Tell whether a task's error may come from something that its deployment has, and this machine lacks."""

import inspect
import linecache
import os
import re
import traceback
from collections.abc import Iterable, Iterator
from pathlib import PurePath
from types import CodeType, FrameType, FunctionType

from deferlab.engine.execution.serialization import is_class_not_allowed
from deferlab.engine.task_instance import TaskInstance
from deferlab.machine.usercode import is_user_file, raised_through
from deferlab.messages import Message
from deferlab.sdk.definitions.params import param_values
from deferlab.sdk.definitions.placeholders import unknown_behind, unknown_in
from deferlab.sdk.exceptions import AirflowException, AirflowFailException
from deferlab.sdk.operator import BaseOperator
from deferlab.world.deployment import current_deployment

_FROM_A_VALUE = (ValueError, TypeError, LookupError, AttributeError, SyntaxError, OSError)
_WRONG_ARGUMENTS = re.compile(
    r"keyword argument|positional argument|keyword-only argument|values for argument"
)
_RUN_INPUTS = {"params", "conf"}
_IN_TEMPLATE = re.compile(r"\{\{[^}]*\b(params|conf)\b")


def has_wrong_arguments(error: BaseException) -> bool:
    """Whether a call does not fit its function, whatever the values are."""
    return isinstance(error, TypeError) and bool(_WRONG_ARGUMENTS.search(str(error)))


def missing_setting(ti: TaskInstance, error: Exception, *, resumed: bool) -> str | None:
    """The placeholder or the setting that the error itself names as its cause."""
    frames = _frames(error)
    if isinstance(error, KeyError) and frames and frames[-1].f_code.co_qualname == "_Environ.__getitem__":
        return f"${error.args[0]}" if ti.task.dag.origin else None
    if is_class_not_allowed(error) and not resumed:  # it is in an XCom
        return "[core] allowed_deserialization_classes" if ti.task.dag.origin else None
    return unknown_behind(error)


def likely_missing(ti: TaskInstance, task: BaseOperator, error: Exception) -> str | None:
    """The missing input, if a DAG file's task raised an error of the kind that a bad value gives."""
    is_raised_on_purpose = type(error) in (Exception, AirflowException, AirflowFailException)
    spreads = any("**" in at.source for at in raised_through(error)[-1:])
    if not ti.task.dag.origin or (has_wrong_arguments(error) and not spreads):
        return None
    if not (isinstance(error, _FROM_A_VALUE) or is_raised_on_purpose):
        return None
    return (
        _unset_before(error)
        or _placeholder_in_use(task, error)
        or _deployments_folder(error)
        or ("--conf" if _lacks_conf(ti) and _reads_conf(ti.task, error) else None)
    )


def _frames(error: BaseException) -> list[FrameType]:
    return [frame for frame, _ in traceback.walk_tb(error.__traceback__)]


def _unset_before(error: BaseException) -> str | None:
    """A connection or a Variable whose absence the code was handling when it failed."""
    earlier = error.__context__
    for message in earlier.args if earlier else ():
        if isinstance(message, Message) and message.template.startswith("There is no "):
            if "conn_id" in message.values:
                return f"Connection {message.values['conn_id']}"
            if "Variable" in message.template:
                return f"Variable {message.values['key']}"
    return None


def _placeholder_in_use(task: BaseOperator, error: BaseException) -> str | None:
    """One that the failing line names; or if no line of the user's failed, one in the task's templates."""
    lines = [
        (frame, line)
        for frame, line in traceback.walk_tb(error.__traceback__)
        if is_user_file(frame.f_code.co_filename)
    ]
    if not lines:
        return unknown_in([vars(task).get(name) for name in task.template_fields], depth=3)
    frame, line = lines[-1]
    named = {name: frame.f_globals.get(name) for name in frame.f_code.co_names} | frame.f_locals
    statement = _statement(frame, line)
    return unknown_in([value for name, value in named.items() if name in statement], depth=3)


def _statement(frame: FrameType, line: int) -> set[str]:
    """The words of the expression that begins on that line."""
    ends = (end or line for start, end, _, _ in frame.f_code.co_positions() if start == line)
    source = linecache.getlines(frame.f_code.co_filename)[line - 1 : max(ends, default=line)]
    return set(re.findall(r"\w+", "".join(source)))


def _deployments_folder(error: BaseException) -> str | None:
    """A missing path that is outside the project, in a folder that is neither here nor in the world."""
    if not (isinstance(error, FileNotFoundError) and isinstance(error.filename, str | PurePath)):
        return None
    path = PurePath(error.filename)
    deployment = current_deployment()
    known = [PurePath(each).parent for each in deployment.arriving]
    for dag in deployment.dags.values():
        known += map(PurePath, dag.folders)
        known += (
            PurePath(str(vars(task)["filepath"])).parent for task in dag.tasks if "filepath" in vars(task)
        )
    is_known = os.path.isdir(path.parent) or any(map(path.is_relative_to, known))
    return str(path) if path.is_absolute() and not is_known else None


def _lacks_conf(ti: TaskInstance) -> bool:
    """Whether the run was started by hand or by a task, and what it is usually given is not known."""
    run = ti.run
    if run.run_type != "manual" or (run.conf and not unknown_in(run.conf)):
        return False
    defaults = [value for layer in run.dag.param_layers() for value in param_values(layer).values()]
    return not defaults or any(value in (None, "", [], {}) for value in defaults)


def _reads_conf(task: BaseOperator, error: BaseException) -> bool:
    """Whether the code that failed, or that of an earlier task, mentions ``params`` or ``conf``."""
    tasks = [task, *task.get_flat_relatives(upstream=True)]
    functions = (inspect.unwrap(vars(each).get("python_callable") or len) for each in tasks)
    codes = [frame.f_code for frame in _frames(error)]
    codes += (function.__code__ for function in functions if isinstance(function, FunctionType))
    templates = (str(vars(each).get(name)) for each in tasks for name in each.template_fields)
    return not _RUN_INPUTS.isdisjoint(_words(codes)) or any(map(_IN_TEMPLATE.search, templates))


def _words(codes: Iterable[CodeType]) -> Iterator[object]:
    for code in codes:
        if is_user_file(code.co_filename):
            yield from (*code.co_names, *code.co_varnames, *code.co_consts)
