"""A script of what happens outside the DAG: files arrive, jobs end, services and Airflow itself fail."""

import json
import math
import os
from collections.abc import Callable
from functools import partial
from typing import Any, Self

from deferlab import events
from deferlab.durations import Duration, seconds
from deferlab.engine.task_instance import TaskInstance
from deferlab.machine.isolation.plaindata import Shared
from deferlab.messages import DeferlabError, Message
from deferlab.sdk.definitions.arguments import as_list
from deferlab.sdk.states import FAILED, SUCCESS, TaskInstanceState
from deferlab.world import interventions
from deferlab.world.deployment import WorldDeployment
from deferlab.world.services import JobScript, Script, ServiceWindow

_RESTART_SECONDS = 5


class World(Shared):
    """Each method adds to the script and returns the world. Times count from the simulation's start.

    A world holds no state of a run, so one world serves any number of simulations.
    """

    def __init__(self) -> None:
        self.arrivals: dict[str, float] = {}  # by the name that an "arrival" event gives
        self._script = Script()
        self._timed: list[tuple[float, Callable[[WorldDeployment], object]]] = []
        self._task_ids: list[str] = []

    def file_arrives(self, path: str, at: Duration, *, on: str | None = None, text: str = "data\n") -> Self:
        """On the local disk, or `on` a service such as "sftp"."""
        if on:
            arrivals, key = self._script.arrivals, (on, str(path))
            arrivals[key] = min(seconds(at), arrivals.get(key, math.inf))
            self.arrivals.setdefault(f"{on}:{path}", seconds(at))
            return self.at(at, lambda deployment: _record(deployment, f"{on}:{path}"))

        if not os.path.basename(path) or os.path.isdir(path):
            path = os.path.join(path, "arrived")  # a sensor takes a folder only once it holds a file

        def arrive(deployment: WorldDeployment) -> None:
            deployment.disk.write(path, text)
            _record(deployment, str(path))

        self.arrivals.setdefault(str(path), seconds(at))
        return self.at(at, arrive)

    def job(self, name: str = "*", *, takes: Duration = "2h", outcome: str = "success") -> Self:
        """How a job, or every job of a service, goes. Call it again to script the next submission."""
        if outcome == "running":
            raise _invalid("outcome", outcome, "success, failed, cancelled")
        self._script.jobs.setdefault(name, []).append(JobScript(seconds(takes), outcome))
        return self

    def slow(
        self, service: str, latency: Duration, *, at: Duration = 0, until: Duration | None = None
    ) -> Self:
        return self._add_window(service, at, until, seconds(latency))

    def down(self, service: str, *, at: Duration = 0, until: Duration | None = None) -> Self:
        return self._add_window(service, at, until, None)

    def takes(self, task: str, duration: Duration) -> Self:
        """The duration of an assumed task, by task id or operator name; ``*`` matches any text."""
        self._script.durations[task] = seconds(duration)
        return self

    def set_variable(self, key: str, value: str, at: Duration) -> Self:
        return self.at(at, lambda deployment: deployment.installation.variables.update({key: str(value)}))

    def stop_triggerer(self, at: Duration, number: int = 0) -> Self:
        return self.at(at, lambda deployment: deployment.trigger_table.stop_triggerer(number))

    def kill_triggerer(self, at: Duration, number: int = 0) -> Self:
        return self.at(at, lambda deployment: deployment.trigger_table.kill_triggerer(number))

    def start_triggerer(self, at: Duration, number: int = 0) -> Self:
        return self.at(at, lambda deployment: deployment.trigger_table.start_triggerer(number))

    def restart_triggerer(self, at: Duration, number: int = 0) -> Self:
        return self.stop_triggerer(at, number).start_triggerer(seconds(at) + _RESTART_SECONDS, number)

    def stop_workers(self, at: Duration, until: Duration | None = None) -> Self:
        """No worker takes new tasks, so they stay queued."""
        self.at(at, partial(interventions.set_workers, up=False))
        return self if until is None else self.at(until, partial(interventions.set_workers, up=True))

    def lose_worker(self, task: str, at: Duration) -> Self:
        return self._on_task(task, at, interventions.lose_worker)

    def clear(self, task: str, at: Duration) -> Self:
        return self._on_task(task, at, interventions.clear)

    def mark(self, task: str, state: str, at: Duration) -> Self:
        if state not in (SUCCESS, FAILED):
            raise _invalid("state", state, "success, failed")
        return self._on_task(task, at, partial(interventions.mark, state=TaskInstanceState(state)))

    def remove(self, task: str, at: Duration) -> Self:
        return self._on_task(task, at, interventions.remove)

    def restore(self, task: str, at: Duration) -> Self:
        return self._on_task(task, at, interventions.restore)

    def answer(
        self, task: str, option: str | list[str], at: Duration, *, params: dict[str, Any] | None = None
    ) -> Self:
        """A person picks one option or several of a task that is awaiting input, and fills in `params`."""
        if not (chosen := as_list(option)) or not all(isinstance(each, str) for each in chosen):
            raise _invalid("option", option, Message("give the text of an option, or a list of them"))
        try:
            filled = json.loads(json.dumps(dict(params or {})))
        except (TypeError, ValueError) as error:
            raise _invalid("params", params, error) from None
        return self._on_task(task, at, partial(interventions.answer, chosen=chosen, filled=filled))

    def at(self, at: Duration, action: Callable[[WorldDeployment], object]) -> Self:
        self._timed.append((seconds(at), action))
        return self

    def _add_window(self, service: str, at: Duration, until: Duration | None, latency: float | None) -> Self:
        end = math.inf if until is None else seconds(until)
        if end < seconds(at):
            raise _invalid("until", until, Message("it counts from the start, and lies before at"))
        self._script.windows.setdefault(service, []).append(ServiceWindow(seconds(at), end, latency))
        return self

    def _on_task(self, task: str, at: Duration, act: Callable[[TaskInstance], object]) -> Self:
        """`task` is a task id or ``dag_id.task_id``. It acts in the latest run of each DAG that has it."""

        def find_and_act(deployment: WorldDeployment) -> None:
            for series in deployment.planner.series.values():
                if series.runs and (task_id := _task_id_in(series.dag, task)):
                    act(series.runs[-1].tis[task_id])

        self._task_ids.append(task)
        return self.at(at, find_and_act)

    def install(self, deployment: WorldDeployment) -> None:
        for task in self._task_ids:
            if not any(_task_id_in(dag, task) for dag in deployment.dags.values()):
                raise DeferlabError(Message("The world names a task {task!r} that no DAG has.", task=task))
        deployment.services.script = self._script
        for when, action in self._timed:
            deployment.clock.call_at(when, partial(action, deployment))


def _invalid(name: str, value: object, reason: object) -> DeferlabError:
    return DeferlabError(
        Message("{name}={value!r} is not valid: {reason}.", name=name, value=value, reason=reason)
    )


def _task_id_in(dag: Any, name: str) -> str | None:
    return next(
        (task_id for task_id in (name, name.removeprefix(f"{dag.dag_id}.")) if dag.has_task(task_id)), None
    )


def _record(deployment: WorldDeployment, what: str) -> None:
    deployment.record(events.ARRIVAL, "world", what)
