"""The result of `simulate`: the engine's record, with the views and questions that build on it."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

from deferlab.durations import Duration
from deferlab.engine.assets.manager import NO_EVENT_CODES
from deferlab.events import CALL, JOB, Call, Event, HttpCall
from deferlab.messages import Message
from deferlab.results.record import Record
from deferlab.sdk.dag import DAG
from deferlab.world.world import World

if TYPE_CHECKING:
    from deferlab.analysis.why.explanation import Explanation


class Job(NamedTuple):
    """A job on a simulated service, with its last status. `ended_at` is None if it is still running."""

    job_id: str
    status: str
    started_at: float
    ended_at: float | None


@dataclass(frozen=True, repr=False)
class Run(Record):
    """Everything that one simulation did. `simulate` returns it, and a notebook shows it as a timeline.

    - ``run["task_id"]``, or ``run["dag_id", "task_id"]``, gives a `TaskRun`: its `state`, `states`, `pokes`,
      `slot_seconds`, `log`, `return_value` and more. Iterating gives every task.
    - `state` is the outcome of all DAG runs together, and `runs` has each.
    - `why` explains a task's state, and `calls` and `jobs` show what the simulated services saw.
    - `to_dict` and `to_html` export it.

    Times are virtual seconds from the start.

    Example::

        from deferlab import DAG, FileSensor, World, simulate

        with DAG("example") as dag:
            FileSensor(task_id="wait", filepath="/in.csv", poke_interval=600)
        run = simulate(dag, world=World().file_arrives("/in.csv", at="25m"))
        run.state, len(run["wait"].pokes), round(run["wait"].slot_seconds)  # ('success', 4, 1800)
    """

    # What was simulated, so that a widget can run it again with a change.
    dags: tuple[DAG, ...] = field(compare=False)
    world: World | None = field(compare=False)

    def calls(self, service: str | None = None, action: str | None = None) -> list[Event[Call | HttpCall]]:
        """The calls made to the simulated services; each value is a `Call`, or an `HttpCall`."""
        calls = CALL.among(self.events)
        return [c for c in calls if service in (None, c.value.service) and action in (None, c.value.action)]

    @property
    def jobs(self) -> list[Job]:
        """The remote jobs, in the order of submission."""
        jobs: dict[str, Job] = {}
        for event in self.history.by_task.get(None, ()):
            if JOB.matches(event):
                job_id, status = event.value
                if job_id in jobs:
                    jobs[job_id] = jobs[job_id]._replace(status=status, ended_at=event.at)
                else:
                    jobs[job_id] = Job(job_id, status, started_at=event.at, ended_at=None)
        return list(jobs.values())

    def why_no_run(self, dag: DAG) -> Message | None:
        """Which asset events the DAG waited for in vain; None if it got a run from them, or needs none."""
        notes = (note.message for note in self.notes if note.code in NO_EVENT_CODES)
        return next((each for each in notes if each.values["name"] == dag.dag_id), None)

    def no_such_task(self, task_id: str) -> Message:
        """The message for a task that has no instance here."""
        reasons = (self.why_no_run(dag) for dag in self.dags if dag.has_task(task_id))
        return next(filter(None, reasons), None) or super().no_such_task(task_id)

    # The imports below wait until they are needed: a plain run loads no drawing or widget code.

    def why(self, task: str | tuple[str, str], at: Duration | None = None) -> "Explanation":
        """Why the task is in its state at that time, or at the end."""
        from deferlab.analysis.why.explanation import why

        return why(self, task, at)

    def to_html(self) -> str:
        """One self-contained page that replays the run."""
        from deferlab.views.reports.page import page

        return page(self)

    def __repr__(self) -> str:
        from deferlab.views.reports.text import summary

        return summary(self)

    def _repr_mimebundle_(self, **options: Any) -> Any:
        from deferlab.views.timeline.widget import timeline

        return timeline(self)._repr_mimebundle_(**options)
