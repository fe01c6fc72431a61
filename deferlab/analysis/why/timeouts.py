"""Which timeout fires when, and which does not apply."""

from deferlab import events
from deferlab.analysis import facts
from deferlab.analysis.waiting import RESCHEDULE, written_mode
from deferlab.analysis.why.moment import Moment, Reason, Reasons
from deferlab.durations import duration_code
from deferlab.events import Event
from deferlab.messages import Message
from deferlab.sdk.sensor import BaseSensorOperator
from deferlab.sdk.states import (
    AWAITING_INPUT,
    DEFERRED,
    FAILED,
    RUNNING,
    SKIPPED,
    UP_FOR_RESCHEDULE,
    UP_FOR_RETRY,
)


def pending(now: Moment) -> Reasons:
    """Say when each timeout of an unfinished task will fire, and which ones do not apply now."""
    state = now.span.state
    operator = now.operator
    spans_deferral = now.run.settings.release.execution_timeout_spans_deferral or operator.start_from_trigger
    due: dict[events.TimeoutName, tuple[float, float]] = {}
    for at, _, _, _, (name, seconds) in now.events(events.DEADLINE):
        applies = {
            "timeout": state is not DEFERRED,
            "defer": state is DEFERRED and at >= now.span.start,
            "execution_timeout": state is RUNNING or (state is DEFERRED and spans_deferral),
        }
        if applies.get(name):
            due[name] = (at + seconds, seconds)
    if state is AWAITING_INPUT and (limit := getattr(operator, "response_timeout", None)):
        due["response_timeout"] = (now.span.start + limit.total_seconds(), limit.total_seconds())
    if limit := operator.dag.dagrun_timeout:
        began = facts.dag_run_of(now.run, now.task).started_at or 0
        due["dagrun_timeout"] = (began + limit.total_seconds(), limit.total_seconds())
    for name, (at, seconds) in sorted(due.items(), key=lambda item: item[1]):
        values = {"limit": _as_argument(name, seconds), "time": now.task.format_time(at)}
        if name == "timeout":
            yield Reason(name, Message("{limit} ends the wait at the first poke after {time}.", **values))
        else:
            yield Reason(name, Message("{limit} fires at {time}.", **values))
    if operator.execution_timeout and "execution_timeout" not in due:
        message = Message(
            "{limit} does not apply now: it bounds each stay on a worker, not the time spent {state}.",
            limit=_as_argument("execution_timeout", operator.execution_timeout.total_seconds()),
            state=state,
        )
        yield Reason("execution-timeout-idle", message)
    if state is DEFERRED and "defer" not in due and isinstance(operator, BaseSensorOperator):
        message = Message(
            "{limit} does not apply now: the sensor did not pass it to defer().",
            limit=_as_argument("timeout", operator.timeout),
        )
        yield Reason("timeout-not-passed", message)
    if not due and state in (DEFERRED, UP_FOR_RESCHEDULE):
        yield Reason("no-timeout", Message("No timeout bounds this wait."))


def fired(now: Moment, expiry: Event[events.TimeoutName]) -> Reasons:
    """Say which timeout ended the try, and why the task was then skipped or not retried."""
    name = expiry.value
    operator = now.operator
    limits = [event.value[1] for event in now.events(events.DEADLINE) if event.value[0] == name]
    if name == "dagrun_timeout" and operator.dag.dagrun_timeout:
        limits = [operator.dag.dagrun_timeout.total_seconds()]
    limit = _as_argument(name, limits[-1]) if limits else name
    yield Reason(
        "timed-out", Message("{limit} ran out at {time}.", limit=limit, time=now.task.format_time(expiry.at))
    )
    if now.span.state is SKIPPED and name != "dagrun_timeout":
        flag = "soft_fail" if getattr(operator, "soft_fail", False) else "never_fail"
        yield Reason("soft-fail", Message("{flag}=True turned that into a skip.", flag=flag))
    if name == "timeout" and operator.execution_timeout and written_mode(operator) == RESCHEDULE:
        message = Message(
            "{limit} did not end the wait: in reschedule mode it starts again at each poke.",
            limit=_as_argument("execution_timeout", operator.execution_timeout.total_seconds()),
        )
        yield Reason("execution-timeout-idle", message)
    tries = sum(event.value == "defer" for event in now.events(events.EXPIRED))
    is_retried = now.span.state is UP_FOR_RETRY or tries > 1
    if name == "defer" and is_retried and isinstance(operator, BaseSensorOperator):
        if not now.run.settings.release.has_deferral_timeout_error:
            message = Message(
                "In this release a deferral's timeout raises TaskDeferralError, which is retried, unlike a"
                " poking sensor's AirflowSensorTimeout. With retries={retries}, each try waits again.",
                retries=operator.retries,
            )
            yield Reason("timeout-retried", message)
    elif now.span.state is FAILED and now.task.try_number <= operator.retries:
        message = Message(
            "A sensor's timeout is final, so retries={retries} is not used.", retries=operator.retries
        )
        yield Reason("no-retry", message)


def _as_argument(name: str, seconds: float) -> str:
    return (
        f"defer(timeout={duration_code(seconds)})" if name == "defer" else f"{name}={duration_code(seconds)}"
    )
