"""The schedule whose runs each deal with one partition of its assets."""

from collections.abc import Mapping

from deferlab.engine.schedules.on_assets import Assets, AssetTriggeredTimetable
from deferlab.messages import Message
from deferlab.sdk.definitions.assets import Asset, AssetNameRef, BaseAsset
from deferlab.sdk.definitions.partition_mappers import IdentityMapper, PartitionMapper, RollupMapper


class PartitionedAssetTimetable(AssetTriggeredTimetable):
    """A run for each key to which the mappers take enough events to meet the condition."""

    partitioned = True

    def __init__(
        self,
        assets: Assets,
        partition_mapper_config: Mapping[BaseAsset, PartitionMapper] | None = None,
        default_partition_mapper: PartitionMapper | None = None,
        *,
        batch_asset_events: bool | None = None,
    ) -> None:
        super().__init__(assets, batch_asset_events=batch_asset_events)
        self.partition_mapper_config = dict(partition_mapper_config or {})
        self.default_partition_mapper = default_partition_mapper or IdentityMapper()
        mappers = (self.default_partition_mapper, *self.partition_mapper_config.values())
        if any(isinstance(mapper, RollupMapper) for mapper in mappers):
            if batch_asset_events is False:
                raise ValueError(Message("A RollupMapper needs batch_asset_events=True."))
            self.batch_asset_events = True
        # Airflow looks a mapper up by the asset's name, so one under ``Asset.ref(uri=...)`` is never used.
        self._by_name = {
            part.name: mapper
            for given, mapper in self.partition_mapper_config.items()
            for part in given.parts()
            if isinstance(part, Asset | AssetNameRef)
        }

    def mapper_of(self, asset: Asset) -> PartitionMapper:
        """The mapper for that asset's events."""
        return self._by_name.get(asset.name, self.default_partition_mapper)


def partitioned_at_runtime() -> None:
    """``PartitionedAtRuntime()``. It is no schedule: tasks name their keys with `add_partitions`."""
