"""The backoff explorer: how a sensor's arguments decide its waits, its lateness and its load."""

import math
from copy import copy
from dataclasses import dataclass, replace
from datetime import timedelta
from typing import Any, NamedTuple, Unpack

from deferlab import events
from deferlab.analysis.facts import first_run_of, ran_away
from deferlab.analysis.readiness import Ready, ready_at
from deferlab.durations import Duration, seconds
from deferlab.locales import _
from deferlab.messages import DeferlabError, Message
from deferlab.options import Options, settings_from
from deferlab.results.record import TaskRun
from deferlab.run import Run
from deferlab.sdk.sensor import BaseSensorOperator
from deferlab.sdk.states import DEFERRED, RUNNING
from deferlab.views.backoff_explorer.drawing import ASSETS, draw_backoff, draw_no_waits
from deferlab.views.backoff_explorer.experiment import Experiment, with_waits_recorded
from deferlab.views.base.controls import UNSET, Control, make_control
from deferlab.views.base.live import View
from deferlab.views.base.picture import Picture
from deferlab.views.base.scenario import Scenario, Values, ViewSource
from deferlab.views.base.task_choice import TaskName, find_task, map_index_in
from deferlab.world.world import World

_ARGUMENTS = {
    "poke_interval": 60,
    "timeout": 7200,
    "max_wait": None,
    "exponential_backoff": True,
    "mode": "poke",
}
_ARRIVALS = "0s 10s 30s 1m 2m 3m 5m 7m 10m 15m 20m 25m 30m 40m 50m 1h 75m 90m 2h 3h 4h 6h 12h"
_SENSOR_COUNTS = [1, 2, 5, 10, 20, 50, 128]
_MOST_SENSORS = 1000


class _Origin(NamedTuple):
    """What the sensor in `source` did."""

    run: Run
    task: TaskRun
    ready: Ready | None


@dataclass(frozen=True)
class _ArrivalControl(Control):
    is_unknown: bool = False  # the starting value is only what a sensor had seen when its wait ended

    def label_of(self, choice: Any) -> str:
        is_unknown = self.is_unknown and choice == self.value
        if choice is None:
            return _("not seen") if is_unknown else _("never")
        return "≤ " * is_unknown + super().label_of(choice)


def backoff_explorer(
    source: ViewSource | None = None,
    task: TaskName = None,
    *,
    poke_interval: Duration = UNSET,
    exponential_backoff: bool = UNSET,
    max_wait: Duration | None = UNSET,
    timeout: Duration = UNSET,
    mode: str = UNSET,
    arrival: Duration | None = UNSET,
    sensors: int = 20,
    world: World | None = None,
    **options: Unpack[Options],
) -> View:
    """Show how a sensor's arguments decide its waits, how late it notices, and the load that it causes.

    The keywords from `poke_interval` to `sensors` are where the controls start. One that is left out takes
    its value from the sensor in `source`, or else the default below. Durations are seconds, a
    ``timedelta`` or text such as ``"5m"``.

    With a `source` it shows that sensor's own run. Once a control moves, it shows one sensor alone that
    starts at the same moment.

    :param source: a `Run`, a DAG or a list of them, the path of a DAG file, or a function that returns
        DAGs or ``(DAGs, World)``. With None, an example sensor is used.
    :param task: the sensor in `source`: its id, or ``(dag_id, task_id)``. By default the first sensor.
    :param poke_interval: the wait between pokes, or with backoff the size of the first waits. Default 1m.
    :param exponential_backoff: whether the waits grow. Default True.
    :param max_wait: the longest single wait, with backoff only. Default None, for no limit.
    :param timeout: how long the sensor waits in all before it fails. Default 2h.
    :param mode: ``"poke"``, the default, or ``"reschedule"``.
    :param arrival: when the thing that it waits for comes, from the simulation's start; None for never.
        Default 20m.
    :param sensors: how many such sensors poke the same service, from 1 to 1,000.
    :param world: what happens outside the DAG in `source`, which decides the starting `arrival`.
    :param options: those of `simulate`, such as ``airflow="2.11"`` or ``parallelism=8``.

    Example::

        from deferlab import backoff_explorer

        backoff_explorer(poke_interval="30s", max_wait="5m", arrival="40m")
    """
    origin = None
    if source is not None:
        sensor, origin = _origin(source, task, world, options)
        if ran_away(origin.run) or _start_of(origin.task) is None:
            return View(lambda _values: draw_no_waits(origin.run, origin.task), assets=ASSETS)
        start = _experiment_like(sensor, origin)
    elif task or world:
        raise DeferlabError(Message("Give a DAG, or the path of a DAG file."))
    else:
        start = Experiment("backoff", "wait", settings_from(options), _ARGUMENTS, 1200)
    durations = {"poke_interval": poke_interval, "max_wait": max_wait, "timeout": timeout, "arrival": arrival}
    given = {
        name: None if value is None and name in ("max_wait", "arrival") else seconds(value)  # type: ignore[arg-type]
        for name, value in durations.items()
        if value is not UNSET
    }
    given |= _checked("exponential_backoff", exponential_backoff, (False, True))
    given |= _checked("mode", mode, ("poke", "reschedule"))
    given |= _checked("sensors", sensors, range(1, _MOST_SENSORS + 1))
    first = {**start.arguments, "arrival": start.arrival, **given}
    times = [start.start + seconds(delay) for delay in _ARRIVALS.split()]
    arrivals = make_control("arrival", [*times, None], first["arrival"])
    is_unknown = bool(origin and "arrival" not in given and (not origin.ready or origin.ready.is_bound))
    controls = [
        *(make_control(name, None, first[name]) for name in _ARGUMENTS),
        _ArrivalControl("arrival", arrivals.choices, arrivals.value, _("Arrives at"), True, is_unknown),
        make_control("sensors", _SENSOR_COUNTS, sensors, _("Sensors")),
    ]

    def draw(values: Values) -> Picture:
        arguments = {name: values[name] for name in _ARGUMENTS} | {"max_wait": values["max_wait"] or None}
        doubt = start.doubt if values["arrival"] == start.arrival else None
        experiment = replace(start, arguments=arguments, arrival=values["arrival"], doubt=doubt)
        # A sensor that defers, or never started, has no waits of its own.
        if origin and experiment == start and origin.task.pokes and "deferred" not in origin.task.states:
            run, shown, ready = origin
        else:
            run = experiment.alone()
            shown = run[experiment.task_id]
            ready = None if experiment.arrival is None else Ready(experiment.arrival)
        load = experiment.load(values["sensors"], shown)
        is_copy = origin is not None and run is not origin.run
        return draw_backoff(experiment, run, shown, ready, load, is_copy=is_copy)

    return View(draw, controls, assets=ASSETS)


def _checked(name: str, value: Any, allowed: range | tuple[Any, ...]) -> dict[str, Any]:
    if value is UNSET:
        return {}
    if value not in allowed or type(value) is not type(allowed[0]):
        reason = f"{allowed[0]}…{allowed[-1]}" if isinstance(allowed, range) else ", ".join(map(str, allowed))
        raise DeferlabError(
            Message("{name}={value!r} is not valid: {reason}.", name=name, value=value, reason=reason)
        )
    return {name: value}


def _origin(
    source: ViewSource, task: TaskName, world: World | None, options: Options
) -> tuple[BaseSensorOperator, _Origin]:
    """The sensor in `source`, and what it did in its DAG's first run."""
    setup = Scenario(source, world, None, options).setup()
    sensors = [each for dag in setup.dags for each in dag.tasks if isinstance(each, BaseSensorOperator)]
    sensor = find_task(setup.dags, task) if task else next(iter(sensors), None)
    if not isinstance(sensor, BaseSensorOperator):
        raise DeferlabError(Message("The backoff explorer needs a sensor to start from."))
    is_known_runaway = isinstance(source, Run) and ran_away(source) and not (world or options)
    run = source if isinstance(source, Run) and is_known_runaway else with_waits_recorded(setup, sensor)
    ran = first_run_of(sensor, run, map_index_in(task))
    sensor = copy(sensor)
    vars(sensor).update(ran.mapped_options)
    return sensor, _Origin(run, ran, ready_at(run, ran))


def _start_of(task: TaskRun) -> float | None:
    return next((span.start for span in task.spans if span.state in (RUNNING, DEFERRED)), None)


def _experiment_like(sensor: BaseSensorOperator, origin: _Origin) -> Experiment:
    """An experiment with the sensor's own arguments, start and arrival."""
    arguments = {name: getattr(sensor, name) for name in _ARGUMENTS}
    if isinstance(arguments["max_wait"], timedelta):
        arguments["max_wait"] = seconds(arguments["max_wait"]) or None
    arguments["exponential_backoff"] = bool(arguments["exponential_backoff"])
    run, ran, ready = origin
    noticed = [poke.at for poke in ran.events_of(events.POKE) if poke.value]
    noticed += [event.at for event in ran.events_of(events.TRIGGER) if event.value[0] == "event"]
    arrival = None
    doubt = None
    if ready and not ready.is_bound:
        arrival = max(0, round(ready.at, 3))
    elif noticed:
        arrival = math.floor(max(noticed))
        doubt = Message("The run shows only that the condition held by then, not when it came true.")
    if any(note.code == "stand-in" for note in ran.notes):
        doubt = Message("The arrival time is assumed: this sensor is a stand-in.")
    began = _start_of(ran) or 0
    return Experiment(
        sensor.dag_id, sensor.task_id, run.settings, arguments, arrival, sensor.soft_fail, int(began), doubt
    )
