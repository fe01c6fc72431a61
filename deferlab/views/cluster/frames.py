"""Where every task is at each moment of a run, and a caption for that moment."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import groupby
from operator import itemgetter
from typing import NamedTuple

from deferlab import events
from deferlab.durations import format_duration
from deferlab.engine.slots import Limit
from deferlab.locales import _
from deferlab.results.record import TaskRun
from deferlab.run import Run
from deferlab.sdk.states import DEFERRED, FINISHED, RUNNING, TaskInstanceState
from deferlab.views.svg.markup import shorten, shorten_apart
from deferlab.views.svg.occupancy import is_held_back, limit_name, outages

MOST_LOOPS = 4  # further triggerers share the last box
_MOVES_A_TASK = frozenset({events.STATE, events.TRIGGER})
# A place is a box of the drawing. Each triggerer's loop is one too: see `loop_place`.
_PLACE_OF: dict[str, str] = {
    "none": "upstream",
    "scheduled": "ready",
    "queued": "queue",
    "running": "slots",
    "restarting": "slots",
    "deferred": "unclaimed",
    **dict.fromkeys(("up_for_reschedule", "up_for_retry", "awaiting_input"), "later"),
    **dict.fromkeys(map(str, FINISHED), "finished"),
}


class Move(NamedTuple):
    """A task enters a place. `held_back` if a full limit keeps it waiting there."""

    at: float
    task: int
    place: str
    state: TaskInstanceState
    held_back: bool = False


class Caption(NamedTuple):
    """The two lines above the drawing. `tone` picks their colour."""

    tone: str  # "fault", "jam", "free" or "plain"
    headline: str
    detail: str


class Frame(NamedTuple):
    """The cluster from `at` until the next frame."""

    at: float
    counts: dict[str, int]  # by place
    loops: dict[str, tuple[str, int | None]]  # those with a fault: "down", or "blocked" and by which task
    caption: Caption


def loop_place(number: int) -> str:
    """The name of the place in which the triggerer with that number runs its triggers."""
    return f"loop{min(number, MOST_LOOPS - 1)}"


def _all_moves(run: Run) -> list[Move]:
    return sorted((move for task in run.tasks for move in _moves_of(task)), key=itemgetter(0))


def _moves_of(task: TaskRun) -> Iterator[Move]:
    spans = iter(task.spans)
    state = None
    triggerer = None
    for event in task.events:
        if event.kind not in _MOVES_A_TASK:
            continue
        if events.STATE.matches(event):
            state = event.value
            triggerer = None
            yield Move(event.at, task.index, _PLACE_OF[state], state, is_held_back(next(spans)))
        elif events.TRIGGER.matches(event) and state is DEFERRED:
            phase, number = event.value
            if phase == "start":
                triggerer = number
                yield Move(event.at, task.index, loop_place(number), DEFERRED)
            elif phase in ("lost", "cancel") and number == triggerer:
                yield Move(event.at, task.index, "unclaimed", DEFERRED)


class _Fault(NamedTuple):
    at: float
    triggerer: int
    kind: str  # "down" or "blocked"
    until: float
    task: int | None = None
    watcher: str | None = None  # the culprit, if that is no task


def _faults_in(run: Run) -> list[_Fault]:
    down = [_Fault(start, number, "down", end) for number, start, end in outages(run)]
    stalls = [
        _Fault(e.at, e.value.triggerer, "blocked", e.at + e.value.seconds, e.task, e.value.watcher)
        for e in events.BLOCKED.among(run.events)
    ]
    # An outage that reaches the end of the run must still show in the last frame. A kill ends a stall.
    found = [one._replace(until=math.inf) if one.until >= run.duration else one for one in down]
    for stall in stalls:
        kills = [one.at for one in down if one.triggerer == stall.triggerer and one.at >= stall.at]
        found.append(stall._replace(until=min([stall.until, *kills])))
    return found


class Replay:
    """A run as `moves` and `frames`. Captions prefer to name the `featured` tasks."""

    def __init__(self, run: Run, names: Sequence[str], featured: set[int]) -> None:
        self._run = run
        self._names = names
        self._labels = shorten_apart(names, 150)
        self._featured = featured
        self.moves = _all_moves(run)
        self._now: dict[int, Move] = {}
        self._counts: Counter[str] = Counter()
        self._held: dict[bool, dict[int, None]] = {True: {}, False: {}}  # by whether they are featured
        # Limits are slow to hash, so each gets a number.
        limit_numbers: dict[Limit, int] = {}
        numbered = {
            claims: [
                (limit_numbers.setdefault(limit, len(limit_numbers)), limit, weight)
                for limit, weight in claims
            ]
            for claims in {task.claims for task in run.tasks}
        }
        self._claims = [numbered[task.claims] for task in run.tasks]
        self._used = [0] * len(limit_numbers)
        self._idle_sensors = 0
        self.frames = list(self._frames())

    def _frames(self) -> Iterator[Frame]:
        faults = _faults_in(self._run)
        steps: list[tuple[float, Move | _Fault | None]] = [(0.0, None)]
        steps += [(move.at, move) for move in self.moves]
        steps += [(fault.at, fault) for fault in faults]
        steps += [(fault.until, None) for fault in faults if fault.until <= self._run.duration]
        steps.sort(key=itemgetter(0))
        active: list[_Fault] = []
        for at, together in groupby(steps, itemgetter(0)):
            for _at, step in together:
                if isinstance(step, Move):
                    self._apply(step)
                elif step:
                    active.append(step)
            active = [fault for fault in active if fault.until > at]
            loops = {loop_place(one.triggerer): (one.kind, one.task) for one in active}
            yield Frame(at, dict(self._counts), loops, self._caption(active))

    def _apply(self, move: Move) -> None:
        index = move.task
        held = self._held[index in self._featured]
        for one, sign in ((self._now.get(index), -1), (move, 1)):
            if one:
                self._counts[one.place] += sign
                if one.state is RUNNING and self._run.tasks[index].mode == "poke":
                    self._idle_sensors += sign
                for limit_number, limit, weight in self._claims[index]:
                    if one.state in limit.counts:
                        self._used[limit_number] += sign * weight
        held.pop(index, None)
        if move.held_back:
            held[index] = None
        self._now[index] = move

    def _caption(self, faults: Sequence[_Fault]) -> Caption:
        return self._fault(faults) or self._jam() or self._ordinary()

    def _name(self, index: int) -> str:
        return self._labels[self._names[index]]

    def _fault(self, faults: Sequence[_Fault]) -> Caption | None:
        for _at, number, _kind, until, task, watcher in faults:
            if culprit := shorten(watcher or "", 150) if task is None else self._name(task):
                detail = _("No trigger on this loop can run until {time}.", time=format_duration(until))
                if (others := self._counts[loop_place(number)] - (task is not None)) > 0:
                    detail += " " + _("Other triggers held up: {count}.", count=others)
                headline = _("The trigger of {task} is blocking the event loop.", task=culprit)
                return Caption("fault", headline, detail)
        if self._counts["unclaimed"] and (faults or not self._run.settings.triggerers):
            return Caption(
                "fault",
                _(
                    "A triggerer is down. Triggers that nobody is running: {count}.",
                    count=self._counts["unclaimed"],
                ),
                _(
                    "Their tasks stay deferred until a live triggerer rebuilds each trigger from the"
                    " database."
                ),
            )
        return None

    def _jam(self) -> Caption | None:
        index = next(iter(self._held[True] or self._held[False]), None)
        if index is None:
            return None
        for limit_number, limit, weight in self._claims[index]:
            if self._used[limit_number] + weight > limit.size:
                headline = _(
                    "{task} cannot start: {limit} has no room ({used} of {size} in use).",
                    task=self._name(index),
                    limit=shorten(limit_name(limit), 200),
                    used=self._used[limit_number],
                    size=limit.size,
                )
                waiting = _("Tasks waiting for a slot: {count}.", count=self._counts["ready"])
                return Caption("jam", headline, self._idle() if self._idle_sensors else waiting)
        return None

    def _idle(self) -> str:
        return _("Slots held by sensors that are only waiting: {count}.", count=self._idle_sensors)

    def _ordinary(self) -> Caption:
        counts = self._counts
        deferred = sum(count for place, count in counts.items() if place.startswith(("loop", "unclaimed")))
        working = [
            index for index in self._featured if index in self._now and self._now[index].state is RUNNING
        ]
        working = [index for index in working if self._run.tasks[index].mode is None]
        in_use = _("Slots in use: {count}.", count=counts["slots"] + counts["queue"])
        if working:
            in_use = _("{task} has a slot and is running.", task=self._name(min(working)))
        if deferred or counts["later"]:
            headline = (
                _("Tasks that wait in the triggerer, holding no slot: {count}.", count=deferred)
                if deferred >= counts["later"]
                else _("Tasks that have given their slot back until later: {count}.", count=counts["later"])
            )
            return Caption("free", headline, self._idle() if self._idle_sensors and not working else in_use)
        if counts["finished"] == len(self._run.tasks):
            total = format_duration(sum(task.slot_seconds for task in self._run.tasks))
            return Caption("plain", _("Every task has finished."), _("Slot time in all: {time}.", time=total))
        return Caption("plain", self._idle(), in_use) if self._idle_sensors else Caption("plain", in_use, "")

    def opening_time(self) -> float:
        """The time to show first: the middle of a long frame, preferring a fault, a jam or other work."""

        def score(pair: tuple[Frame, float]) -> float:
            frame, until = pair
            both = frame.caption.tone == "free" and frame.counts.get("slots")
            weight = {"fault": 10_000, "jam": 30}.get(frame.caption.tone, 20 if both else 1)
            return weight * (until - frame.at)

        ends = [*(frame.at for frame in self.frames[1:]), self._run.duration]
        frame, until = max(zip(self.frames, ends, strict=True), key=score)
        return round((frame.at + until) / 2, 3)
