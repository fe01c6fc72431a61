"""What dynamic task mapping adds to the reasons for a task's state."""

from deferlab.analysis import facts
from deferlab.analysis.why.moment import Moment, Reason
from deferlab.engine.mapping.expansion import NO_INPUT, NO_ITEMS, TOO_EARLY
from deferlab.messages import Message
from deferlab.results.record import TaskRun


def not_expanded(now: Moment) -> Reason | None:
    """Why a mapped task ended with no instances, if its input is the cause."""
    if facts.last_logged(now.task, NO_ITEMS, now.at) is not None:
        return Reason("empty-input", Message("It is mapped over an empty list, so it has no instances."))
    if (names := facts.last_logged(now.task, NO_INPUT, now.at)) is not None:
        run = facts.dag_run_of(now.run, now.task)
        message = Message(
            "It is mapped over a result that does not exist, of: {tasks}.",
            tasks=now.states_of([task for name in names.split() for task in run.instances_of(name)]),
        )
        return Reason("no-input", message)
    if facts.last_logged(now.task, TOO_EARLY, now.at) is not None:
        message = Message(
            "In a task group that is mapped over a result, Airflow 2 skips a task with this trigger rule"
            " before it is expanded. The rule none_failed avoids that."
        )
        return Reason("skipped-before-expanding", message)
    return None


def not_yet_expanded(now: Moment) -> Reason | None:
    """Why an instance does not exist yet, although its run does."""
    created = now.task.spans[0].start
    first = facts.dag_run_of(now.run, now.task).instances_of(now.task.task_id)[0]
    if not first.spans[0].start <= now.at < created:
        return None
    message = Message(
        "This instance does not exist until {time}, when its task is expanded.",
        time=now.task.format_time(created),
    )
    return Reason("not-expanded", message)


def miscounts(now: Moment, watched: list[TaskRun]) -> Reason | None:
    """Why Airflow 2's ExternalTaskSensor does not see that a mapped task is done."""
    by_id = getattr(now.operator, "external_task_ids", None)
    if not (by_id and now.run.settings.release.external_sensor_counts_instances):
        return None
    if not any(task.map_index > 0 for task in watched):
        return None
    message = Message(
        "Airflow 2 counts each instance of a mapped task, and expects one for each task id. Watch a plain"
        " task that follows the mapped one."
    )
    return Reason("counts-instances", message)
