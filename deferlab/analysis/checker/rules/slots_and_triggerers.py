"""Too few slots or triggerers, slots held by sleeping sensors, and limits that ignore deferred tasks."""

import re
from collections.abc import Iterator
from itertools import accumulate

from deferlab import events
from deferlab.analysis import facts
from deferlab.analysis.checker.findings import Finding, Results, Rule, Unexercised
from deferlab.analysis.checker.project import Project
from deferlab.analysis.source import methods, names_used
from deferlab.analysis.variants import without_limits
from deferlab.analysis.waiting import DEFERRED, POKE, has_switch, provider_cannot_defer, waits, written_mode
from deferlab.engine.slots import Limit
from deferlab.messages import Message
from deferlab.results.record import TaskRun
from deferlab.run import Run
from deferlab.sdk.states import HOLDS_SLOT, SUCCESS
from deferlab.sdk.states import TaskInstanceState as State
from deferlab.standard.missing_outputs import MISSING_OUTPUT
from deferlab.standard.poke_only import refuses_reschedule

SLOT_STARVATION = Rule(
    "slot-starvation",
    "slots",
    Message(
        "A sleeping sensor keeps its slot, so other work waits, perhaps the very work that it is waiting for."
    ),
    Message(
        'Use mode="reschedule" or deferrable=True, give the sensors a pool of their own, and set a timeout.'
    ),
)
ESCAPES_LIMIT = Rule(
    "deferred-escapes-limit",
    "slots",
    Message("A deferred task frees its slot, so the limit does not protect the remote system."),
    Message("Use a pool with include_deferred (--pool NAME=SLOTS+deferred here)."),
)
NEVER_STARTS = Rule(
    "pool-too-small",
    "slots",
    Message("The task stays scheduled for ever."),
    Message("Lower pool_slots, or enlarge the pool."),
)
NO_TRIGGERER = Rule(
    "no-triggerer",
    "deferring",
    Message("Nothing runs the trigger, so the task stays deferred until a timeout ends it."),
    Message("Run `airflow triggerer`, and give the deferral a timeout."),
)

_LONG_WAIT = 60  # seconds
_REMOTE_WORK = re.compile(r"submit|job|query|cluster|batch|launch|start_", re.IGNORECASE)


def check(project: Project) -> Results:
    """Report sensors that fill a limit, deferrals that escape one, small pools and a missing triggerer."""
    runs = filter(None, (project.run, project.backlog_run))
    seen_to_starve = [finding for run in runs for finding in _starvation(project, run)]
    yield from seen_to_starve
    blamed = {name for finding in seen_to_starve for name in finding.tasks}
    yield from (finding for finding in _crowds(project.run) if blamed.isdisjoint(finding.tasks))
    yield from (each for each in _crowds_across_dags(project.run) if blamed.isdisjoint(each.tasks))
    yield from _escapes(project.run)
    deferred = {(task.dag_id, task.task_id) for task in project.run if task.events_of(events.DEFER)}
    for task in project.tasks:
        pool = project.settings.pools.get(task.pool)
        if pool and 0 <= pool.slots < task.pool_slots:
            problem = Message(
                "The task needs pool_slots={wanted}, but {pool} has {size}.",
                wanted=task.pool_slots,
                pool=task.pool,
                size=pool.slots,
            )
            yield NEVER_STARTS.error(task.defined_at, problem, task.task_id)
        seen = (task.dag_id, task.task_id) in deferred
        if not project.settings.triggerers and (seen or (waits(task) and written_mode(task) == DEFERRED)):
            yield NO_TRIGGERER.finding(
                seen, task.defined_at, Message("This task defers, but there is no triggerer."), task.task_id
            )
    for name in project.unknown_pools:
        yield Unexercised(
            Message(
                "The size of the pool {pool} is not known. Give it with --pool {pool}=N (pools= in Python).",
                pool=name,
            )
        )


def _starvation(project: Project, run: Run) -> Iterator[Finding]:
    judged = set[tuple[Limit, ...]]()
    for task in sorted(run.tasks, key=lambda task: task.mode is not None):
        limits = tuple(limit for limit, _ in task.claims)
        wait = next(
            ((a, b) for a, b in facts.slot_waits(task) if b - a > _LONG_WAIT or task.state == "scheduled"),
            None,
        )
        if wait is None or limits in judged:
            continue
        judged.add(limits)
        midway = sum(wait) / 2
        for limit, holders in facts.binding_limits(run, task, midway):
            sensors = [
                one
                for one in holders
                if one.mode == "poke" and len(one.pokes) > 1 and one.state_at(midway) is State.RUNNING
            ]
            # A pool that only sensors use is the recommended fix, so do not report sensors that queue in one.
            set_apart = (
                task.mode is not None
                and limit.kind not in ("max_active_tasks", "parallelism")
                and limit.scope != ("default_pool",)
                and all(other.mode for other in run.tasks if limit in dict(other.claims))
            )
            if 2 * len(sensors) > len(holders) and not set_apart:
                problem = Message(
                    "Sensors in poke mode fill {limit} while {task} waits for a slot.",
                    limit=facts.setting(limit),
                    task=task.name,
                )
                names = dict.fromkeys(one.task_id for one in sensors)
                is_error = _is_deadlock(project, run, sensors)
                finding = SLOT_STARVATION.finding(is_error, sensors[0].location, problem, *names)
                yield _with_possible_fix(finding, run, sensors)
                return


def _crowds(run: Run) -> Iterator[Finding]:
    """Sensors in poke mode that start together and would fill a limit, on a night when they have to wait."""
    crowds: dict[tuple[Limit, str, str, frozenset[int]], list[tuple[TaskRun, int]]] = {}
    for task in run.tasks:
        # One that found its file at once has only poked, though it would have deferred.
        pokes = task.mode == POKE and written_mode(facts.operator_of(run, task)) == POKE
        for limit, weight in task.claims if pokes else ():
            key = (limit, task.dag_id, task.run_id, frozenset(task.upstream))
            crowds.setdefault(key, []).append((task, weight))
    for (limit, *_), crowd in crowds.items():
        sensors = [task for task, _ in crowd]
        if len(crowd) < 2 or sum(weight for _, weight in crowd) < limit.size:
            continue
        operators = [facts.operator_of(run, task) for task in sensors]
        related = operators[0].get_flat_relative_ids(upstream=True)
        followers = [operator.get_flat_relative_ids() for operator in operators]
        # With no sensor to spare, a task that follows any of them finds that one's slot free.
        related |= set.union(*followers) if len(crowd) <= limit.size else set.intersection(*followers)
        for task in facts.dag_run_of(run, sensors[0]).tasks.values():
            does_work = task.mode is None and not facts.operator_of(run, task).inherits_from_empty_operator
            if does_work and task.task_id not in related and limit in dict(task.claims):
                yield _crowding_out(run, sensors, limit, task)
                break


def _crowds_across_dags(run: Run) -> Iterator[Finding]:
    """The same for sensors that begin several DAGs at one time, and would keep out a DAG that they watch."""
    started = {(each.dag_id, each.run_id): each.started_at or 0 for each in run.runs}
    crowds: dict[tuple[Limit, float], list[TaskRun]] = {}
    for task in run.tasks:
        if task.mode == POKE and not task.upstream and written_mode(facts.operator_of(run, task)) == POKE:
            for limit, _ in task.claims:
                crowds.setdefault((limit, started[task.dag_id, task.run_id] // _LONG_WAIT), []).append(task)
    for (limit, _), sensors in crowds.items():
        own = {task.dag_id for task in sensors}
        if len(own) < 2 or len(sensors) < limit.size:
            continue
        watched = {str(vars(facts.operator_of(run, task)).get("external_dag_id")) for task in sensors} - own
        for task in run.tasks:
            if task.dag_id in watched and task.mode is None and limit in dict(task.claims):
                yield _crowding_out(run, sensors, limit, task)
                return


def _crowding_out(run: Run, sensors: list[TaskRun], limit: Limit, task: TaskRun) -> Finding:
    problem = Message(
        "{count} sensors in poke mode can fill {limit}, and {task} then waits for a slot.",
        count=len(sensors),
        limit=facts.setting(limit),
        task=task.name,
    )
    names = dict.fromkeys(sensor.task_id for sensor in sensors)
    return _with_possible_fix(SLOT_STARVATION.warning(sensors[0].location, problem, *names), run, sensors)


def _with_possible_fix(finding: Finding, run: Run, sensors: list[TaskRun]) -> Finding:
    """Do not propose a mode that one of the sensors is known to refuse or ignore."""
    operators = [facts.operator_of(run, sensor) for sensor in sensors]
    reason = next(filter(None, map(provider_cannot_defer, operators)), None)
    if any(refuses_reschedule(type(each)) for each in operators):
        if reason or not all(map(has_switch, operators)):
            return finding._replace(fix=Message("Give the sensors a pool of their own, and set a timeout."))
        fix = Message("Use deferrable=True, give the sensors a pool of their own, and set a timeout.")
        return finding._replace(fix=fix)
    if reason:
        fix = Message(
            'Use mode="reschedule", give the sensors a pool of their own, and set a timeout. {reason}',
            reason=reason,
        )
        return finding._replace(fix=fix)
    return finding


def _is_deadlock(project: Project, run: Run, sensors: list[TaskRun]) -> bool:
    """Whether sensors that do not succeed here would, given enough slots."""
    stuck = {facts.key_of(task) for task in sensors if task.state is not SUCCESS}
    if not stuck or facts.ran_away(run):
        return False
    unlimited = project.simulate(*without_limits(run.dags, run.settings), run.world)
    return any(
        task.state is SUCCESS and (task.ended_at or 0) < run.duration
        for task in unlimited
        if facts.key_of(task) in stuck
    )


def _escapes(run: Run) -> Iterator[Finding]:
    users: dict[Limit, list[tuple[TaskRun, int]]] = {}
    for task in run.tasks:
        if task.mode is None and task.events_of(events.DEFER) and _does_remote_work(run, task):
            for limit, weight in task.claims:
                if State.DEFERRED not in limit.counts and _was_chosen(run, task, limit):
                    users.setdefault(limit, []).append((task, weight))
    for limit, tasks in users.items():
        busy = HOLDS_SLOT | {State.DEFERRED}
        steps = [
            step
            for task, n in tasks
            for state, a, b in task.spans
            if state in busy
            for step in ((a, n), (b, -n))
        ]
        peak = max(accumulate(change for _, change in sorted(steps)))
        # A pool that counts deferred tasks may already hold them to what was meant.
        held = any(State.DEFERRED in other.counts and other.size <= peak for other, _ in tasks[0][0].claims)
        if peak > limit.size and not held:
            problem = Message(
                "{count} of these tasks were in flight at once, despite {limit}.",
                count=peak,
                limit=facts.setting(limit),
            )
            yield ESCAPES_LIMIT.warning(tasks[0][0].location, problem, *(task.task_id for task, _ in tasks))


def _was_chosen(run: Run, task: TaskRun, limit: Limit) -> bool:
    if limit.kind == "max_active_tasks":
        return "max_active_tasks" in vars(facts.operator_of(run, task).dag)
    return limit.kind != "parallelism" and limit.scope != ("default_pool",)


def _does_remote_work(run: Run, task: TaskRun) -> bool:
    # A missing output says what other tasks did, not what this one does.
    is_assumed = any(note.kind == "assumed" and note.code != MISSING_OUTPUT for note in task.notes)
    if is_assumed or any(event.value.action in ("submit", "status") for event in task.events_of(events.CALL)):
        return True
    kind = type(facts.operator_of(run, task))
    return bool(_REMOTE_WORK.search(f"{kind.__name__} {task.task_id} {names_used(methods(kind))}"))
