"""Why a task, or one of its tries, ended as it did."""

from collections import Counter

from deferlab import events
from deferlab.analysis.why.mapping import not_expanded
from deferlab.analysis.why.moment import Moment, Reason, Reasons
from deferlab.analysis.why.setups import stopped_by_setup
from deferlab.engine import trigger_rules
from deferlab.engine.transitions import SCHEDULER, TRIGGERER, USER, WORKER
from deferlab.messages import Message
from deferlab.sdk.states import FAILED, REMOVED, SKIPPED, SUCCESS, UP_FOR_RETRY, UPSTREAM_FAILED

_SKIP_LINE = "Skipping task. reason="


def ending(now: Moment) -> Reasons:
    """Say how the task or its try ended. For an ending by timeout, see `timeouts.fired`."""
    state = now.span.state
    actor = now.events(events.STATE)[-1].actor
    ran = any(event.value == "running" for event in now.events_of_try(events.STATE))
    errors = now.events_of_try(events.ERROR)
    lines = [each.value[1] for each in now.events_of_try(events.LOG) if each.value[1].startswith(_SKIP_LINE)]
    if actor == USER:
        yield Reason("marked", Message("A person marked it {state}.", state=state))
    elif state in (SKIPPED, UPSTREAM_FAILED) and not ran and actor != TRIGGERER:
        yield _never_ran(now)
    elif actor == TRIGGERER:
        yield Reason("end-from-trigger", Message("Its trigger ended it directly, with no worker."))
    elif state is SUCCESS:
        yield Reason("success", Message("It finished without an error."))
    elif state is SKIPPED and actor == WORKER and not lines:
        yield Reason("branch", Message("A branch or short circuit upstream left it out."))
    elif state is SKIPPED:
        reason = lines[-1].removeprefix(_SKIP_LINE) if lines else ""
        yield Reason(
            "skipped-itself", Message("It raised AirflowSkipException: {reason}", reason=reason or "-")
        )
    elif actor == SCHEDULER and state in (FAILED, UP_FOR_RETRY):
        yield Reason("no-worker", Message("No worker reported on it, so the scheduler gave up on this try."))
    for event in errors if state is not SUCCESS else ():
        name, text, lines_run = event.value
        values = {
            "error": f"{name}: {text}",
            "where": lines_run[-1] if lines_run else now.task.location or "?",
        }
        if event.actor == TRIGGERER:
            yield Reason("trigger-error", Message("Its trigger failed at {where} with {error}", **values))
        else:
            yield Reason("error", Message("It failed at {where} with {error}", **values))


def _never_ran(now: Moment) -> Reason:
    upstream = [now.run.tasks[index] for index in now.task.upstream]
    unsuccessful = [task for task in upstream if task.state_at(now.at) is not SUCCESS]
    by_rule = now.events(events.STATE)[-1].actor == SCHEDULER
    if by_rule and (reason := not_expanded(now) or stopped_by_setup(now)):
        return reason
    states = Counter(task.state_at(now.at) for task in upstream)
    verdict = trigger_rules.verdict(now.task.trigger_rule, len(upstream) - states[REMOVED], states)
    if by_rule and verdict in (SKIPPED, UPSTREAM_FAILED):
        message = Message(
            "Its trigger rule, {rule}, cannot be met after: {tasks}.",
            rule=now.task.trigger_rule,
            tasks=now.states_of(unsuccessful or upstream),
        )
        return Reason("trigger-rule", message)
    return Reason("branch", Message("A branch or short circuit upstream left it out."))
