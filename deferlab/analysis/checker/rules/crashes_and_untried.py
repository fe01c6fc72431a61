"""Crashes that no other rule explains, and an account of what could not be tried."""

from deferlab import events
from deferlab.analysis import facts
from deferlab.analysis.checker.assumed_events import may_come_from_missing_events
from deferlab.analysis.checker.findings import Finding, Findings, Results, Rule, Unexercised
from deferlab.analysis.checker.project import MOST_TESTERS, Project
from deferlab.analysis.checker.task_tester import TaskTester
from deferlab.analysis.checker.undefined_names import undefined_attributes, undefined_globals
from deferlab.analysis.merged_notes import on_loading
from deferlab.analysis.source import method, methods
from deferlab.machine.notes import Unscripted
from deferlab.machine.usercode import Failure, Location, raised_through
from deferlab.messages import Message

CRASH = Rule(
    "crash",
    "deferring",
    Message("The task fails, perhaps only after its whole wait."),
    Message("Run it with `deferlab run --log TASK`, and correct the line."),
)

_IN_A_TEMPLATE = "UndefinedError"
_CODING_ERRORS = {"NameError", "UnboundLocalError", _IN_A_TEMPLATE}
_CODING_ERRORS_AFTER_DEFERRING = {*_CODING_ERRORS, "AttributeError", "TypeError"}


def check(project: Project, found: Findings) -> Results:
    """Runs last: `found` is what the other rules reported, so that no crash is reported twice."""
    yield from map(Unexercised, on_loading(project.dags))
    never_true: list[str] = []
    stopped: list[tuple[TaskTester, Unscripted]] = []
    for tester in project.testers:
        if isinstance(reached := tester.becomes_ready.forbidden_error, Unscripted):
            stopped.append((tester, reached))
        else:
            yield from _of_tester(tester, found, never_true)
    if stopped:
        yield _unscripted(stopped)
    yield from _undefined_names(project)
    if never_true:
        yield Unexercised(
            Message(
                "{tasks}: its condition could not be made true, so only the waiting was tried.",
                tasks=facts.listed(never_true),
            )
        )
    deferred_to = {kind.__name__ for kind in project.deferred_to}
    deferred_to |= {type(watcher.trigger).__name__ for watcher in project.watchers}
    for trigger in project.triggers:
        if trigger.__name__ not in deferred_to and not project.testers_with(trigger):
            yield Unexercised(
                Message(
                    "{trigger}: no task reached it, so it was read but not run.", trigger=trigger.__name__
                )
            )
        elif method(trigger, "run") is None and "run" in vars(trigger):
            yield Unexercised(
                Message(
                    "{trigger}: its source is not available, so it was run but not read.",
                    trigger=trigger.__name__,
                )
            )
    if left := [group[0].task_id for group in project.groups[project.tested_count :]]:
        yield Unexercised(
            Message(
                "{tasks}: not run one by one, since other tasks with the same code were.",
                tasks=facts.listed(left),
            )
        )
    tested = {task.task_id for group in project.groups for task in group}
    others = [task for task in project.run if task.task_id not in tested]
    # A sensor that fails for the state of another DAG only echoes what is said of that.
    failed = {
        task.location: task
        for task in others
        if task.failure and not facts.timed_out(task) and not task.events_of(events.SEEKS)
    }
    for task in list(failed.values())[:MOST_TESTERS]:
        assert task.failure
        is_doubtful = may_come_from_missing_events(facts.operator_of(project.run, task), task.failure)
        if (
            task.failure.name == _IN_A_TEMPLATE
            and not is_doubtful
            and not any(task.task_id in each.tasks for each in found)
        ):
            yield _crash(task.failure, task.location, [task.task_id])
        else:
            yield _stopped([task.task_id], task.failure)
    if assumed := facts.listed(
        task.task_id for task in others if any(n.kind == "assumed" and n.code != "job" for n in task.notes)
    ):
        yield Unexercised(
            Message("{tasks}: the real work is not done; the outcome is assumed.", tasks=assumed)
        )
    yield from _runaways(project)


def _undefined_names(project: Project) -> Results:
    waiting = {type(group[0]) for group in project.groups} | {site.operator for site in project.defer_calls}
    classes = [*project.triggers, *(kind for kind in project.operators if kind in waiting)]
    functions = [*(function for kind in classes for function in methods(kind)), *dict(project.pokes)]
    for function in functions:
        yield from (CRASH.finding(*fault) for fault in undefined_globals(function))
    for kind in classes:
        yield from (CRASH.finding(*fault) for fault in undefined_attributes(kind, project.tasks_of(kind)))


def _runaways(project: Project) -> Results:
    """Say where code was stopped, and which tasks were left out because of it."""
    yield from (Unexercised(note.message, by_limit=True) for note in project.simulator.stop_notes)
    tried = {task_id for tester in project.testers for task_id in tester.task_ids}
    waiting = {task.task_id for group in project.groups[: project.tested_count] for task in group}
    left = [
        task.task_id
        for task in project.tasks
        if task.task_id not in tried and (task.task_id in waiting or not project.simulator.may_run(task))
    ]
    if left:
        yield Unexercised(
            Message(
                "{tasks}: not tried further, because code was stopped by a limit.", tasks=facts.listed(left)
            )
        )


def _crash(failure: Failure, at: Location | None, names: list[str]) -> Finding:
    problem = Message("Running the task raised {error}", error=f"{failure.name}: {failure.message[:300]}.")
    return CRASH.finding(failure.name == "NameError", at, problem, *names)


def _unscripted(stopped: list[tuple[TaskTester, Unscripted]]) -> Unexercised:
    """One line for all the tasks that came to a missing library, an unset Variable or real I/O."""
    places = (
        f"{error.what} ({lines[-1]})" if (lines := raised_through(error)) else error.what
        for _, error in stopped
    )
    return Unexercised(
        Message(
            "{tasks}: read in full, but run only up to something that is not available here: {places}.",
            tasks=facts.listed(name for tester, _ in stopped for name in tester.task_ids),
            places=facts.listed(places),
        )
    )


def _stopped(names: list[str], failure: Failure) -> Unexercised:
    where = f" ({failure.traceback[-1]})" if failure.traceback else ""
    text = f"{failure.name}: {failure.message[:300]}"
    if failure.name in ("IOBlocked", "NotKnown"):
        text = failure.message
    return Unexercised(
        Message(
            "{tasks}: tried only as far as this{where}: {error}",
            tasks=facts.listed(names),
            where=where,
            error=text,
        )
    )


def _of_tester(tester: TaskTester, found: Findings, never_true: list[str]) -> Results:
    trial = tester.becomes_ready
    failure = trial.failure
    if facts.ran_away(trial.run):
        return  # `_runaways` reports it
    if failure and not facts.timed_out(trial.task):
        at = failure.traceback[-1] if failure.traceback else None
        coding_errors = (
            _CODING_ERRORS_AFTER_DEFERRING if trial.task.events_of(events.DEFER) else _CODING_ERRORS
        )
        is_coding_error = failure.name in coding_errors or (
            failure.name == "KeyError" and at and "event" in at.source
        )
        if may_come_from_missing_events(tester.task, failure) and not trial.task.events_of(events.DEFER):
            is_coding_error = False
        explained = any(f.location == at or at is None for f in found.errors) or any(
            f.location == at for f in found
        )
        if is_coding_error and not explained and (tester.has_real_inputs or failure.name in _CODING_ERRORS):
            yield _crash(failure, at or tester.task.defined_at, tester.task_ids)
        elif trial.forbidden_error or not explained:
            yield _stopped(tester.task_ids, failure)
    elif all(one.task.state != "success" for one in tester.trials) and not any(
        set(tester.task_ids) & set(finding.tasks) for finding in found.errors
    ):
        never_true += tester.task_ids
