"""The table of the Airflow names that deferlab provides, and the module of deferlab that holds each.

The modules are named in strings so that a DAG file loads only those that it imports from. Nothing else in
`loading` names a module that way. When one moves, tests/loading/test_exports.py fails until its row follows.
"""

import importlib
from typing import Any, NamedTuple

import deferlab

_SDK = "airflow.sdk"
_ASSETS = f"{_SDK}.definitions.asset"
_STANDARD = "airflow.providers.standard"


class Export(NamedTuple):
    """Where deferlab keeps one of Airflow's names, and where Airflow does."""

    source: str  # a module of deferlab
    name: str | None  # None: that module itself
    home: str  # the module that Airflow 3 wants it imported from; empty if there is none

    def load(self) -> Any:
        """Import the source, and give the object."""
        module = importlib.import_module(self.source)
        return getattr(module, self.name) if self.name else module


# A key "name" applies to every Airflow module that has the name. A key "path:name" applies to that path only.
EXPORTS: dict[str, Export] = {}


def _export(source: str, names: str, home: str = "", *, only_at: str = "") -> None:
    """Add rows to `EXPORTS`. `names` and `only_at` are lists, split at spaces.

    In `names`, ``Alias=Name`` gives deferlab's `Name` as Airflow's `Alias`, and ``alias=`` the whole module.
    """
    for entry in names.split():
        alias, renamed, name = entry.partition("=")
        for key in [f"{path}:{alias}" for path in only_at.split()] or [alias]:
            EXPORTS[key] = Export(f"{deferlab.__name__}.{source}", (name or None) if renamed else alias, home)


def _standard(source: str, names: str, module: str) -> None:
    """Add stock classes, which Airflow 3 keeps in that `module` of its standard provider."""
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
_export("sdk.definitions.secrets", "mask_secret amask_secret redact", f"{_SDK}.log")
_export("sdk.definitions.secrets", "should_hide_value_for_key")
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
    DuplicateTaskIdFound TaskNotFound XComForMappingNotPushed UnmappableXComTypePushed
    AirflowInactiveAssetInInletOrOutletException""",
    f"{_SDK}.exceptions",
)
_export("sdk.exceptions", "UnmappableXComLengthPushed AirflowConfigException")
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
    TaskSkippedEvent BaseEventTrigger""",
    "airflow.triggers.base",
)
_export("engine.execution.runtime_ti", "TaskInstance=RuntimeTaskInstance", _SDK)
_export("engine.execution.runtime_dag_run", "DagRun=RuntimeDagRun", "airflow.models")
_export("engine.execution.state_store", "NEVER_EXPIRE", _SDK)
_export("standard.taskflow", "dag task task_group setup teardown", _SDK)
_export("standard.taskflow", "setup_task=setup teardown_task=teardown")
_export("sdk.definitions.setup_teardown", "ContextWrapper context_wrapper=ContextWrapper")
_export("standard.taskflow", "task_group", _SDK, only_at="airflow.decorators")
_export(
    "standard.timetables",
    """CronTriggerTimetable CronDataIntervalTimetable DeltaTriggerTimetable DeltaDataIntervalTimetable
    MultipleCronTriggerTimetable EventsTimetable CronPartitionTimetable""",
    _SDK,
)
_export("standard.branching", "SkipMixin BranchMixIn=SkipMixin BaseBranchOperator", _SDK)
_export("standard.branching", "DummyOperator=EmptyOperator")
_export("standard.configuration", "conf", _SDK)
_export("sdk.definitions.hooks", "BaseHook", _SDK)
_export("sdk.definitions.connections", "Connection", _SDK)
_export("loading.substitutes.hooks", "get_async_connection get_async_extra_dejson get_async_hook")
_export("loading.substitutes.notifiers", "BaseNotifier", _SDK)
_export("loading.substitutes.parsing_context", "get_parsing_context", _SDK)
_export("loading.substitutes.operator_tools", "BaseOperatorLink", _SDK)
_export("standard.poke_only", "poke_mode_only", f"{_SDK}.bases.sensor")
_export("loading.substitutes.operator_tools", "determine_kwargs", f"{_SDK}.bases.decorator")
_export("loading.substitutes.airflow_2", "days_ago apply_defaults is_venv_installed XCOM_RETURN_KEY")
_export("loading.substitutes.sessions", "provide_session")
_export("loading.substitutes.version", "version", only_at="airflow.version")
_export("loading.substitutes.version", "__version__=version", only_at="airflow")
_export("loading.substitutes.asgiref", "sync_to_async", only_at="asgiref.sync")
_export("loading.substitutes.object_storage", "ObjectStoragePath", _SDK)
_export("sdk.definitions.assets", "Asset AssetAlias AssetAll AssetAny AssetWatcher AssetAccessControl", _SDK)
_export("sdk.definitions.assets", "Metadata", _SDK)
_export("sdk.definitions.assets", "BaseAsset AssetRef AssetNameRef AssetUriRef", _ASSETS)
_export("sdk.definitions.assets", "Dataset=Asset Model=Asset", _ASSETS, only_at=_ASSETS)
_export(
    "sdk.definitions.assets",
    "Dataset DatasetAlias=AssetAlias DatasetAll=AssetAll DatasetAny=AssetAny BaseDataset=BaseAsset",
)
_export("sdk.definitions.assets", "Metadata=DatasetMetadata", _SDK, only_at="airflow.datasets.metadata")
_export(
    "engine.schedules.on_assets", "AssetTriggeredTimetable AssetOrTimeSchedule AssetAndTimeSchedule", _SDK
)
_export(
    "engine.schedules.partitioned",
    "PartitionedAssetTimetable PartitionedAtRuntime=partitioned_at_runtime",
    _SDK,
)
_export(
    "sdk.definitions.partition_mappers",
    """PartitionMapper IdentityMapper AllowedKeyMapper FixedKeyMapper ProductMapper ChainMapper RollupMapper
    FanOutMapper StartOfHourMapper StartOfDayMapper StartOfWeekMapper StartOfMonthMapper StartOfQuarterMapper
    StartOfYearMapper""",
    _SDK,
)
_export(
    "sdk.definitions.partition_windows",
    """Window HourWindow DayWindow WeekWindow MonthWindow QuarterWindow YearWindow SegmentWindow
    WaitForAll MinimumCount""",
    _SDK,
)
_export("engine.schedules.on_assets", "DatasetOrTimeSchedule")
_export("standard.asset_decorator", "asset", _SDK, only_at=f"{_SDK} {_SDK}.definitions.asset.decorators")
_export(
    "standard.asset_sensor",
    "RunStart RunAfter LogicalDate DataIntervalStart DataIntervalEnd",
    f"{_STANDARD}.sensors.asset",
    only_at=f"{_STANDARD}.sensors.asset",
)
_export("standard.subdag", "SubDagOperator")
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
_standard("asset_sensor", "AssetEventSensor", "sensors.asset")
_standard("file_watchers", "FileDeleteTrigger DirectoryFileDeleteTrigger", "triggers.file")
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

_export("loading.substitutes.timetables", "Timetable DataInterval DagRunInfo TimeRestriction")
_GOOGLE = "airflow.providers.google.cloud"
_export("standard.providers", "BigQueryInsertJobOperator", f"{_GOOGLE}.operators.bigquery")
_export("standard.providers", "BigQueryInsertJobOperatorAsync")
_export("standard.providers", "BigQueryInsertJobTrigger", f"{_GOOGLE}.triggers.bigquery")
_export("standard.providers", "SFTPToGCSOperator", f"{_GOOGLE}.transfers.sftp_to_gcs")
_export("standard.providers", "SFTPSensor", "airflow.providers.sftp.sensors.sftp")
_export("standard.providers", "SFTPTrigger", "airflow.providers.sftp.triggers.sftp")
_export("standard.providers", "SqlSensor", "airflow.providers.common.sql.sensors.sql")
_export("standard.providers", "EmailOperator", "airflow.providers.smtp.operators.smtp")
_export("standard.providers", "SQLExecuteQueryOperator", "airflow.providers.common.sql.operators.sql")

_HTTP = "airflow.providers.http"
_export("standard.http.hook", "HttpHook", f"{_HTTP}.hooks.http")
_export("standard.http.async_hook", "HttpAsyncHook", f"{_HTTP}.hooks.http")
_export("standard.http.sensor", "HttpSensor", f"{_HTTP}.sensors.http")
_export("standard.http.operator", "HttpOperator", f"{_HTTP}.operators.http")
_export("standard.http.operator", "SimpleHttpOperator")
_export("standard.http.triggers", "HttpTrigger HttpSensorTrigger HttpEventTrigger", f"{_HTTP}.triggers.http")
_export("standard.http.exceptions", "HttpErrorException HttpMethodException", only_at=f"{_HTTP}.exceptions")

_AWS = "airflow.providers.amazon.aws"
_export("standard.storage.s3_hook", "S3Hook", f"{_AWS}.hooks.s3")
_export("standard.storage.s3_hook", "S3HookUriParseFailure", only_at=f"{_AWS}.exceptions")
_export("standard.storage.s3_sensor", "S3KeySensor", f"{_AWS}.sensors.s3")
_export("standard.storage.s3_sensor", "S3KeyTrigger", f"{_AWS}.triggers.s3")
_export("standard.storage.gcs", "GCSHook", f"{_GOOGLE}.hooks.gcs")
_export(
    "standard.storage.gcs",
    "GCSObjectExistenceSensor GCSObjectsWithPrefixExistenceSensor",
    f"{_GOOGLE}.sensors.gcs",
)
_export("standard.storage.gcs", "GCSBlobTrigger GCSPrefixBlobTrigger", f"{_GOOGLE}.triggers.gcs")
