"""Poking and deferring are separate code paths, so ``deferrable=True`` may change more than the cost."""

import inspect
from collections.abc import Iterator

from deferlab.analysis.checker.bench import Bench
from deferlab.analysis.checker.findings import Finding, Results, Rule
from deferlab.analysis.checker.inquiry import Inquiry
from deferlab.analysis.checker.source import attributes_read, method, methods, reach_of, text_of
from deferlab.analysis.comparison.modes import DEFERRED, has_switch, written_mode
from deferlab.machine.isolation.plaindata import is_users
from deferlab.messages import Message
from deferlab.sdk.states import FINISHED, SUCCESS
from deferlab.standard.temporal import TimeDeltaSensor, TimeSensor

NOT_A_DROP_IN = Rule(
    "not-a-drop-in",
    "deferring",
    Message("The task behaves differently once deferrable=True is set."),
    Message("Share one check between poke and the trigger, and pass every option on."),
)


def check(inquiry: Inquiry) -> Results:
    for note in inquiry.run.notes:
        if note.code == "cannot-defer" and note.task is not None:
            task = inquiry.run.tasks[note.task]
            yield NOT_A_DROP_IN.error(task.location, note.message, task.task_id)
    for bench in inquiry.benches:
        if has_switch(bench.task) and written_mode(bench.task) == DEFERRED and is_users(bench.kind):
            found = list(_experiments(bench))
            yield from found or _options_left_behind(bench, inquiry)


def _experiments(bench: Bench) -> Iterator[Finding]:
    task, never = bench.task, bench.never.task
    stock = [vars(base).get("__init__") for base in bench.kind.__mro__ if not is_users(base)]
    inherited = isinstance(task, TimeDeltaSensor | TimeSensor) or any(
        inspect.isfunction(init) and "deferrable" in inspect.signature(init).parameters for init in stock
    )
    cannot_defer = (
        not inherited
        and "defer" not in text_of(methods(bench.kind)).split()
        and method(bench.kind, "__init__")
    )
    if "deferred" not in never.states and (len(never.pokes) > 2 or cannot_defer):
        yield NOT_A_DROP_IN.error(
            task.defined_at, Message("deferrable=True is set, but the task never defers."), *bench.alike
        )
    elif bench.ready is not bench.never and bench.ready.task.state is SUCCESS:
        poking = bench.run(
            bench.world(delay=bench.delay), deferrable=False, start_from_trigger=False, mode="poke"
        )
        too_late = [at for at in poking.task.pokes if at > bench.never.began + bench.delay]
        if len(too_late) > 2 and (poking.task.state not in FINISHED or poking.task.events_of("expired")):
            problem = Message("Deferred, the task succeeded in a world where poke goes on waiting.")
            yield NOT_A_DROP_IN.warning(task.defined_at, problem, *bench.alike)
        elif poking.task.return_value is not None and bench.ready.task.return_value is None:
            problem = Message("It no longer returns its value to the tasks downstream.")
            yield NOT_A_DROP_IN.warning(task.defined_at, problem, *bench.alike)


def _options_left_behind(bench: Bench, inquiry: Inquiry) -> Iterator[Finding]:
    kind, constructor = bench.kind, method(bench.kind, "__init__")
    sites = [site for site in inquiry.sites if site.operator is kind and site.method_name]
    if not sites or constructor is None:
        return
    resumed = reach_of(kind, *(site.method_name or "" for site in sites))
    passed = attributes_read([*reach_of(kind, "execute", without=["poke"]), *resumed])
    if "__dict__" in passed or "vars" in text_of(methods(kind)).split():
        return
    parameters = inspect.signature(constructor.python).parameters
    left = [
        name
        for name in sorted(attributes_read(reach_of(kind, "poke")) - passed)
        if name in parameters and getattr(bench.task, name, None) != parameters[name].default
    ]
    if left:
        problem = Message(
            "poke uses these options, but the trigger is not given them: {names}.", names=", ".join(left)
        )
        yield NOT_A_DROP_IN.warning(sites[0].location, problem, *bench.alike)
