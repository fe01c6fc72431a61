"""What a widget shows: ``source, world=, controls=, **options``, ready to run again with other values."""

import inspect
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from datetime import timedelta
from typing import Any, NamedTuple

from deferlab.durations import seconds
from deferlab.engine.settings import Settings
from deferlab.harness import Plugin
from deferlab.messages import DeferlabError, Message
from deferlab.options import Options, assuming, settings_from
from deferlab.run import Run
from deferlab.sdk.dag import DAG
from deferlab.simulation import Source, prepare, simulate_quietly
from deferlab.views.base.controls import (
    BUILT_IN,
    UNSET,
    Control,
    busiest_pool,
    current_value,
    make_control,
    with_controls,
)
from deferlab.world.world import World

ViewSource = Run | Source | Callable[..., Any]
ControlSpecs = Iterable[str] | Mapping[str, Any] | None  # a widget's `controls` argument
Values = Mapping[str, Any]


class Setup(NamedTuple):
    """Everything that one simulation needs."""

    dags: Sequence[DAG]
    settings: Settings
    world: World | None

    def simulate(self, plugins: Sequence[Plugin] = ()) -> Run:
        """Run it without printing anything."""
        return simulate_quietly(self.dags, self.settings, world=self.world, plugins=plugins)


class Scenario:
    """Turns a widget's arguments into its `controls`, and their values into a run.

    A mistake in the arguments raises at once. An error in a `source` function is raised later, by `setup`
    or `run`, so that the widget can show it.
    """

    def __init__(
        self, source: ViewSource, world: World | None, controls: ControlSpecs, options: Options
    ) -> None:
        self._source: Any = list(source) if inspect.isgenerator(source) else source
        self._world = world
        self._options = options
        self._settings = settings_from(options)
        self.parameters = inspect.signature(source).parameters if callable(source) else {}
        self._last: tuple[object, Setup] | None = None
        names = [controls] if isinstance(controls, str) else controls or ()
        specs = dict(controls) if isinstance(controls, Mapping) else dict.fromkeys(names)
        for name in specs:
            if name not in self.parameters and name not in BUILT_IN:
                raise DeferlabError(
                    Message(
                        "There is no control {name!r}. Choose from {known}, or give a function with that"
                        " parameter.",
                        name=name,
                        known=", ".join(BUILT_IN),
                    )
                )
        self._controls = {
            name: make_control(name, spec, self._default(name))
            for name, spec in specs.items()
            if name in self.parameters
        }
        self._own: dict[str, Any] = {}
        try:
            dags, settings, _ = self.setup()
        except Exception:
            if not callable(source):
                raise
            dags = []
            settings = self._settings
        for name in (name for name in specs if name not in self.parameters):
            own = current_value(name, dags, settings)
            if own is UNSET and dags:
                raise DeferlabError(Message("No task here has {name}, so it cannot be a control.", name=name))
            self._own[name] = own.total_seconds() if isinstance(own, timedelta) else own
            self._controls[name] = make_control(
                name, specs[name], own, busiest_pool(dags) if name == "pool_slots" else ""
            )
        self.controls: list[Control] = [self._controls[name] for name in specs]

    def _default(self, name: str) -> Any:
        default = self.parameters[name].default
        return UNSET if default is inspect.Parameter.empty else default

    def _changes(self, values: Values) -> dict[str, Any]:
        """A control at its starting value changes nothing. For tasks that differ, that value is `MIXED`."""
        now = {name: values.get(name, self._controls[name].value) for name in self._own}
        return {name: value for name, value in now.items() if value != self._own[name]}

    def setup(self, values: Values | None = None) -> Setup:
        """What to simulate for these values of the controls. Other keys are ignored."""
        values = values or {}
        changes = self._changes(values)
        arguments = {
            name: self._argument(name, values.get(name, one.value))
            for name, one in self._controls.items()
            if name in self.parameters
        }
        key = (arguments, changes.get("airflow"))  # a file is read again for another release
        if not self._last or self._last[0] != key:
            release: Options = {"airflow": changes["airflow"]} if "airflow" in changes else {}
            self._last = (key, self._build(arguments, self._options | release))
        dags, settings, world = self._last[1]
        return Setup(*with_controls(dags, settings, changes), world)

    def _argument(self, name: str, value: Any) -> Any:
        wants_timedelta = name == "execution_timeout" or isinstance(self._default(name), timedelta)
        return timedelta(seconds=seconds(value)) if wants_timedelta and value is not None else value

    def _build(self, arguments: Values, options: Options) -> Setup:
        source = self._source
        world = self._world
        if callable(source):
            source = source(**arguments)
            if isinstance(source, tuple) and source and isinstance(source[-1], World):
                world = world or source[-1]
                source = source[:-1]
            elif source is None:
                raise DeferlabError(Message("The function must return a DAG, or a DAG and a World."))
        if isinstance(source, Run):
            return Setup(source.dags, _overridden(source.settings, options), world or source.world)
        return Setup(*prepare([source], assuming(options)), world)

    def run(self, values: Values | None = None, plugins: Sequence[Plugin] = ()) -> Run:
        """Simulate with these values of the controls. A `Run` given as the source is reused if it can be."""
        as_given = not (plugins or self._world or self._options or self._changes(values or {}))
        if isinstance(self._source, Run) and as_given:
            return self._source
        return self.setup(values).simulate(plugins)


def _overridden(settings: Settings, options: Options) -> Settings:
    """A finished run's settings, with the options that were given beside it."""
    if "config" in options:
        raise DeferlabError(Message("A finished run keeps its settings. To use others, give its DAG."))
    given = settings_from(options)
    pools = settings.pools
    for more in (options.get("pools", ()), options.get("pool", ())):
        pools = settings_from({"pools": pools, "pool": more}).pools
    fields = {"release" if name == "airflow" else name for name in options} - {"pool", "pools"}
    return replace(settings, pools=pools, **{name: getattr(given, name) for name in fields})
