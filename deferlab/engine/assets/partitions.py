"""The DAGs that are scheduled on partitions of assets.

Each event's key is mapped to the keys of runs. A run is pending until its own events meet the condition,
and is then created, whatever `max_active_runs` says: that only keeps it queued.
"""

import math
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from functools import partial
from typing import Any

from deferlab.engine.assets.catalog import AssetRow, EventRow
from deferlab.engine.assets.consumers import Consumer
from deferlab.engine.schedules.partitioned import PartitionedAssetTimetable
from deferlab.engine.schedules.timetable import Partition, RunPlan, plain_utc
from deferlab.messages import Message
from deferlab.sdk.definitions.assets import BaseAsset
from deferlab.sdk.definitions.partition_mappers import IdentityMapper, RollupMapper, as_keys
from deferlab.sdk.states import DagRunType


@dataclass(eq=False)
class _PendingRun:
    key: str
    events: list[EventRow] = field(default_factory=list)
    keys_seen: defaultdict[AssetRow, set[str]] = field(default_factory=lambda: defaultdict(set))
    carried_date: datetime | None = None  # the partition date of the runs that sent its events


class PartitionConsumer(Consumer):
    """One DAG with a `PartitionedAssetTimetable`."""

    schedule: PartitionedAssetTimetable

    def __init__(self, *args: Any) -> None:
        super().__init__(*args)
        self._pending: dict[str, _PendingRun] = {}  # by key: those that later events may join
        self._changed: dict[_PendingRun, None] = {}  # since the scheduler's last loop

    def enqueue(self, event: EventRow) -> None:
        """Add the event to the pending run of each key that it maps to."""
        if not event.partition:
            self.ignored = Message("An event of {asset} had no partition key.", asset=event.row.asset.label)
            return
        mapper = self.schedule.mapper_of(event.row.asset)
        try:
            keys = as_keys(mapper.to_downstream(event.partition.key))
            most = mapper.max_downstream_keys or self._deployment.config.partition_mapper_max_downstream_keys
            if len(keys) > most:
                raise ValueError(f"{len(keys)} > max_downstream_keys={most}")
        except (TypeError, ValueError, OverflowError) as error:
            self.ignored = Message(
                "{mapper} dropped an event of {asset} with the key {key!r}: {reason}",
                mapper=type(mapper).__name__,
                asset=event.row.asset.label,
                key=event.partition.key,
                reason=error,
            )
            return
        self._queued[event.row] += 1
        if not self._changed:
            self._deployment.clock.call_at(math.ceil(self._deployment.clock.now), self._review)
        for key in sorted(keys):
            run = _PendingRun(key)
            if self.schedule.batch_asset_events:
                run = self._pending.setdefault(key, run)
            run.events.append(event)
            run.keys_seen[event.row].add(event.partition.key)
            if isinstance(mapper, IdentityMapper) and (date := event.partition.date):
                run.carried_date = date if run.carried_date in (None, date) else None
            self._changed[run] = None

    def _review(self) -> None:
        changed = self._changed
        self._changed = {}
        for run in changed:
            if self.schedule.asset_condition.is_met(partial(self._is_complete, run)):
                self._pending.pop(run.key, None)
                now = self._deployment.date_at(self._deployment.clock.now)
                partition = Partition(run.key, self._date_of(run))
                self._create_run(
                    RunPlan(DagRunType.ASSET_TRIGGERED, None, now, None, partition=partition), run.events
                )

    def _is_complete(self, run: _PendingRun, part: BaseAsset) -> bool:
        """Whether the run has the events that it needs of one part of the condition."""
        for row in run.keys_seen.keys() & self._catalog.rows_of(part):
            mapper = self.schedule.mapper_of(row.asset)
            if not isinstance(mapper, RollupMapper):
                return True
            with suppress(ValueError, OverflowError):  # Airflow logs this, and the run stays pending
                members = mapper.to_upstream(run.key)
                if len(members & run.keys_seen[row]) >= mapper.wait_policy.needed(len(members)):
                    return True
        return False

    def _date_of(self, run: _PendingRun) -> datetime | None:
        """The moment that the key stands for, if the mappers agree on one."""
        try:
            dates = {self.schedule.mapper_of(row.asset).to_partition_date(run.key) for row in run.keys_seen}
        except ValueError:
            return None
        found = [plain_utc(date) for date in dates if date]
        if not found:
            return run.carried_date
        return found[0] if len(found) == 1 else None

    def why_no_run(self) -> Message | None:
        """What became of the events that came, if some did."""
        if self._pending:
            return Message(
                "These partitions still wait for events: {keys}.", keys=", ".join(list(self._pending)[:5])
            )
        return self.ignored
