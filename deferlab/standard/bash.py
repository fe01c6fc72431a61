"""BashOperator and BashSensor, on the pretend shell."""

import os
import time
from collections.abc import Container, Sequence
from typing import Any

from deferlab.machine import notes
from deferlab.messages import Message
from deferlab.sdk.exceptions import AirflowException, AirflowFailException, AirflowSkipException
from deferlab.sdk.operator import BaseOperator
from deferlab.sdk.runtime import Context
from deferlab.sdk.sensor import BaseSensorOperator
from deferlab.standard.branching import SkipsInAirflow2
from deferlab.world.deployment import current_deployment
from deferlab.world.shell.commands import Session
from deferlab.world.shell.interpreter import Outcome, run_script


def _run(task: "BashOperator | BashSensor", context: Context) -> Outcome:
    task.log.info("Running command: %s", task.bash_command)
    deployment = current_deployment()
    # Without `cwd`, each command runs in a new, empty folder.
    folder = getattr(task, "cwd", None) or f"/tmp/airflowtmp-{deployment.clock.ticks}-{task.task_id}"
    env = {name: str(value) for name, value in (task.env or {}).items()}
    if isinstance(task, BashOperator):
        names = {"DAG_ID": task.dag_id, "TASK_ID": task.task_id, "DAG_RUN_ID": context["run_id"]}
        env |= {f"AIRFLOW_CTX_{name}": value for name, value in names.items()}
    inherits = task.env is None or getattr(task, "append_env", False)
    session = Session(env, inherits, os.path.abspath(folder), deployment.disk)
    outcome = run_script(task.bash_command, session, task.log.info)
    if commands := [text for text in outcome.unknown if text[0] != "$"]:
        message = Message(
            "The command {command!r} was not run. It is assumed to succeed."
            " Set how long it takes with --takes {task}=2h, or World().takes() in Python.",
            command=commands[0].strip().partition("\n")[0][:80],
            task=task.task_id,
        )
        notes.note("assumed", "bash-command", message)
    elif outcome.unknown:
        message = Message(
            "The value of {variable} on a real worker is unknown. It is assumed to be empty.",
            variable=outcome.unknown[0],
        )
        notes.note("assumed", "bash-command", message)
    return outcome


class BashOperator(BaseOperator):
    template_fields: Sequence[str] = ("bash_command", "env", "cwd")
    template_ext: Sequence[str] = (".sh", ".bash")

    def __init__(
        self,
        *,
        bash_command: str,
        env: dict[str, str] | None = None,
        append_env: bool = False,
        output_encoding: str = "utf-8",
        skip_on_exit_code: int | Container[int] | None = 99,
        cwd: str | None = None,
        output_processor: Any = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.output_encoding = output_encoding
        self.bash_command, self.env, self.append_env, self.cwd = bash_command, env, append_env, cwd
        self.skip_on_exit_code, self.output_processor = skip_on_exit_code, output_processor

    def execute(self, context: Context) -> Any:
        status, last_line, unknown = _run(self, context)
        if unknown:
            time.sleep(current_deployment().services.duration_of(self, default=0))
        self.log.info("Command exited with return code %s", status)
        skips = self.skip_on_exit_code
        if status in (skips if isinstance(skips, Container) else [skips]):
            raise AirflowSkipException(f"Bash command returned exit code {status}. Skipping.")
        if status:
            raise AirflowException(
                f"Bash command failed. The command returned a non-zero exit code {status}."
            )
        if not self.output_processor:
            return last_line
        return None if unknown else self.output_processor(last_line)  # it would choke on made-up output


class BashSensor(BaseSensorOperator, SkipsInAirflow2):
    template_fields: Sequence[str] = ("bash_command", "env")

    def __init__(
        self,
        *,
        bash_command: str,
        env: dict[str, str] | None = None,
        output_encoding: str = "utf-8",
        retry_exit_code: int | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.output_encoding = output_encoding
        self.bash_command, self.env, self.retry_exit_code = bash_command, env, retry_exit_code

    def poke(self, context: Context) -> bool:
        status, _, unknown = _run(self, context)
        if unknown and not current_deployment().services.has_waited(self, default=0):
            return False
        if status and self.retry_exit_code not in (None, status):
            raise AirflowFailException(f"Command exited with return code {status}")
        return status == 0
