"""A script of what happens outside the DAG: files arrive, jobs end, services and Airflow itself fail."""

import json
import math
import os
from collections.abc import Callable
from functools import partial
from typing import Any, Self

from deferlab import events
from deferlab.durations import Duration, seconds
from deferlab.engine.assets.accessors import checked_partition_key
from deferlab.engine.mapping.plan import expands
from deferlab.engine.task_instance import TaskInstance, split_name
from deferlab.machine.isolation.plaindata import Shared
from deferlab.messages import DeferlabError, Message
from deferlab.sdk.dag import DAG
from deferlab.sdk.definitions.arguments import as_list
from deferlab.sdk.definitions.assets import Asset
from deferlab.sdk.states import FAILED, SUCCESS, TaskInstanceState
from deferlab.world import interventions
from deferlab.world.buckets import bucket_and_key, service_of, url_of
from deferlab.world.deployment import WorldDeployment
from deferlab.world.http import Route, route, service_named
from deferlab.world.services import JobScript, Script, ServiceWindow, invalid

_RESTART_SECONDS = 5

_BEFORE_ANY_RUN = -1e9  # seconds; a run that a sensor depends on may begin before the start


class World(Shared):
    """A script of what happens outside the DAG: files arrive, jobs end, and parts of Airflow fail.

    It takes no arguments. Each method adds to the script and returns the world, so calls can be chained. A
    world keeps nothing from a run, so one world serves any number of simulations.

    Times count from the simulation's start. A time or a duration is a number of seconds, a timedelta, or text
    such as ``"1h30m"``. A method that names a task acts on it in its DAG's latest run.

    Example::

        from deferlab import DAG, FileSensor, World, simulate

        with DAG("demo") as demo:
            FileSensor(task_id="wait", filepath="/data/orders.csv", deferrable=True)
        world = World().restart_triggerer(at="1h").file_arrives("/data/orders.csv", at="2h")
        print(simulate(demo, world=world)["wait"].state)  # success
    """

    def __init__(self) -> None:
        self.arrivals: dict[str, float] = {}  # by the name that an "arrival" event gives
        self.routes: list[Route] = []
        self._script = Script()
        self._timed: list[tuple[float, Callable[[WorldDeployment], object]]] = []
        self._task_ids: list[str] = []
        self.asset_names: list[str] = []  # those that it sends events of

    def file_arrives(self, path: str, at: Duration, *, on: str | None = None, text: str = "data\n") -> Self:
        """Make a file appear. Nothing is written to the real disk.

        :param path: the file, or an object such as ``s3://bucket/key`` or ``gs://bucket/name``. If it is a
            local folder, a file named ``arrived`` appears inside it.
        :param at: when it happens.
        :param on: a service, such as "sftp", on which it appears. By default it is on the simulated disk.
        :param text: what a file on the simulated disk holds. It also gives an object its size.

        Example::

            from deferlab import World

            world = World().file_arrives("/data/orders.csv", at="90m").file_arrives("/out/a.csv", "2h",
            on="sftp")
        """
        if store := service_of(str(path)):
            on = on or store
            path = url_of(store, *bucket_and_key(path)) if on == store else path
        if on:
            name = events.arrival_name(on, path)
            self._script.buckets.add(on, str(path), seconds(at), len(text.encode()))
            arrivals = self._script.arrivals
            key = (on, str(path))
            arrivals[key] = min(seconds(at), arrivals.get(key, math.inf))
            self.arrivals.setdefault(name, seconds(at))
            return self.at(at, lambda deployment: _record_arrival(deployment, name))

        if not os.path.basename(path) or os.path.isdir(path):
            path = os.path.join(path, "arrived")  # a sensor takes a folder only once it holds a file

        def arrive(deployment: WorldDeployment) -> None:
            deployment.disk.write(path, text)
            _record_arrival(deployment, str(path))

        self.arrivals.setdefault(str(path), seconds(at))
        self._timed.append((seconds(at) or _BEFORE_ANY_RUN, arrive))
        return self

    def asset_event(
        self,
        name_or_uri: str | Asset,
        at: Duration,
        extra: dict[str, Any] | None = None,
        partition_key: str | None = None,
    ) -> Self:
        """Send an event of an asset, as another system does through Airflow's API.

        :param name_or_uri: of an asset or an alias that a DAG mentions, or the `Asset` itself.
        :param at: when it happens.
        :param extra: JSON data that tasks read as the event's `extra`.
        :param partition_key: the partition that it is for, if DAGs are scheduled on partitions of the asset.

        Example::

            from deferlab import World

            world = World().asset_event("orders", at="1h", extra={"rows": 120})
        """
        name = name_or_uri.uri if isinstance(name_or_uri, Asset) else name_or_uri
        try:
            Asset(name)
            key = None if partition_key is None else checked_partition_key(str(partition_key))
        except (TypeError, ValueError) as error:
            raise DeferlabError(*error.args) from None
        text = _as_json("extra", extra)

        def send(deployment: WorldDeployment) -> None:
            if key and deployment.release.assets_are_datasets:
                raise DeferlabError(
                    Message("{where}: Airflow 2.11 has no {name}.", where="asset_event", name="partition_key")
                )
            if target := deployment.assets.target(name):
                deployment.assets.send(target[0], json.loads(text), aliases=target[1], partition_key=key)

        self.asset_names.append(name)
        return self.at(at, send)

    def job(self, name: str = "*", *, takes: Duration = "2h", outcome: str = "success") -> Self:
        """Say how a job goes once `Client.submit` starts it.

        Call it again with the same name to script the next submission; the last call holds for any after
        that.

        :param name: the job's name, or a service for all of its jobs. ``*`` matches any text.
        :param takes: how long the job runs.
        :param outcome: its status then: "success", "failed" or "cancelled".

        Example::

            from deferlab import World

            world = World().job("train", takes="10m", outcome="failed").job("train", takes="3h")
        """
        if outcome == "running":
            raise invalid("outcome", outcome, "success, failed, cancelled")
        self._script.jobs.setdefault(name, []).append(JobScript(seconds(takes), outcome))
        return self

    def http(
        self,
        url: str,
        at: Duration = 0,
        status: int = 200,
        json: Any = None,
        text: str | None = None,
        method: str = "GET",
        *,
        headers: dict[str, str] | None = None,
    ) -> Self:
        """Say how a URL answers requests, httpx, aiohttp and urllib, from some time on. Until then it is 404.

        Of the calls that are in force for a request, the latest wins.

        :param url: ``*`` matches any text. Without a query, it also stands for queries that no call names.
        :param at: when it begins to answer so.
        :param status: the response's status.
        :param json: its body, as data to send as JSON.
        :param text: its body, as text.
        :param method: of the requests that it answers, or ``*`` for all.
        :param headers: the response's headers, such as Retry-After.

        Example::

            from deferlab import World

            url = "https://api.example.com/jobs/*"
            world = World().http(url, json={"state": "running"}).http(url, at="2h", json={"state": "done"})
        """
        self.routes.append(route(url, seconds(at), status, json, text, method, headers))
        return self.at(at, lambda deployment: None)  # so that a long wait for it is not taken for idleness

    def slow(
        self, service: str, latency: Duration, *, at: Duration = 0, until: Duration | None = None
    ) -> Self:
        """Make each call to a service take longer than the usual 0.05 seconds.

        :param service: the name given to `Client` or `AsyncClient`, a web host, or "http" for every host.
        :param latency: how long a call takes.
        :param at: when that begins.
        :param until: when it ends, counted from the simulation's start; by default never.

        Example::

            from deferlab import World

            world = World().slow("api", "30s", at="1h", until="2h")
        """
        return self._add_window(service, at, until, seconds(latency))

    def down(self, service: str, *, at: Duration = 0, until: Duration | None = None) -> Self:
        """Make each call to a service raise `ConnectionError`.

        :param service: the name given to `Client` or `AsyncClient`, a web host, or "http" for every host.
        :param at: when that begins.
        :param until: when it ends, counted from the simulation's start; by default never.

        Example::

            from deferlab import World

            world = World().down("sftp", at="1h", until="90m")
        """
        return self._add_window(service, at, until, None)

    def takes(self, task: str, duration: Duration) -> Self:
        """Give a duration to any task. Its own code is then not run, and it is marked as assumed.

        :param task: a task id, ``dag_id.task_id``, or the name of an operator. ``*`` matches any text.
            A simulation in which it matches nothing raises `DeferlabError`.
        :param duration: how long it works. For a sensor, how long after its run began the condition holds.

        Example::

            from deferlab import World

            world = World().takes("S3KeySensor", "2h").takes("load_*", "10m")
        """
        self._script.durations[task] = seconds(duration)
        return self

    def set_variable(self, key: str, value: str, at: Duration) -> Self:
        """Set an Airflow Variable while the simulation runs.

        :param key: the Variable's name.
        :param value: its new value, which is stored as text.
        :param at: when it happens.

        Example::

            from deferlab import World

            world = World().set_variable("export_done", "yes", at="45m")
        """
        return self.at(at, lambda deployment: deployment.installation.variables.update({key: str(value)}))

    def stop_triggerer(self, at: Duration, number: int = 0) -> Self:
        """Shut a triggerer down cleanly: its triggers are cancelled, and their `cleanup` runs.

        :param at: when it happens.
        :param number: which triggerer, counted from 0.

        Example::

            from deferlab import World

            world = World().stop_triggerer(at="1h")
        """
        return self.at(at, lambda deployment: deployment.trigger_table.stop_triggerer(number))

    def kill_triggerer(self, at: Duration, number: int = 0) -> Self:
        """Crash a triggerer. No `cleanup` runs, and 30 seconds pass before another takes over its triggers.

        :param at: when it happens.
        :param number: which triggerer, counted from 0.

        Example::

            from deferlab import World

            world = World().kill_triggerer(at="1h").start_triggerer(at="65m")
        """
        return self.at(at, lambda deployment: deployment.trigger_table.kill_triggerer(number))

    def start_triggerer(self, at: Duration, number: int = 0) -> Self:
        """Start a triggerer. A trigger that it takes over runs again from the beginning.

        :param at: when it happens.
        :param number: which triggerer, counted from 0.

        Example::

            from deferlab import World

            world = World().stop_triggerer(at="1h").start_triggerer(at="2h")
        """
        return self.at(at, lambda deployment: deployment.trigger_table.start_triggerer(number))

    def restart_triggerer(self, at: Duration, number: int = 0) -> Self:
        """Shut a triggerer down cleanly, and start it again 5 seconds later.

        :param at: when it is shut down.
        :param number: which triggerer, counted from 0.

        Example::

            from deferlab import World

            world = World().restart_triggerer(at="1h")
        """
        return self.stop_triggerer(at, number).start_triggerer(seconds(at) + _RESTART_SECONDS, number)

    def stop_workers(self, at: Duration, until: Duration | None = None) -> Self:
        """Let no worker take a new task, so that tasks stay queued. Those already running go on.

        :param at: when that begins.
        :param until: when it ends, counted from the simulation's start; by default never.

        Example::

            from deferlab import World

            world = World().stop_workers(at="1h", until="65m")
        """
        self.at(at, partial(interventions.set_workers, up=False))
        return self if until is None else self.at(until, partial(interventions.set_workers, up=True))

    def lose_worker(self, task: str, at: Duration) -> Self:
        """Take away the machine that runs a task. The scheduler notices after 300 seconds of silence.

        :param task: a task id, or ``dag_id.task_id``.
        :param at: when it happens.

        Example::

            from deferlab import World

            world = World().lose_worker("wait", at="30m")
        """
        return self._on_task(task, at, interventions.lose_worker)

    def clear(self, task: str, at: Duration, *, keep_task_state: bool = False) -> Self:
        """Clear a task, as a user does in Airflow's UI: it starts a new try, with all its retries.

        :param task: a task id, or ``dag_id.task_id``.
        :param at: when it happens.
        :param keep_task_state: whether its `task_state_store` stays. By default it is emptied, as in Airflow.

        Example::

            from deferlab import World

            world = World().clear("wait", at="30m")
        """
        if not keep_task_state:
            self._on_task(task, at, lambda ti: ti.state_store.clear())
        return self._on_task(task, at, interventions.clear)

    def mark(self, task: str, state: str, at: Duration) -> Self:
        """Mark a task as succeeded or failed, as a user does in Airflow's UI. No retry follows.

        :param task: a task id, or ``dag_id.task_id``.
        :param state: "success" or "failed".
        :param at: when it happens.

        Example::

            from deferlab import World

            world = World().mark("wait", "success", at="30m")
        """
        if state not in (SUCCESS, FAILED):
            raise invalid("state", state, "success, failed")
        return self._on_task(task, at, partial(interventions.mark, state=TaskInstanceState(state)))

    def remove(self, task: str, at: Duration) -> Self:
        """Take a task out of its DAG file while a run is under way. Its state becomes `removed`.

        :param task: a task id, or ``dag_id.task_id``.
        :param at: when it happens.

        Example::

            from deferlab import World

            world = World().remove("wait", at="30m")
        """
        return self._on_task(task, at, interventions.remove)

    def restore(self, task: str, at: Duration) -> Self:
        """Put a removed task back in its DAG file. It is scheduled again if its run has not ended.

        :param task: a task id, or ``dag_id.task_id``.
        :param at: when it happens.

        Example::

            from deferlab import World

            world = World().remove("wait", at="30m").restore("wait", at="40m")
        """
        return self._on_task(task, at, interventions.restore)

    def answer(
        self, task: str, option: str | list[str], at: Duration, *, params: dict[str, Any] | None = None
    ) -> Self:
        """Answer, as a person, a task that is `awaiting_input`.

        An answer that Airflow would turn down has no effect, and the task gets a warning.

        :param task: a task id, or ``dag_id.task_id``.
        :param option: the option chosen, or a list of several.
        :param at: when it happens.
        :param params: values for the fields of the question's form.

        Example::

            from deferlab import World

            world = World().answer("review", "Approve", at="3h")
        """
        if not (chosen := as_list(option)) or not all(isinstance(each, str) for each in chosen):
            raise invalid("option", option, Message("give the text of an option, or a list of them"))
        filled = json.loads(_as_json("params", params))
        return self._on_task(task, at, partial(interventions.answer, chosen=chosen, filled=filled))

    def at(self, at: Duration, action: Callable[[WorldDeployment], object]) -> Self:
        """Call a function at some time, outside any task. The methods that make something happen use this.

        :param at: when to call it.
        :param action: it is given the running deployment, whose attributes may change between releases of
            deferlab.

        Example::

            from deferlab import World

            world = World().at("1h", lambda deployment: deployment.disk.remove("/data/lock"))
        """
        self._timed.append((seconds(at), action))
        return self

    def _add_window(self, service: str, at: Duration, until: Duration | None, latency: float | None) -> Self:
        end = math.inf if until is None else seconds(until)
        if end < seconds(at):
            raise invalid("until", until, Message("it counts from the start, and lies before at"))
        self._script.windows.setdefault(service_named(service), []).append(
            ServiceWindow(seconds(at), end, latency)
        )
        return self

    def _on_task(self, task: str, at: Duration, act: Callable[[TaskInstance], object]) -> Self:
        """`task` is a task id or ``dag_id.task_id``. It acts in the latest run of each DAG that has it.

        The id of a mapped task means all its instances, and ``wait[0]`` means one.
        """

        def find_and_act(deployment: WorldDeployment) -> None:
            for series in deployment.planner.series.values():
                if series.runs and (task_id := _task_id_in(series.dag, task)):
                    instances = series.runs[-1].instances_of(task_id)
                    for ti in [ti for ti in instances if split_name(task)[1] in (None, ti.map_index)]:
                        act(ti)

        self._task_ids.append(task)
        return self.at(at, find_and_act)

    def install(self, deployment: WorldDeployment) -> None:
        """Put the script on a deployment's clock. `simulate` calls this; you do not need to.

        :raises DeferlabError: if the script names a task or an asset that no DAG has.
        """
        for task in self._task_ids:
            if not any(_task_id_in(dag, task) for dag in deployment.dags.values()):
                raise DeferlabError(Message("The world names a task {task!r} that no DAG has.", task=task))
        for name in self.asset_names:
            if not deployment.assets.target(name):
                raise DeferlabError(
                    Message("The world names an asset {asset!r} that no DAG has.", asset=name)
                )
        deployment.services.script = self._script
        deployment.arriving += self.arrivals
        deployment.http.routes += self.routes
        for when, action in self._timed:
            deployment.scripted_times.append(when)
            deployment.clock.call_at(when, partial(action, deployment))


def _as_json(name: str, given: dict[str, Any] | None) -> str:
    try:
        return json.dumps(dict(given or {}))
    except (TypeError, ValueError) as error:
        raise invalid(name, given, error) from None


def _task_id_in(dag: DAG, name: str) -> str | None:
    plain = split_name(name)[0]
    found = [
        dag.get_task(each) for each in (plain, plain.removeprefix(f"{dag.dag_id}.")) if dag.has_task(each)
    ]
    return next((task.task_id for task in found if plain == name or expands(task)), None)


def _record_arrival(deployment: WorldDeployment, what: str) -> None:
    deployment.record(events.ARRIVAL, "world", what)


def names_with_durations(world: World | None) -> dict[str, bool]:
    """The names given to `World.takes`, each with whether it was also given to `World.job`."""
    return {name: name in world._script.jobs for name in world._script.durations} if world else {}
