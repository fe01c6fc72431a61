"""Code that holds up the triggerer's event loop."""

import ast
import inspect
import re
import traceback
from collections.abc import Iterator

from deferlab.analysis.checker.bench import Trial
from deferlab.analysis.checker.findings import Finding, Results, Rule
from deferlab.analysis.checker.inquiry import Inquiry, poke_of
from deferlab.analysis.checker.source import Function, methods, reach_of
from deferlab.machine import loop
from deferlab.machine.patches.guard import IOBlocked
from deferlab.machine.usercode import Location, is_user_file, raised_through
from deferlab.messages import Message
from deferlab.results.record import TaskRun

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

_BLOCKED = Message("This line blocks the triggerer's event loop.")
_VERBS = "get|post|put|patch|delete|head|options|request|send|stream"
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
            r"deferlab\.(standard\.clients\.)?Client\(\)\.\w+",
        )
    )
)
_HOOK_CALL = re.compile(r".*\b(?!\w*Async)\w+Hook(\(\)\.(get_conn\(\)\.)?(?!\w*async)\w+|\.get_connection)")
_ASKS_A_SERVICE = re.compile(
    r"(?!aio|.*[Aa]sync)[\w.]+(\(\))?(\.\w+)*\."
    r"(get|fetch|list|describe|status|query|check|exists|poll|head|request|wait|download|execute|connect)\w*"
)
_COROUTINES = re.compile(
    r"(asyncio|anyio)\.(.*\.)?(sleep|to_thread|wait_for|run_sync)|deferlab\.(standard\.clients\.)?AsyncClient\(\)\.\w+"
)


def check(inquiry: Inquiry) -> Results:
    on_the_loop = [
        f for trigger in inquiry.triggers for f in reach_of(trigger, "__init__", "run", "cleanup", "on_kill")
    ]
    on_workers = [f for operator in inquiry.operators for f in methods(operator)]
    on_workers += filter(None, (poke_of(group[0]) for group in inquiry.groups))
    unawaited = [finding for function in (*on_the_loop, *on_workers) for finding in _never_awaited(function)]
    yield from unawaited
    for function in on_the_loop:
        yield from _known_calls(function, inquiry.absent)
    for task in inquiry.run.tasks:
        yield from _stalls(task)
    for bench in inquiry.benches:
        for trial in bench.evidence:
            yield from _stalls(trial.task)
            if at := _blocking_io(trial.refusal):
                yield BLOCKING_CALL.error(at, _BLOCKED, *bench.alike)
            if trial.stalled_at and trial.task.state == "deferred" and not unawaited:
                yield from _busy_loop(trial, on_the_loop)


def _stalls(task: TaskRun) -> Iterator[Finding]:
    for at in dict.fromkeys(
        event.value.location for event in task.events_of("blocked") if event.value.seconds
    ):
        if at:
            yield BLOCKING_CALL.error(at, _BLOCKED, task.task_id)


def _is_awaited(function: Function, call: ast.Call) -> bool:
    parent = function.parents[call]
    return isinstance(parent, ast.Await | ast.AsyncFor) or isinstance(
        function.parents.get(parent), ast.AsyncWith
    )


def _known_calls(function: Function, absent: list[str]) -> Iterator[Finding]:
    for call in function.calls:
        origin = function.origin(call.func)
        if _BLOCKS.fullmatch(origin) and not any(ast.unparse(given) == "0" for given in call.args[:1]):
            yield BLOCKING_CALL.error(function.at(call), _BLOCKED)
        elif (
            _is_suspect(origin, absent) and not _handed_to_await(function, call) and not function.callee(call)
        ):
            problem = Message(
                "{call} looks like a synchronous call to a service.", call=f"{ast.unparse(call.func)}()"
            )
            yield BLOCKING_CALL.warning(function.at(call), problem)


def _is_suspect(origin: str, absent: list[str]) -> bool:
    """A hook's method, or a question put to a library that could not be run."""
    unknown = origin.startswith(tuple(f"{name}." for name in absent))
    return bool(_HOOK_CALL.fullmatch(origin) or (unknown and _ASKS_A_SERVICE.fullmatch(origin)))


def _handed_to_await(function: Function, call: ast.Call) -> bool:
    """Awaited, or reached through something that is, such as a client from ``async with``."""
    awaited = any(isinstance(node, ast.Await) for node in function.around(call))
    awaited |= any(function.expanded(node)[1] is call for node in function.all(ast.Await))
    return (
        awaited
        or _is_awaited(function, call)
        or any(call in ast.walk(node.iter) for node in function.all(ast.AsyncFor))
    )


def _blocking_io(refusal: BaseException | None) -> Location | None:
    """The user's line, if the guard stopped a connection or a process that was made on the loop itself."""
    if not isinstance(refusal, IOBlocked):
        return None
    codes = [frame.f_code for frame, _ in traceback.walk_tb(refusal.__traceback__)]
    users = [position for position, code in enumerate(codes) if is_user_file(code.co_filename)]
    asynchronous = inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR
    if (
        not users
        or not codes[users[0]].co_flags & asynchronous
        or not codes[0].co_qualname.startswith("RunningTrigger")
    ):
        return None
    in_thread = any(code.co_filename == loop.__file__ for code in codes)
    in_async_library = any(code.co_flags & asynchronous for code in codes[users[-1] + 1 :])
    only_a_file = any(code.co_name == "_inspect_file" for code in codes)
    return None if in_thread or in_async_library or only_a_file else raised_through(refusal)[-1]


def _busy_loop(trial: Trial, functions: list[Function]) -> Iterator[Finding]:
    """The watchdog stopped it anywhere in the loop: blame the loop, which is the same line each time."""
    stalled, problem = trial.stalled_at, Message("This loop goes round without awaiting anything.")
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
