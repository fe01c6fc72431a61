"""Give a run to the DAGs that are scheduled on assets, so that their tasks can be tried."""

from functools import partial

from deferlab.engine.schedules.on_assets import asset_schedule_of
from deferlab.machine.usercode import Failure
from deferlab.sdk.definitions.assets import Asset, BaseAsset
from deferlab.sdk.operator import BaseOperator
from deferlab.world.deployment import WorldDeployment


class AssumedEvents:
    """Sends one event, with no `extra`, of each awaited asset that no task of another DAG produces.

    These stand in for the watchers' events too, so the watchers are not run.
    """

    def install(self, deployment: WorldDeployment) -> None:
        """Put the events at the start."""
        assets = deployment.assets
        for row in assets.watchers.rows.values():
            row.retire()
        wanted = {
            part: None
            for dag_id, consumer in assets.consumers.items()
            for part in consumer.parts
            if not assets.producers_of(part) - {dag_id}
        }
        for part in wanted:
            deployment.clock.call_at(0, partial(_send, deployment, part))


def _send(deployment: WorldDeployment, part: BaseAsset) -> None:
    assets = deployment.assets
    if target := (assets.catalog.add(part), []) if isinstance(part, Asset) else assets.target(part.label):
        assets.send(target[0], {}, aliases=target[1])


def may_come_from_missing_events(task: BaseOperator, failure: Failure) -> bool:
    """Whether the task may only have missed an asset event, or a key in its `extra`, that a real run has."""
    is_failed_lookup = failure.name == "KeyError" or (
        failure.name == "UndefinedError" and not failure.message.endswith("is undefined")
    )
    return is_failed_lookup and bool(task.inlets or asset_schedule_of(task.dag))
