"""Whether a deferred task's trigger is really running."""

from deferlab import events
from deferlab.analysis import facts
from deferlab.analysis.why.assets import watchers_running
from deferlab.analysis.why.moment import Moment, Reason, Reasons
from deferlab.durations import format_duration
from deferlab.messages import Message


def trigger(now: Moment) -> Reasons:
    """Say whether a deferred task's trigger is running, and if it is not, what prevents it."""
    name = now.events(events.DEFER)[-1].value.classpath.rpartition(".")[2]
    phases = [event for event in now.events(events.TRIGGER) if event.at >= now.span.start]
    phase, number = next((e.value for e in reversed(phases) if e.value[0] != "cleanup"), (None, None))
    alive = _triggerers_alive(now)
    capacity = now.run.settings.triggerer_capacity
    if phase == "event":
        yield Reason("fired", Message("Its trigger, {trigger}, has just fired.", trigger=name))
    elif phase == "start":
        message = Message(
            "It holds no worker. Its trigger, {trigger}, runs on a triggerer and has not fired.", trigger=name
        )
        yield Reason("trigger-running", message)
        yield from _stalls(now, number, phases[0].at)
    elif not alive:
        message = Message(
            "No triggerer is running, so nothing runs its trigger. In Airflow, start one with the command"
            " airflow triggerer. Here, pass --triggerers 1, or triggerers=1 in Python."
        )
        yield Reason("no-triggerer", message)
    elif phase == "lost":
        message = Message(
            "Its triggerer died. Another takes the trigger over after {time} of silence, and runs it from"
            " the top.",
            time=format_duration(now.run.settings.config.triggerer_health_check_threshold),
        )
        yield Reason("triggerer-lost", message)
    elif _triggers_running(now) + len(watchers := watchers_running(now)) >= alive * capacity:
        message = Message(
            "Every triggerer is at its capacity of {capacity}, so its trigger has not started.",
            capacity=capacity,
        )
        yield Reason("capacity", message)
        if watchers:
            message = Message(
                "Each asset watcher keeps a place for good: {names}.", names=facts.listed(watchers)
            )
            yield Reason("watchers", message)
    else:
        yield Reason(
            "unclaimed", Message("A triggerer is about to pick up its trigger, {trigger}.", trigger=name)
        )
        yield from _stalls(now, None, now.span.start)


def _triggerers_alive(now: Moment) -> int:
    alive = dict.fromkeys(range(now.run.settings.triggerers), True)
    for event in now.run.history.by_task.get(None, ()):
        if events.TRIGGERER.matches(event) and event.at <= now.at:
            alive[event.value[1]] = event.value[0] == "start"
    return sum(alive.values())


def _triggers_running(now: Moment) -> int:
    latest = (facts.events_until(task, events.TRIGGER, now.at)[-1:] for task in now.run.tasks)
    return sum(event.value[0] == "start" for last in latest for event in last)


def _stalls(now: Moment, triggerer: int | None, since: float) -> Reasons:
    stalls = [
        event
        for event in events.BLOCKED.among(now.run.events)
        if event.at <= now.at
        and event.at + event.value.seconds >= since
        and event.value.seconds > now.run.settings.config.blocked_main_thread_warning_threshold
        and triggerer in (None, event.value.triggerer)
    ]
    if stalls:
        message = Message(
            "The trigger of {task} blocks the triggerer's event loop at {where}, for {time} at a time. No"
            " other"
            " trigger runs meanwhile.",
            task=stalls[-1].value.watcher or now.run.tasks[stalls[-1].task or 0].name,
            where=stalls[-1].value.location or "?",
            time=format_duration(stalls[-1].value.seconds),
        )
        yield Reason("blocked-loop", message)
