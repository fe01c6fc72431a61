"""A task's log and notes."""

import sys
from typing import TYPE_CHECKING

from deferlab import events
from deferlab.events import Kind, Value
from deferlab.machine.limits import Overrun
from deferlab.machine.notes import Unscripted
from deferlab.machine.owner import OWNER, Note
from deferlab.machine.patches.guard import note_on
from deferlab.machine.usercode import Failure, innermost, raised_through, without_addresses
from deferlab.sdk.releases import Release
from deferlab.sdk.runtime import TaskOwner, outside_simulation

if TYPE_CHECKING:
    from deferlab.engine.task_instance import TaskInstance

LINE_OVERHEAD = 20  # so that a flood of empty lines meets the output limit too
FREE_PER_STEP = 200  # characters allowed for each wait, so that a line at every poke never meets the limit


def note_applies(note: Note, release: Release) -> bool:
    """Whether to show `note`. One about an Airflow 2 spelling is dropped if the release accepts that."""
    return not (note.code == "airflow-2-spelling" and release.accepts_old_spellings)


def describe(error: BaseException) -> Failure:
    """The exception as a record keeps it."""
    lines = tuple(dict.fromkeys(raised_through(error)))  # a runaway recursion repeats its lines
    return Failure(type(error).__name__, without_addresses(str(error)), lines)


class TaskLog(TaskOwner):
    """Writes to a task's log and history, on behalf of a worker or a triggerer."""

    isolated = True
    note_on_failure: Note | None = None  # of no interest unless it may explain an error

    def __init__(self, ti: "TaskInstance", actor: str) -> None:
        self.ti = ti
        self.name = ti.task.task_id
        self.actor = actor
        self.deployment = ti.deployment
        self.installation = ti.deployment.installation
        self.location = ti.task.defined_at

    def record(self, kind: Kind[Value], value: Value) -> None:
        """Add an event to the task's history, with this log's actor."""
        self.ti.record(kind, self.actor, value)

    def log(self, level: str, text: str) -> None:
        """Write one entry. A task that writes more than `Limits.task_output` stops the simulation."""
        ti = self.ti
        clock = self.deployment.clock
        text = without_addresses(text)
        ti.log_size += len(text) + LINE_OVERHEAD
        if ti.log_size <= clock.limits.task_output + FREE_PER_STEP * self.steps:
            ti.record(events.LOG, self.actor, (level, text))
        else:
            clock.stop(Overrun("task_output", self, innermost(sys._getframe())))
            if clock.process:
                clock.process.park()

    def report(self, headline: str, error: BaseException) -> Failure:
        """Record `error`, log it under `headline` with the user's lines of its traceback, and describe it."""
        failure = describe(error)
        self.record(events.ERROR, failure)
        for note in filter(None, (note_on(error), self.note_on_failure)):
            self.add_note(note)
        trace = [f"  {location}: {location.source}" for location in failure.traceback]
        self.log("ERROR", "\n".join([headline, *trace, f"{failure.name}: {failure.message}"]))
        return failure

    def looked_for(self, name: str, found: bool | None) -> None:
        """Keep `not_found` up to date. Finding one of those ends the wait, so the others are forgotten."""
        not_found = self.ti.not_found
        now = self.deployment.clock.ticks
        if not found:
            first = now if found is None else not_found.get(name, (now, now))[0]
            not_found[name] = (first, now)
        elif name in not_found:
            not_found.clear()

    def refuse(self, error: BaseException) -> None:
        """The task's code did something forbidden: make its try fail, even if it catches `error`."""
        self.ti.forbidden_error = self.ti.forbidden_error or error
        self.add_note(Note("warning", "refused", error.args[0]))  # in a callback, only this note shows it

    def forgive(self) -> Unscripted | None:
        """With `assume`, forget that the code reached something unscripted, and give that error."""
        error = self.ti.forbidden_error
        if not (self.installation.assume and isinstance(error, Unscripted)):
            return None
        self.ti.forbidden_error = None
        self.ti.notes.pop("refused", None)
        return error

    def has_note(self, code: str) -> bool:
        """Whether the task has a note with that code."""
        return code in self.ti.notes

    def add_note(self, note: Note) -> None:
        """Attach a remark for the learner to the task. Only the first with each code is kept."""
        if not note_applies(note, self.deployment.release):
            return
        placed = note._replace(task=self.ti.index, location=note.location or self.location)
        self.ti.notes.setdefault(note.code, placed)


def running_ti() -> "TaskInstance":
    """The task instance for which this code runs.

    :raises DeferlabError: outside a simulation.
    """
    owner = OWNER.get()
    if isinstance(owner, TaskLog):
        return owner.ti
    raise outside_simulation()
