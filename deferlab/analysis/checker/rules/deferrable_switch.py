"""Poking and deferring are separate code paths, so ``deferrable=True`` may change more than the cost."""

import inspect
from collections.abc import Iterator

from deferlab import events
from deferlab.analysis.checker.findings import Finding, Results, Rule
from deferlab.analysis.checker.project import Project
from deferlab.analysis.checker.task_tester import TaskTester
from deferlab.analysis.source import (
    attributes_read,
    method,
    methods,
    methods_with_helpers,
    names_used,
)
from deferlab.analysis.waiting import DEFERRED, has_switch, provider_cannot_defer, written_mode
from deferlab.machine.isolation.plaindata import is_users
from deferlab.messages import Message
from deferlab.sdk.operator import BaseOperator
from deferlab.sdk.states import FINISHED, SUCCESS
from deferlab.standard.stand_ins import StandIn
from deferlab.standard.temporal import TimeDeltaSensor, TimeSensor

NOT_A_DROP_IN = Rule(
    "not-a-drop-in",
    "deferring",
    Message("The task behaves differently once deferrable=True is set."),
    Message("Share one check between poke and the trigger, and pass every option on."),
)


def check(project: Project) -> Results:
    """Run each task that has ``deferrable=True`` in poke mode too, and report what differs."""
    for note in project.run.notes:
        if note.code == "cannot-defer" and note.task is not None:
            task = project.run.tasks[note.task]
            yield NOT_A_DROP_IN.error(task.location, note.message, task.task_id)
    for tester in project.testers:
        if has_switch(tester.task) and _asks_to_defer(tester.task) and is_users(tester.operator):
            found = list(_experiments(tester))
            yield from found or _options_not_passed_on(tester, project)


def _asks_to_defer(task: BaseOperator) -> bool:
    """A stand-in that only the settings ask, and that cannot, is not at fault."""
    is_asked = vars(task).get("deferrable") and "deferrable" not in task.left_to_config
    return written_mode(task) == DEFERRED or bool(is_asked)


def _experiments(tester: TaskTester) -> Iterator[Finding]:
    task = tester.task
    never = tester.never_ready.task
    stock = [vars(base).get("__init__") for base in tester.operator.__mro__ if not is_users(base)]
    inherited = isinstance(task, TimeDeltaSensor | TimeSensor) or any(
        inspect.isfunction(init) and "deferrable" in inspect.signature(init).parameters for init in stock
    )
    inherited |= isinstance(task, StandIn) and not provider_cannot_defer(task)
    cannot_defer = (
        not inherited
        and "defer" not in names_used(methods(tester.operator)).split()
        and method(tester.operator, "__init__")
    )
    if "deferred" not in never.states and (len(never.pokes) > 2 or cannot_defer):
        yield NOT_A_DROP_IN.error(
            task.defined_at, Message("deferrable=True is set, but the task never defers."), *tester.task_ids
        )
    elif tester.becomes_ready is not tester.never_ready and tester.becomes_ready.task.state is SUCCESS:
        poking = tester.run(
            tester.world(delay=tester.delay), deferrable=False, start_from_trigger=False, mode="poke"
        )
        if poking is None:
            return
        too_late = [at for at in poking.task.pokes if at > tester.never_ready.began + tester.delay]
        if len(too_late) > 2 and (poking.task.state not in FINISHED or poking.task.events_of(events.EXPIRED)):
            problem = Message("Deferred, the task succeeded in a world where poke goes on waiting.")
            yield NOT_A_DROP_IN.warning(task.defined_at, problem, *tester.task_ids)
        elif poking.task.return_value is not None and tester.becomes_ready.task.return_value is None:
            problem = Message("It no longer returns its value to the tasks downstream.")
            yield NOT_A_DROP_IN.warning(task.defined_at, problem, *tester.task_ids)


def _options_not_passed_on(tester: TaskTester, project: Project) -> Iterator[Finding]:
    kind = tester.operator
    constructor = method(tester.operator, "__init__")
    sites = [site for site in project.defer_calls if site.operator is kind and site.method_name]
    if not sites or constructor is None:
        return
    resumed = methods_with_helpers(kind, *(site.method_name or "" for site in sites))
    passed = attributes_read([*methods_with_helpers(kind, "execute", without=["poke"]), *resumed])
    if "__dict__" in passed or "vars" in names_used(methods(kind)).split():
        return
    parameters = inspect.signature(constructor.python).parameters
    left = [
        name
        for name in sorted(attributes_read(methods_with_helpers(kind, "poke")) - passed)
        if name in parameters and getattr(tester.task, name, None) != parameters[name].default
    ]
    if left:
        problem = Message(
            "poke uses these options, but the trigger is not given them: {names}.", names=", ".join(left)
        )
        yield NOT_A_DROP_IN.warning(sites[0].location, problem, *tester.task_ids)
