"""The settings that deferlab acts on: how each is read, and which values it may have."""

from collections.abc import Callable
from datetime import timedelta
from typing import Any, NamedTuple

from deferlab.configuration import values
from deferlab.messages import Message
from deferlab.sdk.states import WeightRule

UNLIMITED = 10**9


class Kind(NamedTuple):
    """How to read a setting. `read` raises ValueError for text that is not as `expected`."""

    read: Callable[[str], Any]
    expected: Message


def _within(read: Callable[[str], Any], least: float) -> Callable[[str], Any]:
    def checked(text: str) -> Any:
        if not least <= (value := read(text)) <= UNLIMITED:
            raise ValueError(text)
        return value

    return checked


def _whole(least: int) -> Kind:
    expected = Message("a whole number from {least} to {most}", least=least, most=UNLIMITED)
    return Kind(_within(values.whole, least), expected)


def _number(least: float) -> Kind:
    expected = Message("a number from {least} to {most}", least=least, most=UNLIMITED)
    return Kind(_within(values.number, least), expected)


def _duration(text: str) -> timedelta:
    return timedelta(seconds=_whole(0).read(text))


_BOOLEAN = Kind(values.boolean, Message("True or False"))
_ZERO_IS_UNLIMITED = _whole(0)._replace(read=lambda text: _whole(0).read(text) or UNLIMITED)
_WEIGHT_RULE = Kind(WeightRule, Message("one of {names}", names=", ".join(WeightRule)))

# Each of these sets the field of `Config` that has the name of its key.
OF_CONFIG = {
    "operators.default_deferrable": _BOOLEAN,
    "sensors.default_timeout": _number(0),
    "core.default_task_retries": _whole(0),
    "core.default_task_retry_delay": _whole(0)._replace(read=_duration),
    "core.default_task_execution_timeout": _whole(0)._replace(
        read=lambda text: _duration(text) if text else None
    ),
    "core.default_task_weight_rule": _WEIGHT_RULE,
    "core.max_active_tasks_per_dag": _whole(0),
    "core.max_active_runs_per_dag": _whole(0),
    "core.default_timezone": Kind(values.zone, Message("a time zone such as Asia/Tokyo")),
    "core.max_task_retry_delay": _whole(0),
    "core.max_map_length": _whole(0),
    "core.killed_task_cleanup_time": _number(0),
    "core.task_success_overtime": _number(0),
    "scheduler.max_tis_per_query": _ZERO_IS_UNLIMITED,
    "scheduler.trigger_timeout_check_interval": _number(0.001),
    "scheduler.partition_mapper_max_downstream_keys": _whole(0),
    "scheduler.task_queued_timeout": _number(0),
    "scheduler.num_stuck_in_queued_retries": _whole(0),
    "scheduler.task_instance_heartbeat_timeout": _whole(0),
    "triggerer.max_trigger_to_select_per_loop": _whole(1),
    "triggerer.triggerer_health_check_threshold": _number(0),
    "triggerer.blocked_main_thread_warning_threshold": _number(0),
    "triggerer.on_kill_timeout": _whole(0),
}
# These become options of the simulation, or change how its release behaves.
OTHERS = {
    "core.parallelism": _whole(1),
    "core.default_pool_task_slot_count": _whole(-1),
    "triggerer.capacity": _whole(1),
    "scheduler.catchup_by_default": _BOOLEAN,
    "scheduler.create_cron_data_intervals": _BOOLEAN,
    "scheduler.ignore_first_depends_on_past_by_default": _BOOLEAN,
}
# These would change the waiting, and are not simulated.
NOT_SIMULATED = {
    "core.max_consecutive_failed_dag_runs_per_dag": _whole(0),
    "core.dag_run_conf_overrides_params": _BOOLEAN,
    "core.allowed_deserialization_classes": Kind(str, Message("text")),
    "core.enable_xcom_pickling": _BOOLEAN,
    "scheduler.use_job_schedule": _BOOLEAN,
    "scheduler.batch_asset_events": _BOOLEAN,
    "triggerer.queues_enabled": _BOOLEAN,
    "celery.worker_concurrency": _whole(0),
}
KINDS = OF_CONFIG | OTHERS | NOT_SIMULATED

# The names that Airflow 2 has for settings that Airflow 3 renamed.
AIRFLOW_2_NAMES = {
    "triggerer.capacity": "triggerer.default_capacity",
    "scheduler.task_instance_heartbeat_timeout": "scheduler.scheduler_zombie_task_threshold",
}
# Every release reads these, though its list of settings lacks them.
UNLISTED = {"scheduler.num_stuck_in_queued_retries": "2", "celery.worker_concurrency": "16"}


def kind_in(name: str, *, parallelism_may_be_zero: bool) -> Kind:
    """How a release reads that setting."""
    return _ZERO_IS_UNLIMITED if name == "core.parallelism" and parallelism_may_be_zero else KINDS[name]
