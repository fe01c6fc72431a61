"""Triggers: small pieces of async code that wait in place of a task.

A worker spends a whole process on each task. The triggerer runs up to a thousand triggers in one process, on
one asyncio event loop, because a trigger that is in an ``await`` costs almost nothing. Two rules follow:

- A trigger must never block. While one is in ``time.sleep``, all the others stand still.
- A trigger must be able to start again. It reaches the triggerer as a class path and arguments, and is built
  anew from those whenever a triggerer restarts.

`deferlab.engine.triggerer` has the code that runs them.
"""

from abc import ABC, abstractmethod
from collections.abc import AsyncIterator
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, ClassVar

from deferlab.sdk.definitions.logger import LoggingMixin
from deferlab.sdk.states import FAILED, SKIPPED, SUCCESS, TaskInstanceState


@dataclass
class TriggerEvent:
    """What a trigger yields when the wait is over. The task then gets a slot again, and resumes.

    :param payload: what the resume method receives as `event`. Keep to JSON data and aware datetimes, since
        it is sent to another process.

    Example (`BaseTrigger` has a whole one)::

        from deferlab import TriggerEvent

        async def run(self):
            yield TriggerEvent({"status": "done", "rows": 120})
    """

    payload: Any


class BaseTaskEndEvent(TriggerEvent):
    """Ends the task from the triggerer. No worker is needed, and the resume method is never called."""

    task_instance_state: ClassVar[TaskInstanceState]

    def __init__(self, *, xcoms: dict[str, Any] | None = None) -> None:
        super().__init__(str(self.task_instance_state))
        self.xcoms = xcoms


class TaskSuccessEvent(BaseTaskEndEvent):
    """Yield this from a trigger to end its task as a success, without going back to a worker.

    :param xcoms: values to store as the task's XComs, by key.

    Example::

        from deferlab import DAG, BaseOperator, BaseTrigger, TaskSuccessEvent, simulate

        class Ends(BaseTrigger):
            def serialize(self):
                return f"{__name__}.Ends", {}

            async def run(self):
                yield TaskSuccessEvent()

        class Wait(BaseOperator):
            def execute(self, context):
                self.defer(trigger=Ends(), method_name="never_called")

        with DAG("example") as dag:
            Wait(task_id="wait")
        simulate(dag)["wait"].states[-2:]  # ['deferred', 'success']
    """

    task_instance_state = SUCCESS


class TaskFailedEvent(BaseTaskEndEvent):
    """Yield this from a trigger to fail its task, without going back to a worker.

    In Airflow 3.4 a retry follows if one is left. In 2.11 none does.

    :param xcoms: values to store as the task's XComs, by key.

    Example::

        from deferlab import DAG, BaseOperator, BaseTrigger, TaskFailedEvent, simulate

        class Ends(BaseTrigger):
            def serialize(self):
                return f"{__name__}.Ends", {}

            async def run(self):
                yield TaskFailedEvent()

        class Wait(BaseOperator):
            def execute(self, context):
                self.defer(trigger=Ends(), method_name="never_called")

        with DAG("example") as dag:
            Wait(task_id="wait")
        simulate(dag)["wait"].states[-2:]  # ['deferred', 'failed']
    """

    task_instance_state = FAILED


class TaskSkippedEvent(BaseTaskEndEvent):
    """Yield this from a trigger to end its task as skipped, without going back to a worker.

    :param xcoms: values to store as the task's XComs, by key.

    Example::

        from deferlab import DAG, BaseOperator, BaseTrigger, TaskSkippedEvent, simulate

        class Ends(BaseTrigger):
            def serialize(self):
                return f"{__name__}.Ends", {}

            async def run(self):
                yield TaskSkippedEvent()

        class Wait(BaseOperator):
            def execute(self, context):
                self.defer(trigger=Ends(), method_name="never_called")

        with DAG("example") as dag:
            Wait(task_id="wait")
        simulate(dag)["wait"].states[-2:]  # ['deferred', 'skipped']
    """

    task_instance_state = SKIPPED


@dataclass
class StartTriggerArgs:
    """What the scheduler needs to defer a task that has ``start_from_trigger = True``.

    Such a task goes straight to the triggerer. Its `execute` is never called, so it needs no slot to begin
    waiting.

    :param trigger_cls: the import path of the trigger's class.
    :param next_method: the operator's method to call when the trigger fires.
    :param trigger_kwargs: the arguments for the trigger's class.
    :param next_kwargs: further arguments for `next_method`.
    :param timeout: how long to wait for the trigger. None means for ever.

    Example::

        from datetime import timedelta
        from deferlab import DAG, BaseOperator, StartTriggerArgs, simulate

        class Wait(BaseOperator):
            start_from_trigger = True
            start_trigger_args = StartTriggerArgs(
                trigger_cls="airflow.providers.standard.triggers.temporal.TimeDeltaTrigger",
                trigger_kwargs={"delta": timedelta(hours=1)},
                next_method="resume",
            )

            def resume(self, context, event):
                pass

        with DAG("example") as dag:
            Wait(task_id="wait")
        simulate(dag)["wait"].states[0]  # 'deferred'
    """

    trigger_cls: str
    next_method: str
    trigger_kwargs: dict[str, Any] | None = None
    next_kwargs: dict[str, Any] | None = None
    timeout: timedelta | None = None


class BaseTrigger(ABC, LoggingMixin):
    """The base of every trigger. A subclass writes `serialize` and `run`.

    The object that a task passes to ``defer`` never runs. The triggerer builds its own from what `serialize`
    returns, so an argument that is left out there is lost.

    :param kwargs: accepted and ignored, so that a subclass can pass on what it does not use.

    Example::

        import asyncio
        from deferlab import DAG, BaseOperator, BaseTrigger, TriggerEvent, simulate

        class Pause(BaseTrigger):
            def __init__(self, seconds):
                super().__init__()
                self.seconds = seconds

            def serialize(self):
                return f"{__name__}.Pause", {"seconds": self.seconds}

            async def run(self):
                await asyncio.sleep(self.seconds)
                yield TriggerEvent("awake")

        class Wait(BaseOperator):
            def execute(self, context):
                self.defer(trigger=Pause(3600), method_name="resume")

            def resume(self, context, event):
                return event

        with DAG("example") as dag:
            Wait(task_id="wait")
        simulate(dag)["wait"].return_value  # 'awake'
    """

    # The triggerer sets these two before it calls `run`. In Airflow 3 the first has only ids, such as
    # `task_id` and `try_number`: no XComs and no operator.
    task_instance: Any = None
    trigger_id: int | None = None

    def __init__(self, **kwargs: Any) -> None:
        super().__init__()

    @abstractmethod
    def serialize(self) -> tuple[str, dict[str, Any]]:
        """The class's import path, and every argument needed to build it again."""

    @abstractmethod
    def run(self) -> AsyncIterator[TriggerEvent]:
        """An async generator: wait with ``await``, yield one event, then return.

        If it raises or returns before it has yielded, the task gets a `TaskDeferralError`. It may be run from
        the top more than once, so it should only look, and not start any work.
        """

    async def cleanup(self) -> None:
        """Runs however `run` ends, unless the triggerer is killed. Close connections here.

        It also runs when the triggerer merely restarts, so it is the wrong place to cancel a remote job.
        """

    async def on_kill(self) -> None:
        """Runs if the task stops waiting while this trigger runs, as when it is cleared or marked.

        Cancel a remote job here. It does not run when the deferral times out or the triggerer restarts, and
        Airflow 2.11 never calls it.
        """


class BaseEventTrigger(BaseTrigger):
    """A trigger that an `AssetWatcher` may run, with no task. A task can defer to it as well.

    A watcher's trigger is started again whenever it ends. So it must use up what it finds, such as a file or
    a message: one that only checks that a file exists starts runs without end.
    """

    asset_state_store: Any = None  # under a watcher, the store of its asset

    def __init__(self, *, queue: str | None = None, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.queue = queue

    def shared_stream_key(self) -> object:
        """None. A watcher whose trigger gives a key, to share one source with others, is refused."""
        return None
