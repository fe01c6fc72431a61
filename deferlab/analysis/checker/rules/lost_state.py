"""State that is written before a pause and read after it."""

import ast
from collections.abc import Iterator

from deferlab.analysis.checker.deferrals import DeferCall
from deferlab.analysis.checker.findings import Finding, Results, Rule
from deferlab.analysis.checker.project import Project
from deferlab.analysis.checker.task_tester import TaskTester
from deferlab.analysis.kept_state import CAN_BE_MADE_AGAIN, is_replaced, lost_between_pokes, uses_in
from deferlab.analysis.pokes import poke_of
from deferlab.analysis.source import (
    methods_with_helpers,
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
        faults = lost_between_pokes(poke, group[0].task_id, proven=proven) if poke else []
        found = [LOST_STATE.finding(*fault) for fault in faults]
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


def _across_deferral(site: DeferCall) -> Iterator[Finding]:
    if site.method_name is None or site.method_name == site.function.node.name == "execute":
        return
    kind = site.operator
    resumed = list(uses_in(methods_with_helpers(kind, site.method_name, "pre_execute"), kind))
    before = [
        use
        for use in uses_in(
            methods_with_helpers(kind, "execute", site.function.node.name, without=[site.method_name]), kind
        )
        if use.writes and (use.function.node is not site.function.node or use.node.lineno <= site.call.lineno)
    ]
    lost = {use.name for use in before} - {use.name for use in resumed if is_replaced(use)}
    for use in resumed:
        if (
            use.reads
            and use.name in lost
            and not (CAN_BE_MADE_AGAIN.search(use.name) and use.name[:5] != "self.")
        ):
            lost.remove(use.name)
            parent = use.function.parents[use.node]
            has_fallback = isinstance(parent, ast.BoolOp | ast.IfExp) or isinstance(use.node, ast.Call)
            problem = Message("{name} is set before defer(), and read here after it.", name=use.name)
            yield LOST_STATE.finding(not has_fallback, use.function.at(use.node), problem)
