"""One stay on a worker: build a new operator, run it, and turn how it ended into a state."""

import math
from collections.abc import Callable
from datetime import timedelta
from typing import Any

from deferlab import events
from deferlab.engine import settings
from deferlab.engine.execution import serialization
from deferlab.engine.execution.callbacks import call_back_on_worker, run_callbacks
from deferlab.engine.execution.context import build_context
from deferlab.engine.execution.param_checks import check_task_params
from deferlab.engine.execution.task_results import push_result
from deferlab.engine.task_instance import TaskInstance
from deferlab.engine.transitions import SCHEDULER, WORKER
from deferlab.events import POKE, Deferral
from deferlab.machine.clock import TICKS, Process, Shutdown
from deferlab.messages import Message
from deferlab.sdk.exceptions import (
    AirflowFailException,
    AirflowRescheduleException,
    AirflowSensorTimeout,
    AirflowSkipException,
    AirflowTaskTerminated,
    AirflowTaskTimeout,
    DownstreamTasksSkipped,
    TaskAwaitingInput,
    TaskDeferred,
    ValidationError,
)
from deferlab.sdk.runtime import CONTEXT, Context
from deferlab.sdk.sensor import BaseSensorOperator
from deferlab.sdk.states import AWAITING_INPUT, NONE, RESTARTING, RUNNING, SKIPPED, SUCCESS, UP_FOR_RESCHEDULE

_NO_RETRY = (AirflowFailException, AirflowSensorTimeout, AirflowTaskTerminated)
_POKE_TICKS = round(settings.POKE_COST * TICKS)


class Execution:
    """Making one starts a worker process for a queued task, which will call `_run`."""

    context: Context | None = None
    _timed = False

    def __init__(self, ti: TaskInstance) -> None:
        self.ti, self.deployment, self.clock = ti, ti.deployment, ti.deployment.clock
        self.task, memory = self.deployment.fresh_objects.new_operator(ti)
        self.process = Process(self.clock, self._run, ti.worker_log, memory, delay=settings.QUEUED_TO_RUNNING)
        ti.execution = self

    def _run(self) -> None:
        ti = self.ti
        ti.move(RUNNING, WORKER)
        self.context = context = build_context(ti, self.task)
        CONTEXT.set(context)
        ending: BaseException | None = None
        try:
            resume, ti.resume = ti.resume, None
            self._prepare(context, resuming=bool(resume))
            self._conclude(context, self._execute(context, resume))
        except Shutdown:
            raise
        except BaseException as raised:
            ending = raised
        ti.worker_log.finish_line()
        self.process.sleep(0)  # a poke's cost put this process ahead of the others: let them catch up
        if ti.execution is self and ti.state is RUNNING:
            ti.execution = None
            self._settle(ending)
            call_back_on_worker(ti, self.task, context, ti.forbidden_error or ending)
        else:
            self.exited()
        ending = self.context = None  # no cycle is left for the garbage collector
        vars(self.task).pop("poke", None)

    def _prepare(self, context: Context, resuming: bool) -> None:
        ti, task = self.ti, self.task
        if ti.try_started_at is None:
            ti.try_started_at = self.clock.now
        if not resuming:
            ti.xcoms.clear()
        if task.params:
            check_task_params(ti)
        if task.template_fields:
            task.render_template_fields(context)
        if isinstance(task, BaseSensorOperator):
            vars(task)["poke"] = self._recorded(task.poke)
        if task._pre_execute_hook and self.deployment.release.hooks_run_beside_methods:
            task._pre_execute_hook(context)
        task.pre_execute(context)
        if task.on_execute_callback:
            run_callbacks(task.on_execute_callback, context, ti.worker_log)

    def _execute(self, context: Context, resume: tuple[str, dict[str, Any]] | None) -> Any:
        task = self.task
        try:
            if task.execution_timeout:
                self._set_alarm(task.execution_timeout, resuming=bool(resume))
            if resume:
                method_name, stored = resume
                kwargs = serialization.load_resume_kwargs(stored, self.deployment.release)
                return task.resume_execution(method_name, kwargs, context)
            return task.execute(context=context)
        except AirflowTaskTimeout:
            task.on_kill()
            raise
        except SystemExit as stop:
            if stop.code or not self.deployment.release.exit_zero_is_success:
                raise
        finally:
            self._timed = False

    def _conclude(self, context: Context, result: Any) -> None:
        task, release = self.task, self.deployment.release
        if task._post_execute_hook and release.hooks_run_beside_methods:
            task._post_execute_hook(context, result)
        if release.post_execute_comes_before_xcom:
            task.post_execute(context)
            push_result(self.ti, task, result)
        else:
            push_result(self.ti, task, result)
            task.post_execute(context, result)

    def _recorded(self, poke: Callable[..., Any]) -> Callable[..., Any]:
        clock, index, record = self.clock, self.ti.index, self.deployment.events.append

        def recorded_poke(context: Context) -> Any:
            at, answered = clock.ticks, None
            try:
                answer = poke(context)
                answered = bool(answer)
                return answer
            finally:
                record((at, index, POKE, WORKER, answered))
                clock.ticks += _POKE_TICKS  # microseconds; this process runs ahead, rather than giving way

        return recorded_poke

    def _set_alarm(self, limit: timedelta, resuming: bool) -> None:
        ti, seconds = self.ti, limit.total_seconds()
        if resuming and self.deployment.release.execution_timeout_spans_deferral:
            seconds -= self.clock.now - (ti.try_started_at or 0)
        else:
            ti.record(events.DEADLINE, WORKER, ("execution_timeout", seconds))
        if seconds <= 0:
            raise AirflowTaskTimeout("Timeout")

        def ring() -> None:
            if self._timed:
                ti.record(events.EXPIRED, WORKER, "execution_timeout")
                self.process.interrupt(AirflowTaskTimeout("Timeout"))

        self._timed = True
        self.clock.call_later(seconds, ring)

    def _settle(self, ending: BaseException | None) -> None:
        ti = self.ti
        try:
            match ti.forbidden_error or ending:
                case None | DownstreamTasksSkipped():
                    ti.move(SUCCESS, WORKER)
                case AirflowRescheduleException() as request:
                    self._reschedule(request)
                case TaskDeferred() as request:
                    self._defer(request)
                case TaskAwaitingInput() as request:
                    ti.resume = (request.method_name, serialization.store(request.kwargs or {}))
                    wait = request.timeout.total_seconds() if request.timeout else math.inf
                    ti.move(AWAITING_INPUT, WORKER, due=self.clock.now + wait)
                case AirflowSkipException() as reason:
                    ti.worker_log.log("INFO", f"Skipping task. reason={reason}")
                    ti.move(SKIPPED, WORKER)
                case BaseException() as error:
                    self._fail(error)
        except Exception as error:  # what the task handed over could not be stored
            self._fail(error)

    def _fail(self, error: BaseException) -> None:
        ti = self.ti
        ti.failure = ti.worker_log.report("Task failed with exception", error)
        ti.fail(WORKER, retry=not ti.forbidden_error and not isinstance(error, _NO_RETRY))

    def _reschedule(self, request: AirflowRescheduleException) -> None:
        ti = self.ti
        if request.reschedule_date.tzinfo is None:
            raise ValidationError(Message("reschedule_date needs a time zone: use timezone.utcnow()."))
        due = self.deployment.seconds_to(request.reschedule_date)
        if ti.first_reschedule_at is None:
            ti.first_reschedule_at = self.clock.now
        ti.reschedule_count += 1
        ti.worker_log.steps += settings.STEPS_PER_LAUNCH
        ti.worker_log.log("INFO", "Rescheduling task, marking task as UP_FOR_RESCHEDULE")
        ti.move(UP_FOR_RESCHEDULE, WORKER, due)

    def _defer(self, request: TaskDeferred) -> None:
        ti = self.ti
        release = self.deployment.release
        if not isinstance(request.method_name, str):
            raise ValueError(Message("method_name must be the name of a method, as text."))
        timeout = request.timeout
        if release.defer_timeout_may_be_number and isinstance(timeout, int | float):
            timeout = timedelta(seconds=timeout)
        if not isinstance(timeout, timedelta | None):
            raise TypeError(
                Message("The timeout of defer must be a timedelta here, not {value!r}.", value=timeout)
            )
        classpath, kwargs = request.trigger.serialize()
        deferral = Deferral(classpath, serialization.store_arguments(kwargs, release), request.method_name)
        ti.resume = (request.method_name, serialization.store_arguments(request.kwargs or {}, release))
        ti.worker_log.steps += 2 * settings.STEPS_PER_LAUNCH
        ti.worker_log.log("INFO", "Pausing task as DEFERRED.")
        self.deployment.trigger_table.defer(ti, WORKER, deferral, timeout)

    def terminate(self) -> None:
        """SIGTERM calls `on_kill`; what still runs a minute later is killed."""
        if self.context is None:  # it has not started
            self.kill()
            return

        def handle_signal() -> None:
            if self.context is not None:
                run_callbacks(lambda _: self.task.on_kill(), self.context, self.ti.worker_log)
                if self.deployment.release.sigterm_raises:
                    self.process.interrupt(AirflowTaskTerminated("Task received SIGTERM signal"))

        Process(self.clock, handle_signal, self.ti.worker_log, self.process.memory, settings.HEARTBEAT)
        self.clock.call_later(settings.HEARTBEAT + settings.KILLED_TASK_CLEANUP, self.kill)

    def kill(self) -> None:
        self.process.kill()
        self.exited()

    def exited(self) -> None:
        """The process has gone without reporting a state."""
        ti = self.ti
        if ti.execution is self:
            ti.execution = None
            if ti.state is RESTARTING:
                ti.move(NONE, SCHEDULER)
