"""BashOperator and BashSensor, which run their commands in the simulated shell."""

import os
from collections.abc import Container, Sequence
from typing import Any

from deferlab.engine.execution.context import context_variables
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
    if isinstance(task, BashOperator) or task.env is None:  # a sensor's command only inherits them
        env |= context_variables(context)
    inherits = task.env is None or getattr(task, "append_env", False)
    session = Session(env, inherits, os.path.abspath(folder), deployment.disk)
    outcome = run_script(task.bash_command, session, task.log.info)
    if commands := [text for text in outcome.unknown if text[0] != "$"]:
        line = commands[0].strip().partition("\n")[0]
        message = Message(
            "The command {command!r} was not run. It is assumed to succeed."
            " Set how long it takes with --takes {task}=2h, or World().takes() in Python.",
            command=line if len(line) <= 80 else f"{line[:80]}…",  # masking knows a cut by its ellipsis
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
    """Run a Bash command in a simulated shell, and return its last line of output.

    Nothing is really executed. The shell knows commands such as ``sleep``, ``echo``, ``exit``, ``touch`` and
    ``test``. Any other is taken to succeed, and the task is marked as assumed; `World.takes` sets its
    duration.

    :param bash_command: the command, or the name of a ``.sh`` or ``.bash`` file. Templated.
    :param env: the command's environment variables, in place of the worker's. Templated.
    :param append_env: add `env` to the worker's variables instead.
    :param output_encoding: accepted, and not used.
    :param skip_on_exit_code: the exit status, or several, that skip the task. Any other but 0 fails it.
    :param cwd: the folder to run in; by default a new, empty one. Templated.
    :param output_processor: a function that turns the last line into the task's result.
    :param kwargs: those of `BaseOperator`, such as `task_id` and `retries`.

    Example::

        from deferlab import DAG, BashOperator, simulate

        with DAG("demo") as demo:
            BashOperator(task_id="export", bash_command="sleep 10m; echo done")
        print(simulate(demo)["export"].return_value)  # done
    """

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
        self.bash_command = bash_command
        self.env = env
        self.append_env = append_env
        self.cwd = cwd
        self.skip_on_exit_code = skip_on_exit_code
        self.output_processor = output_processor

    def execute(self, context: Context) -> Any:
        """Run the command. Its exit status decides whether the task succeeds, is skipped or fails."""
        status, last_line, unknown = _run(self, context)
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
        return None if unknown else self.output_processor(last_line)  # no real output to process


class BashSensor(BaseSensorOperator, SkipsInAirflow2):
    """Wait until a Bash command exits with 0. It runs in the simulated shell, as in `BashOperator`.

    A command that the shell does not know succeeds at once, or after the time given with `World.takes`.

    :param bash_command: the command to run at each poke. Templated.
    :param env: the command's environment variables, in place of the worker's. Templated.
    :param output_encoding: accepted, and not used.
    :param retry_exit_code: the one exit status that means "not yet". Any other but 0 then fails the task,
        with no retry. By default all of them mean "not yet".
    :param kwargs: those of `BaseSensorOperator`, such as `poke_interval`, `timeout` and `mode`.

    Example::

        from deferlab import DAG, BashSensor, World, simulate

        with DAG("demo") as demo:
            BashSensor(task_id="wait", bash_command="test -f /data/ready")
        run = simulate(demo, world=World().file_arrives("/data/ready", at="1h"))
        print(run["wait"].ended_at // 3600)  # 1.0
    """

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
        self.bash_command = bash_command
        self.env = env
        self.retry_exit_code = retry_exit_code

    def poke(self, context: Context) -> bool:
        """Run the command once, and say whether it exited with 0."""
        status, _, _ = _run(self, context)
        if status and self.retry_exit_code not in (None, status):
            raise AirflowFailException(f"Command exited with return code {status}")
        return status == 0
