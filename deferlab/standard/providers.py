"""A few providers' operators, run against the simulated services."""

import asyncio
import time
from collections.abc import AsyncIterator, Sequence
from datetime import timedelta
from typing import Any

from deferlab.machine import notes
from deferlab.messages import Message
from deferlab.sdk.definitions.configured import DEFAULT_DEFERRABLE
from deferlab.sdk.exceptions import AirflowException
from deferlab.sdk.operator import BaseOperator
from deferlab.sdk.runtime import Context
from deferlab.sdk.sensor import BaseSensorOperator
from deferlab.sdk.trigger import BaseTrigger, TriggerEvent
from deferlab.standard.stand_ins import ProviderOperator, StandInSensor, always_deferring
from deferlab.world.clients import AsyncClient, Client
from deferlab.world.deployment import current_deployment


def _note_service(task: BaseOperator) -> None:
    """Mark the task as assumed. Called from `execute` or `poke`, since a subclass may replace a hook."""
    script = current_deployment().services.script
    if script.arrivals or script.jobs or script.durations:  # the user knows how to describe the world
        message = Message(
            "{operator} ran against a simulated service, not a real one.", operator=task.task_type
        )
    elif isinstance(task, SFTPSensor | SFTPToGCSOperator):
        message = Message(
            "{operator} ran against a simulated service, not a real one."
            " Say when the file arrives with --arrive sftp:PATH=2h, or World().file_arrives() in Python.",
            operator=task.task_type,
        )
    else:
        message = Message(
            "{operator} ran against a simulated service, not a real one."
            " Set how long it takes with --takes {task}=2h, or with a World in Python.",
            operator=task.task_type,
            task=task.task_id,
        )
    notes.note("assumed", "simulated-service", message)


class BigQueryInsertJobTrigger(BaseTrigger):
    """Fires when a job on the service "bigquery" has ended."""

    def __init__(self, job_id: str, poll_interval: float, cancel_on_kill: bool) -> None:
        super().__init__()
        self.job_id = job_id
        self.poll_interval = poll_interval
        self.cancel_on_kill = cancel_on_kill

    def serialize(self) -> tuple[str, dict[str, Any]]:
        """Give Airflow's path of this class, and the arguments that build it again."""
        arguments = {
            "job_id": self.job_id,
            "poll_interval": self.poll_interval,
            "cancel_on_kill": self.cancel_on_kill,
        }
        return "airflow.providers.google.cloud.triggers.bigquery.BigQueryInsertJobTrigger", arguments

    async def run(self) -> AsyncIterator[TriggerEvent]:
        """Poll until the job ends, then yield its status."""
        while (status := await AsyncClient("bigquery").status(self.job_id)) == "running":
            await asyncio.sleep(self.poll_interval)
        yield TriggerEvent({"status": status, "job_id": self.job_id})

    async def on_kill(self) -> None:
        """Cancel the job when a user ends the task."""
        if self.cancel_on_kill:
            await AsyncClient("bigquery").cancel(self.job_id)


class BigQueryInsertJobOperator(ProviderOperator):
    """Submits a job named after the task to the service "bigquery"."""

    _real_classpath = "airflow.providers.google.cloud.operators.bigquery.BigQueryInsertJobOperator"
    template_fields: Sequence[str] = ("configuration",)
    job_id: str | None = None

    def __init__(
        self,
        *,
        configuration: dict[str, Any],
        deferrable: bool = DEFAULT_DEFERRABLE,
        poll_interval: float = 4.0,
        cancel_on_kill: bool = True,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.configuration = configuration
        self.deferrable = deferrable
        self.poll_interval = poll_interval
        self.cancel_on_kill = cancel_on_kill

    def execute(self, context: Context) -> str:
        """Submit the job, then poll for its end or defer."""
        _note_service(self)
        bigquery = Client("bigquery")
        self.job_id = job_id = bigquery.submit(self.task_id)
        self.log.info("Inserting job %s", job_id)
        if self.deferrable:
            trigger = BigQueryInsertJobTrigger(job_id, self.poll_interval, self.cancel_on_kill)
            self.defer(trigger=trigger, method_name="execute_complete", timeout=self.execution_timeout)
        while (status := bigquery.status(job_id)) == "running":
            time.sleep(self.poll_interval)
        return self.execute_complete(context, {"status": status, "job_id": job_id})

    def execute_complete(self, context: Context, event: dict[str, str]) -> str:
        """Return the job's id, or fail unless the job succeeded."""
        if event["status"] != "success":
            raise AirflowException(f"BigQuery job {event['job_id']} ended as {event['status']}")
        return event["job_id"]

    def on_kill(self) -> None:
        """Cancel the job when the task is killed on its worker."""
        if self.job_id and self.cancel_on_kill:
            Client("bigquery").cancel(self.job_id)


BigQueryInsertJobOperatorAsync = always_deferring(BigQueryInsertJobOperator)


class SFTPTrigger(BaseTrigger):
    """Fires when a path exists on the service "sftp"."""

    def __init__(self, path: str, poke_interval: float) -> None:
        super().__init__()
        self.path = path
        self.poke_interval = poke_interval

    def serialize(self) -> tuple[str, dict[str, Any]]:
        """Give Airflow's path of this class, and the arguments that build it again."""
        arguments = {"path": self.path, "poke_interval": self.poke_interval}
        return "airflow.providers.sftp.triggers.sftp.SFTPTrigger", arguments

    async def run(self) -> AsyncIterator[TriggerEvent]:
        """Poll until the path exists, then yield one event."""
        while not await AsyncClient("sftp").exists(self.path):
            await asyncio.sleep(self.poke_interval)
        yield TriggerEvent({"status": "success"})


class SFTPSensor(ProviderOperator, BaseSensorOperator):
    """Waits for a path on the service "sftp"."""

    _real_classpath = "airflow.providers.sftp.sensors.sftp.SFTPSensor"
    template_fields: Sequence[str] = ("path",)

    def __init__(self, *, path: str, deferrable: bool = DEFAULT_DEFERRABLE, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.path = path
        self.deferrable = deferrable

    def poke(self, context: Context) -> bool:
        """Whether the path is there now."""
        if not vars(self).get("_stand_in_noted"):
            self._stand_in_noted = True
            _note_service(self)
        self.log.info("Poking for %s", self.path)
        return bool(Client("sftp").exists(self.path))

    def execute(self, context: Context) -> None:
        """Poke in a loop, or defer without a first poke."""
        if not self.deferrable:
            super().execute(context)
        else:
            _note_service(self)
            trigger = SFTPTrigger(self.path, self.poke_interval)
            self.defer(
                trigger=trigger, method_name="execute_complete", timeout=timedelta(seconds=self.timeout)
            )

    def execute_complete(self, context: Context, event: Any = None) -> None:
        """Resume after the trigger has fired."""
        self.log.info("%s completed successfully.", self.task_id)


class SqlSensor(StandInSensor):
    """A stand-in that, like the real one, goes on poking whenever its trigger could not do the same check."""

    _real_classpath = "airflow.providers.common.sql.sensors.sql.SqlSensor"
    _checks_required = True

    def _rules_out_deferring(self) -> str | None:
        reasons = [name for name in ("success", "failure", "selector") if self._argument(name) is not None]
        reasons += [name for name in ("silent_fail", "never_fail", "exponential_backoff") if vars(self)[name]]
        if type(self).poke is not SqlSensor.poke:
            reasons.append("poke()")
        if hasattr(type(self), "_get_hook"):
            reasons.append("_get_hook()")
        return next(iter(reasons), None)


def _work(task: BaseOperator) -> None:
    """Mark the task as assumed, and sleep for as long as `World.takes` says that it takes."""
    _note_service(task)
    time.sleep(current_deployment().services.duration_of(task, default=0))


class EmailOperator(ProviderOperator):
    """Sends a mail's recipients and subject to the service "smtp"."""

    _real_classpath = "airflow.providers.smtp.operators.smtp.EmailOperator"
    template_fields: Sequence[str] = ("to", "subject", "html_content")

    def __init__(
        self, *, to: str | list[str], subject: str = "", html_content: str = "", **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.to = to
        self.subject = subject
        self.html_content = html_content

    def execute(self, context: Context) -> None:
        """Send the mail. A retry sends it again."""
        _work(self)
        Client("smtp").send({"to": self.to, "subject": self.subject})


class SQLExecuteQueryOperator(ProviderOperator):
    """Sends its SQL to the service "sql". No database runs it, so it returns nothing."""

    _real_classpath = "airflow.providers.common.sql.operators.sql.SQLExecuteQueryOperator"
    template_fields: Sequence[str] = ("sql",)
    template_ext: Sequence[str] = (".sql",)

    def __init__(self, *, sql: str | list[str], **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.sql = sql

    def execute(self, context: Context) -> None:
        """Send the SQL. A retry sends it again."""
        self.log.info("Executing: %s", self.sql)
        _work(self)
        Client("sql").send(self.sql)


class SFTPToGCSOperator(ProviderOperator):
    """A transfer from the service "sftp" to the service "gcs"."""

    _real_classpath = "airflow.providers.google.cloud.transfers.sftp_to_gcs.SFTPToGCSOperator"
    template_fields: Sequence[str] = ("source_path", "destination_bucket", "destination_path")

    def __init__(
        self, *, source_path: str, destination_bucket: str, destination_path: str | None = None, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.source_path = source_path
        self.destination_bucket = destination_bucket
        self.destination_path = destination_path

    def execute(self, context: Context) -> None:
        """Copy the file, or fail if it has not arrived."""
        _note_service(self)
        if not Client("sftp").exists(self.source_path):
            raise FileNotFoundError(2, "No such file", self.source_path)
        _work(self)
        Client("gcs").put(
            f"{self.destination_bucket}/{(self.destination_path or self.source_path).lstrip('/')}"
        )
