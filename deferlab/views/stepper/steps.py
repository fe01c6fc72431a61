"""A trace as the steps that a learner walks through: its lines, with Airflow's own moves between them."""

from bisect import bisect_left
from dataclasses import dataclass
from datetime import timedelta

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
_MOST_HAPPENINGS_IN_A_ROW = 60


@dataclass(slots=True)
class Step:
    at: float
    actor: str
    state: TaskInstanceState
    try_number: int
    operators: int  # how many have been built so far
    says: Message
    line: Line | None = None
    tone: str = ""  # "new", "error", "gap" or "cut"
    log_until: int = 0  # a position among the simulation's events
    log_size: int = 0  # how much of the walk's log has been written

    @property
    def is_poke(self) -> bool:
        line = self.line
        return bool(line and not line.came_back and line.statement.text == "answer = self.poke(context)")

    @property
    def is_wait(self) -> bool:
        if self.line:
            return self.line.seconds > NOTICEABLE_SECONDS
        return self.actor == WORKER and self.state.startswith(("up_for", "deferred", "awaiting"))


@dataclass(frozen=True)
class Walk:
    steps: list[Step]
    log: list[tuple[str, str]]  # level and text


def walk(trace: Trace) -> Walk:
    items = trace.in_order()
    steps = _steps(trace, items)
    if ending := _unfinished(trace):
        last = steps[-1]
        steps.append(
            Step(trace.run.duration, "", last.state, last.try_number, last.operators, ending, None, "gap")
        )
    logged = [item for item in items if isinstance(item, TracedEvent) and item.event.kind == "log"]
    return Walk(steps, _share_out_log(trace, steps, logged))


def _steps(trace: Trace, items: list[Line | TracedEvent | Cut]) -> list[Step]:
    steps: list[Step] = []
    state, try_number, operators, hidden_until, in_a_row = NONE, 0, 0, 0, 0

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
            add(item.at, item.actor, sentence(item), item.position, item, "error" if failing else "")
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
            event, before = item.event, state
            if event.kind == "try":
                try_number = event.value
            elif event.kind == "state":
                state = event.value
                operators += state is RUNNING
            if item.position >= hidden_until and (told := _tell(event, before, operators, not steps)):
                in_a_row += 1
                if in_a_row > _MOST_HAPPENINGS_IN_A_ROW:  # only the latest of a very long series is kept
                    steps.pop()
                add(event.at, event.actor, told[0], item.position, tone=told[1])
    return steps


def _tell(event: Event, before: TaskInstanceState, operators: int, first: bool) -> tuple[Message, str] | None:
    match event.kind, event.value:
        case "state", _ if first:
            return Message("The DAG run begins. The task has no state yet."), ""
        case "state", TaskInstanceState.RUNNING if operators > 1:
            says = Message(
                "A worker starts a new process and builds operator #{number}. Nothing that the last one"
                " stored on `self` is here.",
                number=operators,
            )
            return says, "new"
        case "state", state:
            return CAUSES[transition(before, state, event.actor).cause], "new" * (state is RUNNING)
        case "trigger", ("start", _):
            return Message("The triggerer builds its own trigger object from what `serialize` gave."), "new"
        case "trigger", ("lost", _):
            return Message("The triggerer has gone, and the running trigger with it."), "error"
        case "expired", name if event.actor == SCHEDULER:
            limit = "defer(timeout=…)" if name == "defer" else name
            return Message("The scheduler sees that `{limit}` has run out.", limit=limit), "error"
        case "error", failure:
            text = f"{failure.name}: {failure.message}"[:_LOG_LINE_LENGTH]
            return Message("Airflow catches the error `{error}`", error=text), "error"
    return None


def _unfinished(trace: Trace) -> Message | None:
    if trace.task.ended_at is not None:
        return None
    note = trace.run.stop_note
    return note.message if note else Message("The simulation ends here, with the task unfinished.")


def _share_out_log(trace: Trace, steps: list[Step], logged: list[TracedEvent]) -> list[tuple[str, str]]:
    """Give each step the lines written by its end; a flood keeps only its last few."""
    positions = [item.position for item in logged]
    log: list[tuple[str, str]] = []
    done = 0
    for step in steps:
        until = len(logged) if step is steps[-1] else max(done, bisect_left(positions, step.log_until))
        if until - done > _LOG_LINES_PER_STEP:
            log.append(("", "⋮"))
            done = until - _LOG_LINES_PER_STEP
        for (at, _, _, actor, (level, text)), _ in logged[done:until]:
            time = trace.run.history.start + timedelta(seconds=at)
            written = str(LogLine(at, time, 0, actor, level, text[:_LOG_LINE_LENGTH]))
            log.append((level, written.replace(f"{time:%Y-%m-%d} ", "", 1)))  # the pane is narrow
        if step.tone == "cut":
            log.append(("", "⋮"))
        step.log_size, done = len(log), until
    return log
