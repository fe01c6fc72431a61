"""The settings of a deployment that decide how tasks wait, with Airflow's defaults.

An administrator sets them in airflow.cfg, or in variables such as ``AIRFLOW__SENSORS__DEFAULT_TIMEOUT``. They
apply to every DAG, so the same file can wait in one way on your laptop and in another in production.
`deferlab.configuration` reads them. Times are in seconds, unless they are timedeltas.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import timedelta, tzinfo
from functools import cached_property
from typing import Any, NamedTuple

from deferlab.sdk.states import WeightRule


class Given(NamedTuple):
    """A setting as somebody wrote it, and where."""

    text: str
    source: str


@dataclass(frozen=True, kw_only=True)
class Config:
    """Each field is named after its key in Airflow 3."""

    # What a task or a DAG gets for an argument that its author left out.
    default_deferrable: bool = False  # only for the classes that ask for it
    default_timeout: float = 604_800.0  # of a sensor: 7 days
    default_task_retries: int = 0
    default_task_retry_delay: timedelta = timedelta(minutes=5)
    default_task_execution_timeout: timedelta | None = None
    default_task_weight_rule: WeightRule = WeightRule.DOWNSTREAM
    max_active_tasks_per_dag: int = 16
    max_active_runs_per_dag: int = 16
    default_timezone: tzinfo | None = None  # of dates that name none; None is UTC

    # The scheduler
    max_task_retry_delay: int = 86_400  # no backoff between tries goes beyond it
    max_map_length: int = 1024  # how many items of a result a task may expand over
    partition_mapper_max_downstream_keys: int = 1000  # how many runs one asset event may count towards
    max_tis_per_query: int = 16  # how many scheduled tasks it fetches at a time
    trigger_timeout_check_interval: float = 15  # how often it looks for deferrals that have timed out
    task_queued_timeout: float = 600  # a task that is `queued` for this long counts as stuck
    num_stuck_in_queued_retries: int = 2  # how often a stuck task is scheduled again before it fails
    task_instance_heartbeat_timeout: int = 300  # with no heartbeat for this long, a running task's try fails

    # Workers
    killed_task_cleanup_time: float = 60  # from SIGTERM to SIGKILL
    task_success_overtime: float = 20  # the time that callbacks may take after a try, in Airflow 3

    # Triggerers
    max_trigger_to_select_per_loop: int = 50  # how many triggers each claims at a time
    triggerer_health_check_threshold: float = 30  # silent for this long, one loses its triggers to others
    blocked_main_thread_warning_threshold: float = 0.2  # a trigger that blocks for longer gets a warning
    on_kill_timeout: int = 30  # the time that a trigger's `on_kill` may take

    # All that was set, by "section.key", for ``conf.get``. Some of it is secret.
    given: Mapping[str, Given] = field(default_factory=dict, repr=False, compare=False)
    home: str = field(default="", compare=False)  # AIRFLOW_HOME

    @cached_property
    def task_defaults(self) -> dict[str, Any]:
        """The value of each task argument that a setting decides."""
        return {
            "deferrable": self.default_deferrable,
            "timeout": self.default_timeout,
            "retries": self.default_task_retries,
            "retry_delay": self.default_task_retry_delay,
            "execution_timeout": self.default_task_execution_timeout,
            "weight_rule": self.default_task_weight_rule,
        }

    @cached_property
    def dag_defaults(self) -> dict[str, Any]:
        """The same, for the arguments of a DAG."""
        return {
            "max_active_tasks": self.max_active_tasks_per_dag,
            "max_active_runs": self.max_active_runs_per_dag,
        }


DEFAULT_CONFIG = Config()
