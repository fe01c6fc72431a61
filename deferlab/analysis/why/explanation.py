"""Why a task is in its state."""

from dataclasses import dataclass, field, replace

from deferlab import events
from deferlab.analysis import facts
from deferlab.analysis.why import scheduling, timeouts
from deferlab.analysis.why.condition import condition
from deferlab.analysis.why.endings import ending
from deferlab.analysis.why.moment import Moment, Reason, Reasons
from deferlab.analysis.why.triggering import trigger
from deferlab.durations import Duration, format_duration, seconds
from deferlab.messages import DeferlabError, Message
from deferlab.results.record import TaskRun
from deferlab.run import Run
from deferlab.sdk.states import FINISHED, NONE
from deferlab.sdk.states import TaskInstanceState as State

_JUST_BEFORE = 0.0005  # seconds; less than a poke takes
_ONLY_WHILE_WAITING = {"poke-mode", "reschedule-mode", "working", "trigger-running", "unclaimed", "next-loop"}


@dataclass(frozen=True, repr=False)
class Explanation:
    """The answer of `why`. It displays as a headline and a list of reasons."""

    task: TaskRun = field(compare=False)
    at: float
    state: State
    headline: Message
    reasons: tuple[Reason, ...]

    @property
    def codes(self) -> list[str]:
        """A short name for each reason, the same in every language, for use in tests."""
        return [reason.code for reason in self.reasons]

    def __repr__(self) -> str:
        from deferlab.views.reports.explanation import as_text

        return as_text(self)

    def _repr_html_(self) -> str:
        from deferlab.views.reports.explanation import as_html

        return as_html(self)


def why(run: Run, task: str | tuple[str, str] | TaskRun, at: Duration | None = None) -> Explanation:
    """Why the task is in its state at that time, or at the end.

    :raises DeferlabError: if the simulation was stopped before `at`, with the task unfinished.
    """
    found = task if isinstance(task, TaskRun) else run[task]
    now = Moment(run, found, run.duration if at is None else seconds(at))
    if now.at > run.duration and found.state not in FINISHED and (run.settings.until or run.stop_note):
        raise DeferlabError(Message("The simulation ended at {time}.", time=found.format_time(run.duration)))
    state = now.span.state
    since = min(now.span.start, now.at)
    name = found.name if len(run.dags) == 1 else f"{found.dag_id}.{found.name}"
    if len(run.runs) > len(run.dags):
        name += f" ({found.run_id})"
    if state in FINISHED:
        headline = Message(
            "{task} ended as {state} at {time}.", task=name, state=state, time=found.format_time(since)
        )
    else:
        headline = Message(
            "At {time}, {task} has been {state} for {duration}.",
            time=found.format_time(now.at),
            task=name,
            state=state,
            duration=format_duration(now.at - since),
        )
    assumed = [Reason("assumed", note.message) for note in found.notes if note.kind == "assumed"]
    return Explanation(found, now.at, state, headline, (*_reasons(now), *assumed))


def needing_explanation(run: Run) -> list[TaskRun]:
    """The tasks that did not finish, or timed out. Those that only wait for upstream tasks come last."""
    tasks = [task for task in run.tasks if task.state not in FINISHED or facts.timed_out(task)]
    return sorted(tasks, key=lambda task: task.state is NONE)


def _reasons(now: Moment) -> Reasons:
    state = now.span.state
    if state is State.REMOVED and now.task.map_index >= 0:
        message = Message("Its task now expands over fewer items, or is no longer in its DAG file.")
        yield Reason("removed", message)
    elif state is State.REMOVED:
        yield Reason("removed", Message("The task is no longer in its DAG file."))
    elif state in FINISHED or state is State.UP_FOR_RETRY:
        yield from _ended(now)
    else:
        yield from _waiting(now)
    if state in (State.RUNNING, State.UP_FOR_RESCHEDULE, State.DEFERRED, State.AWAITING_INPUT):
        yield from timeouts.pending(now)
    if state in (State.UP_FOR_RESCHEDULE, State.UP_FOR_RETRY) and now.span.end < now.run.duration:
        yield Reason(
            "due", Message("It is scheduled again at {time}.", time=now.task.format_time(now.span.end))
        )


def _ended(now: Moment) -> Reasons:
    expiry = facts.expiry(now.task, now.at)
    if expiry is None or now.span.state is State.SUCCESS:
        yield from ending(now)
        return
    yield from timeouts.fired(now, expiry)
    before = replace(now, at=expiry.at - _JUST_BEFORE)
    yield from (reason for reason in _waiting(before) if reason.code not in _ONLY_WHILE_WAITING)


def _waiting(now: Moment) -> Reasons:
    match now.span.state:
        case State.NONE:
            yield from scheduling.dependencies(now)
        case State.SCHEDULED:
            yield from scheduling.limits(now)
            if now.events_of_try(events.DEFER):
                message = Message("Its deferral is over, but it needs a slot again, even in order to fail.")
                yield Reason("resuming", message)
        case State.QUEUED:
            yield Reason("worker", Message("It has its slot, and waits for a worker to start it."))
        case State.RUNNING:
            if now.task.mode == "poke" and now.events_of_try(events.POKE):
                yield Reason(
                    "poke-mode", Message("In poke mode it keeps its slot while it sleeps between pokes.")
                )
            else:
                yield Reason("working", Message("Its code is running on a worker, and holds a slot."))
            yield from condition(now)
            yield from scheduling.keeps_others_waiting(now)
        case State.UP_FOR_RESCHEDULE:
            yield Reason("reschedule-mode", Message("It has given its slot back until the next poke."))
            yield from condition(now)
        case State.DEFERRED:
            yield from trigger(now)
            yield from condition(now)
        case State.AWAITING_INPUT:
            yield Reason(
                "input", Message("It waits for a person to answer. Script that with World().answer(...).")
            )
        case State.RESTARTING:
            yield Reason(
                "restarting", Message("It was cleared while running, and its old process has yet to stop.")
            )
