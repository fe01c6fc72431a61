"""The `context` that task code receives."""

from copy import deepcopy
from datetime import datetime, timedelta
from typing import TYPE_CHECKING, Any

from deferlab.engine.execution.runtime_ti import RuntimeTaskInstance
from deferlab.engine.task_instance import TaskInstance
from deferlab.sdk.definitions import timezone
from deferlab.sdk.definitions.arguments import as_list
from deferlab.sdk.definitions.connections import Connection
from deferlab.sdk.definitions.params import param_values
from deferlab.sdk.definitions.templating import DATE_FORMATS, macros
from deferlab.sdk.definitions.variables import Variable
from deferlab.sdk.operator import BaseOperator
from deferlab.sdk.runtime import Context

if TYPE_CHECKING:
    from deferlab.engine.dag_run import DagRun

_JINJA_PROBES = ("jinja_pass_arg", "unsafe_callable", "alters_data")


class _Variables:
    """``var.value.name`` and ``var.json.name`` in templates."""

    def __init__(self, as_json: bool) -> None:
        self._as_json = as_json

    def get(self, key: str, default: Any = ...) -> Any:
        """``var.value.get(key, default)``, which is `Variable.get`."""
        given = {} if default is ... else {"default": default}
        return Variable.get(key, deserialize_json=self._as_json, **given)

    def __getattr__(self, key: str) -> Any:
        if key.startswith("_") or key in _JINJA_PROBES:
            raise AttributeError(key)
        return self.get(key)


class _Connections:
    """``conn.name.host`` in templates."""

    def get(self, conn_id: str, default_conn: Any = None) -> Any:
        """``conn.get(conn_id, default)``, which never fails."""
        return Connection.find(conn_id) or default_conn

    def __getattr__(self, conn_id: str) -> Connection:
        if conn_id.startswith("_") or conn_id in _JINJA_PROBES:
            raise AttributeError(conn_id)
        return Connection.get(conn_id)


class _LazyNone:
    """What Airflow 3 gives for a date of an earlier success, if there is none. It is not None itself."""

    def __bool__(self) -> bool:
        return False

    def __eq__(self, other: object) -> bool:
        return other is None or isinstance(other, _LazyNone)

    def __hash__(self) -> int:
        return hash(None)

    def __repr__(self) -> str:
        return "None"


def _shared_by(run: "DagRun") -> Context:
    """The part of the context that is the same for every task of the run."""
    context: Context = {
        "dag": run.dag,
        "dag_run": run.for_tasks,
        "run_id": run.run_id,
        "macros": macros,
        "var": {"value": _Variables(as_json=False), "json": _Variables(as_json=True)},
        "conn": _Connections(),
    }
    last_success = run.previous
    while last_success and last_success.state != "success":
        last_success = last_success.previous
    missing = _LazyNone() if run.deployment.release.previous_dates_are_lazy else None
    intervals = ("data_interval_start", "data_interval_end") if run.logical_date else ()
    for name in ("start_date", "end_date", *intervals):
        earlier = last_success and getattr(last_success.for_tasks, name)
        context[f"prev_{name}_success"] = timezone.coerce_datetime(earlier) if earlier else missing
    if date := run.logical_date:
        context |= {name: formatted(date) for name, formatted in DATE_FORMATS.items()}
        context |= {
            "logical_date": date,
            "data_interval_start": run.data_interval_start,
            "data_interval_end": run.data_interval_end,
        }
        if run.deployment.release.context_has_execution_date:
            context |= _airflow_2_dates(run, date)
    return context


def _airflow_2_dates(run: "DagRun", date: datetime) -> Context:
    """The keys that Airflow 3 has dropped, such as `execution_date` and `prev_ds`."""
    timetable = run.series.timetable
    day = timedelta(days=1)
    periodic = run.run_type == "scheduled" and run.dag.schedule != "@once"
    before = timezone.coerce_datetime(timetable.before(date)) if periodic else date
    dates = {"prev": before, "next": run.data_interval_end, "yesterday": date - day, "tomorrow": date + day}
    if run.asset_events:  # it lies on no schedule
        following = timetable.schedule and timetable.after(run.data_interval_end or date)
        dates |= {"prev": None, "next": timezone.coerce_datetime(following) if following else None}
    return {
        "execution_date": date,
        "prev_execution_date": dates["prev"],
        "next_execution_date": dates["next"],
        "conf": run.deployment.conf,
        "test_mode": False,
        **{
            f"{name}_{form}": dates[name] and DATE_FORMATS[form](dates[name])
            for name in dates
            for form in ("ds", "ds_nodash")
        },
    }


def context_variables(context: Context) -> dict[str, str]:
    """The ``AIRFLOW_CTX_*`` environment variables of the process that has this context."""
    task = context["task"]
    ti = context["ti"]
    date = context.get("logical_date")
    values = {
        "DAG_ID": ti.dag_id,
        "TASK_ID": ti.task_id,
        "DAG_RUN_ID": ti.run_id,
        "TRY_NUMBER": ti.try_number,
        "DAG_OWNER": task.owner,
        "DAG_EMAIL": ",".join(as_list(task.email)),
        "EXECUTION_DATE" if "execution_date" in context else "LOGICAL_DATE": date and date.isoformat(),
    }
    return {f"AIRFLOW_CTX_{name}": str(value) for name, value in values.items() if value}


def build_context(ti: TaskInstance, task: BaseOperator) -> Context:
    """A new context for one execution of `ti`, in which `task` is that execution's operator."""
    run = ti.run
    if not run.shared_context:
        run.shared_context = _shared_by(run)
    context = run.shared_context.copy()
    context["task"] = task
    context["map_index_template"] = task.map_index_template
    context["ti"] = context["task_instance"] = RuntimeTaskInstance(ti, task)
    context["task_instance_key_str"] = f"{run.dag_id}__{task.task_id}__{context.get('ds_nodash', run.run_id)}"
    if run.deployment.release.tasks_use_database:
        context["expanded_ti_count"] = context["ti"].expanded_ti_count
    if run.deployment.release.context_has_reschedule_count:
        context["task_reschedule_count"] = ti.reschedule_count
    run.deployment.assets.add_to_context(context, ti, task)
    if run.deployment.release.has_state_stores:
        context["task_state_store"] = ti.state_store
    params = run.dag.params | task.params | run.conf
    context["params"] = params and deepcopy(param_values(params))
    return context
