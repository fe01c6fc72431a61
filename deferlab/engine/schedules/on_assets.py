"""The schedules that wait for assets."""

from collections.abc import Collection
from typing import Any

from deferlab.messages import DeferlabError, Message
from deferlab.sdk.dag import DAG
from deferlab.sdk.definitions.assets import AssetAll, BaseAsset

Assets = BaseAsset | Collection[BaseAsset]


class AssetTriggeredTimetable:
    """A run when `assets` have had events: one for each event, or with `batch_asset_events` one for all."""

    timetable: Any = None  # the schedule in time that the DAG has as well
    partitioned = False

    def __init__(self, assets: Assets, *, batch_asset_events: bool | None = None) -> None:
        self.asset_condition = assets if isinstance(assets, BaseAsset) else AssetAll(*assets)
        needed = self.asset_condition.requires_batching
        if needed and batch_asset_events is False:
            raise ValueError(Message("A condition with & needs batch_asset_events=True."))
        self.batch_asset_events = needed or bool(batch_asset_events)


class AssetOrTimeSchedule(AssetTriggeredTimetable):
    """The runs of `timetable`, and those of `assets` as well."""

    def __init__(self, *, timetable: Any, assets: Assets, batch_asset_events: bool | None = None) -> None:
        super().__init__(assets, batch_asset_events=batch_asset_events)
        if isinstance(timetable, str | AssetTriggeredTimetable | None):
            raise TypeError(Message("timetable must be a timetable in time, such as a CronTriggerTimetable."))
        self.timetable = timetable


class AssetAndTimeSchedule(AssetOrTimeSchedule):
    """The runs of `timetable`, each held back until `assets` have had new events."""

    def __init__(self, *, timetable: Any, assets: Assets) -> None:
        super().__init__(timetable=timetable, assets=assets)


class DatasetOrTimeSchedule(AssetOrTimeSchedule):
    """Airflow 2's name for `AssetOrTimeSchedule`."""

    def __init__(self, *, timetable: Any, datasets: Assets) -> None:
        super().__init__(timetable=timetable, assets=datasets)


def asset_schedule_of(dag: DAG) -> AssetTriggeredTimetable | None:
    """The DAG's schedule, if it waits for assets.

    :raises DeferlabError: if it is a list that holds anything else.
    """
    given = dag.schedule
    if isinstance(given, AssetTriggeredTimetable):
        return given
    if not isinstance(given, BaseAsset | list | tuple | set | frozenset) or not given:
        return None
    try:
        return AssetTriggeredTimetable(given)
    except TypeError as error:
        message = Message(
            "{where}: the schedule {schedule!r} is not valid: {reason}",
            where=dag.defined_at or dag.dag_id,
            schedule=given,
            reason=error,
        )
        raise DeferlabError(message) from None
