"""What a sensor or trigger is waiting for, and why that has not happened."""

import posixpath
from datetime import datetime
from fnmatch import fnmatchcase

from deferlab import events
from deferlab.analysis import facts
from deferlab.analysis.readiness import awaited_arrivals, logged_target
from deferlab.analysis.why.mapping import miscounts
from deferlab.analysis.why.moment import Moment, Reason, Reasons
from deferlab.durations import format_duration
from deferlab.engine.schedules.timetable import Delta
from deferlab.events import Sought
from deferlab.messages import Message
from deferlab.sdk.states import FINISHED
from deferlab.standard.files import FileSensor
from deferlab.standard.temporal import TimeDeltaSensor
from deferlab.standard.workflow_trigger import lacks_group

_FILE_LINE = "Poking for file "
_UNITS = (("hours", 3600), ("minutes", 60))


def condition(now: Moment) -> Reasons:
    """Say what the task waits for: another DAG, a file, a time, a service or a job."""
    calls = [event.value for event in now.events_of_try(events.CALL)]
    if seeks := now.events(events.SEEKS):
        yield from _other_dag(now, seeks[-1].value)
    elif path := _path(now):
        yield _file(now, path)
    elif target := _target(now):
        seconds = target.timestamp() - now.run.settings.start.timestamp()
        offset = f"{'-' if seconds < 0 else '+'}{format_duration(abs(seconds))}"
        message = Message("It waits until {date} ({time} from the start).", date=target, time=offset)
        yield Reason("target-time", message)
        if isinstance(now.operator, TimeDeltaSensor):
            yield Reason("delta", Message("delta counts from the end of the run's data interval."))
    elif calls and calls[-1].action == "exists":
        yield _file(now, f"{calls[-1].service}:{calls[-1].detail}")
    elif calls and calls[-1].action == "refused":
        yield Reason("service-down", Message("The service {service} is down.", service=calls[-1].service))
    elif calls and calls[-1].action == "status":
        yield from _job(now, calls[-1].detail)
    elif (pokes := now.events_of_try(events.POKE)) and not pokes[-1].value and now.span.state != "deferred":
        message = Message(
            "No poke has answered true (pokes: {count}; the last at {time}). Files and jobs exist here"
            " only if"
            " --arrive, --takes or a World brings them.",
            count=len(pokes),
            time=format_duration(pokes[-1].at),
        )
        yield Reason("pokes", message)


def _deferred_with(now: Moment, name: str) -> object:
    deferrals = now.events_of_try(events.DEFER)
    return deferrals[-1].value.kwargs.get(name) if deferrals else None


def _path(now: Moment) -> str | None:
    # Templates are rendered on the worker, so only the log has the value that was used.
    path = facts.last_logged(now.task, _FILE_LINE, now.at) if isinstance(now.operator, FileSensor) else None
    to_come = (arrival.name for arrival in awaited_arrivals(now.run, now.task) if arrival.at > now.at)
    given = path or _deferred_with(now, "filepath") or next(to_come, None)
    return given if isinstance(given, str) else None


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
            "It waits for {path}, which arrives at {time}.", path=path, time=format_duration(min(times))
        )
        return Reason("file-arrives", message)
    service, _, name = path.partition(":") if now.events(events.CALL) else ("", "", path)
    call = f"World().file_arrives({name!r}, '30m'{f', on={service!r}' if service else ''})"
    message = Message(
        "It waits for {path}, which has not arrived. To bring it, pass --arrive {path}=30m, or"
        " world={call} in"
        " Python.",
        path=path,
        call=call,
    )
    return Reason("file-missing", message)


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
                time=format_duration(job.ended_at or 0),
            )
            yield Reason("job-ended", message)


def _other_dag(now: Moment, sought: Sought) -> Reasons:
    run = now.run
    dag = next((dag for dag in run.dags if dag.dag_id == sought.dag_id), None)
    dates = facts.logical_dates(run, sought.dag_id)
    missing = [date for date in sought.logical_dates if date not in dates]
    if dag is None:
        message = Message(
            "It watches the DAG {dag}, which is not in this simulation. Give its file too.", dag=sought.dag_id
        )
        yield Reason("unknown-dag", message)
    elif unknown := [name for name in sought.task_ids if not dag.has_task(name)]:
        message = Message(
            "It watches {task}, but the tasks of {dag} are: {known}.",
            task=facts.listed(unknown),
            dag=dag.dag_id,
            known=facts.listed(dag.task_ids),
        )
        yield Reason("unknown-task", message)
    elif problem := lacks_group(dag, getattr(now.operator, "external_task_group_id", None)):
        yield Reason("unknown-task", problem)
    elif missing:
        nearest = sorted(dates, key=lambda date: abs(date.timestamp() - missing[0].timestamp()))
        message = Message(
            "It needs a run of {dag} whose logical date is exactly {sought}. The logical dates that exist:"
            " {dates}.",
            dag=dag.dag_id,
            sought=facts.listed(missing),
            dates=facts.listed(nearest) or "-",
        )
        yield Reason("logical-date", message)
        own = facts.dag_run_of(run, now.task).logical_date
        gap = round(own.timestamp() - nearest[0].timestamp(), 6) if own and nearest else None
        if gap and gap % 1 and any(isinstance(each.schedule, Delta) for each in (dag, now.operator.dag)):
            message = Message(
                "Airflow 3 dates a timedelta schedule from the moment it first meets the DAG, so no other"
                " DAG shares its dates. Give both DAGs a cron schedule."
            )
            yield Reason("timedelta-schedule", message)
        elif gap is not None:
            unit, size = next((pair for pair in _UNITS if gap % pair[1] == 0), ("seconds", 1))
            amount = f"{unit}={gap / size:.15g}"
            message = Message(
                "execution_delta=timedelta({amount}) would match the run of {date}.",
                amount=amount,
                date=nearest[0],
            )
            yield Reason("execution-delta", message)
    else:
        watched = facts.sought_tasks(run, now.task)
        yield Reason("watches", Message("It watches: {tasks}.", tasks=now.states_of(watched)))
        if reason := miscounts(now, watched):
            yield reason
        known = [*getattr(now.operator, "allowed_states", ()), *getattr(now.operator, "failed_states", ())]
        states = {task.state_at(now.at) for task in watched}
        if states <= FINISHED and states - {*known, *getattr(now.operator, "skipped_states", ())}:
            message = Message(
                "It goes on waiting after a failure or skip unless failed_states names that state."
            )
            yield Reason("failed-states", message)
