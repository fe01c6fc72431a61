"""How an author's code finds what is around it: a file being parsed, or a task being run.

In Airflow each task has a process to itself, so a global variable can say which task is running. Here all
tasks share one Python process, and context variables do that job. The engine sets them and the SDK only reads
them, so the SDK never has to import the engine.
"""

from collections.abc import Iterable, Mapping
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from deferlab.events import Kind, Value
from deferlab.machine.owner import OWNER, Owner
from deferlab.masking import Secrets
from deferlab.messages import DeferlabError, Message
from deferlab.sdk.config import DEFAULT_CONFIG, Config
from deferlab.sdk.exceptions import AirflowException
from deferlab.sdk.releases import DEFAULT_RELEASE, Release

if TYPE_CHECKING:
    from deferlab.sdk.dag import DAG
    from deferlab.sdk.definitions.templating import Renderer

Context = dict[str, Any]


@dataclass
class Installation:
    """The Airflow that an author's code runs under."""

    release: Release = DEFAULT_RELEASE
    variables: dict[str, str] = field(default_factory=dict)
    connections: Mapping[str, str] = field(default_factory=dict)  # each as a URI or JSON
    renderers: "dict[DAG, Renderer]" = field(default_factory=dict)  # each DAG's compiled templates
    config: Config = field(default=DEFAULT_CONFIG, kw_only=True)
    secrets: Secrets = field(init=False)
    assume: bool = field(default=False, kw_only=True)  # whether what is not set becomes a placeholder

    def __post_init__(self) -> None:
        self.secrets = known_secrets(self.release, self.variables)
        self.given_variables = frozenset(self.variables)  # these alone outrank the environment's


@dataclass
class Parsing(Installation):
    """The Airflow that a DAG file is parsed under, with the DAGs that the file has made so far."""

    dags: "list[DAG]" = field(default_factory=list)
    assume: bool = field(default=True, kw_only=True)


class TaskOwner(Owner):
    """The task on whose behalf code is running, on a worker or in a trigger."""

    installation: Installation

    def record(self, kind: Kind[Value], value: Value) -> None:
        """Add an event to the task's history."""
        raise NotImplementedError


PARSING: ContextVar[Parsing | None] = ContextVar("parsing", default=None)
# Each simulated process has its own value of a ContextVar, so tasks do not see each other's context.
CONTEXT: ContextVar[Context | None] = ContextVar("context", default=None)

# What `mask_secret` was given in a cell or a test. As in Airflow, that holds for the process that called it.
_OF_THIS_PROCESS = Secrets()


def known_secrets(release: Release, variables: Mapping[str, str], dags: "Iterable[DAG]" = ()) -> Secrets:
    """The secrets that are known before any task runs: among the Variables, and from parsing the DAGs."""
    found = Secrets(masks_short=release.masks_short_secrets, newer_names=release.has_newer_sensitive_names)
    found.update([_OF_THIS_PROCESS, *(dag.secrets for dag in dags)])
    for key, text in variables.items():
        found.add_variable(key, text)
    return found


def secrets() -> Secrets:
    """Where the running code's secrets are collected."""
    found = installation()
    return found.secrets if found else _OF_THIS_PROCESS


def running_task() -> TaskOwner | None:
    """The task for which this code runs; None outside a simulation."""
    owner = OWNER.get()
    return owner if isinstance(owner, TaskOwner) else None


def installation() -> Installation | None:
    """The Airflow of the running task, or of the file being parsed; None in a notebook cell."""
    owner = OWNER.get()
    return owner.installation if isinstance(owner, TaskOwner) else PARSING.get()


def task_installation() -> Installation:
    """The Airflow of the running task.

    :raises DeferlabError: if no task is running.
    """
    if task := running_task():
        return task.installation
    raise outside_simulation()


def outside_simulation() -> DeferlabError:
    """The error for code that needs a running task and has none."""
    return DeferlabError(Message("This works only in a task or trigger that simulate() is running."))


def release() -> Release:
    """The release being simulated. A cell does not know it yet, and gets the default."""
    found = installation()
    return found.release if found else DEFAULT_RELEASE


def config() -> Config:
    """The deployment's settings. A cell does not know them yet, and gets Airflow's defaults."""
    found = installation()
    return found.config if found else DEFAULT_CONFIG


def record(kind: Kind[Value], value: Value) -> None:
    """Add an event to the history of the running task, if there is one."""
    if task := running_task():
        task.record(kind, value)


def get_current_context() -> Context:
    """The context of the running task, for code that was not handed it as an argument.

    :raises RuntimeError: if no task is running. A trigger has no context either, nor has a callback after
        the task has ended. Airflow 2.11 raises `AirflowException`.

    Example::

        from deferlab import DAG, PythonOperator, get_current_context, simulate

        with DAG("example") as dag:
            PythonOperator(task_id="day", python_callable=lambda: get_current_context()["ds"])
        simulate(dag)["day"].return_value  # '2026-01-01'
    """
    if (context := CONTEXT.get()) is None:
        kind = RuntimeError if release().no_context_is_runtime_error else AirflowException
        raise kind(Message("There is no context here: only a running task has one."))
    return context
