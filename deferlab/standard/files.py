"""Waiting for a file."""

import os
from collections.abc import AsyncIterator, Sequence
from datetime import timedelta
from functools import cached_property
from typing import Any

from deferlab.engine.execution.start_triggers import StockStartTriggerArgs
from deferlab.machine import notes
from deferlab.machine.disk import Disk
from deferlab.messages import Message
from deferlab.sdk import runtime
from deferlab.sdk.definitions.configured import DEFAULT_DEFERRABLE
from deferlab.sdk.definitions.connections import Connection
from deferlab.sdk.exceptions import AirflowException
from deferlab.sdk.runtime import Context
from deferlab.sdk.sensor import BaseSensorOperator
from deferlab.sdk.trigger import BaseTrigger, StartTriggerArgs, TriggerEvent
from deferlab.standard.branching import SkipsInAirflow2
from deferlab.standard.polling import pause
from deferlab.world.deployment import current_deployment

_FILE_TRIGGER = "airflow.providers.standard.triggers.file.FileTrigger"


def _disk() -> Disk:
    return current_deployment().disk


class FileTrigger(BaseTrigger):
    """A trigger that fires once a file exists. The event's payload is True.

    :param filepath: a path or a glob pattern. A folder counts once it holds a file.
    :param recursive: let ``**`` in the pattern match any depth of folders.
    :param poke_interval: seconds between two checks.

    Example::

        from deferlab import DAG, BaseOperator, FileTrigger, World, simulate

        class WaitForOrders(BaseOperator):
            def execute(self, context):
                self.defer(trigger=FileTrigger("/data/orders.csv"), method_name="resume")

            def resume(self, context, event):
                return event

        with DAG("demo") as demo:
            WaitForOrders(task_id="wait")
        run = simulate(demo, world=World().file_arrives("/data/orders.csv", at="1h"))
        print(run["wait"].return_value)  # True
    """

    def __init__(
        self, filepath: str, recursive: bool = False, poke_interval: float = 5.0, **kwargs: Any
    ) -> None:
        super().__init__()
        self.filepath = filepath
        self.recursive = recursive
        self.poke_interval = poke_interval

    def serialize(self) -> tuple[str, dict[str, Any]]:
        """Give Airflow's path of this class, and the arguments that build it again."""
        arguments = {
            "filepath": self.filepath,
            "recursive": self.recursive,
            "poke_interval": self.poke_interval,
        }
        return _FILE_TRIGGER, arguments

    async def run(self) -> AsyncIterator[TriggerEvent]:
        """Check until the file exists, then yield one event."""
        while not _disk().has_file(self.filepath, self.recursive):
            await pause(self.poke_interval)
        self.log.info("Found File %s", self.filepath)
        yield TriggerEvent(True)


class FileSensor(BaseSensorOperator, SkipsInAirflow2):
    """Wait for a file. `World.file_arrives` makes one appear; files on the real disk count too.

    :param filepath: a path or a glob pattern. Templated. A folder counts once it holds a file.
    :param fs_conn_id: the connection whose extra ``path`` is put before a relative `filepath`. deferlab does
        without it if it is not given.
    :param recursive: let ``**`` in the pattern match any depth of folders.
    :param deferrable: poke once, and then wait in the triggerer.
    :param start_from_trigger: go straight to the triggerer, without that first poke. It needs `deferrable`:
        without it the task fails.
    :param trigger_kwargs: accepted, and not used.
    :param kwargs: those of `BaseSensorOperator`, such as `poke_interval`, `timeout` and `mode`.

    Example::

        from deferlab import DAG, FileSensor, World, simulate

        with DAG("demo") as demo:
            FileSensor(task_id="wait", filepath="/data/orders.csv", poke_interval=300, mode="reschedule")
        run = simulate(demo, world=World().file_arrives("/data/orders.csv", at="2h"))
        print(run["wait"].ended_at // 3600)  # 2.0
    """

    template_fields: Sequence[str] = ("filepath", "fs_conn_id")

    def __init__(
        self,
        *,
        filepath: str,
        fs_conn_id: str = "fs_default",
        recursive: bool = False,
        deferrable: bool = DEFAULT_DEFERRABLE,
        start_from_trigger: bool = False,
        trigger_kwargs: dict[str, Any] | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.filepath = filepath
        self.fs_conn_id = fs_conn_id
        self.recursive = recursive
        self.deferrable = deferrable
        self.__read_connection()
        self.start_from_trigger = start_from_trigger
        self._config_changed()

    def _config_changed(self) -> None:
        if (
            self.start_from_trigger and not self.deferrable
        ):  # Airflow then starts the trigger with no arguments
            self.start_trigger_args = StartTriggerArgs(_FILE_TRIGGER, "execute_complete", {})
        elif self.start_from_trigger:
            classpath, arguments = self.__trigger().serialize()
            timeout = timedelta(seconds=self.timeout)
            self.start_trigger_args = StockStartTriggerArgs(
                classpath, "execute_complete", arguments, timeout=timeout, holder="FileSensor"
            )
            vars(self).pop("path", None)  # it was worked out from templates not yet rendered

    def __read_connection(self) -> None:
        connection = Connection.find(self.fs_conn_id)
        self._connection_given = connection is not None
        self.__folder = connection.extra_dejson.get("path", "") if connection else ""

    def render_template_fields(self, context: Context, jinja_env: object = None) -> None:
        """Render the fields. `fs_conn_id` is one of them only in the standard provider's class."""
        if not runtime.release().has_standard_provider and self.template_fields is FileSensor.template_fields:
            self.template_fields = ("filepath",)
        super().render_template_fields(context, jinja_env)
        self.__read_connection()  # a task built in a cell has not seen the simulation's connections

    @cached_property
    def path(self) -> str:
        """What it looks for: `filepath`, under the connection's folder."""
        return os.path.join(self.__folder, self.filepath)

    def __trigger(self) -> FileTrigger:
        return FileTrigger(self.path, self.recursive, self.poke_interval)

    def __note_connection(self) -> None:
        if not self._connection_given:
            self._connection_given = True  # once in each execution is enough
            message = Message(
                "FileSensor needs the connection {conn_id}. deferlab takes it as given;"
                " create it in Airflow.",
                conn_id=self.fs_conn_id,
            )
            notes.note("leniency" if self.fs_conn_id == "fs_default" else "assumed", "fs-connection", message)

    def poke(self, context: Context) -> bool:
        """Whether the file is there now."""
        self.__note_connection()
        self.log.info("Poking for file %s", self.path)
        return _disk().has_file(self.path, self.recursive)

    def execute(self, context: Context) -> None:
        """Poke in a loop, or poke once and defer."""
        if not self.deferrable:
            super().execute(context)
        elif not self.poke(context):
            timeout = timedelta(seconds=self.timeout)
            self.defer(trigger=self.__trigger(), method_name="execute_complete", timeout=timeout)

    def execute_complete(self, context: Context, event: bool | None = None) -> None:
        """Resume after the trigger has fired."""
        self.__note_connection()
        if not event:
            raise AirflowException(f"{self.task_id} task failed as {self.filepath} not found.")
        self.log.info("%s completed successfully as %s found.", self.task_id, self.filepath)
