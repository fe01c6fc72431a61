"""A deployment together with the world around it, as they stand during one simulation."""

from collections.abc import Sequence
from typing import cast

from deferlab.engine.assets.watchers import WatcherLog
from deferlab.engine.deployment import Deployment
from deferlab.engine.execution.task_log import running_ti
from deferlab.engine.settings import Settings
from deferlab.engine.task_instance import TaskInstance
from deferlab.machine.disk import Disk
from deferlab.machine.owner import OWNER
from deferlab.sdk.dag import DAG
from deferlab.world.http import HttpServers
from deferlab.world.questions import Question
from deferlab.world.services import Services


class WorldDeployment(Deployment):
    """What every simulation runs: Airflow, and the disk, services and people that its tasks wait for."""

    def __init__(self, dags: Sequence[DAG], settings: Settings) -> None:
        super().__init__(dags, settings)
        self.disk = Disk(writes_through=settings.allow_io)
        self.services = Services(self)
        self.http = HttpServers(self, self.services)
        self.arriving: list[str] = []  # the paths that a world brings, sooner or later
        self.questions: dict[TaskInstance, Question] = {}  # each task's latest


def deployment_of(ti: TaskInstance) -> WorldDeployment:
    """The engine knows a task's deployment only as a `Deployment`."""
    return cast(WorldDeployment, ti.deployment)


def current_deployment() -> WorldDeployment:
    """That of the task or trigger for which this code runs.

    :raises DeferlabError: outside a simulation.
    """
    owner = OWNER.get()
    return (
        cast(WorldDeployment, owner.deployment)
        if isinstance(owner, WatcherLog)
        else deployment_of(running_ti())
    )
