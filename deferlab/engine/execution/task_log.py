"""A task's log and notes."""

import sys
from typing import TYPE_CHECKING

from deferlab import events
from deferlab.events import Kind, Value
from deferlab.machine.limits import Overrun
from deferlab.machine.owner import OWNER, Note
from deferlab.machine.usercode import Failure, innermost, raised_through, without_addresses
from deferlab.sdk.releases import Release
from deferlab.sdk.runtime import TaskOwner, outside_simulation

if TYPE_CHECKING:
    from deferlab.engine.task_instance import TaskInstance

_LINE_OVERHEAD = 20  # so that a flood of empty lines meets the output limit too
_FREE_PER_STEP = 200  # a line at every poke is no flood, however long the wait


def note_applies(note: Note, release: Release) -> bool:
    """Code that notes an Airflow 2 spelling may not know which release will run it."""
    return not (note.code == "airflow-2-spelling" and release.accepts_old_spellings)


class TaskLog(TaskOwner):
    """Writes to a task's log and history, on behalf of a worker or a triggerer."""

    isolated = True

    def __init__(self, ti: "TaskInstance", actor: str) -> None:
        self.ti, self.actor, self.deployment = ti, actor, ti.deployment
        self.installation = ti.deployment.installation
        self.location = ti.task.defined_at

    def record(self, kind: Kind[Value], value: Value) -> None:
        self.ti.record(kind, self.actor, value)

    def log(self, level: str, text: str) -> None:
        ti, clock = self.ti, self.deployment.clock
        text = without_addresses(text)
        ti.output += len(text) + _LINE_OVERHEAD
        if ti.output <= clock.limits.task_output + _FREE_PER_STEP * self.steps:
            ti.record(events.LOG, self.actor, (level, text))
        else:
            clock.stop(Overrun("task_output", self, innermost(sys._getframe())))
            if clock.process:
                clock.process.park()

    def report(self, headline: str, error: BaseException) -> Failure:
        lines = tuple(dict.fromkeys(raised_through(error)))  # a runaway recursion repeats its lines
        failure = Failure(type(error).__name__, without_addresses(str(error)), lines)
        self.record(events.ERROR, failure)
        trace = [f"  {location}: {location.source}" for location in lines]
        self.log("ERROR", "\n".join([headline, *trace, f"{failure.name}: {failure.message}"]))
        return failure

    def refuse(self, error: BaseException) -> None:
        self.ti.forbidden_error = self.ti.forbidden_error or error
        self.add_note(Note("warning", "refused", error.args[0]))  # a callback has no state left to fail

    def add_note(self, note: Note) -> None:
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
