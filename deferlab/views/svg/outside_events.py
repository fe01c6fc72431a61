"""What befell a run from outside its tasks, in words."""

from typing import NamedTuple

from deferlab.engine.transitions import USER
from deferlab.locales import _
from deferlab.run import Run

_LONGEST_PATH = 24  # a longer label would crowd out its neighbours


class Happening(NamedTuple):
    at: float
    text: str
    is_fault: bool = False


def happenings(run: Run) -> list[Happening]:
    found = []
    for at, task, kind, actor, value in run.events:
        if kind == "arrival":
            name = value if len(value) <= _LONGEST_PATH else f"…/{value.rpartition('/')[2]}"
            found.append(Happening(at, _("{name} arrives", name=name)))
        elif kind == "job" and value.status != "running":
            found.append(Happening(at, _("Job {job}: {status}", job=value.job_id, status=value.status)))
        elif kind == "triggerer":
            phase, number = value
            texts = {
                "start": _("Triggerer {number} starts", number=number),
                "stop": _("Triggerer {number} is stopped", number=number),
                "kill": _("Triggerer {number} is killed", number=number),
            }
            found.append(Happening(at, texts[phase], phase != "start"))
        elif kind == "state" and actor == USER and task is not None:
            name = run.tasks[task].task_id
            found.append(Happening(at, _("A user moves {task} to {state}", task=name, state=value)))
    return found
