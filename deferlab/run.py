"""The result of `simulate`: the engine's record, with the views and questions that build on it."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

from deferlab.durations import Duration
from deferlab.events import CALL, JOB, Call, Event
from deferlab.results.record import Record
from deferlab.sdk.dag import DAG
from deferlab.world.world import World

if TYPE_CHECKING:
    from deferlab.analysis.why.explanation import Explanation


class Job(NamedTuple):
    job_id: str
    status: str
    started_at: float
    ended_at: float | None


@dataclass(frozen=True, repr=False)
class Run(Record):
    """Displays as a timeline. ``run["task_id"]`` gives a `TaskRun`."""

    # What was simulated, so that a widget can run it again with a change.
    dags: tuple[DAG, ...] = field(compare=False)
    world: World | None = field(compare=False)

    def calls(self, service: str | None = None, action: str | None = None) -> list[Event[Call]]:
        """The calls made to the simulated services; each value is a `Call`."""
        calls = CALL.among(self.events)
        return [c for c in calls if service in (None, c.value.service) and action in (None, c.value.action)]

    @property
    def jobs(self) -> list[Job]:
        """The remote jobs, in the order of submission."""
        jobs: dict[str, Job] = {}
        for event in self.history.by_task.get(None, ()):
            if JOB.matches(event):
                job_id, status = event.value
                began = jobs.get(job_id)
                jobs[job_id] = Job(
                    job_id, status, *((began.started_at, event.at) if began else (event.at, None))
                )
        return list(jobs.values())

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
