"""The arguments of every operator that decide when and how often it runs, with Airflow's defaults.

Airflow spells these out in the signature of ``BaseOperator.__init__``. Here they are class attributes, and a
task stores only those that it was given, which keeps the copy for each execution small.
"""

from datetime import datetime, timedelta
from typing import Any

from deferlab.sdk.states import TriggerRule, WeightRule


class TaskOptions:
    """The defaults that `BaseOperator` inherits. Its docstring describes each argument."""

    # After a failure. Rescheduling and deferring do not use up a retry.
    retries: int = 0
    retry_delay: timedelta = timedelta(minutes=5)
    retry_exponential_backoff: float = 0  # a multiplier; True means 2
    max_retry_delay: timedelta | None = None

    # Limits each execution on a worker. In Airflow 2 the time spent deferred counts too.
    execution_timeout: timedelta | None = None

    # Whether the task may run at all.
    trigger_rule: str = TriggerRule.ALL_SUCCESS
    depends_on_past: bool = False  # wait for this task in the previous run
    wait_for_downstream: bool = False  # and for the tasks directly after it there
    start_date: datetime | None = None
    end_date: datetime | None = None

    # When it gets a slot: see deferlab.engine.slots.
    pool: str = "default_pool"
    pool_slots: int = 1
    priority_weight: int = 1
    weight_rule: str = WeightRule.DOWNSTREAM
    max_active_tis_per_dag: int | None = None
    max_active_tis_per_dagrun: int | None = None

    # Each is a function of the context, or a list of such functions.
    on_execute_callback: Any = None
    on_success_callback: Any = None
    on_failure_callback: Any = None
    on_retry_callback: Any = None
    on_skipped_callback: Any = None

    # The arguments `pre_execute` and `post_execute`, whose own names are taken by methods.
    _pre_execute_hook: Any = None
    _post_execute_hook: Any = None


# Accepted and kept, with no effect on how tasks wait.
_COSMETIC_OPTIONS = {
    *("owner", "email", "queue", "email_on_retry", "email_on_failure", "sla", "resources", "run_as_user"),
    *("executor", "executor_config", "doc", "doc_md", "doc_json", "doc_yaml", "doc_rst", "task_display_name"),
    *("logger_name", "allow_nested_operators", "map_index_template", "ignore_first_depends_on_past"),
}
# These would change the waiting and are not simulated, so a task that sets one is refused.
REFUSED_OPTIONS = {"retry_policy", "wait_for_past_depends_before_skipping"}
HOOK_OPTIONS = {"pre_execute", "post_execute"}
_OTHER_OPTIONS = frozenset(
    {
        *_COSMETIC_OPTIONS,
        *REFUSED_OPTIONS,
        *HOOK_OPTIONS,
        *("inlets", "outlets"),
        *("task_concurrency", "params", "do_xcom_push", "multiple_outputs", "render_template_as_native_obj"),
    }
)

# Every argument that BaseOperator takes in **options, with its default.
OPTION_DEFAULTS = dict.fromkeys(_OTHER_OPTIONS) | {
    name: default for name, default in vars(TaskOptions).items() if not name.startswith("_")
}
