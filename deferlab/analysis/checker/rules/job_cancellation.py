"""A remote job should be cancelled when its task is cleared, and only then."""

import ast
import re
from collections.abc import Iterator

from deferlab.analysis.checker.findings import Finding, Results, Rule
from deferlab.analysis.checker.project import Project
from deferlab.analysis.checker.task_tester import TaskTester
from deferlab.analysis.source import (
    Function,
    last_name,
    location_of,
    method,
    methods,
    methods_with_helpers,
    names_used,
    only_shows,
)
from deferlab.analysis.waiting import DEFERRED, written_mode
from deferlab.messages import Message

WRONG_CANCELLATION = Rule(
    "wrong-cancellation",
    "triggers",
    Message(
        "No operator exists while a task is deferred, and cleanup runs on every exit: a job survives a"
        " clear, or dies in a redeployment."
    ),
    Message(
        "Cancel the job in the trigger's on_kill (Airflow 3.3 and later). Before that, check the task's"
        " state first."
    ),
)

_CANCELS = re.compile(
    r"(^|_)(cancel|kill|terminate|abort)(_|$)|(^|_)(stop|delete)_?(job|query|run|cluster|pod)"
)
_ENDS = re.compile(r"(^|[\W_])(delete|stop|cancel|kill|terminate|abort)([\W_]|$)", re.IGNORECASE)
_ASKS_WHY = re.compile(r"task_instance|task_state|safe_to|should_cancel|\bti\b")
_SPAWNS = re.compile(r"create_task|ensure_future|call_later|run_in_executor")
_SOON = 10  # virtual seconds into the wait


def check(project: Project) -> Results:
    """Clear each job's task and restart its triggerer. Read the source of triggers that start no job."""
    for trigger in project.triggers:
        testers = [tester for tester in project.testers_with(trigger) if _watches_a_job(tester)]
        for tester in testers:
            yield from _experiments(tester, trigger)
        if not testers:
            yield from _from_source(project, trigger)


def _from_source(project: Project, trigger: type) -> Iterator[Finding]:
    never_called = Message("This on_kill is not called while the task is deferred.")
    if exits := _exits(trigger):
        for function, calls in exits:
            if not _ASKS_WHY.search(names_used(function.with_helpers())):
                problem = Message("This also runs when the triggerer only restarts.")
                yield WRONG_CANCELLATION.warning(function.at(calls[0]), problem)
    elif on_kill := method(trigger, "on_kill"):
        if not project.release.has_trigger_on_kill:
            yield WRONG_CANCELLATION.warning(on_kill.at(), never_called)
    else:
        for site in (site for site in project.defer_calls if site.trigger is trigger):
            operators = method(site.operator, "on_kill")
            defers = any(written_mode(task) == DEFERRED for task in project.tasks_of(site.operator))
            has_no_task = not project.tasks_of(site.operator)
            if operators and (defers or has_no_task) and _cancel_calls(operators, operators.node):
                yield WRONG_CANCELLATION.warning(operators.at(), never_called)


def _watches_a_job(tester: TaskTester) -> bool:
    trial = tester.never_ready
    return bool(
        trial.run.jobs and trial.task.state_at(trial.began + _SOON) == "deferred" and not trial.stalled_at
    )


def _experiments(tester: TaskTester, trigger: type) -> Iterator[Finding]:
    when = tester.never_ready.began + _SOON
    meant = [
        f
        for f in (method(trigger, "on_kill"), method(tester.operator, "on_kill"))
        if f and _cancel_calls(f, f.node)
    ]
    on_exit = [function.at(call) for function, calls in _exits(trigger) for call in calls]

    def is_cancelled(cleared: bool) -> bool | None:
        world = tester.world()
        world = world.clear(tester.task.task_id, when) if cleared else world.restart_triggerer(when)
        trial = tester.run(world, steps=400)
        if trial is None or not trial.run.jobs:
            return None
        job = trial.run.jobs[0]
        return job.status == "cancelled" and (job.ended_at or 0) < when + 60

    if is_cancelled(cleared=False):
        problem = Message("A restart of the triggerer cancelled the job.")
        yield WRONG_CANCELLATION.error(
            on_exit[0] if on_exit else location_of(trigger), problem, *tester.task_ids
        )
    elif meant and is_cancelled(cleared=True) is False:
        problem = Message("The task was cleared while deferred, and its job ran on.")
        yield WRONG_CANCELLATION.error(meant[0].at(), problem, *tester.task_ids)


def _exits(trigger: type) -> list[tuple[Function, list[ast.Call]]]:
    """The calls that cancel something whenever the trigger stops."""
    parts: list[tuple[Function, ast.AST]] = [(f, f.node) for f in [method(trigger, "cleanup")] if f]
    for function in methods_with_helpers(trigger, "run"):
        parts += [(function, part) for node in function.all(ast.Try) for part in node.finalbody]
        parts += [
            (function, node)
            for node in function.all(ast.ExceptHandler)
            if node.type and "Cancelled" in ast.unparse(node.type)
        ]
    return [(function, calls) for function, part in parts if (calls := _cancel_calls(function, part))]


def _cancel_calls(function: Function, part: ast.AST) -> list[ast.Call]:
    def cancels(call: ast.Call) -> bool:
        helper = function.callee(call)
        if (
            last_name(call.func) == "cancel"
            and not call.args
            and _SPAWNS.search(names_used(methods(function.owner or object)))
        ):
            return False  # one of its own asyncio tasks
        names = [last_name(node) for node in (call.func, *call.args)]  # or handed to to_thread
        names += [
            last_name(inner.func)
            for found in (helper.with_helpers() if helper else ())
            for inner in found.calls
        ]
        names += [
            node.value.rpartition("/")[2]
            for node in ast.walk(call)
            if isinstance(node, ast.Constant) and isinstance(node.value, str) and "/" in node.value
        ]
        words = [n.value for n in ast.walk(call) if isinstance(n, ast.Constant) and isinstance(n.value, str)]
        # In on_kill, these ordinary words can mean only one thing.
        ends_it = function.node.name == "on_kill" and any(map(_ENDS.search, [*names, *words]))
        is_asyncios = function.origin(call.func).startswith(("asyncio.", "anyio."))
        is_handed_on = is_asyncios and last_name(call.func) in ("to_thread", "run_sync")
        return (
            (ends_it or any(map(_CANCELS.search, names)))
            and (is_handed_on or not is_asyncios)
            and not only_shows(call)
            and not ast.unparse(call.func).startswith("super()")
        )

    return [
        node
        for node in ast.walk(part)
        if isinstance(node, ast.Call) and node in function.parents and cancels(node)
    ]
