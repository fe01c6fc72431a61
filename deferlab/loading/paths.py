"""The names that deferlab models, and where the real releases of Airflow let you import them."""

import json
from functools import cache
from pathlib import Path
from typing import Literal, NamedTuple

# In Airflow 3: "old" still imports, with a warning; "gone" does not.
Standing = Literal["current", "old", "gone"]
_SDK, _STANDARD = "airflow.sdk", "airflow.providers.standard"
# Packages that real Airflow was recorded without, and in which any name is taken to exist.
_OPEN = ("airflow.providers.", "airflow.contrib.", "astronomer.")
_RECORDED = (f"{_STANDARD}.", "airflow.providers.common.compat.")
_NEVER_IN_3 = ("airflow.contrib.", "astronomer.")


class Export(NamedTuple):
    source: str  # a module of deferlab
    name: str | None  # None: that module itself
    home: str  # where Airflow 3 keeps it, if it does


# By name, wherever Airflow has that name; or by "path:name", for that path alone.
EXPORTS: dict[str, Export] = {}


def _export(source: str, names: str, home: str = "", *, only_at: str = "") -> None:
    """Lists are split at spaces. ``Alias=Name`` renames, and ``alias=`` gives the whole module."""
    for entry in names.split():
        alias, renamed, name = entry.partition("=")
        for key in [f"{path}:{alias}" for path in only_at.split()] or [alias]:
            EXPORTS[key] = Export(f"deferlab.{source}", (name or None) if renamed else alias, home)


def _standard(source: str, names: str, module: str) -> None:
    _export(f"standard.{source}", names, f"{_STANDARD}.{module}")


_export("sdk.dag", "DAG", _SDK)
_export("sdk.definitions.task_group", "TaskGroup", _SDK)
_export("sdk.operator", "BaseOperator", _SDK)
_export("sdk.definitions.dependencies", "chain chain_linear cross_downstream Label", _SDK)
_export("sdk.sensor", "BaseSensorOperator PokeReturnValue", _SDK)
_export("sdk.runtime", "Context get_current_context", _SDK)
_export("sdk.definitions.variables", "Variable", _SDK)
_export(
    "sdk.definitions.variables", "Variable=ModelsVariable", only_at="airflow.models airflow.models.variable"
)
_export("sdk.definitions.xcom_arg", "XComArg", _SDK)
_export("sdk.definitions.params", "Param", _SDK)
_export("sdk.definitions.templating", "literal macros", _SDK)
_export("sdk.definitions.templating", "macros", _SDK, only_at="airflow")
_export(
    "sdk.definitions.templating", "ds_add ds_format datetime_diff_for_humans", f"{_SDK}.execution_time.macros"
)
_export("sdk.definitions.timezone", "timezone=", _SDK)
_export(
    "sdk.definitions.timezone",
    "utc utcnow datetime parse make_aware make_naive is_naive is_localized coerce_datetime convert_to_utc",
    f"{_SDK}.timezone",
    only_at=f"{_SDK}.timezone airflow.utils.timezone",
)
_export("sdk.definitions.logger", "LoggingMixin", "airflow.utils.log.logging_mixin")
_export("sdk.states", "TaskInstanceState DagRunState TriggerRule WeightRule", _SDK)
_export("loading.substitutes.state", "State", "airflow.utils.state")
_export("sdk.states", "DagRunType", "airflow.utils.types")
_export(
    "sdk.exceptions",
    """AirflowException AirflowNotFoundException AirflowRuntimeError AirflowDagCycleException XComNotFound
    DuplicateTaskIdFound TaskNotFound""",
    f"{_SDK}.exceptions",
)
_export(
    "sdk.exceptions",
    """AirflowFailException AirflowSensorTimeout AirflowSkipException AirflowRescheduleException
    AirflowTaskTimeout AirflowTaskTerminated TaskDeferred TaskDeferralError TaskDeferralTimeout
    TaskAwaitingInput DownstreamTasksSkipped""",
    f"{_SDK}.exceptions",
)
_export(
    "sdk.trigger",
    """BaseTrigger TriggerEvent StartTriggerArgs BaseTaskEndEvent TaskSuccessEvent TaskFailedEvent
    TaskSkippedEvent""",
    "airflow.triggers.base",
)
_export("engine.execution.runtime_ti", "TaskInstance=RuntimeTaskInstance", _SDK)
_export("engine.execution.runtime_dag_run", "DagRun=RuntimeDagRun", "airflow.models")
_export("standard.taskflow", "dag task task_group", _SDK)
_export("standard.taskflow", "task_group", _SDK, only_at="airflow.decorators")
_export(
    "standard.timetables",
    """CronTriggerTimetable CronDataIntervalTimetable DeltaTriggerTimetable DeltaDataIntervalTimetable
    MultipleCronTriggerTimetable EventsTimetable""",
    _SDK,
)
_export("standard.branching", "SkipMixin BranchMixIn=SkipMixin BaseBranchOperator", _SDK)
_export("standard.branching", "DummyOperator=EmptyOperator")
_export("standard.configuration", "conf", _SDK)
_export("loading.substitutes.hooks", "BaseHook", _SDK)
_export("loading.substitutes.notifiers", "BaseNotifier", _SDK)
_export("loading.substitutes.parsing_context", "get_parsing_context", _SDK)
_export("loading.substitutes.operator_tools", "BaseOperatorLink", _SDK)
_export("loading.substitutes.operator_tools", "poke_mode_only", f"{_SDK}.bases.sensor")
_export("loading.substitutes.operator_tools", "determine_kwargs", f"{_SDK}.bases.decorator")
_export("loading.substitutes.airflow_2", "days_ago apply_defaults is_venv_installed XCOM_RETURN_KEY")
_export("loading.substitutes.version", "version", only_at="airflow.version")
_export("loading.substitutes.version", "__version__=version", only_at="airflow")
_export("loading.substitutes.asgiref", "sync_to_async", only_at="asgiref.sync")
_export("loading.substitutes.object_storage", "ObjectStoragePath", _SDK)
_export("loading.substitutes.assets", "Asset", _SDK)
_export("loading.substitutes.assets", "BaseEventTrigger", "airflow.triggers.base")
_export(
    "loading.substitutes.assets",
    """RunStart=TimeBound RunAfter=TimeBound LogicalDate=TimeBound
    DataIntervalStart=TimeBound DataIntervalEnd=TimeBound""",
    f"{_STANDARD}.sensors.asset",
    only_at=f"{_STANDARD}.sensors.asset",
)
_export("standard.dag_runs", "DagRunAlreadyExists", "airflow.exceptions")

_standard("python", "PythonOperator BranchPythonOperator ShortCircuitOperator", "operators.python")
_standard(
    "virtualenv",
    """PythonVirtualenvOperator ExternalPythonOperator BranchPythonVirtualenvOperator
    BranchExternalPythonOperator""",
    "operators.python",
)
_standard("bash", "BashOperator", "operators.bash")
_standard("branching", "EmptyOperator", "operators.empty")
_standard("branching", "LatestOnlyOperator", "operators.latest_only")
_standard("calendar", "BranchDateTimeOperator", "operators.datetime")
_standard("calendar", "BranchDayOfWeekOperator", "operators.weekday")
_standard("dag_runs", "TriggerDagRunOperator", "operators.trigger_dagrun")
_standard(
    "approval",
    "HITLOperator ApprovalOperator HITLBranchOperator HITLEntryOperator request_input",
    "operators.hitl",
)
_export(
    "world.questions", "HITLTimeoutError HITLTriggerEventError HITLRejectException", f"{_STANDARD}.exceptions"
)
_standard("python", "PythonSensor", "sensors.python")
_standard("bash", "BashSensor", "sensors.bash")
_standard("files", "FileSensor", "sensors.filesystem")
_standard("temporal", "TimeDeltaSensor TimeDeltaSensorAsync WaitSensor", "sensors.time_delta")
_standard("temporal", "TimeSensor TimeSensorAsync", "sensors.time")
_standard("temporal", "DateTimeSensor DateTimeSensorAsync", "sensors.date_time")
_standard("calendar", "DayOfWeekSensor", "sensors.weekday")
_standard("external", "ExternalTaskSensor ExternalTaskMarker", "sensors.external_task")
_standard("stand_ins", "AssetEventSensor", "sensors.asset")
_standard("files", "FileTrigger", "triggers.file")
_standard("temporal", "DateTimeTrigger TimeDeltaTrigger", "triggers.temporal")
_standard("workflow_trigger", "WorkflowTrigger", "triggers.external_task")
_standard("dag_runs", "DagStateTrigger", "triggers.external_task")
_standard("calendar", "WeekDay", "utils.weekday")
_standard(
    "external",
    """AirflowExternalTaskSensorException ExternalDagNotFoundError ExternalTaskNotFoundError
    ExternalTaskFailedError ExternalTaskGroupFailedError ExternalDagFailedError DuplicateStateError""",
    "exceptions",
)

_GOOGLE = "airflow.providers.google.cloud"
_export("standard.providers", "BigQueryInsertJobOperator", f"{_GOOGLE}.operators.bigquery")
_export("standard.providers", "BigQueryInsertJobOperatorAsync")
_export("standard.providers", "BigQueryInsertJobTrigger", f"{_GOOGLE}.triggers.bigquery")
_export("standard.providers", "SFTPToGCSOperator", f"{_GOOGLE}.transfers.sftp_to_gcs")
_export("standard.providers", "SFTPSensor", "airflow.providers.sftp.sensors.sftp")
_export("standard.providers", "SFTPTrigger", "airflow.providers.sftp.triggers.sftp")
_export("standard.providers", "HttpSensor", "airflow.providers.http.sensors.http")
_export("standard.providers", "EmailOperator", "airflow.providers.smtp.operators.smtp")
_export("standard.providers", "SQLExecuteQueryOperator", "airflow.providers.common.sql.operators.sql")


@cache
def _recorded() -> dict[str, dict[str, str]]:
    """For each release and module, its names. A deprecated one ends in a question mark."""
    recorded: dict[str, dict[str, str]] = json.loads(
        Path(__file__).with_name("airflow_names.json").read_bytes()
    )
    for modules in recorded.values():
        modules["airflow"] += " __version__"
        modules |= {"asgiref": "", "asgiref.sync": "sync_to_async async_to_sync"}
        for path in list(modules):  # packages of which only a part was recorded
            while (path := path.rpartition(".")[0]) and path not in modules:
                modules[path] = ""
    return recorded


def is_open(path: str) -> bool:
    return f"{path}.".startswith(_OPEN) and not f"{path}.".startswith(_RECORDED)


@cache
def names_in(release: str, path: str) -> frozenset[str]:
    return frozenset(_recorded()[release].get(path, "").split())


def exists(release: str, path: str, name: str = "") -> bool:
    """Whether that release can import the module, or the name from it."""
    if is_open(path):
        return release == "2.11" or not f"{path}.".startswith(_NEVER_IN_3)
    if name and f"{path}.{name}" not in _recorded()[release]:
        return not names_in(release, path).isdisjoint((name, f"{name}?"))
    return path in _recorded()[release]


def ever_existed(path: str, name: str = "") -> bool:
    return any(exists(release, path, name) for release in _recorded())


def standing(path: str, name: str) -> Standing:
    if not exists("3.4", path, name):
        return "gone"
    return "old" if f"{name}?" in names_in("3.4", path) else "current"
