"""Why the scheduler has not let a task run."""

from collections import Counter

from deferlab.analysis import facts
from deferlab.analysis.why.assets import before_run
from deferlab.analysis.why.mapping import not_yet_expanded
from deferlab.analysis.why.moment import Moment, Reason, Reasons
from deferlab.analysis.why.setups import waiting_for_scope
from deferlab.engine import trigger_rules
from deferlab.engine.schedules.task_dates import left_out_of
from deferlab.messages import Message
from deferlab.results.record import TaskRun
from deferlab.sdk.states import DEFERRED, FINISHED, NONE, REMOVED, RUNNING, SCHEDULED, SKIPPED, SUCCESS


def dependencies(now: Moment) -> Reasons:
    """Say why a task still has no state: its run, its trigger rule or the previous run."""
    dag_run = facts.dag_run_of(now.run, now.task)
    operator = now.operator
    upstream = [now.run.tasks[index] for index in now.task.upstream]
    states = Counter(task.state_at(now.at) for task in upstream)
    if reason := not_yet_expanded(now):
        yield reason
    elif now.at < now.task.spans[0].start:
        message = Message(
            "Its DAG run is not created until {time}.", time=now.task.format_time(now.task.spans[0].start)
        )
        yield Reason("no-run-yet", message)
        yield from before_run(now, _runs_ahead(now))
    elif active := _runs_ahead(now) if dag_run.started_at is None or now.at < dag_run.started_at else []:
        message = Message(
            "Its DAG run is queued: max_active_runs={limit}, and these runs are active: {runs}.",
            limit=operator.dag.max_active_runs,
            runs=facts.listed(active),
        )
        yield Reason("max-active-runs", message)
    elif absent := _left_out(now):
        message = Message(
            "It needs {tasks}, which start_date or end_date keeps out of the run. So it never starts.",
            tasks=facts.listed(absent),
        )
        yield Reason("left-out", message)
    elif trigger_rules.verdict(now.task.trigger_rule, len(upstream) - states[REMOVED], states) is None:
        message = Message(
            "Its trigger rule, {rule}, waits for: {tasks}.",
            rule=now.task.trigger_rule,
            tasks=now.states_of([task for task in upstream if task.state_at(now.at) not in FINISHED]),
        )
        yield Reason("upstream", message)
    elif reason := waiting_for_scope(now):
        yield reason
    elif past := _unfinished_past(now):
        message = Message(
            "With {option}, it needs these to succeed in the previous run, {run}: {tasks}.",
            option="wait_for_downstream" if operator.wait_for_downstream else "depends_on_past",
            run=past[0].run_id,
            tasks=now.states_of(past),
        )
        yield Reason("depends-on-past", message)
    else:
        yield _next_loop()


def _next_loop() -> Reason:
    return Reason("next-loop", Message("Nothing holds it back: the scheduler moves it on in its next loop."))


def _left_out(now: Moment) -> list[str]:
    """The tasks without an instance that it waits for: directly upstream, or itself in the previous run."""
    operator = now.operator
    if now.task.spans[-1].state is not NONE or len(now.task.spans) > 1:  # it got by without them
        return []
    absent = operator.upstream_task_ids & left_out_of(
        operator.dag, facts.dag_run_of(now.run, now.task).logical_date
    )
    series = [one for one in now.run.runs if one.dag_id == now.task.dag_id and one.logical_date]
    position = next((n for n, one in enumerate(series) if one.run_id == now.task.run_id), 0)
    if position and (operator.depends_on_past or operator.wait_for_downstream):
        absent |= {operator.task_id} & left_out_of(operator.dag, series[position - 1].logical_date)
    return sorted(absent)


def _runs_ahead(now: Moment) -> list[str]:
    active = [
        one.run_id
        for one in now.run.runs
        if one.dag_id == now.task.dag_id
        and one.started_at is not None
        and one.started_at <= now.at
        and (one.ended_at is None or now.at < one.ended_at)
    ]
    return active if len(active) >= now.operator.dag.max_active_runs else []


def _unfinished_past(now: Moment) -> list[TaskRun]:
    operator = now.operator
    series = [one for one in now.run.runs if one.dag_id == now.task.dag_id]
    position = [one.run_id for one in series].index(now.task.run_id)
    if not position or not (operator.depends_on_past or operator.wait_for_downstream):
        return []
    names = [
        operator.task_id,
        *(sorted(operator.downstream_task_ids) if operator.wait_for_downstream else ()),
    ]
    needed = [task for name in names for task in series[position - 1].instances_of(name)]
    return [task for task in needed if task.state_at(now.at) not in (SUCCESS, SKIPPED)]


def limits(now: Moment) -> Reasons:
    """Say which pool or limit keeps a task `scheduled`, and which tasks fill it."""
    pool, wanted = now.task.claims[0]
    if pool.scope[0] not in now.run.settings.pools:
        message = Message(
            "Its pool, {pool}, does not exist, so it waits for ever. Create it with --pool {pool}=N"
            " (pools= in"
            " Python).",
            pool=pool.scope[0],
        )
        yield Reason("unknown-pool", message)
        return
    if wanted > pool.size:
        message = Message(
            "It needs pool_slots={wanted}, more than the whole of {limit}, so it waits for ever.",
            wanted=wanted,
            limit=facts.setting(pool),
        )
        yield Reason("pool-too-small", message)
        return
    binding = facts.binding_limits(now.run, now.task, now.at)
    for limit, holders in binding:
        message = Message(
            "The limit {limit} is full. Its slots are held by: {tasks}.",
            limit=facts.setting(limit),
            tasks=now.states_of(holders) or "-",
        )
        yield Reason(limit.kind, message)
    holders = [task for _, tasks in binding for task in tasks]
    if any(task.mode == "poke" and task.state_at(now.at) is RUNNING for task in holders):
        message = Message(
            'A sensor in poke mode keeps its slot while it sleeps. mode="reschedule" or deferring frees it.'
        )
        yield Reason("held-by-sensors", message)
    if any(task.state_at(now.at) is DEFERRED for task in holders):
        yield Reason("counts-deferred", Message("This limit counts deferred tasks too."))
    if not binding:
        yield _out_of_sight(now) or _next_loop()


def _out_of_sight(now: Moment) -> Reason | None:
    limit = now.operator.dag.max_active_tasks
    if not now.run.settings.release.scheduler_sees_only_head_of_run:
        return None
    ahead = [
        task
        for task in facts.dag_run_of(now.run, now.task).tasks.values()
        if (-task.priority, task.index) < (-now.task.priority, now.task.index)
        and task.state_at(now.at) is SCHEDULED
    ]
    if len(ahead) < limit or now.span.end - now.span.start <= 2:  # so short a wait is only the next loop's
        return None
    message = Message(
        "The scheduler looks only at a run's first max_active_tasks={limit} scheduled tasks, and those ahead"
        " of it do not fit: {tasks}.",
        limit=limit,
        tasks=now.states_of(ahead),
    )
    return Reason("out-of-sight", message)


def keeps_others_waiting(now: Moment) -> Reasons:
    """Say which tasks are waiting for the slot that this task holds."""
    mine = {id(limit): limit for limit, _ in now.task.claims}
    held_back = [
        other
        for other in now.run.tasks
        if other.state_at(now.at) is SCHEDULED and any(a <= now.at <= b for a, b in facts.slot_waits(other))
    ]
    for limit in mine.values() if held_back else ():
        free = limit.size - sum(weight for _, weight in facts.holders(now.run, limit, now.at))
        behind = [t for t in held_back if any(its is limit and free < n <= its.size for its, n in t.claims)]
        if behind:
            message = Message(
                "At {time} it holds a slot of {limit}, which is full, while these wait for one: {tasks}.",
                time=now.task.format_time(now.at),
                limit=facts.setting(limit),
                tasks=now.states_of(behind),
            )
            yield Reason("holds-slot", message)
            return
