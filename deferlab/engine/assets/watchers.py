"""Asset watchers: triggers that belong to an asset, and not to a task.

A watcher's trigger takes one place in a triggerer's capacity for good. Each event that it yields is an event
of the asset, and whenever it returns or raises, the triggerer starts it again.
"""

import asyncio
import math
from functools import partial
from typing import TYPE_CHECKING

from deferlab import events
from deferlab.durations import format_duration
from deferlab.engine import settings
from deferlab.engine.assets.accessors import AssetStores
from deferlab.engine.assets.catalog import AssetRow
from deferlab.engine.execution import serialization
from deferlab.engine.execution.task_log import FREE_PER_STEP, LINE_OVERHEAD, describe, note_applies
from deferlab.engine.transitions import TRIGGERER
from deferlab.engine.triggerer import RunningTrigger, Triggerer, TriggerRow
from deferlab.events import Deferral, Kind, Stall, Value, Watching
from deferlab.machine.limits import Overrun
from deferlab.machine.owner import Note
from deferlab.machine.usercode import Failure, without_addresses
from deferlab.messages import Message
from deferlab.sdk.dag import DAG
from deferlab.sdk.definitions.assets import AssetWatcher
from deferlab.sdk.runtime import TaskOwner
from deferlab.sdk.trigger import BaseTrigger, TriggerEvent

if TYPE_CHECKING:
    from deferlab.engine.deployment import Deployment

# A watcher never ends, so a simulation with no `until` has to stop it. Once nothing else is left to happen,
# it gets a day, or so many more waits or results, whichever comes first.
_LAST_SECONDS = 86_400
_LAST_WAITS = 1000
_LAST_RESULTS = 10
_SECONDS_BETWEEN_LOOKS = 300


class WatcherLog(TaskOwner):
    """The owner of a watcher's code. Its events and notes belong to no task."""

    isolated = True
    was_refused = False

    def __init__(self, deployment: "Deployment", watcher: AssetWatcher) -> None:
        self.deployment = deployment
        self.installation = deployment.installation
        self.name = watcher.name
        self.location = watcher.defined_at
        self._size = 0
        self._codes: set[str] = set()

    def record(self, kind: Kind[Value], value: Value) -> None:
        """Add an event. The life of the trigger has a kind of its own, which names the watcher."""
        if kind == events.TRIGGER:
            assert isinstance(value, tuple)
            self.deployment.record(events.WATCHER, TRIGGERER, Watching(self.name, *value))
        elif isinstance(value, Stall):
            stall: Stall = value
            self.deployment.record(events.BLOCKED, TRIGGERER, stall._replace(watcher=self.name))
        else:
            self.deployment.record(kind, TRIGGERER, value)

    def log(self, level: str, text: str) -> None:
        """Write one entry, within the same limit as a task's."""
        clock = self.deployment.clock
        self._size += len(text) + LINE_OVERHEAD
        if self._size <= clock.limits.task_output + FREE_PER_STEP * self.steps:
            self.record(events.LOG, (level, without_addresses(text)))
        else:
            clock.stop(Overrun("task_output", self))
            if clock.process:
                clock.process.park()

    def report(self, headline: str, error: BaseException) -> Failure:
        """Record an error. It fails no task, so a note has to show it."""
        failure = describe(error)
        self.record(events.ERROR, failure)
        message = Message(
            "The trigger of the watcher {watcher} failed, and Airflow starts it again: {error}",
            watcher=self.name,
            error=f"{failure.name}: {failure.message}",
        )
        if not self.was_refused:
            self.add_note(Note("warning", "watcher-failed", message))
        return failure

    def refuse(self, error: BaseException) -> None:
        """Its code did something forbidden, so what it yields from now on does not count."""
        self.was_refused = True
        self.add_note(Note("warning", "refused", error.args[0]))

    def add_note(self, note: Note) -> None:
        """Keep the first note with each code."""
        if note.code not in self._codes and note_applies(note, self.deployment.release):
            self._codes.add(note.code)
            self.deployment.notes.append(note._replace(location=note.location or self.location))


class WatcherRow(TriggerRow):
    """A row of the trigger table that has assets in place of a task."""

    priority = -math.inf  # tasks' triggers are claimed first
    is_retired = False
    last_results = 0  # since nothing else was left to happen

    def __init__(self, deployment: "Deployment", watcher: AssetWatcher, deferral: Deferral, dag: DAG) -> None:
        self.deployment = deployment
        self.deferral = deferral
        self.dag = dag
        self.log: WatcherLog = WatcherLog(deployment, watcher)
        self.assets: dict[AssetRow, None] = {}  # a set that keeps its order

    def is_wanted(self) -> bool:
        """Whether it is still to be run."""
        return not self.is_retired

    def attempt(self, triggerer: Triggerer) -> RunningTrigger:
        """What a triggerer runs for it."""
        return _RunningWatcher(self, triggerer)

    def retire(self) -> None:
        """Stop watching."""
        self.is_retired = True
        if self.running:
            self.running.cancel(on_kill=False)


class _RunningWatcher(RunningTrigger):
    row: WatcherRow

    async def run(self) -> None:
        clock = self.row.deployment.clock
        while not self.cancelled and not clock.closing:
            await super().run()
            self.task = asyncio.current_task()
            if not self.cancelled and not clock.closing:
                await asyncio.sleep(settings.TRIGGERER_LOOP)

    def _build(self) -> BaseTrigger:
        row = self.row
        return row.deployment.fresh_objects.new_watcher(row, row.dag, self.triggerer.process.memory)

    def _attach(self, trigger: BaseTrigger) -> None:
        row = self.row
        stores = AssetStores(row.deployment.assets.catalog, list(row.assets))
        vars(trigger).update(trigger_id=row.number, timeout_after=None, asset_state_store=stores)

    def _deliver(self, event: TriggerEvent | None) -> None:
        deployment = self.row.deployment
        submit = partial(deployment.assets.watchers.submit, self.row, event)
        deployment.clock.call_later(settings.TRIGGERER_LOOP, submit)

    def _start_again(self) -> None:
        """`run` does that for a watcher, however it ended."""

    def _leave(self) -> None:
        """It keeps its place on the triggerer, to be started again."""


class Watchers:
    """The rows of all watchers. Those whose triggers have the same class and arguments share one."""

    def __init__(self, deployment: "Deployment") -> None:
        self._deployment = deployment
        self._clock = deployment.clock
        self.rows: dict[str, WatcherRow] = {}
        self._quiet_since = 0.0
        self._steps_then: dict[WatcherRow, int] = {}
        self._tis_then = 0

    def add(self, watcher: AssetWatcher, asset: AssetRow, dag: DAG) -> None:
        """Have `watcher` send its events to `asset`. `dag` is the one whose file defines it."""
        classpath, kwargs = watcher.serialized
        deferral = Deferral(classpath, serialization.store_loosely(kwargs), "")
        if not self.rows:
            self._clock.call_at(0, self._start)
        row = self.rows.setdefault(repr(deferral), WatcherRow(self._deployment, watcher, deferral, dag))
        row.assets[asset] = None

    def _start(self) -> None:
        self._deployment.trigger_table.add_standing(self.rows.values())
        if self._deployment.settings.until is None:
            self._stop_if_quiet()

    def submit(self, row: WatcherRow, event: TriggerEvent | None) -> None:
        """Turn a trigger's event into one of each of its assets. None stands for a trigger that failed."""
        if row.log.was_refused:
            row.retire()
        if row.is_retired:
            return
        deployment = self._deployment
        for asset in row.assets if event else ():
            extra = {"from_trigger": True, "payload": serialization.as_json(event and event.payload)}
            deployment.assets.send(asset, extra, sender=row.log.name)
        if deployment.settings.until is None and not self._is_more_to_come(counting_consumers=False):
            row.last_results += 1
            if row.last_results == _LAST_RESULTS:
                message = Message(
                    "The watcher {watcher} was stopped at {time}, after {count} results. In Airflow it goes"
                    " on without end. To see more, give until.",
                    watcher=row.log.name,
                    time=format_duration(self._clock.now),
                    count=_LAST_RESULTS,
                )
                row.log.add_note(Note("warning", "endless-watcher", message))
                row.retire()

    def _is_more_to_come(self, *, counting_consumers: bool) -> bool:
        """Whether the world's script has not ended, or a run is planned or unfinished."""
        deployment = self._deployment
        # An event reaches the database a loop after the trigger has seen its cause.
        if max(deployment.scripted_times, default=-math.inf) + 2 * settings.TRIGGERER_LOOP >= self._clock.now:
            return True
        gates = deployment.assets.gates
        return any(
            (series.planning and not (dag_id in gates and gates[dag_id].held))
            or (
                deployment.run_queue.unfinished(dag_id)
                and (counting_consumers or dag_id not in deployment.assets.consumers)
            )
            for dag_id, series in deployment.planner.series.items()
        )

    def _stop_if_quiet(self) -> None:
        rows = [row for row in self.rows.values() if not row.is_retired]
        size = len(self._deployment.tis)
        if not self._steps_then or size > self._tis_then or self._is_more_to_come(counting_consumers=True):
            self._quiet_since = self._clock.now
            self._steps_then = {row: row.log.steps for row in rows}
            self._tis_then = size
        elif self._clock.now >= self._quiet_since + _LAST_SECONDS or all(
            row.log.steps >= self._steps_then[row] + _LAST_WAITS for row in rows
        ):
            for row in rows:
                row.retire()
            return
        if rows:
            self._clock.call_later(_SECONDS_BETWEEN_LOOKS, self._stop_if_quiet)
