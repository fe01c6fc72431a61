"""Asset watchers that block the triggerer, fail, or fire again and again for one cause."""

from dataclasses import replace

from deferlab import events
from deferlab.analysis.checker.bounded import STEPS
from deferlab.analysis.checker.findings import Results, Rule, Unexercised
from deferlab.analysis.checker.project import Project
from deferlab.analysis.checker.rules.blocking_calls import BLOCKED_LINE, BLOCKING_CALL
from deferlab.analysis.variants import only
from deferlab.looks import LOOK, DiskWatch
from deferlab.messages import Message
from deferlab.run import Run
from deferlab.sdk.definitions.assets import Asset, AssetWatcher
from deferlab.world.world import World

ENDLESS_WATCHER = Rule(
    "endless-watcher",
    "triggers",
    Message("A watcher's trigger is started again whenever it ends, so runs come without end."),
    Message("Use up what the trigger finds: delete the file, or note it in asset_state_store."),
)

_TOO_MANY = 5  # events for one arrival


def check(project: Project) -> Results:
    """Run each of the user's watchers by itself: with no files, and then with those that it sought."""
    for watcher in project.watchers:
        quiet = _trial(project, watcher, World())
        world = World()
        looks = LOOK.among(quiet.events)
        calls = quiet.calls(action="exists")
        for path in dict.fromkeys(e.value.path for e in looks if not (e.value.found or e.value.is_pattern)):
            world.file_arrives(path, at=0)
        for service, path in dict.fromkeys((e.value.service, e.value.detail) for e in calls):
            world.file_arrives(path, at=0, on=service)
        ready = _trial(project, watcher, world) if world.arrivals else quiet
        for run in (quiet, ready):
            for stall in events.BLOCKED.among(run.events):
                if stall.value.seconds and stall.value.location:
                    yield BLOCKING_CALL.error(stall.value.location, BLOCKED_LINE)
            yield from (Unexercised(n.message) for n in run.notes if n.code in ("watcher-failed", "refused"))
        if _event_count(ready) >= _TOO_MANY and not _event_count(quiet):
            problem = Message(
                "The watcher {watcher} fires again and again for one file.", watcher=watcher.name
            )
            yield ENDLESS_WATCHER.warning(watcher.defined_at, problem)


def _event_count(run: Run) -> int:
    return sum(event.value.phase == "event" for event in events.WATCHER.among(run.events))


def _trial(project: Project, watcher: AssetWatcher, world: World) -> Run:
    dag = only(project.watchers[watcher], [])
    dag.schedule = [Asset("watched", watchers=[watcher])]
    settings = replace(project.settings, until=None, triggerers=1)
    return project.simulator.simulate([dag], settings, world, STEPS, DiskWatch(repeats=False))[0]
