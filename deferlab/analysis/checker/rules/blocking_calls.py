"""Code that holds up the triggerer's event loop."""

import ast
import inspect
import re
import traceback
from collections.abc import Iterator

from deferlab import events
from deferlab.analysis.checker.findings import Finding, Results, Rule
from deferlab.analysis.checker.project import Project
from deferlab.analysis.checker.task_tester import Trial
from deferlab.analysis.source import Function, last_name, methods, methods_with_helpers
from deferlab.engine.triggerer import RunningTrigger
from deferlab.machine import loop
from deferlab.machine.patches.guard import IOBlocked
from deferlab.machine.usercode import Location, is_user_file, raised_through
from deferlab.messages import Message
from deferlab.results.record import TaskRun
from deferlab.world.clients import AsyncClient, Client

BLOCKING_CALL = Rule(
    "blocking-call",
    "triggers",
    Message(
        "Every other trigger on that triggerer stands still meanwhile, and Airflow's warning names no"
        " culprit."
    ),
    Message(
        "Use await asyncio.sleep() and an async client, or move the call into await asyncio.to_thread(...)."
    ),
)
NEVER_AWAITED = Rule(
    "never-awaited",
    "triggers",
    Message("The call never runs: a sleep does not wait, and a check always counts as true."),
    Message("Put await before it. Outside a trigger, use the synchronous form."),
)


def _any_method_of(client: type) -> str:
    """A pattern for a method of one of deferlab's clients, imported by its public path or from its module."""
    return rf"(deferlab|{re.escape(client.__module__)})\.{client.__name__}\(\)\.\w+"


BLOCKED_LINE = Message("This line blocks the triggerer's event loop.")
# Of all that the guard refuses, only these take long enough to hold up the loop.
_SLOW_ACTS = ("open a network connection", "start a process")
_VERBS = "get|post|put|patch|delete|head|options|request|send|stream"
# These patterns are matched against `Function.origin`, such as "requests.Session().get".
_BLOCKS = re.compile(
    "|".join(
        (
            r"time\.sleep|(os|posix|nt)\.(system|popen|waitpid)|select\.select",
            r"subprocess\.(run|call|check_call|check_output|getoutput|Popen\(\)\.(wait|communicate))",
            rf"requests\.(api\.|(sessions\.)?[Ss]ession\(\)\.)?({_VERBS})",
            rf"httpx\.(_api\.|(_client\.)?Client\(\)\.)?({_VERBS})",
            r"urllib\.request\.(urlopen|urlretrieve)|urllib3\..*\brequest",
            r"http\.client\.HTTPS?Connection\(\)\.(request|getresponse)",
            r"_?socket\.(create_connection|getaddrinfo|gethostbyname|socket\(\)\.(connect|recv))",
            r"boto3\..*\bclient\(\)\.(get_waiter\(\)\.wait|(?!get_paginator|get_waiter|close|generate_)\w+)",
            r"botocore\.client\.\w+\(\)\.(?!get_paginator|get_waiter|close|generate_)\w+",
            r"boto3\..*\bresource\(\)\..*\b(load|get|put|wait_until_\w+|download_file|upload_file)",
            r"(psycopg2?|pymysql|MySQLdb|pyodbc|oracledb|(mysql|snowflake)\.connector)\.connect(\(\).*\.execute)?",
            r"(ftplib\.FTP\w*|smtplib\.SMTP\w*|paramiko\.(client\.)?SSHClient)\(\)\.(?!set_|load_)(open_sftp\(\)\.)?\w+",
            r"redis\.(client\.)?(Redis|StrictRedis|from_url)\(\)\.\w+",
            r"google\.cloud\..*(?<!Async)Client\(\)\.(.*\.)?(exists|result|reload|query|get_\w+|list_\w+)",
            _any_method_of(Client),
        )
    )
)
_HOOK_CALL = re.compile(
    r".*\b(?!\w*Async)\w+Hook(\(\)\.(get_conn\(\)\.|conn\.|client\.)?(?!\w*async)\w+|\.get_connection)"
)
_DOES_IO = re.compile(
    r"(?!get_conn)(run|get|check|list|read|load|fetch|describe|query|execute|insert|poll|wait|download|upload"
    r"|copy|create|delete|submit|cancel|start|stop|send|head|select|retrieve|store|test|call|invoke|is_?|has"
    r"|(\w+_)?(exists?|status|state)$)"
)
_ONLY_COMPUTES = re.compile(
    r"(parse|build|format|validate|make|to)_\w+|get_(uri|\w+_url|\w+_name|\w+_client|paginator|waiter)|info|debug"
)
_ASKS_A_SERVICE = re.compile(
    r"(?!aio|.*[Aa]sync)[\w.]+(\(\))?(\.\w+)*\."
    r"((get|fetch|list|describe|status|query|check|exists|poll|head|request|wait|download|execute|connect)\w*"
    r"|\w+_(get|post|put|request|status))"
)
_COROUTINES = re.compile(
    rf"(asyncio|anyio)\.(.*\.)?(sleep|to_thread|wait_for|run_sync)|{_any_method_of(AsyncClient)}"
)


def check(project: Project) -> Results:
    """Report calls that block the loop, loops that never await, and coroutines that are never awaited."""
    on_the_loop = [f for trigger in project.triggers for f in _on_the_loop(trigger)]
    on_workers = [f for operator in project.operators for f in methods(operator)]
    on_workers += dict(project.pokes)
    unawaited = [finding for function in (*on_the_loop, *on_workers) for finding in _never_awaited(function)]
    yield from unawaited
    for function in on_the_loop:
        yield from _known_calls(function, project.missing_libraries)
    for task in project.run.tasks:
        yield from _stalls(task)
    for tester in project.testers:
        for trial in tester.plain_trials:
            yield from _stalls(trial.task)
            if at := _blocking_io(trial.forbidden_error):
                yield BLOCKING_CALL.error(at, BLOCKED_LINE, *tester.task_ids)
            if trial.stalled_at and trial.task.state == "deferred" and not unawaited:
                yield from _busy_loop(trial, on_the_loop)


def _on_the_loop(trigger: type) -> list[Function]:
    """A plain function that is awaited runs elsewhere: a decorator such as `sync_to_async` has moved it."""
    names = ("__init__", "run", "cleanup", "on_kill")
    moved = [
        helper.node.name
        for function in methods_with_helpers(trigger, *names)
        for call in function.calls
        if (helper := function.callee(call)) and not helper.is_async and _is_wrapped(helper)
        if _handed_to_await(function, call)
    ]
    return methods_with_helpers(trigger, *names, without=moved)


def _stalls(task: TaskRun) -> Iterator[Finding]:
    for at in dict.fromkeys(
        event.value.location for event in task.events_of(events.BLOCKED) if event.value.seconds
    ):
        if at:
            yield BLOCKING_CALL.error(at, BLOCKED_LINE, task.task_id)


def _is_awaited(function: Function, call: ast.Call) -> bool:
    parent = function.parents[call]
    return isinstance(parent, ast.Await | ast.AsyncFor) or isinstance(
        function.parents.get(parent), ast.AsyncWith
    )


def _known_calls(function: Function, missing_libraries: list[str]) -> Iterator[Finding]:
    for call in function.calls:
        origin = function.origin(call.func)
        shown = f"{ast.unparse(call.func)}()"
        if _BLOCKS.fullmatch(origin) and not any(ast.unparse(given) == "0" for given in call.args[:1]):
            yield BLOCKING_CALL.error(function.at(call), BLOCKED_LINE)
        elif (
            not _is_suspect(origin, missing_libraries)
            or function.callee(call)
            or _handed_to_await(function, call)
        ):
            continue
        elif _HOOK_CALL.fullmatch(origin) and _DOES_IO.match(last_name(call.func)):
            problem = Message("{call} belongs to a synchronous hook, and blocks the event loop.", call=shown)
            yield BLOCKING_CALL.error(function.at(call), problem)
        else:
            problem = Message("{call} looks like a synchronous call to a service.", call=shown)
            is_polled = any(isinstance(outer, ast.While | ast.For) for outer in function.around(call))
            yield BLOCKING_CALL.finding(is_polled and "Client" in origin, function.at(call), problem)


def _is_suspect(origin: str, missing_libraries: list[str]) -> bool:
    """Whether it is a hook's method, or looks like a request through a library that is not installed."""
    if _ONLY_COMPUTES.fullmatch(origin.rpartition(".")[2]):
        return False
    unknown = origin.startswith(tuple(f"{name}." for name in missing_libraries))
    return bool(_HOOK_CALL.fullmatch(origin) or (unknown and _ASKS_A_SERVICE.fullmatch(origin)))


def _handed_to_await(function: Function, call: ast.Call) -> bool:
    """Awaited, or reached through something that is, such as a client from ``async with``."""
    parent = function.parents[call]
    if isinstance(parent, ast.Call) and call in parent.args:
        if last_name(parent.func) in ("to_thread", "run_in_executor", "sync_to_async", "run_sync"):
            return False  # its result goes to the thread, but the call is made here
        if function.origin(parent.func).startswith("asyncio."):
            return True
    awaited = any(isinstance(node, ast.Await) for node in function.around(call))
    awaited |= any(function.expanded(node)[1] is call for node in function.all(ast.Await))
    return (
        awaited
        or _is_awaited(function, call)
        or any(call in ast.walk(node.iter) for node in function.all(ast.AsyncFor))
    )


def _blocking_io(forbidden_error: BaseException | None) -> Location | None:
    """The user's line, if the guard stopped a connection or a process that was made on the loop itself."""
    if not isinstance(forbidden_error, IOBlocked):
        return None
    if not forbidden_error.args[0].values["act"].template.startswith(_SLOW_ACTS):
        return None
    codes = [frame.f_code for frame, _ in traceback.walk_tb(forbidden_error.__traceback__)]
    users = [position for position, code in enumerate(codes) if is_user_file(code.co_filename)]
    asynchronous = inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR
    if (
        not users
        or not codes[users[0]].co_flags & asynchronous
        or not codes[0].co_qualname.startswith(RunningTrigger.__name__)
    ):
        return None
    in_thread = any(code.co_filename == loop.__file__ for code in codes)
    in_async_library = any(code.co_flags & asynchronous for code in codes[users[-1] + 1 :])
    return None if in_thread or in_async_library else raised_through(forbidden_error)[-1]


def _busy_loop(trial: Trial, functions: list[Function]) -> Iterator[Finding]:
    """Report the ``while`` line, since the line at which the watchdog stopped the loop varies."""
    stalled = trial.stalled_at
    problem = Message("This loop goes round without awaiting anything.")
    assert stalled
    loops = [(function, node) for function in functions for node in function.all(ast.While)]
    inside = [
        function.at(node)
        for function, node in loops
        if function.at().file == stalled.file and node.lineno <= stalled.line <= (node.end_lineno or 0)
    ]
    if inside or loops:
        yield BLOCKING_CALL.error(
            inside[-1] if inside else loops[0][0].at(loops[0][1]), problem, trial.task.task_id
        )


def _never_awaited(function: Function) -> Iterator[Finding]:
    for call in function.calls:
        helper = function.callee(call)
        is_coroutine = (
            helper.is_async and not helper.all(ast.Yield)
            if helper
            else _COROUTINES.fullmatch(function.origin(call.func))
        )
        if is_coroutine and not (helper and _is_wrapped(helper)) and _is_dropped(function, call):
            problem = Message("{call} is never awaited.", call=f"{ast.unparse(call.func)}()")
            yield NEVER_AWAITED.error(function.at(call), problem)


def _is_wrapped(function: Function) -> bool:
    return any(
        ast.unparse(node) not in ("staticmethod", "classmethod") for node in function.node.decorator_list
    )


def _is_dropped(function: Function, node: ast.expr) -> bool:
    """Whether a coroutine is thrown away or tested, rather than awaited or handed on."""
    parent = function.parents[node]
    if (
        isinstance(parent, ast.Assign)
        and isinstance(name := parent.targets[0], ast.Name)
        and isinstance(node, ast.Call)
    ):
        uses = [use for use in function.all(ast.Name) if use.id == name.id and isinstance(use.ctx, ast.Load)]
        awaited = any(isinstance(outer, ast.Await) for use in uses for outer in function.around(use))
        return not awaited and (not uses or any(_is_dropped(function, use) for use in uses))
    return isinstance(parent, ast.Expr | ast.If | ast.While | ast.UnaryOp | ast.Compare | ast.BoolOp)
