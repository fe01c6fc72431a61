"""Turn a trace into steps: the lines that ran, with what Airflow did between them."""

from bisect import bisect_left
from dataclasses import dataclass
from datetime import timedelta

from deferlab import events
from deferlab.analysis.tracing.trace import Cut, Line, Trace, TracedEvent
from deferlab.durations import format_duration
from deferlab.engine.transitions import SCHEDULER, WORKER
from deferlab.events import Event
from deferlab.messages import Message
from deferlab.results.record import LogLine
from deferlab.sdk.states import NONE, RUNNING, TaskInstanceState
from deferlab.views.base.causes import CAUSES, transition
from deferlab.views.stepper.sentences import NOTICEABLE_SECONDS, sentence

_LOG_LINES_PER_STEP = 12
_LOG_LINE_LENGTH = 600
_MOST_EVENTS_IN_A_ROW = 60


@dataclass(slots=True)
class Step:
    """What the stepper shows at one position. `line` is None for something that Airflow did."""

    at: float
    actor: str
    state: TaskInstanceState
    try_number: int
    operators: int  # how many have been built so far
    says: Message
    line: Line | None = None
    tone: str = ""  # "new", "error", "gap" or "cut"
    log_until: int = 0  # a position among the simulation's events
    log_size: int = 0  # how much of the log has been written

    @property
    def is_poke(self) -> bool:
        """Whether this is the call of `poke`, where the button for the next poke stops."""
        line = self.line
        return bool(line and not line.came_back and line.statement.text == "answer = self.poke(context)")

    @property
    def is_wait(self) -> bool:
        """Whether time passes on this line, or the task leaves its worker here to wait."""
        if self.line:
            return self.line.seconds > NOTICEABLE_SECONDS
        return self.actor == WORKER and self.state.startswith(("up_for", "deferred", "awaiting"))


@dataclass(frozen=True)
class Recording:
    """All the steps of one task, and the log that they write."""

    steps: list[Step]
    log: list[tuple[str, str]]  # level and text


def steps_of(trace: Trace) -> Recording:
    """The steps of a trace, with a last one that says so if the task did not finish."""
    items = trace.in_order()
    steps = _steps(trace, items)
    if ending := _unfinished(trace):
        last = steps[-1]
        steps.append(
            Step(trace.run.duration, "", last.state, last.try_number, last.operators, ending, None, "gap")
        )
    logged = [
        (item.position, item.event)
        for item in items
        if isinstance(item, TracedEvent) and events.LOG.matches(item.event)
    ]
    return Recording(steps, _assign_log(trace, steps, logged))


def _steps(trace: Trace, items: list[Line | TracedEvent | Cut]) -> list[Step]:
    steps: list[Step] = []
    state = NONE
    try_number = 0
    operators = 0
    hidden_until = 0
    in_a_row = 0

    def add(
        at: float, actor: str, says: Message, position: int, line: Line | None = None, tone: str = ""
    ) -> None:
        if steps and steps[-1].tone != "cut" and not (steps[-1].line and steps[-1].line.ended):
            steps[-1].log_until = position
        until = line.ended[1] if line and line.ended else position
        steps.append(Step(at, actor, state, try_number, operators, says, line, tone, until))

    for item in items:
        if isinstance(item, Line):
            in_a_row = 0
            failing = item.raised and not item.steps_into and item.listing.is_users
            says = item.secrets.hide(sentence(item))
            add(item.at, item.actor, says, item.position, item, "error" if failing else "")
            if item.busy:
                says = Message("This function runs many more lines with no wait. They are not shown.")
                add(item.at, item.actor, says, item.position, tone="gap")
        elif isinstance(item, Cut):
            hidden_until = item.resumes_position
            says = Message(
                "The stepper keeps up to {most} lines, so it leaves out {time} here. The ending follows.",
                most=item.most_lines,
                time=format_duration(item.resumes_at - item.at),
            )
            add(item.at, "", says, item.position, tone="cut")
        else:
            event = item.event
            before = state
            if events.TRY.matches(event):
                try_number = event.value
            elif events.STATE.matches(event):
                state = event.value
                operators += state is RUNNING
            if item.position >= hidden_until and (told := _describe(event, before, operators, not steps)):
                says, tone = told
                in_a_row += 1
                if in_a_row > _MOST_EVENTS_IN_A_ROW:  # only the latest of a very long series is kept
                    steps.pop()
                add(event.at, event.actor, says, item.position, tone=tone)
    return steps


def _describe(
    event: Event[object], before: TaskInstanceState, operators: int, first: bool
) -> tuple[Message, str] | None:
    """The sentence and the tone of the step for this event. None if it gets no step."""
    if events.STATE.matches(event):
        state = event.value
        if first:
            return Message("The DAG run begins. The task has no state yet."), ""
        if state is RUNNING and operators > 1:
            says = Message(
                "A worker starts a new process and builds operator #{number}. Nothing that the last one"
                " stored on `self` is here.",
                number=operators,
            )
            return says, "new"
        return CAUSES[transition(before, state, event.actor).cause], "new" * (state is RUNNING)
    if events.TRIGGER.matches(event):
        phase, _triggerer = event.value
        if phase == "start":
            return Message("The triggerer builds its own trigger object from what `serialize` gave."), "new"
        if phase == "lost":
            return Message("The triggerer has gone, and the running trigger with it."), "error"
    elif events.EXPIRED.matches(event) and event.actor == SCHEDULER:
        limit = "defer(timeout=…)" if event.value == "defer" else event.value
        return Message("The scheduler sees that `{limit}` has run out.", limit=limit), "error"
    elif events.ERROR.matches(event):
        text = f"{event.value.name}: {event.value.message}"[:_LOG_LINE_LENGTH]
        return Message("Airflow catches the error `{error}`", error=text), "error"
    return None


def _unfinished(trace: Trace) -> Message | None:
    if trace.task.ended_at is not None:
        return None
    note = trace.run.stop_note
    return note.message if note else Message("The simulation ends here, with the task unfinished.")


def _assign_log(
    trace: Trace, steps: list[Step], logged: list[tuple[int, Event[tuple[str, str]]]]
) -> list[tuple[str, str]]:
    """Give each step the log lines written by its end. If they are very many, keep the last few."""
    positions = [position for position, _event in logged]
    log: list[tuple[str, str]] = []
    done = 0
    for step in steps:
        until = len(logged) if step is steps[-1] else max(done, bisect_left(positions, step.log_until))
        if until - done > _LOG_LINES_PER_STEP:
            log.append(("", "⋮"))
            done = until - _LOG_LINES_PER_STEP
        for _position, event in logged[done:until]:
            level, text = event.value
            time = trace.run.history.start + timedelta(seconds=event.at)
            written = str(LogLine(event.at, time, 0, event.actor, level, text[:_LOG_LINE_LENGTH]))
            log.append((level, written.replace(f"{time:%Y-%m-%d} ", "", 1)))  # the pane is narrow
        if step.tone == "cut":
            log.append(("", "⋮"))
        step.log_size = len(log)
        done = until
    return log
