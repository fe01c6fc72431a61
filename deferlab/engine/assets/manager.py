"""Record each asset event, and queue it for the DAGs that wait for it.

An event comes from a task that succeeds on a worker, from a watcher, or from outside through Airflow's API.
A task that is marked as a success, or that a trigger's event ends, sends none.
"""

import json
import shlex
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from datetime import datetime
from typing import TYPE_CHECKING, Any

from deferlab import events
from deferlab.engine.assets import accessors
from deferlab.engine.assets.catalog import AssetRow, Catalog, EventRow, assets_among, references_to
from deferlab.engine.assets.consumers import Consumer
from deferlab.engine.assets.gates import Gate
from deferlab.engine.assets.watchers import Watchers
from deferlab.engine.execution import serialization
from deferlab.engine.schedules.on_assets import AssetAndTimeSchedule, asset_schedule_of
from deferlab.engine.schedules.timetable import Partition
from deferlab.engine.task_instance import TaskInstance
from deferlab.engine.transitions import TRIGGERER, WORKER
from deferlab.events import AssetUpdate
from deferlab.machine import notes
from deferlab.machine.owner import Note
from deferlab.messages import DeferlabError, Message
from deferlab.sdk.dag import DAG
from deferlab.sdk.definitions.assets import Asset, AssetAlias, AssetNameRef, AssetRef, AssetUriRef, BaseAsset
from deferlab.sdk.definitions.timezone import coerce_datetime
from deferlab.sdk.exceptions import AirflowInactiveAssetInInletOrOutletException
from deferlab.sdk.operator import BaseOperator
from deferlab.sdk.releases import Release
from deferlab.sdk.runtime import Context
from deferlab.sdk.states import SUCCESS

if TYPE_CHECKING:
    from deferlab.engine.deployment import Deployment

NO_EVENT_CODES = ("no-asset-producer", "no-asset-event")  # of the notes that `AssetManager.notes` gives


class AssetManager:
    """The assets of one deployment.

    :raises DeferlabError: if an asset has a watcher, and the release has none.
    """

    def __init__(self, deployment: "Deployment") -> None:
        self._deployment = deployment
        self._release = deployment.release
        self._event_count = 0
        self.catalog = Catalog(deployment.release)
        self.watchers = Watchers(deployment)
        self.consumers: dict[str, Consumer] = {}  # by DAG id
        self.gates: dict[str, Gate] = {}  # those of them that wait for a time as well
        self.sensed: dict[BaseOperator, BaseAsset] = {}  # what each AssetEventSensor has poked for
        self._waiting_for: defaultdict[AssetRow | BaseAsset, list[Consumer]] = defaultdict(list)
        self._named: set[BaseAsset] = set()  # everything that a DAG mentions
        self._producers: defaultdict[AssetRow | BaseAsset, set[str]] = defaultdict(set)  # DAG ids
        outlets = []
        watched = []
        for dag in deployment.dags.values():
            mentioned = []
            if consumer := self._consumer_for(dag):
                self.consumers[dag.dag_id] = consumer
                mentioned += consumer.parts
                for part in consumer.parts:
                    self._waiting_for[self.catalog.add(part) if isinstance(part, Asset) else part].append(
                        consumer
                    )
            for task in dag.tasks:
                if task.inlets or task.outlets:
                    mentioned += assets_among([*task.outlets, *task.inlets])
                    outlets += [(each, dag.dag_id) for each in assets_among(task.outlets)]
            self._named.update(mentioned)
            for each in mentioned:
                if isinstance(each, Asset):
                    row = self.catalog.add(each)
                    watched += [(watcher, row, dag) for watcher in each.watchers]
                elif isinstance(each, AssetAlias):
                    self.catalog.alias_rows.setdefault(each.name, {})
        for each, dag_id in outlets:
            self._producers[self.catalog.find(each) or each].add(dag_id)
        for watcher, row, dag in watched:
            if self._release.assets_are_datasets:
                where = watcher.defined_at
                raise DeferlabError(
                    Message("{where}: Airflow 2.11 has no {name}.", where=where, name="AssetWatcher")
                )
            if row in self._waiting_for and self.catalog.is_active(row):  # or else Airflow does not run it
                self.watchers.add(watcher, row, dag)

    def _consumer_for(self, dag: DAG) -> Consumer | None:
        schedule = asset_schedule_of(dag)
        if not schedule:
            return None
        given = (self._deployment, self.catalog, dag, schedule)
        if isinstance(schedule, AssetAndTimeSchedule):
            return self.gates.setdefault(dag.dag_id, Gate(*given))
        if schedule.partitioned:
            from deferlab.engine.assets.partitions import PartitionConsumer  # few DAGs need the mappers

            return PartitionConsumer(*given)
        return Consumer(*given)

    def send(
        self,
        row: AssetRow,
        extra: dict[str, Any],
        *,
        source: TaskInstance | None = None,
        sender: str | None = None,
        aliases: Sequence[str] = (),
        partition_key: str | None = None,
    ) -> None:
        """Add an event, from the task `source`, the watcher called `sender`, or else the world.

        Without a `partition_key` of its own, it has the partition of the source's run.
        """
        deployment = self._deployment
        catalog = self.catalog
        now = deployment.clock.now
        self._event_count += 1
        producer = f"{source.run.dag_id}.{source.name}" if source else None
        partition = source.run.partition if source else None
        if partition_key and not (partition and partition.key == partition_key):
            partition = Partition(partition_key)
        update = AssetUpdate(row.asset.name, now, extra, producer, sender, partition and partition.key)
        date = deployment.date_at(now)
        event = EventRow(self._event_count, row, date, source, tuple(aliases), update, partition)
        deployment.record(events.ASSET, WORKER if source else TRIGGERER if sender else "world", update)
        row.events.append(event)
        for name in aliases:
            catalog.alias_events[name].append(event)
            if row not in catalog.alias_rows[name] and self._release.alias_schedule_follows_its_assets:
                self._waiting_for[row] += self._waiting_for.get(AssetAlias(name), ())
            catalog.alias_rows[name][row] = None
        keys: list[AssetRow | BaseAsset] = [row, *references_to(row.asset), *map(AssetAlias, aliases)]
        for consumer in dict.fromkeys(each for key in keys for each in self._waiting_for.get(key, ())):
            consumer.enqueue(event)

    def target(self, name: str) -> tuple[AssetRow, list[str]] | None:
        """For an event from outside: the asset with that name or URI, and any alias to send it through.

        An asset that the DAGs only refer to is taken to be defined elsewhere. None if no DAG mentions it.
        """
        written = Asset(name)
        references = (AssetNameRef(name), AssetUriRef(name), AssetUriRef(written.uri))
        aliases = [name] if AssetAlias(name) in self._named else []
        if row := next(filter(None, map(self.catalog.find, references)), None):
            return row, aliases
        return (
            (self.catalog.add(written), aliases) if aliases or self._named.intersection(references) else None
        )

    def producers_of(self, part: BaseAsset) -> set[str]:
        """The ids of the DAGs that have it as an outlet."""
        return self._producers.get(self.catalog.find(part) or part, set())

    def review(self, dag_id: str) -> None:
        """A run of that DAG has ended, which may leave room for one whose events are queued."""
        if consumer := self.consumers.get(dag_id):
            consumer.review_soon()

    # What concerns one execution of a task.

    def add_to_context(self, context: Context, ti: TaskInstance, task: BaseOperator) -> None:
        """Give the context its keys about assets."""
        catalog = self.catalog
        context["inlets"] = task.inlets
        context["outlets"] = task.outlets
        context["inlet_events"] = accessors.InletEvents(catalog, task.inlets)
        context["outlet_events"] = accessors.OutletEvents(catalog)
        if self._release.assets_are_datasets:
            context["triggering_dataset_events"] = accessors.events_by_uri(ti.run.asset_events)
            return
        context["triggering_asset_events"] = accessors.TriggeringEvents(catalog, ti.run.asset_events)
        key, date = ti.run.partition or (None, None)
        context["partition_key"] = key
        context["partition_date"] = date and coerce_datetime(date)
        if (task.inlets or task.outlets) and assets_among([*task.inlets, *task.outlets]):
            outlets = [each for each in task.outlets if not isinstance(each, AssetAlias)]
            rows = [row for each in assets_among([*task.inlets, *outlets]) for row in catalog.rows_of(each)]
            context["asset_state_store"] = accessors.AssetStores(catalog, rows)

    def check(self, task: BaseOperator) -> None:
        """Raise what Airflow raises before it runs a task whose assets are unknown or in conflict."""
        for inlet in task.inlets:
            if isinstance(inlet, AssetRef):
                self.catalog.require(inlet)
        for each in (*task.inlets, *task.outlets):
            if (
                isinstance(each, Asset)
                and (row := self.catalog.find(each))
                and not self.catalog.is_active(row)
            ):
                message = Message(
                    "Another asset has the name or the URI of {asset!r}. Airflow uses only the one that it"
                    " meets first.",
                    asset=each,
                )
                notes.note("assumed", "asset-conflict", message)
                raise AirflowInactiveAssetInInletOrOutletException(message)

    def success_with_events(
        self, ti: TaskInstance, task: BaseOperator, context: Context
    ) -> Callable[[], None]:
        """A function that makes the task a success, and sends the events of its outlets.

        :raises TypeError: if an `extra` cannot be stored.
        """
        said = context["outlet_events"]
        outlets = dict.fromkeys(assets_among(task.outlets))
        direct = [
            (row, _as_text(said[each].extra, self._release), key)
            for each in outlets
            if (row := self.catalog.find(each))
            for key in sorted(said[each].partition_keys) or [""]
        ]
        # The same asset with the same extra is one event, through however many aliases it was added.
        through: dict[tuple[Asset, str], dict[str, None]] = {}
        for alias in (each for each in outlets if isinstance(each, AssetAlias)):
            for asset, extra in said[alias].added:
                through.setdefault((asset, _as_text(extra, self._release, sort_keys=True)), {})[
                    alias.name
                ] = None

        def succeed() -> None:
            ti.move(SUCCESS, WORKER)
            for row, text, key in direct:
                self.send(row, json.loads(text), source=ti, partition_key=key)
            for (asset, text), names in through.items():
                self.send(self.catalog.add(asset), json.loads(text), source=ti, aliases=list(names))

        return succeed

    def notes(self) -> Iterator[Note]:
        """When the simulation has ended: why a DAG got no run from its assets, or a sensor saw no event."""
        catalog = self.catalog
        watched = {asset for row in self.watchers.rows.values() for asset in row.assets}
        waiting = []
        for dag_id, each in self.consumers.items():
            if each.run_count:
                continue
            missing = [part for part in each.parts if not each.has_event(part)]
            if reason := each.why_no_run():
                message = Message("The asset events gave {dag} no run. {reason}", dag=dag_id, reason=reason)
                yield Note("warning", "no-asset-event", message, each.dag.defined_at)
                missing = [part for part in missing if not any(row.events for row in catalog.rows_of(part))]
            waiting.append((dag_id, each.dag.defined_at, missing))
        waiting += [
            (task.task_id, task.defined_at, [asset])
            for task, asset in self.sensed.items()
            if not any(row.events for row in catalog.rows_of(asset))
        ]
        for name, location, missing in waiting:
            unwatched = [part for part in missing if catalog.find(part) not in watched]
            if orphans := [part for part in unwatched if not self.producers_of(part)]:
                yield Note("warning", "no-asset-producer", _no_producer(name, orphans), location)
            elif missing:
                message = Message(
                    "{name} waits for {assets}, for which no event came in the simulated time.",
                    name=name,
                    assets=", ".join(part.label for part in missing),
                )
                yield Note("warning", "no-asset-event", message, location)


def _no_producer(name: str, assets: list[BaseAsset]) -> Message:
    return Message(
        "{name} waits for {assets}, which nothing given here produces. Give the producer's DAG too, or send"
        ' an event: World().asset_event({asset!r}, at="1h"), or --asset-event {option}.',
        name=name,
        assets=", ".join(each.label for each in assets),
        asset=assets[0].label,
        option=shlex.quote(f"{assets[0].label}=1h"),
    )


def _as_text(extra: Any, release: Release, *, sort_keys: bool = False) -> str:
    """An event's `extra` as the database keeps it. Raises TypeError if it cannot be sent there."""
    given = dict(extra or {})
    if release.tasks_use_database:
        return json.dumps(given, sort_keys=sort_keys)
    return json.dumps(serialization.send_payload(given, release), sort_keys=sort_keys, default=_iso)


def _iso(moment: datetime) -> str:
    return moment.isoformat().replace("+00:00", "Z")
