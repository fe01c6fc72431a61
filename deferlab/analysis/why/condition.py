"""What a sensor or trigger is waiting for, and why that has not happened."""

import posixpath
from datetime import datetime
from fnmatch import fnmatchcase

from deferlab import events
from deferlab.analysis import facts
from deferlab.analysis.job_words import json_of, meaning, statuses_in
from deferlab.analysis.readiness import awaited_arrivals, logged_target
from deferlab.analysis.why.causes import causes
from deferlab.analysis.why.moment import Moment, Reason, Reasons
from deferlab.analysis.why.other_dag import other_dag
from deferlab.durations import format_duration
from deferlab.looks import LOOK
from deferlab.machine.http.exchange import Request
from deferlab.messages import Message
from deferlab.standard.files import FileSensor
from deferlab.standard.temporal import TimeDeltaSensor
from deferlab.world.buckets import service_of
from deferlab.world.http import routes_for

_FILE_LINE = "Poking for file "


def condition(now: Moment) -> Reasons:
    """Say what the task waits for: another DAG, a file, a time, a service or a job."""
    calls = [event.value for event in now.events_of_try(events.CALL)]
    pokes = now.events_of_try(events.POKE)
    is_refused = bool(pokes) and not pokes[-1].value and now.span.state != "deferred"
    mistakes = list(causes(now)) if is_refused else []
    yield from mistakes
    if seeks := now.events(events.SEEKS):
        yield from other_dag(now, seeks[-1].value)
    elif path := _path(now):
        yield _file(now, path)
    elif target := _target(now):
        seconds = target.timestamp() - now.run.settings.start.timestamp()
        offset = f"{'-' if seconds < 0 else '+'}{format_duration(abs(seconds))}"
        target = target.astimezone(now.task.zone) if now.task.zone else target
        message = Message("It waits until {date} ({time} from the start).", date=target, time=offset)
        yield Reason("target-time", message)
        if isinstance(now.operator, TimeDeltaSensor):
            yield Reason("delta", Message("delta counts from the end of the run's data interval."))
    elif calls and calls[-1].action == "exists":
        yield _file(now, events.arrival_name(calls[-1].service, calls[-1].detail))
    elif calls and calls[-1].action == "refused":
        yield Reason("service-down", Message("The service {service} is down.", service=calls[-1].service))
    elif calls and calls[-1].action == "status":
        yield from _job(now, calls[-1].detail)
    elif calls and isinstance(calls[-1], events.HttpCall):
        yield from _answer(now, now.events_of_try(events.CALL)[-1].at, calls[-1])
    elif is_refused and not mistakes:
        message = Message(
            "No poke has answered true (pokes: {count}; the last at {time}). Files and jobs exist here"
            " only if"
            " --arrive, --takes or a World brings them.",
            count=len(pokes),
            time=now.task.format_time(pokes[-1].at),
        )
        yield Reason("pokes", message)


def _deferred_with(now: Moment, name: str) -> object:
    deferrals = now.events_of_try(events.DEFER)
    return deferrals[-1].value.kwargs.get(name) if deferrals else None


def _path(now: Moment) -> str | None:
    # Templates are rendered on the worker, so only the log has the value that was used.
    path = facts.last_logged(now.task, _FILE_LINE, now.at) if isinstance(now.operator, FileSensor) else None
    to_come = (arrival.name for arrival in awaited_arrivals(now.run, now.task) if arrival.at > now.at)
    given = path or _deferred_with(now, "filepath") or next(to_come, None) or _missed(now)
    return given if isinstance(given, str) else None


def _missed(now: Moment) -> str | None:
    """The file that its own code last sought in vain, unless it was waiting for one that is there to go."""
    looks = {event.value.path: event.value for event in now.events_of_try(LOOK)}
    return next((look.path for look in list(looks.values())[-1:] if not look.found), None)


def _target(now: Moment) -> datetime | None:
    if isinstance(moment := _deferred_with(now, "moment"), datetime):
        return moment
    return logged_target(now.run, now.task, now.at)


def _file(now: Moment, path: str) -> Reason:
    arrivals = now.run.world.arrivals.items() if now.run.world else ()
    wanted = posixpath.normpath(path)
    patterns = (wanted, f"{wanted}/*")  # a folder counts once it holds a file
    if times := [
        at for name, at in arrivals if any(fnmatchcase(posixpath.normpath(name), one) for one in patterns)
    ]:
        message = Message(
            "It waits for {path}, which arrives at {time}.", path=path, time=now.task.format_time(min(times))
        )
        return Reason("file-arrives", message)
    is_on_service = now.events(events.CALL) and not service_of(path)
    service, _, name = path.partition(":") if is_on_service else ("", "", path)
    call = f"World().file_arrives({name!r}, '30m'{f', on={service!r}' if service else ''})"
    message = Message(
        "It waits for {path}, which has not arrived. To bring it, pass --arrive {path}=30m, or"
        " world={call} in"
        " Python.",
        path=path,
        call=call,
    )
    return Reason("file-missing", message)


def _answer(now: Moment, at: float, call: events.HttpCall) -> Reasons:
    """What the world last answered, and whether that told of a job which had gone wrong."""
    message = Message(
        "Its last request, {method} {url} at {time}, was answered with {status}.",
        method=call.action,
        url=call.detail,
        time=now.task.format_time(at),
        status=call.status,
    )
    yield Reason("http-answer", message)
    routes = routes_for(now.run.world.routes if now.run.world else [], Request(call.action, call.detail))
    for route in [route for route in routes if route.at <= at][-1:]:
        words = [word for _, word in statuses_in(json_of(route.response))]
        if words and all(meaning(word) in ("failed", "cancelled") for word in words):
            yield from _waits_on(now, words[0], since=route.at)


def _waits_on(now: Moment, status: str, since: float) -> Reasons:
    """If it has asked again after learning that its job went wrong."""
    if sum(event.at >= since for event in now.events_of_try(events.CALL)) > 1:
        problem = Message("The wait does not end when the job ends as {status!r}.", status=status)
        yield Reason("unhandled-status", problem)


def _job(now: Moment, job_id: str) -> Reasons:
    for job in now.run.jobs:
        if job.job_id == job_id and (job.ended_at is None or job.ended_at > now.at):
            yield Reason(
                "job-running", Message("It waits for the job {job}, which is still running.", job=job_id)
            )
        elif job.job_id == job_id:
            message = Message(
                "The job {job} ended as {status} at {time}.",
                job=job_id,
                status=job.status,
                time=now.task.format_time(job.ended_at or 0),
            )
            yield Reason("job-ended", message)
            if job.status != "success":
                yield from _waits_on(now, job.status, since=job.ended_at or 0)
