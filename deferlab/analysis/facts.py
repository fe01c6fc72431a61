"""Small questions about a recorded run that several analyses ask."""

from collections.abc import Iterable
from copy import copy
from datetime import datetime

from deferlab import events
from deferlab.engine.slots import Limit
from deferlab.events import Event, Kind, Value
from deferlab.machine.owner import Note
from deferlab.messages import DeferlabError, Message
from deferlab.results.record import DagRunRecord, TaskRun
from deferlab.run import Run
from deferlab.sdk.operator import BaseOperator
from deferlab.sdk.states import FINISHED, SCHEDULED, TaskInstanceState

SLOT_WAIT = 3  # seconds in `scheduled` beyond which a limit, not the scheduler's loop, is the cause
_MOST_NAMES = 5
_LIMITS_ON_THE_HOST = ("stall_seconds", "idle_seconds", "real_seconds", "memory_mb")

TaskKey = tuple[str, str, str]


def key_of(task: TaskRun) -> TaskKey:
    """The key that identifies a task instance across several simulations of the same DAGs."""
    return task.dag_id, task.run_key, task.name


def operator_of(run: Run, task: TaskRun) -> BaseOperator:
    """The operator that this task instance is a run of, as it was before the simulation."""
    operator = next(dag for dag in run.dags if dag.dag_id == task.dag_id).task_dict[task.task_id]
    if task.mapped_options:
        operator = copy(operator)
        vars(operator).update(task.mapped_options)
    return operator


def dag_run_of(run: Run, task: TaskRun) -> DagRunRecord:
    """The DAG run that this task instance belongs to."""
    return next(one for one in run.runs if (one.dag_id, one.run_id) == (task.dag_id, task.run_id))


def first_run_of(task: BaseOperator, run: Run, map_index: int | None = None) -> TaskRun:
    """The task's instance in the first run that has it. If it is mapped, that at `map_index`, or the first.

    :raises DeferlabError: if the DAG had no run, or the task has no such instance.
    """
    runs = [each for each in run.runs if each.dag_id == task.dag_id]
    instances = next(filter(None, (each.instances_of(task.task_id) for each in runs)), None)
    if runs and not instances:
        raise DeferlabError(
            Message("The task {task} is in no run: start_date or end_date keeps it out.", task=task.task_id)
        )
    if not instances:
        raise DeferlabError(
            run.why_no_run(task.dag) or Message("The DAG of task {task} had no run.", task=task.task_id)
        )
    for instance in instances:
        if map_index in (None, instance.map_index):
            return instance
    raise DeferlabError(run.no_such_task(f"{task.task_id}[{map_index}]"))


def events_until(task: TaskRun, kind: Kind[Value], at: float) -> list[Event[Value]]:
    """The task's events of one kind, up to and including `at` seconds from the start."""
    return [event for event in task.events_of(kind) if event.at <= at]


def last_value(task: TaskRun, kind: Kind[Value]) -> Value | None:
    """The value of the task's last event of that kind, or None if it has none."""
    found = task.events_of(kind)
    return found[-1].value if found else None


def last_logged(task: TaskRun, opening: str, at: float) -> str | None:
    """The rest of the last line, up to `at`, that the task logged with this opening."""
    lines = (event.value[1] for event in reversed(events_until(task, events.LOG, at)))
    return next((line.removeprefix(opening) for line in lines if line.startswith(opening)), None)


def first_time_in(task: TaskRun, state: TaskInstanceState) -> float | None:
    """Seconds from the start at which the task first entered that state, or None if it never did."""
    return next((span.start for span in task.spans if span.state is state), None)


def events_of_try(task: TaskRun, kind: Kind[Value], at: float) -> list[Event[Value]]:
    """Like `events_until`, but only from the latest try that had begun by `at`."""
    began = max((event.at for event in events_until(task, events.TRY, at)), default=0)
    return [event for event in events_until(task, kind, at) if event.at >= began]


def expiry(task: TaskRun, at: float) -> Event[events.TimeoutName] | None:
    """The first timeout to fire in the latest try that had begun by `at`, or None."""
    return next(iter(events_of_try(task, events.EXPIRED, at)), None)


def logical_dates(run: Run, dag_id: str) -> list[datetime]:
    """The logical dates of a DAG's runs. Runs that have none are left out."""
    return [one.logical_date for one in run.runs if one.dag_id == dag_id and one.logical_date]


def timed_out(task: TaskRun) -> bool:
    """Whether the task failed or was skipped, and a timeout fired in its last try."""
    return task.state in FINISHED and task.state != "success" and bool(expiry(task, task.history.duration))


def crashed(task: TaskRun) -> bool:
    """Whether an error other than a timeout kept the task from succeeding, even one that it swallowed."""
    if task.state not in ("failed", "skipped", "up_for_retry"):
        return False
    end = task.history.duration
    if limit := expiry(task, end):  # with silent_fail, a broken poke ends in a timeout
        return limit.value == "timeout" and _last_poke_raised(task)
    return bool(events_of_try(task, events.ERROR, end)) or _skipped_for_an_error(task)


def _last_poke_raised(task: TaskRun) -> bool:
    return any(poke.value is None for poke in task.events_of(events.POKE)[-1:])


def _skipped_for_an_error(task: TaskRun) -> bool:
    lines = task.events_of(events.LOG)[-3:] if _last_poke_raised(task) else ()
    return any("Skipping due to" in line.value[1] for line in lines)


def overran(run: Run) -> bool:
    """Whether a limit stopped it for the work that it took, and not for its length in virtual days."""
    return run.stop_note is not None and run.stop_note.code != "days"


def ran_away(run: Run) -> bool:
    """Whether it used up its real time or memory, which running the same code again would do again."""
    return run.stop_note is not None and run.stop_note.code in _LIMITS_ON_THE_HOST


def moving_target_notes(run: Run, task: TaskRun) -> list[Note]:
    """The warnings that this task waits for a time which moves with each execution."""
    of_its_line = [note for note in run.notes if note.task is None and note.location == task.location]
    return [note for note in (*task.notes, *of_its_line) if note.code == "moving-target"]


def slot_waits(task: TaskRun) -> list[tuple[float, float]]:
    """The start and end of each period in which the task stayed `scheduled` for lack of a slot."""
    return [
        (start, end) for state, start, end in task.spans if state is SCHEDULED and end - start > SLOT_WAIT
    ]


def holders(run: Run, limit: Limit, at: float) -> list[tuple[TaskRun, int]]:
    """The tasks that count against a limit at that time, each with the number of slots that it takes."""
    return [
        (task, weight)
        for task in run.tasks
        for claimed, weight in task.claims
        if claimed is limit and task.state_at(at) in limit.counts
    ]


def binding_limits(run: Run, task: TaskRun, at: float) -> list[tuple[Limit, list[TaskRun]]]:
    """The limits that have no room for the task at that time, each with the tasks that fill it."""
    found = [(limit, weight, holders(run, limit, at)) for limit, weight in task.claims]
    return [
        (limit, [holder for holder, _ in held])
        for limit, weight, held in found
        if sum(taken for _, taken in held) + weight > limit.size
    ]


def sought_runs(run: Run, task: TaskRun) -> list[DagRunRecord]:
    """The runs that an ExternalTaskSensor watches, as far as they exist."""
    sought = last_value(task, events.SEEKS)
    if sought is None:
        return []
    return [
        one for one in run.runs if one.dag_id == sought.dag_id and one.logical_date in sought.logical_dates
    ]


def sought_tasks(run: Run, task: TaskRun) -> list[TaskRun]:
    """The task instances that an ExternalTaskSensor watches. Empty for any other task."""
    sought = last_value(task, events.SEEKS)
    if sought is None:
        return []
    task_ids = set(sought.task_ids)
    for dag in run.dags if sought.task_group_id else ():
        if dag.dag_id == sought.dag_id:
            task_ids = {member.task_id for member in dag.task_group_dict.get(sought.task_group_id or "", ())}
    is_whole_run = not (sought.task_ids or sought.task_group_id)
    return [
        other
        for one in sought_runs(run, task)
        for other in one.tasks.values()
        if other is not task and (is_whole_run or other.task_id in task_ids)
    ]


def listed(names: Iterable[object]) -> str:
    """The first few distinct names, joined with commas, and how many more there are."""
    unique = list(dict.fromkeys(map(str, names)))
    more = len(unique) - _MOST_NAMES
    return ", ".join(unique[:_MOST_NAMES]) + (f" … (+{more})" if more > 0 else "")


def setting(limit: Limit) -> Message | str:
    """A limit as its user would write it, such as "pool small=2" or "parallelism=32"."""
    if limit.kind == "pool":
        return Message("pool {name}={size:g}", name=limit.scope[0], size=limit.size)
    return f"{limit.kind}={limit.size:g}"
