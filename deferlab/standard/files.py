"""Waiting for a file."""

import asyncio
import json
import os
from collections.abc import AsyncIterator, Sequence
from datetime import timedelta
from functools import cached_property
from typing import Any

from deferlab.machine import notes
from deferlab.machine.disk import Disk
from deferlab.messages import Message
from deferlab.sdk import runtime
from deferlab.sdk.exceptions import AirflowException
from deferlab.sdk.runtime import Context
from deferlab.sdk.sensor import BaseSensorOperator
from deferlab.sdk.trigger import BaseTrigger, StartTriggerArgs, TriggerEvent
from deferlab.standard.branching import SkipsInAirflow2
from deferlab.world.deployment import current_deployment

_FILE_TRIGGER = "airflow.providers.standard.triggers.file.FileTrigger"


def _disk() -> Disk:
    return current_deployment().disk


class FileTrigger(BaseTrigger):
    def __init__(
        self, filepath: str, recursive: bool = False, poke_interval: float = 5.0, **kwargs: Any
    ) -> None:
        super().__init__()
        self.filepath, self.recursive, self.poke_interval = filepath, recursive, poke_interval

    def serialize(self) -> tuple[str, dict[str, Any]]:
        arguments = {
            "filepath": self.filepath,
            "recursive": self.recursive,
            "poke_interval": self.poke_interval,
        }
        return _FILE_TRIGGER, arguments

    async def run(self) -> AsyncIterator[TriggerEvent]:
        while not _disk().has_file(self.filepath, self.recursive):
            await asyncio.sleep(self.poke_interval)
        self.log.info("Found File %s", self.filepath)
        yield TriggerEvent(True)


class FileSensor(BaseSensorOperator, SkipsInAirflow2):
    template_fields: Sequence[str] = ("filepath", "fs_conn_id")

    def __init__(
        self,
        *,
        filepath: str,
        fs_conn_id: str = "fs_default",
        recursive: bool = False,
        deferrable: bool = False,
        start_from_trigger: bool = False,
        trigger_kwargs: dict[str, Any] | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.filepath, self.fs_conn_id = filepath, fs_conn_id
        self.recursive, self.deferrable = recursive, deferrable
        self.__read_connection()
        if deferrable and start_from_trigger:
            self.start_from_trigger = True
            classpath, arguments = self.__trigger().serialize()
            timeout = timedelta(seconds=self.timeout)
            self.start_trigger_args = StartTriggerArgs(
                classpath, "execute_complete", arguments, timeout=timeout
            )
            vars(self).pop("path", None)  # it was worked out from templates not yet rendered

    def __read_connection(self) -> None:
        connection = os.environ.get(f"AIRFLOW_CONN_{str(self.fs_conn_id).upper()}")
        self._connection_given = connection is not None
        extra = json.loads(connection).get("extra", {}) if connection and connection[0] == "{" else {}
        self.__folder = (json.loads(extra) if isinstance(extra, str) else extra).get("path", "")

    def render_template_fields(self, context: Context, jinja_env: object = None) -> None:
        if not runtime.release().has_standard_provider and self.template_fields is FileSensor.template_fields:
            self.template_fields = ("filepath",)
        written = self.fs_conn_id
        super().render_template_fields(context, jinja_env)
        if self.fs_conn_id != written:
            self.__read_connection()

    @cached_property
    def path(self) -> str:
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
        self.__note_connection()
        self.log.info("Poking for file %s", self.path)
        return _disk().has_file(self.path, self.recursive)

    def execute(self, context: Context) -> None:
        if not self.deferrable:
            super().execute(context)
        elif not self.poke(context):
            timeout = timedelta(seconds=self.timeout)
            self.defer(trigger=self.__trigger(), method_name="execute_complete", timeout=timeout)

    def execute_complete(self, context: Context, event: bool | None = None) -> None:
        self.__note_connection()
        if not event:
            raise AirflowException(f"{self.task_id} task failed as {self.filepath} not found.")
        self.log.info("%s completed successfully as %s found.", self.task_id, self.filepath)
