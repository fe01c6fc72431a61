"""The backoff explorer: how a sensor's arguments decide its waits, its lateness and its load."""

from dataclasses import replace
from datetime import timedelta
from typing import Any, Unpack

from deferlab import events
from deferlab.analysis.comparison.lateness import LatenessMeter
from deferlab.analysis.facts import first_run_of
from deferlab.durations import Duration, seconds
from deferlab.locales import _
from deferlab.messages import DeferlabError, Message
from deferlab.options import Options, settings_from
from deferlab.sdk.sensor import BaseSensorOperator
from deferlab.views.backoff_explorer.drawing import ASSETS, draw_backoff
from deferlab.views.backoff_explorer.experiment import Experiment
from deferlab.views.base.controls import UNSET, Control, make_control
from deferlab.views.base.live import View
from deferlab.views.base.picture import Picture
from deferlab.views.base.scenario import Scenario, Values, ViewSource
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
_SENSOR_COUNTS = [1, 2, 5, 10, 20, 50, 128]
_MOST_SENSORS = 1000


class _ArrivalControl(Control):
    def label_of(self, choice: Any) -> str:
        return _("never") if choice is None else super().label_of(choice)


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

    :param source: a `Run`, a DAG or a list of them, the path of a DAG file, or a function that returns
        DAGs or ``(DAGs, World)``. With None, an example sensor is used.
    :param task: the sensor in `source`: its id, or ``(dag_id, task_id)``. By default the first sensor.
    :param poke_interval: the wait between pokes, or with backoff the size of the first waits. Default 1m.
    :param exponential_backoff: whether the waits grow. Default True.
    :param max_wait: the longest single wait, with backoff only. Default None, for no limit.
    :param timeout: how long the sensor waits in all before it fails. Default 2h.
    :param mode: ``"poke"``, the default, or ``"reschedule"``.
    :param arrival: when the thing that it waits for comes; None for never. Default 20m.
    :param sensors: how many such sensors poke the same service, from 1 to 1,000.
    :param world: what happens outside the DAG in `source`, which decides the starting `arrival`.
    :param options: those of `simulate`, such as ``airflow="2.11"`` or ``parallelism=8``.

    Example::

        from deferlab import backoff_explorer

        backoff_explorer(poke_interval="30s", max_wait="5m", arrival="40m")
    """
    if source is not None:
        start = _experiment_from(Scenario(source, world, None, options), task)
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
    arrivals = make_control("arrival", [*map(seconds, _ARRIVALS.split()), None], first["arrival"])
    controls = [
        *(make_control(name, None, first[name]) for name in _ARGUMENTS),
        _ArrivalControl("arrival", arrivals.choices, arrivals.value, _("Arrives at"), is_duration=True),
        make_control("sensors", _SENSOR_COUNTS, sensors, _("Sensors")),
    ]

    def draw(values: Values) -> Picture:
        arguments = {name: values[name] for name in _ARGUMENTS} | {"max_wait": values["max_wait"] or None}
        is_assumed = start.is_assumed and values["arrival"] == start.arrival
        experiment = replace(start, arguments=arguments, arrival=values["arrival"], is_assumed=is_assumed)
        alone = experiment.alone()
        return draw_backoff(experiment, alone, experiment.crowd(values["sensors"], alone))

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


def _experiment_from(scenario: Scenario, task: TaskName) -> Experiment:
    """Start from a sensor's own arguments, and from the arrival that it saw in a run."""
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
    noticed = [poke.at for poke in ran.events_of(events.POKE) if poke.value]
    noticed += [event.at for event in ran.events_of(events.TRIGGER) if event.value[0] == "event"]
    began = next((span.start for span in ran.spans if span.state in ("running", "deferred")), 0)
    arrival = int(noticed[0] - began) if noticed else None
    if (late := LatenessMeter(run).lateness(ran, ran, ran)) and not late.is_bound and noticed:
        arrival = max(0, round((ran.ended_at or 0) - late.seconds - began))  # when it really came
    return Experiment(
        sensor.dag_id, sensor.task_id, settings, arguments, arrival, sensor.soft_fail, ran.assumed
    )
