"""Start a run of another DAG, and perhaps wait for it."""

import json
import time
from collections.abc import AsyncIterator, Collection, Sequence
from datetime import datetime, timedelta
from functools import partial
from typing import Any, ClassVar

from deferlab.engine.dag_run import DagRun
from deferlab.engine.execution.task_log import running_ti
from deferlab.engine.schedules.planner import Series
from deferlab.engine.schedules.timetable import RunPlan, plain_utc
from deferlab.machine import notes
from deferlab.messages import Message
from deferlab.sdk import runtime
from deferlab.sdk.definitions import timezone
from deferlab.sdk.definitions.configured import DEFAULT_DEFERRABLE
from deferlab.sdk.exceptions import (
    AirflowException,
    AirflowFailException,
    AirflowRuntimeError,
    AirflowSkipException,
    DagRunTriggerException,
)
from deferlab.sdk.runtime import Context
from deferlab.sdk.states import DagRunState, DagRunType
from deferlab.sdk.trigger import BaseTrigger, TriggerEvent
from deferlab.standard.newer_arguments import HasNewerArguments
from deferlab.standard.polling import pause
from deferlab.standard.stand_ins import default_duration, note_stand_in, wait_out
from deferlab.world import interventions
from deferlab.world.deployment import current_deployment

_UNSET: Any = object()
_STORED_RUN_ID = "trigger_run_id"


class DagRunAlreadyExists(AirflowException):
    """The DAG to be triggered already has a run with that id or logical date."""


def _runs(
    dag_id: str, run_ids: Collection[str] = (), dates: Collection[datetime | None] = ()
) -> list[DagRun]:
    series = current_deployment().planner.series.get(dag_id)
    if series is None:
        return []
    found = (*map(series.by_id.get, run_ids), *map(series.by_date.get, dates))
    return list(dict.fromkeys(filter(None, found)))


class DagStateTrigger(BaseTrigger):
    """Fires when every run named by `run_ids`, or else by `execution_dates`, is in one of `states`."""

    def __init__(
        self,
        dag_id: str,
        states: list[str],
        run_ids: list[str] | None = None,
        execution_dates: list[datetime] | None = None,
        poll_interval: float = 5.0,
    ) -> None:
        super().__init__()
        self.dag_id = dag_id
        self.states = list(map(str, states))
        self.poll_interval = poll_interval
        self.run_ids = run_ids
        self.execution_dates = execution_dates

    def serialize(self) -> tuple[str, dict[str, Any]]:
        """Give Airflow's path of this class, and the arguments that build it again."""
        names = ("dag_id", "states", "poll_interval", "run_ids", "execution_dates")
        arguments = {name: getattr(self, name) for name in names}
        return "airflow.providers.standard.triggers.external_task.DagStateTrigger", arguments

    async def run(self) -> AsyncIterator[TriggerEvent]:
        """Check until the runs have those states, then yield the state of each."""
        run_ids = self.run_ids or []
        dates = [] if self.run_ids else self.execution_dates or []
        while True:
            runs = _runs(self.dag_id, run_ids, dates)
            if sum(run.state in self.states for run in runs) == len(run_ids or dates):
                break
            await pause(self.poll_interval, "poll_interval")
        classpath, arguments = self.serialize()
        yield TriggerEvent((classpath, arguments | {run.run_id: str(run.state) for run in runs}))


def _moment(value: datetime | str | None) -> datetime | None:
    moment = timezone.parse(value) if isinstance(value, str) else value
    if moment and timezone.is_naive(moment):
        raise ValueError(Message("logical_date needs a time zone."))
    return moment and plain_utc(moment)


class TriggerDagRunOperator(HasNewerArguments):
    """Start a run of the DAG `trigger_dag_id`; with `wait_for_completion`, wait for it to end.

    If that DAG is not among those simulated, no run starts, and the task is marked as assumed.
    """

    template_fields: Sequence[str] = (
        *("trigger_dag_id", "trigger_run_id", "logical_date", "conf"),
        *("wait_for_completion", "skip_when_already_exists"),
    )
    _newer_arguments: ClassVar[dict[str, Any]] = {
        **dict.fromkeys(("run_after", "note", "durable")),
        "fail_when_dag_is_paused": False,
        "openlineage_inject_parent_info": True,
    }
    run_after: datetime | str | None
    durable: bool | None

    def __init__(
        self,
        *,
        trigger_dag_id: str,
        trigger_run_id: str | None = None,
        conf: dict[str, Any] | str | None = None,
        logical_date: datetime | str | None = _UNSET,
        reset_dag_run: bool = False,
        wait_for_completion: bool = False,
        poke_interval: float = 60,
        allowed_states: Collection[str] | None = None,
        failed_states: Collection[str] | None = None,
        skip_when_already_exists: bool = False,
        deferrable: bool = DEFAULT_DEFERRABLE,
        execution_date: datetime | str | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        if execution_date is not None:
            logical_date = execution_date
            if self.has_dag():
                self.dag.note_old_spelling("TriggerDagRunOperator(execution_date=...)")
        self.trigger_dag_id = trigger_dag_id
        self.trigger_run_id = trigger_run_id
        self.conf = conf
        self.__dated_now = logical_date is _UNSET and self.run_after is None
        self.logical_date = None if logical_date is _UNSET else logical_date
        self.reset_dag_run = reset_dag_run
        self.skip_when_already_exists = skip_when_already_exists
        self.wait_for_completion = wait_for_completion
        self.poke_interval = poke_interval
        self.deferrable = deferrable
        self._defer = deferrable  # its name in 2.11
        self.allowed_states = [str(DagRunState(state)) for state in allowed_states or ["success"]]
        failed_states = ["failed"] if failed_states is None else failed_states
        self.failed_states = [str(DagRunState(state)) for state in failed_states]

    def execute(self, context: Context) -> None:
        """Start the run, then return, poll for its end, or defer. In Airflow 3 this raises to do so."""
        if run := self.__run_of_earlier_try(context):
            self.__follow(context, run.run_id, has_ended=run.state in self.allowed_states)
        elif runtime.release().triggering_ends_execution:
            raise DagRunTriggerException(partial(self.__start_and_follow, context))
        else:
            self.__start_and_follow(context)

    def __store(self, context: Context) -> Any:
        """Where the run's id is kept from one try to the next; None if it is not."""
        return None if self.durable is False else context.get("task_state_store")

    def __run_of_earlier_try(self, context: Context) -> DagRun | None:
        """A run that this task has already started, if it is to go on with that one."""
        store = self.__store(context)
        if store is None or (self.reset_dag_run and (self.trigger_run_id or self.logical_date)):
            return None
        for run in _runs(self.trigger_dag_id, [store.get(_STORED_RUN_ID)]):
            if not (self.wait_for_completion and run.state in self.failed_states):
                return run
        return None

    def __start_and_follow(self, context: Context) -> None:
        series = current_deployment().planner.series.get(self.trigger_dag_id)
        if series is None:
            self.__stand_in()
            return
        run_id = self.__trigger(series)
        if store := self.__store(context):
            store.set(_STORED_RUN_ID, run_id)
        self.__follow(context, run_id)

    def __follow(self, context: Context, run_id: str, *, has_ended: bool = False) -> None:
        context["ti"].xcom_push(key="trigger_run_id", value=run_id)
        if has_ended or not self.wait_for_completion:
            return
        dag_id = self.trigger_dag_id
        ends = self.allowed_states + self.failed_states
        if self.deferrable:
            trigger = DagStateTrigger(dag_id, ends, [run_id], poll_interval=self.poke_interval)
            self.defer(trigger=trigger, method_name="execute_complete")
        ended: list[DagRun] = []
        while not ended:
            self.log.info("Waiting for %s on %s to become %s ...", dag_id, run_id, self.allowed_states)
            time.sleep(self.poke_interval)
            ended = [run for run in _runs(dag_id, [run_id]) if run.state in ends]
        self.__conclude(ended[0].state)

    def __stand_in(self) -> None:
        message = Message(
            "The DAG {dag} is not among those given, so no run of it was started.", dag=self.trigger_dag_id
        )
        notes.note("assumed", "dag-not-given", message)
        if self.wait_for_completion:
            seconds = current_deployment().services.duration_of(self, default_duration(self))
            note_stand_in(self, seconds)
            wait_out(self, seconds, self.poke_interval, deferrable=self.deferrable)

    def __trigger(self, series: Series) -> str:
        """Create the run, now or when it is due, and give its id."""
        deployment = current_deployment()
        release = deployment.release
        now = deployment.date_at(deployment.clock.now)
        while now in series.by_date:  # no two real requests fall in the same microsecond
            now += timedelta(microseconds=1)
        date = _moment(self.logical_date) or (
            now if self.__dated_now or release.runs_are_known_by_logical_date else None
        )
        run_after = _moment(self.run_after) or now
        try:
            conf = json.loads(self.conf if isinstance(self.conf, str) else json.dumps(self.conf))
        except (TypeError, ValueError) as error:
            kind = ValueError if release.has_standard_provider else AirflowException
            raise kind(Message("conf must be JSON: {reason}", reason=error)) from None
        run_id = str(self.trigger_run_id or f"manual__{(_moment(self.run_after) or date or now).isoformat()}")
        if not date and not self.trigger_run_id:
            run_id += f"_{len(series.runs)}"  # Airflow adds random letters
        for run in _runs(series.dag.dag_id, [run_id]) or _runs(
            series.dag.dag_id, dates=[date] if date else []
        ):
            return self.__handle_existing_run(run, run_id)
        start = date
        end = date
        if date:
            schedule = series.timetable.schedule
            when = date if release.runs_are_known_by_logical_date else run_after
            start, end = schedule.interval_at(when) if schedule else (when, when)
        self.log.info("Triggering Dag Run. trigger_dag_id=%s", self.trigger_dag_id)
        plan = RunPlan(DagRunType.MANUAL, date, run_after, end, start)
        create = partial(deployment.planner.create, series.dag, plan, run_id, conf, running_ti().run)
        if (due := max(run_after, date or now)) > now:  # Airflow runs no task before its date
            deployment.clock.call_at(deployment.seconds_to(due), create)
            if deployment.seconds_to(due) > deployment.horizon:
                message = Message(
                    "The run of {dag} that this task triggers is due at {date},"
                    " after the simulated time ends.",
                    dag=self.trigger_dag_id,
                    date=due.isoformat(),
                )
                notes.note("warning", "run-beyond-horizon", message)
        else:
            create()
        return run_id

    def __handle_existing_run(self, run: DagRun, run_id: str) -> str:
        release = runtime.release()
        if self.reset_dag_run:
            if run.run_id != run_id and not release.reset_finds_run_by_date:
                raise AirflowRuntimeError(
                    Message(
                        "{dag} already has the run {run_id} for this logical date. Airflow 3 finds the run to"
                        " reset by its id alone, so give that id as trigger_run_id.",
                        dag=run.dag_id,
                        run_id=run.run_id,
                    )
                )
            self.log.info("Clearing %s on %s", run.dag_id, run.run_id)
            for ti in run.tis.values():
                interventions.clear(ti)
            return run.run_id
        message = Message(
            "{dag} already has the run {run_id}, with this run id or logical date.",
            dag=run.dag_id,
            run_id=run.run_id,
        )
        if self.skip_when_already_exists:
            raise AirflowSkipException(message)
        raise (DagRunAlreadyExists if release.existing_run_is_retried else AirflowFailException)(message)

    def execute_complete(self, context: Context, event: Any = None) -> None:
        """Resume after the trigger has fired, and fail if the run ended in one of the `failed_states`."""
        if event:
            _, found = event
            self.__conclude(found[found["run_ids"][0]])

    def __conclude(self, state: str) -> None:
        if state in self.failed_states:
            raise AirflowException(f"{self.trigger_dag_id} failed with failed state {state}")
        self.log.info("%s finished with allowed state %s", self.trigger_dag_id, state)
