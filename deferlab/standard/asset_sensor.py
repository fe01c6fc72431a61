"""A sensor for asset events, and the bounds in time that it takes."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any, ClassVar

from deferlab.engine.execution.task_log import running_ti
from deferlab.machine.isolation.plaindata import Shared
from deferlab.messages import Message
from deferlab.sdk.definitions.assets import BaseAsset
from deferlab.sdk.runtime import Context
from deferlab.sdk.sensor import BaseSensorOperator, PokeReturnValue
from deferlab.standard.stand_ins import note_stand_in
from deferlab.world.deployment import current_deployment


@dataclass(frozen=True, kw_only=True)
class _TimeBound(Shared):
    """One of the run's dates, plus `offset`. It is looked up when the task's templates are rendered."""

    _attribute: ClassVar[str]
    offset: timedelta = timedelta()

    def resolve(self, context: Context) -> datetime:
        date: datetime | None = getattr(context["dag_run"], self._attribute)
        if date is None:
            raise ValueError(Message("This run has no {name}.", name=self._attribute))
        return date + self.offset


class RunStart(_TimeBound):
    """When the run began."""

    _attribute = "start_date"


class RunAfter(_TimeBound):
    """When the run fell due."""

    _attribute = "run_after"


class LogicalDate(_TimeBound):
    """The run's logical date."""

    _attribute = "logical_date"


class DataIntervalStart(_TimeBound):
    """The start of the run's data interval."""

    _attribute = "data_interval_start"


class DataIntervalEnd(_TimeBound):
    """The end of the run's data interval."""

    _attribute = "data_interval_end"


class AssetEventSensor(BaseSensorOperator):
    """Wait until `asset` has had `expected_count` events that pass the filters, and return them.

    If a world says how long it `takes`, it is a stand-in that only takes that time.
    """

    template_fields: Sequence[str] = (
        "partition_key",
        "partition_key_regexp_pattern",
        "extra",
        "after",
        "before",
    )

    def __init__(
        self,
        *,
        asset: BaseAsset,
        after: Any = None,
        before: Any = None,
        ascending: bool = True,
        limit: int | None = None,
        partition_key: str | None = None,
        partition_key_regexp_pattern: str | None = None,
        extra: dict[str, str] | None = None,
        expected_count: int = 1,
        count_policy: str = "minimum",
        process_result: Callable[[list[Any]], list[Any]] | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.asset = asset
        self.after = after
        self.before = before
        self.ascending = ascending
        self.limit = limit
        self.partition_key = partition_key
        self.partition_key_regexp_pattern = partition_key_regexp_pattern
        self.extra = extra
        self.expected_count = expected_count
        self.count_policy = count_policy
        self.process_result = process_result
        if asset not in self.inlets:
            self.inlets = [*self.inlets, asset]
        if not extra and all(
            each is None for each in (after, before, partition_key, partition_key_regexp_pattern)
        ):
            raise ValueError(Message("AssetEventSensor needs a filter, such as after=RunStart()."))
        # To see that the count is exact, it must be able to find one more.
        least = 1 if process_result else max(1, expected_count + (count_policy == "exact"))
        for name, is_valid, reason in (
            ("expected_count", expected_count >= 0, ">= 0"),
            ("count_policy", count_policy in ("minimum", "exact"), "minimum, exact"),
            ("limit", limit is None or limit >= least, f">= {least}"),
        ):
            if not is_valid:
                value = getattr(self, name)
                raise ValueError(
                    Message("{name}={value!r} is not valid: {reason}.", name=name, value=value, reason=reason)
                )

    def poke(self, context: Context) -> bool | PokeReturnValue:
        """Whether enough events have come."""
        services = current_deployment().services
        if (seconds := services.duration_of(self, math.inf)) < math.inf:
            note_stand_in(self, seconds)
            return services.has_waited(self, seconds)
        ti = running_ti()
        ti.deployment.assets.sensed[ti.task] = self.asset
        past = context["inlet_events"][self.asset].ascending(self.ascending)
        for name in ("after", "before", "limit", "partition_key", "partition_key_regexp_pattern"):
            if getattr(self, name) is not None:
                getattr(past, name)(getattr(self, name))
        for key, value in (self.extra or {}).items():
            past.extra(key, value)
        found = self.process_result(list(past)) if self.process_result else list(past)
        self.log.info("Found %d matching events of %s", len(found), self.asset.label)
        if len(found) < self.expected_count or (
            self.count_policy == "exact" and len(found) > self.expected_count
        ):
            return False
        plain = [each.model_dump(mode="json") if hasattr(each, "model_dump") else each for each in found]
        return PokeReturnValue(True, plain)
