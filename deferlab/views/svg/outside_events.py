"""Labels for the events that came from outside a run's tasks."""

from typing import NamedTuple

from deferlab import events
from deferlab.engine.transitions import USER
from deferlab.locales import _
from deferlab.run import Run

_LONGEST_PATH = 24  # a longer label would crowd out its neighbours
_WITHOUT_A_TASK = frozenset({events.ARRIVAL, events.ASSET, events.JOB, events.TRIGGERER})


class OutsideEvent(NamedTuple):
    """A label for one time. `is_fault` marks a triggerer that was stopped or killed."""

    at: float
    text: str
    is_fault: bool = False


def _short(path: str) -> str:
    return f"…/{path.rpartition('/')[2]}" if len(path) > _LONGEST_PATH and "/" in path else path


def outside_events(run: Run) -> list[OutsideEvent]:
    """Arrivals, asset events, finished jobs, changes to triggerers and a user's actions, in order of time."""
    found = []
    for event in run.events:
        if event.actor != USER and event.kind not in _WITHOUT_A_TASK:
            continue  # nearly every event, so skip it quickly
        at = event.at
        if events.ARRIVAL.matches(event):
            found.append(OutsideEvent(at, _("{name} arrives", name=_short(event.value))))
        elif events.ASSET.matches(event):
            found.append(OutsideEvent(at, _("Asset event: {name}", name=_short(event.value.asset))))
        elif events.JOB.matches(event) and event.value.status != "running":
            job = event.value
            found.append(OutsideEvent(at, _("Job {job}: {status}", job=job.job_id, status=job.status)))
        elif events.TRIGGERER.matches(event):
            phase, number = event.value
            texts = {
                "start": _("Triggerer {number} starts", number=number),
                "stop": _("Triggerer {number} is stopped", number=number),
                "kill": _("Triggerer {number} is killed", number=number),
            }
            found.append(OutsideEvent(at, texts[phase], phase != "start"))
        elif events.STATE.matches(event) and event.task is not None:
            name = run.tasks[event.task].name
            found.append(OutsideEvent(at, _("A user moves {task} to {state}", task=name, state=event.value)))
    return found
