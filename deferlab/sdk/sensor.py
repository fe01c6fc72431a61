"""The base of every sensor: a loop that checks a condition until it holds or time runs out.

`BaseSensorOperator.execute` is that loop, with its branches in the same order as Airflow's. The two modes
differ only in its last lines:

- In poke mode it sleeps. The process stays alive, so it remembers everything and keeps its worker slot.
- In reschedule mode it raises. The process ends and frees the slot. The next poke happens in a new process,
  on a new operator, which has to ask the database when the wait began.

The timeout is checked only after a poke that answered false. So a sensor can overrun its `timeout` by a whole
`poke_interval`, and still succeeds if that late poke answers true.

A deferrable sensor does not use the loop: its own `execute` calls ``defer``. Only `resume_execution` below
applies to it.

In a simulation every clock is virtual: ``time.sleep`` pauses this process, and the others go on. The stepper
shows this very source.
"""

import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from deferlab import events
from deferlab.messages import Message
from deferlab.sdk import backoff, runtime
from deferlab.sdk.definitions import timezone
from deferlab.sdk.definitions.configured import leave_to_config
from deferlab.sdk.exceptions import (
    AirflowException,
    AirflowFailException,
    AirflowRescheduleException,
    AirflowSensorTimeout,
    AirflowSkipException,
    AirflowTaskTimeout,
    TaskDeferralTimeout,
)
from deferlab.sdk.operator import BaseOperator
from deferlab.sdk.runtime import Context


@dataclass
class PokeReturnValue:
    """A poke's answer, with a value for the tasks downstream.

    :param is_done: whether the condition holds. This alone decides whether the wait ends.
    :param xcom_value: becomes the sensor's XCom ``return_value``, if `is_done` is true.

    Example::

        from deferlab import DAG, PokeReturnValue, PythonSensor, simulate

        with DAG("example") as dag:
            PythonSensor(task_id="wait", python_callable=lambda: PokeReturnValue(True, "/in.csv"))
        simulate(dag)["wait"].return_value  # '/in.csv'
    """

    is_done: bool
    xcom_value: Any = None

    def __bool__(self) -> bool:
        return self.is_done


class BaseSensorOperator(BaseOperator):
    """A task that calls `poke` until it answers true. A subclass writes `poke`.

    Times are in seconds, or are timedeltas.

    :param poke_interval: the wait between two pokes.
    :param timeout: the limit on the whole wait, 7 days by default. Unlike `execution_timeout`, it is never
        retried.
    :param mode: "poke" sleeps in the worker slot; "reschedule" gives the slot back between pokes.
    :param exponential_backoff: roughly double each wait, starting from half of `poke_interval`.
    :param max_wait: the longest wait that `exponential_backoff` may reach.
    :param soft_fail: skip on a timeout or an `AirflowFailException`. Other errors in `poke` still fail.
    :param silent_fail: take an error in `poke` as "not yet".
    :param never_fail: skip on an error in `poke`. Running out of `timeout` while poking still fails.
    :param kwargs: the arguments of `BaseOperator`, such as `task_id`.
    :raises ValueError: for an unknown mode, a negative time, or `soft_fail` together with `never_fail`.
        Airflow 2.11 raises `AirflowException` for the first two.

    Example::

        from datetime import UTC, datetime
        from deferlab import DAG, BaseSensorOperator, simulate

        class OneOClock(BaseSensorOperator):
            def poke(self, context):
                return datetime.now(UTC).hour >= 1

        with DAG("example") as dag:
            OneOClock(task_id="wait", poke_interval=600, mode="reschedule")
        len(simulate(dag)["wait"].pokes)  # 7
    """

    valid_modes: Iterable[str] = ("poke", "reschedule")

    def __init__(
        self,
        *,
        poke_interval: float | timedelta = 60,
        timeout: float | timedelta | None = None,
        mode: str = "poke",
        exponential_backoff: bool = False,
        max_wait: float | timedelta | None = None,
        soft_fail: bool = False,
        silent_fail: bool = False,
        never_fail: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        if mode not in self.valid_modes:
            raise _bad_argument(Message('mode must be "poke" or "reschedule", not {mode!r}.', mode=mode))
        if soft_fail and never_fail:
            raise ValueError(Message("soft_fail and never_fail cannot both be set."))
        self.poke_interval = _seconds("poke_interval", poke_interval)
        if timeout is None:
            leave_to_config(self, ["timeout"])  # [sensors] default_timeout
        else:
            self.timeout = _seconds("timeout", timeout)
        self.max_wait = None if max_wait is None else timedelta(seconds=_seconds("max_wait", max_wait))
        self.mode = mode
        self.exponential_backoff = exponential_backoff
        self.soft_fail = soft_fail
        self.silent_fail = silent_fail
        self.never_fail = never_fail

    @property
    def reschedule(self) -> bool:
        """Whether the sensor gives its slot back between pokes."""
        return self.mode == "reschedule"

    def poke(self, context: Context) -> bool | PokeReturnValue:
        """Check the condition once, without waiting. A true answer ends the wait.

        Keep nothing on `self` from one poke to the next: in reschedule mode each poke has a new operator.
        """
        raise AirflowException(Message("{sensor} needs a poke method.", sensor=type(self).__name__))

    # The stepper explains `execute`, `_skip_fail_or_go_on`, `_get_next_poke_interval` and
    # `resume_execution` line by line. It finds each sentence by the text of the line.

    def execute(self, context: Context) -> Any:
        """Poke until the answer is true or `timeout` has passed."""
        started_at, run_duration = self._start_stopwatch(context)
        poke_count = 1
        while True:
            try:
                answer = self.poke(context)
            except (Exception, AirflowTaskTimeout) as error:
                answer = self._skip_fail_or_go_on(error)
            if answer:
                self.log.info("Success criteria met. Exiting.")
                return self._xcom_in_answer(answer)
            elapsed = run_duration()
            if elapsed > self.timeout:
                reason = self._report_timeout(elapsed)
                if self.soft_fail:
                    raise AirflowSkipException(reason)
                raise AirflowSensorTimeout(reason)
            wait = self._get_next_poke_interval(started_at, run_duration, poke_count)
            if self.reschedule:
                next_poke = timezone.utcnow() + timedelta(seconds=wait)
                raise AirflowRescheduleException(next_poke)
            time.sleep(wait)
            poke_count += 1

    def _start_stopwatch(self, context: Context) -> tuple[datetime | float, Callable[[], float]]:
        """When the wait began, and a function that gives the seconds since then."""
        if not self.reschedule:
            runtime.record(events.DEADLINE, ("timeout", self.timeout))
            start = time.monotonic()
            return start, lambda: time.monotonic() - start
        # This process is new, so the start of the wait has to come from the database.
        # The call below reads `first_reschedule_at` from the engine's TaskInstance.
        first = context["ti"].get_first_reschedule_date(context)
        if first is None:  # this is the first poke
            runtime.record(events.DEADLINE, ("timeout", self.timeout))
            first = timezone.utcnow()
        return first, lambda: round(time.time() - first.timestamp(), 6)

    def _skip_fail_or_go_on(self, error: BaseException) -> bool:
        """Decide what an error in `poke` means: raise, or answer "not yet"."""
        if isinstance(error, AirflowSkipException):
            raise error
        deliberate = isinstance(error, AirflowSensorTimeout | AirflowTaskTimeout | AirflowFailException)
        if self.silent_fail and not deliberate:
            self.log.error("Sensor poke failed: %r", error)
            return False
        if self.never_fail or (self.soft_fail and deliberate):
            raise self._skip_exception() from error
        raise error

    def _get_next_poke_interval(
        self, started_at: datetime | float, run_duration: Callable[[], float], poke_count: int
    ) -> float:
        """The seconds to wait before the next poke."""
        if not self.exponential_backoff:
            return self.poke_interval
        elapsed = run_duration()
        if self.reschedule:  # the count was lost with the last process: work it out from the time
            poke_count = self._estimate_poke_count(started_at, elapsed)
        base = backoff.poke_base(self.poke_interval, poke_count)
        wait: float = self._with_jitter(base, started_at, poke_count)
        wait = min(wait, self.timeout - int(elapsed))
        if self.max_wait:
            wait = min(self.max_wait.total_seconds(), wait)
        self.log.info("new %s interval is %s", self.mode, wait)
        return wait

    def _with_jitter(self, base: int, started_at: datetime | float, poke_count: int) -> int:
        return backoff.with_jitter(base, self.dag_id, self.task_id, started_at, poke_count)

    def _estimate_poke_count(self, started_at: datetime | float, elapsed: float) -> int:
        """Which poke this must be, found by adding up the waits until they pass `elapsed`."""
        count = 0
        waited = 0
        while waited <= elapsed:
            count += 1
            waited += self._with_jitter(backoff.poke_base(self.poke_interval, count), started_at, count)
        return count

    def resume_execution(self, next_method: str, next_kwargs: dict[str, Any], context: Context) -> Any:
        """Resume after a deferral, and apply a sensor's rules to a failure."""
        try:
            return super().resume_execution(next_method, next_kwargs, context)
        except AirflowException as error:
            if self.soft_fail or (self.never_fail and runtime.release().never_fail_covers_resume):
                raise self._skip_exception() from error
            if isinstance(error, TaskDeferralTimeout):
                raise AirflowSensorTimeout(*error.args) from error
            raise

    def _xcom_in_answer(self, answer: object) -> Any:
        return answer.xcom_value if isinstance(answer, PokeReturnValue) else None

    def _report_timeout(self, elapsed: float) -> str:
        """Record that `timeout` has passed, and give the message for the task's log."""
        runtime.record(events.EXPIRED, "timeout")
        return (
            f"Sensor has timed out; run duration of {round(elapsed, 6)} seconds"
            f" exceeds the specified timeout of {self.timeout}."
        )

    def _skip_exception(self) -> AirflowSkipException:
        flag = "soft_fail" if self.soft_fail else "never_fail"
        return AirflowSkipException(f"Skipping due to {flag} is set to True.")


def _bad_argument(message: Message) -> Exception:
    if runtime.release().bad_sensor_argument_is_value_error:
        return ValueError(message)
    return AirflowException(message)


def _seconds(name: str, value: float | timedelta) -> float:
    """A sensor's time argument as seconds. Raises if it is negative, NaN or not a number."""
    seconds = value.total_seconds() if isinstance(value, timedelta) else value
    if not isinstance(seconds, int | float) or not seconds >= 0:
        raise _bad_argument(
            Message(
                "{name} must be a timedelta or a number of seconds, and not negative; got {value!r}.",
                name=name,
                value=value,
            )
        )
    return timedelta(seconds=seconds).total_seconds()  # rounded to microseconds
