"""Sensors and triggers that wait for a time."""

import asyncio
import datetime as dt
import math
import time
from collections.abc import AsyncIterator, Sequence
from typing import Any, ClassVar

from deferlab.engine.execution.runtime_ti import note_airflow_2_only
from deferlab.engine.execution.start_triggers import StockStartTriggerArgs
from deferlab.engine.schedules.timetable import plain_utc
from deferlab.messages import Message
from deferlab.sdk import runtime
from deferlab.sdk.definitions import timezone
from deferlab.sdk.definitions.configured import DEFAULT_DEFERRABLE
from deferlab.sdk.runtime import Context
from deferlab.sdk.sensor import BaseSensorOperator
from deferlab.sdk.trigger import BaseTrigger, TaskSuccessEvent, TriggerEvent
from deferlab.standard.branching import SkipsInAirflow2
from deferlab.standard.moving_targets import note_moving_argument
from deferlab.standard.newer_arguments import HasNewerArguments

_DATE_TIME_TRIGGER = "airflow.providers.standard.triggers.temporal.DateTimeTrigger"


def _instant(value: dt.datetime | str) -> dt.datetime:
    if isinstance(value, dt.datetime):
        return timezone.make_aware(value) if timezone.is_naive(value) else value
    if not isinstance(value, str):
        raise TypeError(Message("{name} must be a datetime, not {value!r}.", name="target_time", value=value))
    parsed: dt.datetime = timezone.parse(value)
    return parsed


def _delta(value: dt.timedelta | int | str) -> dt.timedelta:
    return value if isinstance(value, dt.timedelta) else dt.timedelta(minutes=int(value))


class DateTimeTrigger(BaseTrigger):
    """A trigger that fires at a fixed instant. The event's payload is that instant.

    :param moment: when to fire. It must have a time zone.
    :param target_time: in place of `moment`: a datetime, or ISO 8601 text. Without a zone it is taken as UTC.
    :param end_from_trigger: let the trigger mark the task as succeeded, so that no worker resumes it.

    Example::

        from datetime import UTC, datetime
        from deferlab import DAG, BaseOperator, DateTimeTrigger, simulate

        class WaitForSix(BaseOperator):
            def execute(self, context):
                six = datetime(2026, 1, 1, 6, tzinfo=UTC)
                self.defer(trigger=DateTimeTrigger(six), method_name="resume")

            def resume(self, context, event):
                return event.hour

        with DAG("demo") as demo:
            WaitForSix(task_id="wait")
        print(simulate(demo)["wait"].return_value)  # 6
    """

    def __init__(
        self, moment: dt.datetime | None = None, *, target_time: Any = None, end_from_trigger: bool = False
    ) -> None:
        super().__init__()
        if target_time is None and not isinstance(moment, dt.datetime):
            raise TypeError(Message("{name} must be a datetime, not {value!r}.", name="moment", value=moment))
        if moment and timezone.is_naive(moment):
            raise ValueError(Message("moment needs a time zone: use timezone.utcnow(), not datetime.now()."))
        self._moment = moment
        self.target_time = target_time
        self.end_from_trigger = end_from_trigger

    @property
    def moment(self) -> dt.datetime:
        """The instant at which it fires. Only Airflow 2 lets you set it."""
        return timezone.convert_to_utc(self._moment or _instant(self.target_time))

    @moment.setter
    def moment(self, moment: dt.datetime) -> None:
        note_airflow_2_only("DateTimeTrigger.moment = ...")
        self._moment = moment

    def serialize(self) -> tuple[str, dict[str, Any]]:
        """Give Airflow's path of this class, and the arguments that build it again."""
        return _DATE_TIME_TRIGGER, {"moment": self.moment, "end_from_trigger": self.end_from_trigger}

    async def run(self) -> AsyncIterator[TriggerEvent]:
        """Sleep until the moment, then yield one event."""
        moment = self.moment
        # Airflow sleeps many times, in whole seconds. One sleep, rounded up, ends at the same instant.
        if (remaining := round(moment.timestamp() - time.time(), 6)) > 0:
            self.log.info("%d seconds remaining", remaining)
            await asyncio.sleep(math.ceil(remaining))
        yield TaskSuccessEvent() if self.end_from_trigger else TriggerEvent(moment)


class TimeDeltaTrigger(DateTimeTrigger):
    """A trigger that fires some time after it is made.

    It becomes a `DateTimeTrigger` with a fixed moment, so a restart of the triggerer does not lengthen the
    wait.

    :param delta: how long from now.
    :param end_from_trigger: let the trigger mark the task as succeeded, so that no worker resumes it.

    Example::

        from datetime import timedelta
        from deferlab import DAG, BaseOperator, TimeDeltaTrigger, simulate

        class Pause(BaseOperator):
            def execute(self, context):
                self.defer(trigger=TimeDeltaTrigger(timedelta(hours=2)), method_name="resume")

            def resume(self, context, event):
                return event.hour

        with DAG("demo") as demo:
            Pause(task_id="pause")
        print(simulate(demo)["pause"].return_value)  # 2
    """

    def __init__(self, delta: dt.timedelta, *, end_from_trigger: bool = False) -> None:
        super().__init__(timezone.utcnow() + delta, end_from_trigger=end_from_trigger)


class _WaitsForMoment(BaseSensorOperator, SkipsInAirflow2):
    """The base of the time sensors. A subclass says which moment it waits for."""

    deferrable = False
    end_from_trigger = False

    def _awaited_moment(self, context: Context) -> dt.datetime:
        raise NotImplementedError

    def _moment_of_this_execution(self, context: Context) -> dt.datetime:
        """What `_awaited_moment` will give once `execute` has begun."""
        return self._awaited_moment(context)

    def pre_execute(self, context: Context) -> None:
        super().pre_execute(context)
        if self.reschedule and not self.deferrable and not context["ti"].reschedule_count:
            note_moving_argument(self, "target_time", lambda: self._moment_of_this_execution(context))

    def poke(self, context: Context) -> bool:
        moment = self._awaited_moment(context)
        self.log.info("Checking if the time (%s) has come", moment)
        return time.time() > moment.timestamp()

    def execute(self, context: Context) -> Any:
        if self.deferrable:
            self._defer_until_moment(self._awaited_moment(context))
        return super().execute(context)

    def _defer_until_moment(self, moment: dt.datetime, timeout: dt.timedelta | None = None) -> None:
        trigger = DateTimeTrigger(moment, end_from_trigger=self.end_from_trigger)
        self.defer(trigger=trigger, method_name="execute_complete", timeout=timeout)

    def _start_from_date_time_trigger(self, target_time: Any, holder: str) -> None:
        self.start_from_trigger = True
        if not runtime.release().triggerer_renders_templates:
            target_time = _instant(target_time)  # so a template makes the file fail to load
        kwargs = {"target_time": target_time, "end_from_trigger": self.end_from_trigger}
        self.start_trigger_args = StockStartTriggerArgs(
            _DATE_TIME_TRIGGER, "execute_complete", kwargs, holder=holder
        )

    def execute_complete(self, context: Context, event: Any = None) -> None:
        """The time has come, and nothing is left to do."""


class TimeDeltaSensor(HasNewerArguments, _WaitsForMoment):
    """Wait until `delta` after the end of the run's data interval.

    The wait does not count from the task's own start, so a task that starts late may pass at once. For a
    pause, use `WaitSensor`.

    :param delta: a timedelta, or a number of minutes. Templated. Airflow 2.11 takes only a timedelta.
    :param deferrable: wait in the triggerer, and hold no worker slot. Not in Airflow 2.11's own class.
    :param end_from_trigger: let the trigger mark the task as succeeded, so that no worker resumes it.
    :param kwargs: those of `BaseSensorOperator`, such as `poke_interval`, `timeout` and `mode`.

    Example::

        from datetime import timedelta
        from deferlab import DAG, TimeDeltaSensor, simulate

        with DAG("demo") as demo:
            TimeDeltaSensor(task_id="wait", delta=timedelta(hours=2), mode="reschedule")
        print(simulate(demo)["wait"].ended_at // 3600)  # 2.0
    """

    template_fields: Sequence[str] = ("delta",)
    _newer_arguments: ClassVar[dict[str, Any]] = {"deferrable": False, "end_from_trigger": False}

    def __init__(self, *, delta: dt.timedelta | int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.delta = delta

    def _derive_base_time(self, context: Context) -> dt.datetime:
        return plain_utc(context.get("data_interval_end") or context["dag_run"].run_after)

    def _resolve_delta(self) -> dt.timedelta:
        return _delta(self.delta)

    def _awaited_moment(self, context: Context) -> dt.datetime:
        if not self._plays_airflow_2_class():
            return self._derive_base_time(context) + self._resolve_delta()
        if isinstance(self.delta, int | str):
            raise TypeError(
                Message("Airflow 2.11's own TimeDeltaSensor needs a timedelta, not minutes or a template.")
            )
        return plain_utc(context["data_interval_end"]) + self.delta

    def execute(self, context: Context) -> Any:
        """Poke, or defer if the moment is still to come."""
        if self.deferrable:
            moment = self._awaited_moment(context)
            if time.time() > moment.timestamp():
                return True
            bounded = runtime.release().time_delta_deferral_has_timeout or not self._plays_airflow_2_class()
            self._defer_until_moment(moment, dt.timedelta(seconds=self.timeout) if bounded else None)
        return super().execute(context)


class TimeDeltaSensorAsync(TimeDeltaSensor):
    """A `TimeDeltaSensor` that always defers. In Airflow 2.11 it is the only way to defer one.

    :param delta: how long after the end of the run's data interval.
    :param end_from_trigger: let the trigger mark the task as succeeded, so that no worker resumes it.
    :param kwargs: those of `BaseSensorOperator`, such as `poke_interval`, `timeout` and `mode`.

    Example::

        from datetime import timedelta
        from deferlab import DAG, TimeDeltaSensorAsync, simulate

        with DAG("demo") as demo:
            TimeDeltaSensorAsync(task_id="wait", delta=timedelta(hours=2))
        print(simulate(demo)["wait"].launches)  # 2
    """

    _airflow_2_has_newer_arguments = True

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(deferrable=True, **kwargs)


class WaitSensor(_WaitsForMoment):
    """Pause for a length of time, counted from the task's own start.

    It never pokes, so `mode`, `poke_interval` and `timeout` have no effect.

    :param time_to_wait: a timedelta, or a number of minutes. Templated.
    :param deferrable: wait in the triggerer. Otherwise it sleeps, and holds a worker slot.
    :param kwargs: those of `BaseOperator`, such as `task_id` and `retries`.

    Example::

        from datetime import timedelta
        from deferlab import DAG, WaitSensor, simulate

        with DAG("demo") as demo:
            WaitSensor(task_id="pause", time_to_wait=timedelta(minutes=30), deferrable=True)
        print(simulate(demo)["pause"].ended_at // 60)  # 30.0
    """

    template_fields: Sequence[str] = ("time_to_wait",)
    end_from_trigger = True

    def __init__(
        self, *, time_to_wait: dt.timedelta | int, deferrable: bool = DEFAULT_DEFERRABLE, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.time_to_wait = time_to_wait
        self.deferrable = deferrable

    def _resolve_time_to_wait(self) -> dt.timedelta:
        return _delta(self.time_to_wait)

    def execute(self, context: Context) -> None:
        """Defer or sleep for the whole time."""
        wait = self._resolve_time_to_wait()
        if self.deferrable:
            self._defer_until_moment(timezone.utcnow() + wait)
        time.sleep(int(wait.total_seconds()))


class TimeSensor(HasNewerArguments, _WaitsForMoment):
    """Wait for a time of day in the DAG's time zone.

    The day is the one on which the task executes, not that of its run. If the time has passed, it ends at
    once.

    :param target_time: the time of day.
    :param deferrable: wait in the triggerer. Airflow 2.11's own class lacks this and the next three.
    :param start_from_trigger: go straight to the triggerer, with no first execution on a worker.
    :param end_from_trigger: let the trigger mark the task as succeeded, so that no worker resumes it.
    :param trigger_kwargs: accepted, and not used.
    :param kwargs: those of `BaseSensorOperator`, such as `poke_interval`, `timeout` and `mode`.

    Example::

        from datetime import time
        from deferlab import DAG, TimeSensor, simulate

        with DAG("demo") as demo:
            TimeSensor(task_id="wait", target_time=time(6, 0), deferrable=True)
        print(simulate(demo)["wait"].ended_at // 3600)  # 6.0
    """

    _newer_arguments: ClassVar[dict[str, Any]] = {
        **dict.fromkeys(("deferrable", "start_from_trigger", "end_from_trigger"), False),
        "trigger_kwargs": None,
    }

    recomputed_attributes = ("target_datetime", "_TimeSensor__as_parsed")

    def __init__(self, *, target_time: dt.time, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.target_time = target_time
        self.__time_of_day = target_time  # a subclass may replace target_time
        self.target_datetime = self.__today()
        self.__as_parsed = self.target_datetime
        if self.start_from_trigger:
            self._start_from_date_time_trigger(self.target_datetime, "TimeSensorAsync")

    def __today(self) -> dt.datetime:
        zone = self.dag.timezone
        today = dt.datetime.now(dt.UTC if self._plays_airflow_2_class() else zone)
        return dt.datetime.combine(today, self.__time_of_day, zone).astimezone(dt.UTC)

    def poke(self, context: Context) -> bool:
        """Whether the time of day has passed."""
        if not self._plays_airflow_2_class():
            return super().poke(context)
        # 2.11 compares times of day, so midnight starts the wait again, and one with a zone is an error.
        self.log.info("Checking if the time (%s) has come", self.target_time)
        return dt.datetime.now(self.dag.timezone).time() > self.target_time

    def execute(self, context: Context) -> Any:
        """Take today's date for the target, then wait."""
        if self.target_datetime == self.__as_parsed:  # no subclass has set its own
            self.target_datetime = self.__today()  # Airflow parses the file again for each execution
        return super().execute(context)

    def _awaited_moment(self, context: Context) -> dt.datetime:
        return self.target_datetime

    def _moment_of_this_execution(self, context: Context) -> dt.datetime:
        return self.__today() if self.target_datetime == self.__as_parsed else self.target_datetime


class TimeSensorAsync(TimeSensor):
    """A `TimeSensor` that always defers. In Airflow 2.11 it is the only way to defer one.

    :param target_time: the time of day, in the DAG's time zone.
    :param kwargs: the other arguments of `TimeSensor`.

    Example::

        from datetime import time
        from deferlab import DAG, TimeSensorAsync, simulate

        with DAG("demo") as demo:
            TimeSensorAsync(task_id="wait", target_time=time(6, 0))
        print(simulate(demo)["wait"].launches)  # 2
    """

    _airflow_2_has_newer_arguments = True

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(deferrable=True, **kwargs)


class DateTimeSensor(_WaitsForMoment):
    """Poke until a date and time has passed. `DateTimeSensorAsync` is the form that defers.

    :param target_time: a datetime, or ISO 8601 text; without a zone it is taken as UTC. Templated. Build it
        from the run's dates: one built from ``now()`` moves on each time that Airflow parses the file.
    :param kwargs: those of `BaseSensorOperator`, such as `poke_interval`, `timeout` and `mode`.

    Example::

        from deferlab import DAG, DateTimeSensor, simulate

        with DAG("demo") as demo:
            DateTimeSensor(task_id="wait", target_time="{{ logical_date.add(hours=3) }}", mode="reschedule")
        print(simulate(demo)["wait"].ended_at // 3600)  # 3.0
    """

    template_fields: Sequence[str] = ("target_time",)

    def __init__(self, *, target_time: dt.datetime | str, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.target_time = target_time

    @property
    def _moment(self) -> Any:
        return vars(self)["_moment"] if "_moment" in vars(self) else _instant(self.target_time)

    @_moment.setter
    def _moment(self, value: Any) -> None:
        """In 2.11 the name is free for a subclass to use."""
        vars(self)["_moment"] = value

    def _awaited_moment(self, context: Context) -> dt.datetime:
        return _instant(self._moment if runtime.release().has_standard_provider else self.target_time)


class DateTimeSensorAsync(DateTimeSensor):
    """A `DateTimeSensor` that waits in the triggerer, and holds no worker slot.

    :param target_time: a datetime, or ISO 8601 text. Templated.
    :param start_from_trigger: go straight to the triggerer, with no first execution on a worker.
    :param end_from_trigger: let the trigger mark the task as succeeded, so that no worker resumes it.
    :param trigger_kwargs: accepted, and not used.
    :param kwargs: those of `BaseSensorOperator`, such as `poke_interval`, `timeout` and `mode`.

    Example::

        from deferlab import DAG, DateTimeSensorAsync, simulate

        with DAG("demo") as demo:
            DateTimeSensorAsync(task_id="wait", target_time="2026-01-01T06:00", end_from_trigger=True)
        print(simulate(demo)["wait"].launches)  # 1
    """

    deferrable = True

    def __init__(
        self,
        *,
        start_from_trigger: bool = False,
        end_from_trigger: bool = False,
        trigger_kwargs: dict[str, Any] | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.end_from_trigger = end_from_trigger
        if start_from_trigger:
            self._start_from_date_time_trigger(self.target_time, "DateTimeSensorAsync")
