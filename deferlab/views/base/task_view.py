"""A widget about one task. Controls for a task's arguments show that task's values, and change only it."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import timedelta
from typing import Any

from deferlab.analysis.variants import only, with_changes
from deferlab.analysis.waiting import written_mode
from deferlab.locales import _
from deferlab.options import Options
from deferlab.sdk.operator import BaseOperator
from deferlab.sdk.sensor import BaseSensorOperator
from deferlab.views.base.assets import Assets
from deferlab.views.base.controls import BUILT_IN, Control, make_control, with_controls
from deferlab.views.base.live import View
from deferlab.views.base.picture import Picture
from deferlab.views.base.scenario import ControlSpecs, Scenario, Setup, Values, ViewSource
from deferlab.views.base.task_choice import TaskName, find_task, menu_of
from deferlab.world.world import World


class TaskView(View):
    """With no `task`, a menu offers them all. `for_sensors` are the default controls of a poking sensor."""

    _syncing = False

    def __init__(
        self,
        draw: Callable[[Setup, BaseOperator], Picture],
        source: ViewSource,
        task: TaskName,
        world: World | None,
        controls: ControlSpecs,
        options: Options,
        assets: Assets,
        for_sensors: Sequence[str] = (),
    ) -> None:
        source = list(source) if isinstance(source, Iterator) else source
        self._name = task
        self._scenario = Scenario(source, world, controls, options)
        try:
            dags = self._scenario.setup().dags
        except Exception:  # in the learner's function; it is raised again, and shown, when drawing
            dags = []
        first = find_task(dags, task) if dags else None
        self._tasks = {"": first} if first and task else menu_of(dags)
        self._shown = next(iter(self._tasks), "")

        specs = {
            one.name: controls[one.name] if isinstance(controls, Mapping) else None
            for one in self._scenario.controls
        }
        if controls is None and isinstance(first, BaseSensorOperator) and written_mode(first) != "deferred":
            specs = dict.fromkeys(for_sensors)
        parameters = self._scenario.parameters
        self._arguments = {
            name: self._control_for(name, spec)
            for name, spec in specs.items()
            if name not in parameters and any(_has(each, name) for each in self._tasks.values())
        }
        menu = [Control("task", list(self._tasks), self._shown, _("Task"))] if len(self._tasks) > 1 else []
        by_name = {one.name: one for one in self._scenario.controls} | self._arguments
        super().__init__(lambda values: draw(*self._setup(values)), [*menu, *by_name.values()], assets=assets)
        self._show_task_values()

    def _control_for(self, name: str, spec: Any) -> Control:
        """A control whose choices include the value of every task in the menu."""
        starts = [getattr(task, name) for task in self._tasks.values() if _has(task, name)]
        made = make_control(name, spec, starts[0])
        for start in dict.fromkeys(starts[1:]):
            made = replace(make_control(name, list(made.choices), start), value=made.value)
        return made

    def _setup(self, values: Values) -> tuple[Setup, BaseOperator]:
        setup = self._scenario.setup(
            {name: value for name, value in values.items() if name not in self._arguments}
        )
        chosen = (not self._name and menu_of(setup.dags).get(self._shown)) or find_task(
            setup.dags, self._name
        )
        at_first = self._tasks.get(self._shown)
        changes = {
            name: values[name]
            for name in self._arguments
            if _has(chosen, name) and _plain(values[name]) != _value(at_first, name)
        }
        if not changes:
            return setup, chosen
        changed = with_controls([only(chosen.dag, [chosen])], setup.settings, changes)[0][0].tasks[0]
        new = {
            name: getattr(changed, name) for name in (*changes, "start_from_trigger", "start_trigger_args")
        }
        key = (chosen.dag_id, chosen.task_id)
        dags = with_changes(setup.dags, lambda task: new if (task.dag_id, task.task_id) == key else {})
        return setup._replace(dags=dags), find_task(dags, key)

    def refresh(self) -> None:
        """Draw again. If another task was picked, first move the controls to its values."""
        if self._syncing:
            return
        if len(self._tasks) > 1 and self.controls["task"].value != self._shown:
            self._shown = self.controls["task"].value
            self._show_task_values()
        super().refresh()

    def _show_task_values(self) -> None:
        task = self._tasks.get(self._shown)
        self._syncing = True
        for name, one in self._arguments.items():
            control = self.controls[name]
            control.disabled = not _has(task, name)
            if control.disabled:
                continue
            if control.has_trait("index"):
                control.index = [_plain(choice) for choice in one.choices].index(_value(task, name))
            else:
                control.value = bool(_value(task, name))
        self._syncing = False


def _has(task: BaseOperator | None, name: str) -> bool:
    return name in BUILT_IN and name != "pool_slots" and hasattr(task, name)  # that control sizes the pool


def _value(task: BaseOperator | None, name: str) -> Any:
    return _plain(getattr(task, name, None))


def _plain(value: Any) -> Any:
    return value.total_seconds() if isinstance(value, timedelta) else value
