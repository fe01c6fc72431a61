"""Waiting for a task or run of another DAG."""

from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from datetime import datetime, timedelta
from typing import Any, NoReturn

from deferlab import events
from deferlab.durations import format_duration
from deferlab.events import Sought
from deferlab.machine import notes
from deferlab.messages import Message
from deferlab.sdk import runtime
from deferlab.sdk.definitions.configured import DEFAULT_DEFERRABLE
from deferlab.sdk.definitions.placeholders import stop_at
from deferlab.sdk.exceptions import AirflowException, AirflowRuntimeError, AirflowSkipException
from deferlab.sdk.releases import Release
from deferlab.sdk.runtime import Context
from deferlab.sdk.sensor import BaseSensorOperator, _seconds
from deferlab.sdk.states import DagRunState, TaskInstanceState
from deferlab.standard.branching import EmptyOperator, SkipsInAirflow2
from deferlab.standard.other_dags import guess_behind, meant_dag
from deferlab.standard.python import call_with_context
from deferlab.standard.stand_ins import default_duration
from deferlab.standard.workflow_trigger import WorkflowTrigger, check_runs, lacks_group
from deferlab.world.deployment import current_deployment


class AirflowExternalTaskSensorException(AirflowException):
    """The base of the errors of `ExternalTaskSensor`."""


class DuplicateStateError(AirflowExternalTaskSensorException):
    """A state is named twice among the allowed, skipped and failed states."""


class ExternalDagNotFoundError(AirflowExternalTaskSensorException):
    """The watched DAG does not exist. Here so that code can import it; deferlab never raises it."""


class ExternalTaskNotFoundError(AirflowExternalTaskSensorException):
    """The watched task does not exist. Here so that code can import it; deferlab never raises it."""


class ExternalTaskFailedError(AirflowExternalTaskSensorException):
    """A watched task is in one of the `failed_states`."""


class ExternalTaskGroupFailedError(AirflowExternalTaskSensorException):
    """A task of the watched group is in one of the `failed_states`."""


class ExternalDagFailedError(AirflowExternalTaskSensorException):
    """The watched run is in one of the `failed_states`, or a deferred sensor's trigger reported a failure."""


class ExternalTaskSensor(BaseSensorOperator, SkipsInAirflow2):
    """Wait for a run of another DAG, or for some of its tasks. Give both DAGs to `simulate`.

    It watches the run whose logical date is exactly that of its own run. If the two schedules differ, give
    `execution_delta` or `execution_date_fn`, or it waits for a run that never comes.

    :param external_dag_id: the other DAG. Templated, like the next three.
    :param external_task_id: one task to watch. With none of these three, it watches the whole run.
    :param external_task_ids: several tasks to watch.
    :param external_task_group_id: a task group to watch.
    :param allowed_states: the states that end the wait; by default only success.
    :param skipped_states: the states that skip this sensor.
    :param failed_states: the states that fail this sensor. By default none, so it waits on after a failure.
    :param execution_delta: how much earlier the other run's logical date is.
    :param execution_date_fn: in place of that, a function from this run's logical date to one date or a list.
    :param check_existence: fail if the DAG or task does not exist. It has an effect only in Airflow 2.11.
    :param poll_interval: seconds between the trigger's checks. In Airflow 3, another name for
        `poke_interval`.
    :param deferrable: wait in the triggerer, and hold no worker slot.
    :param kwargs: those of `BaseSensorOperator`, such as `poke_interval`, `timeout` and `mode`.

    Example::

        from datetime import datetime
        from deferlab import DAG, BashOperator, ExternalTaskSensor, simulate

        with DAG("export", schedule="@daily", start_date=datetime(2026, 1, 1)) as export:
            BashOperator(task_id="dump", bash_command="sleep 1h")
        with DAG("report", schedule="@daily", start_date=datetime(2026, 1, 1)) as report:
            ExternalTaskSensor(task_id="wait", external_dag_id="export", external_task_id="dump")
        print(simulate(export, report)["wait"].ended_at // 3600)  # 1.0
    """

    template_fields: Sequence[str] = (
        "external_dag_id",
        "external_task_id",
        "external_task_ids",
        "external_task_group_id",
    )
    # Members with one underscore have Airflow's names, because users override them.
    external_dates_filter: str | None = None
    _has_checked_existence = False
    __has_recorded_search = False
    __poll_interval = 2.0
    __poke_interval_before: float | None = None

    def __init__(
        self,
        *,
        external_dag_id: str,
        external_task_id: str | None = None,
        external_task_ids: Collection[str] | None = None,
        external_task_group_id: str | None = None,
        allowed_states: Collection[str] | None = None,
        skipped_states: Collection[str] | None = None,
        failed_states: Collection[str] | None = None,
        execution_delta: timedelta | None = None,
        execution_date_fn: Callable[..., Any] | None = None,
        check_existence: bool = False,
        poll_interval: float | None = None,
        deferrable: bool = DEFAULT_DEFERRABLE,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        if poll_interval is not None:
            self.__poll_interval = _seconds("poll_interval", poll_interval)
            if "poke_interval" not in kwargs:
                self.poll_interval = self.__poll_interval
        _at_most_one(
            external_task_id=external_task_id,
            external_task_ids=external_task_ids or None,
            external_task_group_id=external_task_group_id,
        )
        _at_most_one(execution_delta=execution_delta, execution_date_fn=execution_date_fn)
        self.external_dag_id = external_dag_id
        self.external_task_id = external_task_id
        self.external_task_ids = [external_task_id] if external_task_id else list(external_task_ids or ())
        self.external_task_group_id = external_task_group_id
        self.allowed_states = list(allowed_states or ["success"])
        self.skipped_states = list(skipped_states or ())
        self.failed_states = list(failed_states or ())
        self.execution_delta = execution_delta
        self.execution_date_fn = execution_date_fn
        self.check_existence = check_existence
        self.deferrable = deferrable
        states = [*self.allowed_states, *self.skipped_states, *self.failed_states]
        kind = TaskInstanceState if self.external_task_ids or external_task_group_id else DagRunState
        repeats = len(set(states)) < len(states)
        if repeats or not set(states) <= {*kind, None}:
            message = Message(
                "Each state may be named once, and must be one of: {states}.", states=", ".join(kind)
            )
            for given in (allowed_states, skipped_states, failed_states):
                if given and isinstance(given, str):  # Airflow reads it letter by letter
                    message = Message("Give the states as a list, even one: [{state!r}].", state=str(given))
            raise (DuplicateStateError if repeats else ValueError)(message)

    @property
    def poll_interval(self) -> float:
        """In 3.4, another name for `poke_interval`. In 2.11, the trigger's own interval."""
        return (
            self.poke_interval if runtime.release().poll_interval_is_poke_interval else self.__poll_interval
        )

    @poll_interval.setter
    def poll_interval(self, seconds: float) -> None:
        self.__poll_interval = seconds
        if runtime.release().poll_interval_is_poke_interval:
            self.__poke_interval_before = vars(self).get("poke_interval")
            self.poke_interval = seconds

    def _get_logical_date(self, context: Context) -> datetime:
        date: datetime = context.get("logical_date") or context["dag_run"].run_after
        return date

    def __own_date(self, context: Context) -> datetime:
        kind = type(self) if runtime.release().has_standard_provider else ExternalTaskSensor
        return kind._get_logical_date(self, context)

    def _get_dttm_filter(self, context: Context) -> Sequence[datetime]:
        if self.execution_delta:
            return [self.__own_date(context) - self.execution_delta]
        found = (
            self._handle_execution_date_fn(context=context)
            if self.execution_date_fn
            else self.__own_date(context)
        )
        return found if isinstance(found, list) else [found]

    def _handle_execution_date_fn(self, context: Context) -> Any:
        assert self.execution_date_fn
        offered = {
            name: value for name, value in context.items() if name not in ("logical_date", "execution_date")
        }
        return call_with_context(
            self.execution_date_fn, [self.__own_date(context)], offered | {"context": context}
        )

    @staticmethod
    def _serialize_dttm_filter(dttm_filter: Sequence[datetime]) -> str:
        return ",".join(date.isoformat() for date in dttm_filter)

    def get_count(self, dttm_filter: Sequence[datetime], session: Any, states: Collection[str]) -> NoReturn:
        """Refused: in Airflow 2 it queries the database."""
        notes.refuse("ExternalTaskSensor.get_count")

    def get_external_task_group_task_ids(self, session: Any, dttm_filter: Sequence[datetime]) -> NoReturn:
        """Refused: in Airflow 2 it queries the database."""
        notes.refuse("ExternalTaskSensor.get_external_task_group_task_ids")

    def _poke_af3(self, context: Context, dttm_filter: Sequence[datetime]) -> bool:
        return self.__check(context, dttm_filter, type(self))

    def __watcher(self, dates: Sequence[datetime]) -> WorkflowTrigger:
        """The trigger to defer to. `poke` makes one too, as a description of what to check."""
        allowed, failed, skipped = (
            [state or "none" for state in states or ()]
            for states in (self.allowed_states, self.failed_states, self.skipped_states)
        )
        return WorkflowTrigger(
            self.external_dag_id,
            logical_dates=list(dates),
            external_task_ids=self.external_task_ids,
            external_task_group_id=self.external_task_group_id,
            failed_states=failed,
            skipped_states=skipped,
            allowed_states=allowed,
            poke_interval=self.poll_interval,
        )

    def execute(self, context: Context) -> None:
        """Poke in a loop, or defer without a first poke."""
        release = runtime.release()
        original = self.__poke_interval_before
        by_poll_interval = self.poke_interval == self.__poll_interval
        if original is not None and by_poll_interval and not release.poll_interval_is_poke_interval:
            self.poke_interval = original  # it was built in a cell, before the release was known
        if not self.deferrable:
            super().execute(context)
            return
        dates = self._get_dttm_filter(context)
        self.__note_what_is_sought(context, dates)
        trigger = self.__watcher(dates)
        timeout = self.execution_timeout
        if not release.external_deferral_keeps_options:
            trigger.failed_states = trigger.skipped_states = ()
            if problem := options_lost_by_deferring(self, release):
                notes.note("warning", "deferral-drops-options", problem)
        elif self.timeout:
            timeout = timedelta(seconds=self.timeout)
        self.defer(trigger=trigger, method_name="execute_complete", timeout=timeout)

    def _check_for_existence(self, session: Any = None) -> None:
        other = current_deployment().dags.get(self.external_dag_id)
        if other is None:
            raise AirflowException(f"The external DAG {self.external_dag_id} does not exist.")
        if missing := [name for name in self.external_task_ids or () if not other.has_task(name)]:
            raise AirflowException(f"The external task {missing[0]} does not exist.")
        if missing_group := lacks_group(other, self.external_task_group_id):
            raise AirflowException(missing_group)
        self._has_checked_existence = True

    def __note_what_is_sought(self, context: Context, dates: Sequence[datetime]) -> None:
        """Once in each execution: record which runs are sought, and note if the result will mislead."""
        if self.__has_recorded_search:
            return
        self.__has_recorded_search = True
        if not context["ti"].reschedule_count:
            task_ids = tuple(self.external_task_ids or ())
            runtime.record(
                events.SEEKS,
                Sought(self.external_dag_id, task_ids, tuple(dates), self.external_task_group_id),
            )
        other = current_deployment().dags.get(self.external_dag_id)
        if other and current_deployment().settings.assume and (unknown := guess_behind(self, other)):
            stop_at(unknown)
        if other is None:
            self.__assume_if_elsewhere()
            message = Message(
                "The DAG {dag} is not among those given, so this sensor can never find its run."
                " Give that DAG's file too.",
                dag=self.external_dag_id,
            )
            notes.note("warning", "dag-not-given", message)
        by_hand = context["dag_run"].run_type == "manual" or (other and other.schedule is None)
        if other and other is not self.dag and by_hand and self.__has_default_run(dates):
            message = Message(
                "This sensor finds its run of {dag} only because both runs were given the same logical date."
                " Runs triggered by hand in Airflow each get their own.",
                dag=self.external_dag_id,
            )
            notes.note("leniency", "shared-logical-date", message)

    def __assume_if_elsewhere(self) -> None:
        """With `assume`, go on as a stand-in: a file's deployment has other DAGs. A slip is not excused."""
        deployment = current_deployment()
        wanted = str(self.external_dag_id)
        if not (deployment.settings.assume and self.dag.origin):
            return
        if meant_dag(wanted, deployment.dags):
            return
        message = Message(
            "These DAGs were not given: {name}. What the sensor waits for is assumed to be done {time} after"
            " the run begins. Give their files too, or set the time with --takes {task}=2h.",
            name=wanted,
            time=format_duration(default_duration(self)),
            task=self.task_id,
        )
        notes.note("assumed", "unscripted", message)  # in place of the general note with this code
        stop_at(wanted)

    def __has_default_run(self, dates: Sequence[datetime]) -> bool:
        series = current_deployment().planner.series[self.external_dag_id]
        if series.calendar:
            return any(date.tzinfo and series.calendar.dated(date) for date in dates)
        return bool(series.first_plan and series.first_plan.logical_date in dates)

    def poke(self, context: Context, session: Any = None) -> bool:
        """Whether all that it watches is in an allowed state. A failed or skipped state raises."""
        if len(set(self.external_task_ids or ())) < len(self.external_task_ids or ()):
            raise ValueError(Message("external_task_ids names a task twice."))
        release = runtime.release()
        dates = self._get_dttm_filter(context)
        self.__note_what_is_sought(context, dates)
        self.external_dates_filter = listed = self._serialize_dttm_filter(dates)
        self.log.info("Poking for %s on %s ... ", self.__watched(), listed)
        if release.checks_external_existence and self.check_existence and not self._has_checked_existence:
            self.__refuse_override("_check_for_existence")
            self._check_for_existence()
        if release.has_standard_provider:
            return self._poke_af3(context, dates)
        self.__refuse_override("get_count")
        return self.__check(context, dates, ExternalTaskSensor)

    def __watched(self) -> str:
        """What it watches, in the words of Airflow's log."""
        if self.external_task_ids:
            return f"tasks {self.external_task_ids} in dag {self.external_dag_id}"
        if self.external_task_group_id:
            return f"task_group '{self.external_task_group_id}' in dag '{self.external_dag_id}'"
        return f"DAG '{self.external_dag_id}'"

    def __refuse_override(self, method: str) -> None:
        """Airflow 2 would call it with a database session."""
        if getattr(type(self), method) is not getattr(ExternalTaskSensor, method):
            notes.refuse(f"ExternalTaskSensor.{method}")

    def __check(
        self, context: Context, dates: Sequence[datetime], handlers: "type[ExternalTaskSensor]"
    ) -> bool:
        look = check_runs(self.__watcher(dates))
        if any(look) and runtime.release().external_sensor_pushes_run_ids:
            self.__push_run_ids(context, dates)
        if self.failed_states:
            handlers._handle_failed_states(self, look.failed)
        if self.skipped_states:
            handlers._handle_skipped_states(self, look.skipped)
        return look.done

    def __push_run_ids(self, context: Context, dates: Sequence[datetime]) -> None:
        ti = context["ti"]
        with suppress(AirflowRuntimeError):  # they serve only a link in Airflow's UI
            states = ti.get_task_states(
                self.external_dag_id,
                task_ids=self.external_task_ids,
                task_group_id=self.external_task_group_id,
                logical_dates=dates,
            )
            ti.xcom_push("external_run_ids", sorted(states))

    def _handle_failed_states(self, count_failed: int) -> None:
        failure: type[AirflowException] = ExternalDagFailedError
        if self.external_task_ids or self.external_task_group_id:
            failure = ExternalTaskFailedError if self.external_task_ids else ExternalTaskGroupFailedError
        if count_failed:
            self.__give_up("failed", failure)

    def _handle_skipped_states(self, count_skipped: int) -> None:
        if count_skipped:
            self.__give_up("skipped")

    def execute_complete(self, context: Context, event: dict[str, str]) -> None:
        """Resume after the trigger has fired, and fail or skip if it says so."""
        if runtime.release().external_sensor_pushes_run_ids:
            self.__push_run_ids(context, self._get_dttm_filter(context))
        if event["status"] != "success":
            self.__give_up(event["status"])

    def __give_up(self, status: str, failure: type[AirflowException] = ExternalDagFailedError) -> NoReturn:
        failure = failure if runtime.release().has_standard_provider else AirflowException
        kind = AirflowSkipException if self.soft_fail or status == "skipped" else failure
        raise kind(f"What this sensor watches in DAG {self.external_dag_id} has {status}.")


class ExternalTaskMarker(EmptyOperator):
    """Tells Airflow's UI what else to clear. It does nothing in a run."""

    def __init__(
        self,
        *,
        external_dag_id: str,
        external_task_id: str,
        logical_date: Any = None,
        execution_date: Any = None,
        recursion_depth: int = 10,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.external_dag_id = external_dag_id
        self.external_task_id = external_task_id
        self.logical_date = logical_date or execution_date
        self.execution_date = self.logical_date
        self.recursion_depth = recursion_depth


def options_lost_by_deferring(sensor: ExternalTaskSensor, release: Release) -> Message | None:
    """Which of the sensor's arguments have no effect because it defers; None if all have theirs."""
    names = [name for name in ("failed_states", "skipped_states", "check_existence") if getattr(sensor, name)]
    if release.external_deferral_keeps_options or not (sensor.deferrable and names):
        return None
    return Message(
        "With deferrable=True, the ExternalTaskSensor of Airflow {release} ignores {names}, and goes on"
        ' waiting. With mode="reschedule" it does not.',
        release=release.name,
        names=", ".join(names),
    )


def _at_most_one(**arguments: object) -> None:
    if sum(value is not None for value in arguments.values()) > 1:
        raise ValueError(Message("Give only one of: {names}.", names=", ".join(arguments)))
