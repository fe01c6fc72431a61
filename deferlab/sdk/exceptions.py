"""Airflow's exceptions. Most are how a task asks for its next state, and several are no errors at all.

Task code cannot set its own state. It returns or raises, and the worker picks the state::

    returns                        success
    AirflowSkipException           skipped
    AirflowRescheduleException     up_for_reschedule
    TaskDeferred                   deferred
    TaskAwaitingInput              awaiting_input
    AirflowFailException           failed
    AirflowSensorTimeout           failed
    AirflowTaskTerminated          failed (Airflow 2 allows a retry)
    most other exceptions          up_for_retry if a retry is left, or else failed

`deferlab.engine.worker` has the code that does so.
"""

from collections.abc import Callable
from datetime import datetime, timedelta
from typing import TYPE_CHECKING, Any

from deferlab.messages import Message

if TYPE_CHECKING:
    from deferlab.sdk.trigger import BaseTrigger


class AirflowException(Exception):
    """The base of most of Airflow's errors. It fails the try, and a retry follows if one is left.

    Example::

        from deferlab import DAG, AirflowException, PythonOperator, simulate

        def work():
            raise AirflowException("the service is busy")

        with DAG("example") as dag:
            PythonOperator(task_id="work", python_callable=work, retries=2)
        simulate(dag)["work"].try_number  # 3
    """


class AirflowFailException(AirflowException):
    """Fails the task, whatever retries are left. Raise it when trying again cannot help.

    Example::

        from deferlab import DAG, AirflowFailException, PythonOperator, simulate

        def work():
            raise AirflowFailException("the password is wrong")

        with DAG("example") as dag:
            PythonOperator(task_id="work", python_callable=work, retries=2)
        simulate(dag)["work"].try_number  # 1
    """


class AirflowSensorTimeout(AirflowException):
    """A sensor has waited for longer than its `timeout`. The task fails, and no retry follows.

    Example::

        from deferlab import DAG, FileSensor, simulate

        with DAG("example") as dag:
            FileSensor(task_id="wait", filepath="/never.csv", timeout=300, retries=2)
        wait = simulate(dag)["wait"]
        wait.error, wait.try_number  # ('AirflowSensorTimeout', 1)
    """


class AirflowSkipException(AirflowException):
    """Ends the task as skipped. Under the default trigger rule, the tasks after it are skipped too.

    Example::

        from deferlab import DAG, AirflowSkipException, PythonOperator, simulate

        def work():
            raise AirflowSkipException("nothing to load today")

        with DAG("example") as dag:
            PythonOperator(task_id="work", python_callable=work)
        simulate(dag)["work"].state  # 'skipped'
    """


class AirflowRescheduleException(AirflowException):
    """Ends the process and gives its slot back. Later, `execute` starts again from its first line.

    A sensor with ``mode="reschedule"`` raises this for you. It does not use up a retry.

    :param reschedule_date: when to run again. It must have a time zone.

    Example::

        from datetime import timedelta
        from deferlab import DAG, START, AirflowRescheduleException, BaseSensorOperator, simulate

        class InAnHour(BaseSensorOperator):
            def poke(self, context):
                if context["task_reschedule_count"] == 0:
                    raise AirflowRescheduleException(START + timedelta(hours=1))
                return True

        with DAG("example") as dag:
            InAnHour(task_id="wait", mode="reschedule")
        simulate(dag)["wait"].launches  # 2
    """

    def __init__(self, reschedule_date: datetime) -> None:
        self.reschedule_date = reschedule_date


class TaskDeferralError(AirflowException):
    """The trigger raised an error, or ended without an event. A retry follows if one is left.

    The task gets this on a worker, in place of the call to its resume method. The trigger's own error is in
    the task's log. Airflow 2.11 also raises it when a deferral times out.

    Example::

        from deferlab import DAG, BaseOperator, BaseTrigger, simulate

        class Broken(BaseTrigger):
            def serialize(self):
                return f"{__name__}.Broken", {}

            async def run(self):
                raise ConnectionError
                yield

        class Wait(BaseOperator):
            def execute(self, context):
                self.defer(trigger=Broken(), method_name="execute")

        with DAG("example") as dag:
            Wait(task_id="wait")
        simulate(dag)["wait"].error  # 'TaskDeferralError'
    """


class TaskDeferralTimeout(AirflowException):
    """The `timeout` given to ``defer`` has passed. A retry follows if one is left.

    A sensor turns this into `AirflowSensorTimeout`, which is not retried. Airflow 2.11 raises
    `TaskDeferralError` instead.

    Example::

        from datetime import timedelta
        from deferlab import DAG, BaseOperator, TimeDeltaTrigger, simulate

        class Wait(BaseOperator):
            def execute(self, context):
                trigger = TimeDeltaTrigger(timedelta(hours=3))
                self.defer(trigger=trigger, method_name="execute", timeout=timedelta(hours=1))

        with DAG("example") as dag:
            Wait(task_id="wait")
        simulate(dag)["wait"].error  # 'TaskDeferralTimeout'
    """


class DownstreamTasksSkipped(AirflowException):
    """Ends a branching task with success, before it can return a value."""


class DagRunTriggerException(AirflowException):
    """Ends the task's own code. The worker then calls `trigger_run`, to start a run and perhaps wait."""

    def __init__(self, trigger_run: Callable[[], None]) -> None:
        self.trigger_run = trigger_run


# The rest derive from BaseException, so that `except Exception` in a task does not swallow them.


class AirflowTaskTimeout(BaseException):
    """The task has run for longer than its `execution_timeout`. A retry follows if one is left.

    It is raised inside the task's code, wherever that is waiting. ``except Exception`` does not catch it.

    Example::

        from datetime import timedelta
        from deferlab import DAG, BashOperator, simulate

        with DAG("example") as dag:
            BashOperator(task_id="work", bash_command="sleep 600", execution_timeout=timedelta(minutes=1))
        simulate(dag)["work"].error  # 'AirflowTaskTimeout'
    """


class AirflowTaskTerminated(BaseException):
    """The task's process was told to stop. Airflow 2 raises this in the task's code on SIGTERM."""


class TaskDeferred(BaseException):
    """Ends the process and gives its slot back until `trigger` fires. `BaseOperator.defer` raises this.

    :param trigger: what waits in the task's place.
    :param method_name: the method to call afterwards, on a new operator.
    :param kwargs: further arguments for that method. They must be serializable.
    :param timeout: how long to wait for the trigger. None means for ever.

    Example::

        from datetime import timedelta
        from deferlab import DAG, BaseOperator, TaskDeferred, TimeDeltaTrigger, simulate

        class Wait(BaseOperator):
            def execute(self, context):
                raise TaskDeferred(trigger=TimeDeltaTrigger(timedelta(hours=1)), method_name="resume")

            def resume(self, context, event):
                return "done"

        with DAG("example") as dag:
            Wait(task_id="wait")
        simulate(dag)["wait"].return_value  # 'done'
    """

    def __init__(
        self,
        *,
        trigger: "BaseTrigger",
        method_name: str,
        kwargs: dict[str, Any] | None = None,
        timeout: timedelta | float | None = None,
    ) -> None:
        from deferlab.sdk.runtime import release  # which imports this module

        if not (timeout is None or isinstance(timeout, timedelta) or release().defer_timeout_may_be_number):
            raise ValueError(
                Message("The timeout of defer must be a timedelta here, not {value!r}.", value=timeout)
            )
        self.trigger = trigger
        self.method_name = method_name
        self.kwargs = kwargs
        self.timeout = timeout


class TaskAwaitingInput(BaseException):
    """Gives the slot back until a person answers. It works like `TaskDeferred`, but needs no trigger."""

    def __init__(
        self, *, method_name: str, kwargs: dict[str, Any] | None = None, timeout: timedelta | None = None
    ) -> None:
        self.method_name = method_name
        self.kwargs = kwargs
        self.timeout = timeout


# These ask for no particular state: they fail a try, or stop a DAG file from loading.


class XComNotFound(AirflowException):
    """An upstream task did not push the key that was asked for."""


class XComForMappingNotPushed(AirflowException):
    """Other tasks expand over a task's result, and it returned None."""


class UnmappableXComTypePushed(AirflowException):
    """Other tasks expand over a task's result, which is neither a list nor a dict."""


class UnmappableXComLengthPushed(AirflowException):
    """In Airflow 2: other tasks expand over a task's result, which is longer than `max_map_length`."""


class AirflowConfigException(AirflowException):
    """A setting has a value that cannot be read."""


class AirflowNotFoundException(AirflowException):
    """A connection or other named thing does not exist."""


class AirflowRuntimeError(Exception):
    """The API server refused a request, such as one for a missing Variable."""


class AirflowInactiveAssetInInletOrOutletException(AirflowException):
    """One of the task's assets shares its name or its URI with another, which Airflow met first."""


class ValidationError(ValueError):
    """A request to the API server has a value of the wrong kind. In Airflow this is pydantic's."""


class AirflowDagCycleException(AirflowException):
    """The dependencies go round in a circle."""


class DuplicateTaskIdFound(AirflowException):
    """Two tasks of one DAG have the same id."""


class TaskNotFound(AirflowException):
    """The DAG has no such task."""
