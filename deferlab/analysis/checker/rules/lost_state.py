"""State that is written before a pause and read after it."""

import ast
import re
from collections.abc import Iterator
from typing import NamedTuple

from deferlab.analysis.checker.deferrals import DeferCall
from deferlab.analysis.checker.findings import Finding, Results, Rule
from deferlab.analysis.checker.project import Project, poke_of
from deferlab.analysis.checker.task_tester import TaskTester
from deferlab.analysis.source import (
    Function,
    keyword,
    last_name,
    methods_with_helpers,
    self_attribute,
)
from deferlab.analysis.waiting import RESCHEDULE, written_mode
from deferlab.messages import Message

LOST_STATE = Rule(
    "lost-state",
    "execute",
    Message("Each reschedule and each resume builds a new operator in a new process, so the value is gone."),
    Message(
        "Carry it in the kwargs of defer() or in the event, or keep it outside the task, such as in an"
        " upstream task's XCom."
    ),
)
_USE_THE_STORE = Message(
    'Keep it in context["task_state_store"], which outlasts a reschedule, a deferral and a retry.'
)

_MUTATORS = {
    "append",
    "add",
    "extend",
    "update",
    "pop",
    "insert",
    "remove",
    "setdefault",
    "discard",
    "popleft",
}
_CAN_BE_MADE_AGAIN = re.compile(r"hook|client|conn|session|engine|cache|log", re.IGNORECASE)
_ONLY_SHOWS = re.compile(r"print|.*\blog(ger|ging)?\.\w+")


class _Use(NamedTuple):
    name: str  # "self.count", or a global's name
    function: Function
    node: ast.expr
    writes: bool
    reads: bool


def check(project: Project) -> Results:
    """Report values that are expected to survive a deferral or a reschedule."""
    for finding in _findings(project):
        yield finding._replace(fix=_USE_THE_STORE) if project.release.has_state_stores else finding


def _findings(project: Project) -> Iterator[Finding]:
    for site in project.defer_calls:
        yield from _across_deferral(site)
    testers = {id(tester.task): tester for tester in project.testers}
    for group in project.groups:
        if written_mode(group[0]) != RESCHEDULE:
            continue
        poke = poke_of(group[0])
        tester = testers.get(id(group[0]))
        names = [task.task_id for task in group]
        proven = bool(tester and _needs_one_process(tester))
        found = [*_across_pokes(poke, proven), *_own_xcom(poke, group[0].task_id)] if poke else []
        if tester and tester.becomes_ready.calls("submit")[1:] and not found:
            problem = Message("Each reschedule submits the job again.")
            found.append(LOST_STATE.error(poke.at() if poke else tester.task.defined_at, problem))
        if proven and not found:
            problem = Message("This sensor succeeds in poke mode, but not in reschedule mode.")
            found.append(LOST_STATE.error(poke.at() if poke else group[0].defined_at, problem))
        yield from (finding._replace(tasks=tuple(names)) for finding in found)


def _needs_one_process(tester: TaskTester) -> bool:
    ready = tester.becomes_ready
    if ready.task.state == "success" or ready.stalled_at or len(ready.task.pokes) < 2:
        return False
    poking = tester.run(tester.world(delay=tester.delay), mode="poke")
    if poking is None:
        return False
    # The comparison is fair only if the reschedule run lasted well beyond the poke run's success.
    in_time = (poking.task.ended_at or 0) < 0.8 * (ready.task.ended_at or ready.run.duration)
    return poking.task.state == "success" and in_time and len(poking.task.pokes) <= len(ready.task.pokes)


def _uses(functions: list[Function], owner: type | None) -> Iterator[_Use]:
    for function in functions:
        statements = (node for node in function.parents if isinstance(node, ast.Global | ast.Nonlocal))
        declared = {name for node in statements for name in node.names}
        nodes: list[ast.Attribute | ast.Name] = [*function.all(ast.Attribute), *function.all(ast.Name)]
        for node in sorted(nodes, key=lambda node: node.lineno):
            if isinstance(node, ast.Name):
                if node.id not in declared and not isinstance(function.value_of(node), list | dict | set):
                    continue
            elif not self_attribute(node) or function.owner is not owner:
                continue
            yield _Use(ast.unparse(node), function, node, *_access(function, node))
        for call in function.calls:
            if (
                last_name(call.func) in ("getattr", "hasattr")
                and call.args[1:]
                and last_name(call.args[0]) == "self"
            ):
                yield _Use(f"self.{function.value_of(call.args[1])}", function, call, False, True)


def _access(function: Function, node: ast.Attribute | ast.Name) -> tuple[bool, bool]:
    """Whether it is written, and whether its earlier value is read."""
    parent = function.parents[node]
    if not isinstance(node.ctx, ast.Load):
        return True, False
    if isinstance(parent, ast.Subscript) and parent.value is node and not isinstance(parent.ctx, ast.Load):
        return True, False
    if isinstance(parent, ast.Attribute) and parent.attr in _MUTATORS:
        return True, parent.attr in ("pop", "popleft", "setdefault")
    return False, True


def _across_deferral(site: DeferCall) -> Iterator[Finding]:
    if site.method_name is None or site.method_name == site.function.node.name == "execute":
        return
    kind = site.operator
    resumed = list(_uses(methods_with_helpers(kind, site.method_name, "pre_execute"), kind))
    before = [
        use
        for use in _uses(
            methods_with_helpers(kind, "execute", site.function.node.name, without=[site.method_name]), kind
        )
        if use.writes and (use.function.node is not site.function.node or use.node.lineno <= site.call.lineno)
    ]
    lost = {use.name for use in before} - {use.name for use in resumed if _is_replaced(use)}
    for use in resumed:
        if (
            use.reads
            and use.name in lost
            and not (_CAN_BE_MADE_AGAIN.search(use.name) and use.name[:5] != "self.")
        ):
            lost.remove(use.name)
            parent = use.function.parents[use.node]
            has_fallback = isinstance(parent, ast.BoolOp | ast.IfExp) or isinstance(use.node, ast.Call)
            problem = Message("{name} is set before defer(), and read here after it.", name=use.name)
            yield LOST_STATE.finding(not has_fallback, use.function.at(use.node), problem)


def _is_replaced(use: _Use) -> bool:
    return isinstance(getattr(use.node, "ctx", None), ast.Store) and not isinstance(
        use.function.parents[use.node], ast.AugAssign
    )


def _across_pokes(poke: Function, proven: bool) -> Iterator[Finding]:
    uses = list(_uses(poke.with_helpers(), poke.owner))
    for name in dict.fromkeys(
        use.name for use in uses if use.writes and not _CAN_BE_MADE_AGAIN.search(use.name)
    ):
        write = next(use for use in uses if use.name == name and use.writes)
        reads = [use for use in uses if use.name == name and use.reads and not _is_only_shown(use)]
        grows = not _is_replaced(write)
        earlier = [
            use for use in reads if use.function is write.function and use.node.lineno <= write.node.lineno
        ]
        earlier += [
            use for use in reads if use.function is poke is not write.function and not _follows_call(use)
        ]
        if reads and (grows or earlier) and not (_is_lazy_default(write) and not proven):
            problem = Message(
                "{name} is meant to last from one poke to the next, in reschedule mode.", name=name
            )
            is_counter = isinstance(write.function.parents[write.node], ast.AugAssign)
            yield LOST_STATE.finding(proven or is_counter, write.function.at(write.node), problem)


def _follows_call(read: _Use) -> bool:
    """Whether `poke` reads it only after calling a helper, which may be the one that sets it."""
    return any(call.lineno <= read.node.lineno and read.function.callee(call) for call in read.function.calls)


def _is_lazy_default(write: _Use) -> bool:
    """A value worked out from the task's own arguments comes out the same in every process."""
    statement = write.function.parents[write.node]
    if not isinstance(statement, ast.Assign):
        return False
    value = statement.value
    mentions_itself = write.name in map(ast.unparse, ast.walk(value))
    calls = [write.function.origin(node.func) for node in ast.walk(value) if isinstance(node, ast.Call)]
    is_pure = all(re.search(r"path|Path|format|join|compile|strip|\bstr\b", name) for name in calls)
    is_derived = bool(calls) or isinstance(value, ast.JoinedStr | ast.Subscript)
    return is_pure and is_derived and not (mentions_itself and isinstance(value, ast.BinOp))


def _is_only_shown(use: _Use) -> bool:
    calls = (node for node in use.function.around(use.node) if isinstance(node, ast.Call))
    return any(_ONLY_SHOWS.fullmatch(ast.unparse(call.func)) for call in calls)


def _own_xcom(poke: Function, task_id: str) -> Iterator[Finding]:
    calls = [(function, call) for function in poke.with_helpers() for call in function.calls]
    pushed = {
        ast.unparse(key)
        for _, call in calls
        if last_name(call.func) == "xcom_push"
        for key in (keyword(call, "key"), *call.args[:2])
        if key
    }
    for function, call in calls:
        key = keyword(call, "key")
        source = keyword(call, "task_ids") or next(iter(call.args), None)
        is_own = (
            source is None
            or last_name(source) in ("task_id", "context")
            or function.value_of(source) == task_id
        )
        if last_name(call.func) == "xcom_pull" and key and ast.unparse(key) in pushed and is_own:
            yield LOST_STATE.error(
                function.at(call),
                Message("This reads the sensor's own XCom, which is cleared before every reschedule."),
            )
