"""The DAGs that are scheduled on assets: the events queued for each, and the runs made of them.

Events wait in the queue until the DAG's condition holds and it has room under `max_active_runs`.
"""

import math
from bisect import bisect_right
from collections import Counter, deque
from datetime import datetime, timedelta
from operator import attrgetter
from typing import TYPE_CHECKING

from deferlab.engine.assets.catalog import AssetRow, Catalog, EventRow
from deferlab.engine.schedules.on_assets import AssetTriggeredTimetable
from deferlab.engine.schedules.timetable import RunPlan
from deferlab.messages import Message
from deferlab.sdk.dag import DAG
from deferlab.sdk.definitions.assets import BaseAsset
from deferlab.sdk.states import DagRunType

if TYPE_CHECKING:
    from deferlab.engine.dag_run import DagRun
    from deferlab.engine.deployment import Deployment

_ID = attrgetter("id")


def _interval_of(event: EventRow) -> tuple[datetime, datetime]:
    """The data interval of the run that sent it, or else the moment when it came."""
    if event.source is None:
        return event.timestamp, event.timestamp
    run = event.source.run
    return run.data_interval_start or event.timestamp, run.data_interval_end or event.timestamp


class Consumer:
    """One DAG that is scheduled on assets."""

    def __init__(
        self, deployment: "Deployment", catalog: Catalog, dag: DAG, schedule: AssetTriggeredTimetable
    ) -> None:
        self.dag = dag
        self.schedule = schedule
        self.parts = list(dict.fromkeys(schedule.asset_condition.parts()))
        self.run_count = 0
        self.ignored: Message | None = None  # why the last event that did not count was dropped
        self._deployment = deployment
        self._catalog = catalog
        self._queue: deque[EventRow] = deque()
        self._queued: Counter[AssetRow] = Counter()
        self._last_taken = 0  # an event's id
        self._review_is_planned = False

    def enqueue(self, event: EventRow) -> None:
        """Queue an event. Airflow 2 only notes that the dataset has had one, and when the first came."""
        if event.partition:
            self.ignored = Message(
                "An event of {asset} had a partition key, so it counts only for a PartitionedAssetTimetable.",
                asset=event.row.asset.label,
            )
        elif self._deployment.release.asset_queue_keeps_each_event or not self._queued[event.row]:
            self._queue.append(event)
            self._queued[event.row] += 1
        self.review_soon()

    def has_event(self, part: BaseAsset) -> bool:
        """Whether an event is queued for that part of its condition."""
        return any(self._queued[row] for row in self._catalog.rows_of(part))

    def why_no_run(self) -> Message | None:
        """What became of events that came, but did not count."""
        return self.ignored

    def review_soon(self) -> None:
        """Have the scheduler's next loop create the runs that are due."""
        if self._queue and not self._review_is_planned:
            self._review_is_planned = True
            clock = self._deployment.clock
            clock.call_at(math.ceil(clock.now), self._review)

    def _review(self) -> None:
        self._review_is_planned = False
        deployment = self._deployment
        while (
            self._queue
            and deployment.run_queue.unfinished(self.dag.dag_id) < self.dag.max_active_runs
            and self.schedule.asset_condition.is_met(self.has_event)
        ):
            keeps_each = deployment.release.asset_queue_keeps_each_event
            count = 1 if keeps_each and not self.schedule.batch_asset_events else len(self._queue)
            taken = [self._queue.popleft() for _ in range(count)]
            self._queued.subtract(event.row for event in taken)
            events = taken if keeps_each else self._events_up_to(taken[-1])
            self._create_run(self._plan_for(events), events)

    def _events_up_to(self, last: EventRow) -> list[EventRow]:
        """Airflow 2 picks a run's events by date. So one that came after `last` is left for the next run."""
        found = []
        for row in {row for part in self.parts for row in self._catalog.rows_of(part)}:
            first, end = (bisect_right(row.events, each, key=_ID) for each in (self._last_taken, last.id))
            found += row.events[first:end]
        self._last_taken = last.id
        return sorted(found, key=_ID)

    def _plan_for(self, events: list[EventRow]) -> RunPlan:
        when = events[-1].timestamp
        if not self._deployment.release.runs_are_known_by_logical_date:
            return RunPlan(DagRunType.ASSET_TRIGGERED, None, when, None)
        if self.schedule.timetable:  # a real event never falls on the very microsecond of a tick
            when += timedelta(microseconds=1)
        starts, ends = zip(*map(_interval_of, events), strict=True)
        return RunPlan(DagRunType.DATASET_TRIGGERED, when, when, max(ends), min(starts))

    def _create_run(self, plan: RunPlan, events: list[EventRow]) -> None:
        suffix = "" if plan.logical_date else f"_{self.run_count + 1:08}"  # Airflow's is random
        run_id = f"{plan.run_type}__{plan.run_after.isoformat()}{suffix}"
        source = events[-1].source
        run = self._deployment.planner.create(self.dag, plan, run_id, parent=source.run if source else None)
        self._give_events(run, events)

    def _give_events(self, run: "DagRun", events: list[EventRow]) -> None:
        self.run_count += 1
        run.asset_events = events
        run.asset_number = self.run_count
