"""The backoff explorer: how a sensor's arguments shape its waits, its lateness and its load."""

from dataclasses import replace
from datetime import timedelta
from typing import Any, Unpack

from deferlab.analysis.comparison.lateness import LatenessMeter
from deferlab.analysis.facts import first_run_of
from deferlab.durations import Duration, seconds
from deferlab.locales import _
from deferlab.messages import DeferlabError, Message
from deferlab.options import Options, settings_from
from deferlab.sdk.sensor import BaseSensorOperator
from deferlab.views.backoff_explorer.drawing import ASSETS, draw_backoff
from deferlab.views.backoff_explorer.experiment import Experiment
from deferlab.views.base.controls import UNSET, Knob, knob
from deferlab.views.base.live import View
from deferlab.views.base.picture import Picture
from deferlab.views.base.scenario import Scenario, Shown, Values
from deferlab.views.base.task_choice import TaskName, find_task
from deferlab.world.world import World

_ARGUMENTS = {
    "poke_interval": 60,
    "timeout": 7200,
    "max_wait": None,
    "exponential_backoff": True,
    "mode": "poke",
}
_ARRIVALS = "0s 10s 30s 1m 2m 3m 5m 7m 10m 15m 20m 25m 30m 40m 50m 1h 75m 90m 2h 3h 4h 6h 12h"
_CROWDS = [1, 2, 5, 10, 20, 50, 128]
_LARGEST_CROWD = 1000


class _Arrival(Knob):
    def spelled(self, choice: Any) -> str:
        return _("never") if choice is None else super().spelled(choice)


def backoff_explorer(
    source: Shown | None = None,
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
    """A sensor waits for something that comes at `arrival` (None: never).

    `sensors` like it share one service. The controls start from the keywords, or else from the sensor
    in `source`.
    """
    if source is not None:
        start = _like(Scenario(source, world, None, options), task)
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
    given |= _checked("sensors", sensors, range(1, _LARGEST_CROWD + 1))
    first = {**start.arguments, "arrival": start.arrival, **given}
    arrivals = knob("arrival", [*map(seconds, _ARRIVALS.split()), None], first["arrival"])
    knobs = [
        *(knob(name, None, first[name]) for name in _ARGUMENTS),
        _Arrival("arrival", arrivals.choices, arrivals.value, _("Arrives at"), is_duration=True),
        knob("sensors", _CROWDS, sensors, _("Sensors")),
    ]

    def draw(values: Values) -> Picture:
        arguments = {name: values[name] for name in _ARGUMENTS} | {"max_wait": values["max_wait"] or None}
        is_assumed = start.is_assumed and values["arrival"] == start.arrival
        experiment = replace(start, arguments=arguments, arrival=values["arrival"], is_assumed=is_assumed)
        alone = experiment.alone()
        return draw_backoff(experiment, alone, experiment.crowd(values["sensors"], alone))

    return View(draw, knobs, assets=ASSETS)


def _checked(name: str, value: Any, allowed: range | tuple[Any, ...]) -> dict[str, Any]:
    if value is UNSET:
        return {}
    if value not in allowed or type(value) is not type(allowed[0]):
        reason = f"{allowed[0]}…{allowed[-1]}" if isinstance(allowed, range) else ", ".join(map(str, allowed))
        raise DeferlabError(
            Message("{name}={value!r} is not valid: {reason}.", name=name, value=value, reason=reason)
        )
    return {name: value}


def _like(scenario: Scenario, task: TaskName) -> Experiment:
    dags, settings, _world = scenario.setup()
    sensors = [each for dag in dags for each in dag.tasks if isinstance(each, BaseSensorOperator)]
    sensor = find_task(dags, task) if task else next(iter(sensors), None)
    if not isinstance(sensor, BaseSensorOperator):
        raise DeferlabError(Message("The backoff explorer needs a sensor to start from."))
    arguments = {name: getattr(sensor, name) for name in _ARGUMENTS}
    if isinstance(arguments["max_wait"], timedelta):
        arguments["max_wait"] = seconds(arguments["max_wait"])
    arguments["exponential_backoff"] = bool(arguments["exponential_backoff"])
    run = scenario.run()
    ran = first_run_of(sensor, run)
    noticed = [poke.at for poke in ran.events_of("poke") if poke.value]
    noticed += [event.at for event in ran.events_of("trigger") if event.value[0] == "event"]
    began = next((span.start for span in ran.spans if span.state in ("running", "deferred")), 0)
    arrival = int(noticed[0] - began) if noticed else None
    if (late := LatenessMeter(run).lateness(ran, ran, ran)) and not late.is_bound and noticed:
        arrival = max(0, round((ran.ended_at or 0) - late.seconds - began))  # the run knows the true moment
    return Experiment(
        sensor.dag_id, sensor.task_id, settings, arguments, arrival, sensor.soft_fail, ran.assumed
    )
