"""Record which files a task asks for. That is the evidence of what it waits for."""

import sys
import traceback
from collections.abc import Iterable
from typing import NamedTuple

from deferlab.events import Kind
from deferlab.machine import disk, loop
from deferlab.machine.isolation.plaindata import is_users
from deferlab.machine.owner import OWNER
from deferlab.machine.patches import files as file_patches
from deferlab.machine.usercode import is_user_file
from deferlab.sdk import runtime
from deferlab.sdk.dag import DAG
from deferlab.sdk.sensor import BaseSensorOperator
from deferlab.standard import files as file_sensors
from deferlab.world.deployment import WorldDeployment

_PATH_MODULES = {"genericpath", "posixpath", "ntpath", "pathlib", "glob"}
_DISK_MODULES = {disk.__name__, file_patches.__name__}
_ASK_FOR_THE_USER = {file_sensors.__name__, loop.__name__}  # the second runs asyncio.to_thread


class Look(NamedTuple):
    """The value of a "look" event: the user's code asked whether a file is there."""

    path: str
    found: bool
    is_pattern: bool


LOOK = Kind[Look]("look")


class DiskWatch:
    """Records a `Look` when a task asks whether a file is there. Without `repeats`, each answer only once."""

    def __init__(self, *, repeats: bool) -> None:
        self._repeats = repeats
        self._seen: set[object] = set()

    def install(self, deployment: WorldDeployment) -> None:
        """Start listening to the disk."""
        deployment.disk.after_access.append(self._record)

    def _record(self, function: str, path: str, found: bool) -> None:
        if function not in ("stat", "glob"):
            return
        key = (OWNER.get(), function, path, found)
        if (self._repeats or key not in self._seen) and _asked_by_user():
            self._seen.add(key)
            runtime.record(LOOK, Look(path, found, function == "glob"))


def watch_for_own_sensors(dags: Iterable[DAG]) -> list[DiskWatch]:
    """A watch, if a sensor runs the user's code. A stock one tells what it seeks, and is faster unwatched."""
    sensors = (task for dag in dags for task in dag.tasks if isinstance(task, BaseSensorOperator))
    has_own = any("python_callable" in vars(task) or is_users(type(task)) for task in sensors)
    return [DiskWatch(repeats=False)] if has_own else []


def _asked_by_user() -> bool:
    """Not by a library for its own ends, such as an import."""
    for frame, _ in traceback.walk_stack(sys._getframe(2)):
        module = frame.f_globals.get("__name__", "")
        if module.partition(".")[0] not in _PATH_MODULES and module not in _DISK_MODULES:
            return is_user_file(frame.f_code.co_filename) or module in _ASK_FOR_THE_USER
    return False
