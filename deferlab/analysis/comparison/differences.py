"""How a task's outcome in one mode differs from its outcome in poke mode."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping

from deferlab import events
from deferlab.analysis import facts
from deferlab.durations import format_duration
from deferlab.machine.isolation.plaindata import is_users
from deferlab.messages import Message
from deferlab.results.record import TaskRun
from deferlab.run import Run
from deferlab.sdk.states import DEFERRED, FINISHED, SUCCESS, UP_FOR_RESCHEDULE
from deferlab.standard.temporal import DateTimeSensor, TimeSensor

_TOLERANCE = 120  # seconds by which the same timeout may be noticed later in another mode
_MOST_ALIKE = 3  # messages that differ only in their values


def difference(run: Run, task: TaskRun, expected: TaskRun) -> Message | None:
    """The most important way in which `task` ended differently from `expected`, or None."""
    if run.stop_note and task.ended_at is None and run.duration < (expected.ended_at or 0):
        return None  # deferlab stopped this run too early to tell
    operator = facts.operator_of(run, task)
    limit = facts.expiry(expected, expected.history.duration) if facts.timed_out(expected) else None
    if limit and not facts.slot_waits(task):
        allowed = 1.5 * (expected.ended_at or 0) + _TOLERANCE + 2 * getattr(operator, "poke_interval", 0)
        if not facts.timed_out(task) or (task.ended_at or 0) > allowed:
            return Message(
                "{limit} is not honoured: poking, the task ends as {expected} at {time}; here it goes on.",
                limit="timeout" if limit.value == "defer" else limit.value,
                expected=expected.state,
                time=format_duration(expected.ended_at or 0),
            )
    if _ending(task) != _ending(expected):
        # These keep no state, so only their target can differ from one execution to the next.
        moves = type(operator) in (DateTimeSensor, TimeSensor) or facts.moving_target_notes(run, task)
        if moves and task.launches > 1 and facts.timed_out(task):
            return Message(
                "Airflow parses the file and renders templates again for every execution,"
                " so the target keeps moving."
            )
        return _other_ending(task, expected)
    if task.state in FINISHED and task.try_number != expected.try_number:
        return Message(
            "It takes {count} tries instead of {expected}.",
            count=task.try_number,
            expected=expected.try_number,
        )
    for action, count in (_side_effects(task) - _side_effects(expected)).items():
        return Message(
            "It repeats {action} (extra calls: {count}), because its code starts again from the top.",
            action=action,
            count=count,
        )
    lost = task.return_value is None and expected.return_value is not None
    if lost and task.state is SUCCESS and is_users(type(operator)):
        return Message("It no longer returns its value to the tasks downstream.")
    return None


def _ending(task: TaskRun) -> str | None:
    return task.state if task.state in FINISHED else None


def _other_ending(task: TaskRun, expected: TaskRun) -> Message:
    state = f"{task.state} ({task.error})" if task.error else task.state
    if facts.slot_waits(task) or not {DEFERRED, UP_FOR_RESCHEDULE} & set(task.states):
        return Message("It ends as {state} instead of {expected}.", state=state, expected=expected.state)
    return Message(
        "It ends as {state} instead of {expected}. Each execution gets a new operator, so look for state"
        " kept on self, or an option that this mode does not pass on.",
        state=state,
        expected=expected.state,
    )


def _side_effects(task: TaskRun) -> Counter[str]:
    calls = (event.value for event in task.events_of(events.CALL))
    return Counter(f"{call.service}.{call.action}()" for call in calls if call.action in ("submit", "send"))


def grouped(messages: Iterable[tuple[str, Message]]) -> tuple[Message, ...]:
    """Merge equal messages into one that lists their tasks. Of those that are only alike, keep a few."""
    groups: defaultdict[str, dict[Message, list[str]]] = defaultdict(dict)
    for task_id, message in messages:
        groups[message.template].setdefault(message, []).append(task_id)
    merged = []
    for alike in groups.values():
        entries = list(alike.items())
        if rest := [name for _, names in entries[_MOST_ALIKE:] for name in names]:
            entries[_MOST_ALIKE:] = [(Message("Likewise."), rest)]
        merged += [
            Message("{tasks}: {text}", tasks=facts.listed(names), text=text) for text, names in entries
        ]
    return tuple(merged)


def differing(
    run: Run, tasks: Iterable[TaskRun], expected: Mapping[facts.TaskKey, TaskRun]
) -> list[tuple[str, Message]]:
    """The name of each task that ends otherwise than its twin in `expected`, with the difference."""
    twins = [(task, expected.get(facts.key_of(task))) for task in tasks]
    return [(task.name, found) for task, twin in twins if twin and (found := difference(run, task, twin))]
