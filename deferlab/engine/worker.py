"""One execution on a worker: build a new operator, run it, and turn how it ended into a state.

For each queued task, an Airflow worker starts a process. That process parses the DAG file, finds its
operator, runs it, reports a state and exits. It holds a slot for all that time, whether it is working or
sleeping.

Rescheduling and deferring are both ways of exiting early. The task raises an exception, and the worker stores
what is needed to go on later. The next execution starts from the DAG file again, so it has nothing else of
this one.

Here the process is simulated, and the operator is a copy of the one that the DAG file made. Start at
`Execution._run`, and then read `Execution._set_next_state`.
"""

import math
from collections.abc import Callable
from datetime import timedelta
from functools import partial
from inspect import isgenerator
from typing import Any

from deferlab import events
from deferlab.engine import settings
from deferlab.engine.execution import serialization, supervisor
from deferlab.engine.execution.callbacks import callbacks_for, run_callbacks
from deferlab.engine.execution.context import build_context
from deferlab.engine.execution.param_checks import check_task_params
from deferlab.engine.execution.task_results import push_result
from deferlab.engine.task_instance import TaskInstance
from deferlab.engine.transitions import SCHEDULER, WORKER
from deferlab.events import POKE, Deferral
from deferlab.machine.clock import TICKS, Process, Shutdown
from deferlab.messages import Message
from deferlab.sdk.definitions.generators import call_to_end, run_to_end
from deferlab.sdk.definitions.operator_classes import check_execute_of_mixin
from deferlab.sdk.exceptions import (
    AirflowFailException,
    AirflowRescheduleException,
    AirflowSensorTimeout,
    AirflowSkipException,
    AirflowTaskTerminated,
    AirflowTaskTimeout,
    DagRunTriggerException,
    DownstreamTasksSkipped,
    TaskAwaitingInput,
    TaskDeferred,
    ValidationError,
)
from deferlab.sdk.runtime import CONTEXT, Context
from deferlab.sdk.sensor import BaseSensorOperator
from deferlab.sdk.states import (
    AWAITING_INPUT,
    FAILED,
    NONE,
    RESTARTING,
    RUNNING,
    SKIPPED,
    SUCCESS,
    UP_FOR_RESCHEDULE,
    UP_FOR_RETRY,
    TaskInstanceState,
)

# These fail the task whatever retries are left.
_NO_RETRY = (AirflowFailException, AirflowSensorTimeout)
_POKE_TICKS = round(settings.POKE_COST * TICKS)


def _raised_by(code: Callable[[Context], None], context: Context) -> BaseException | None:
    """Run the code, and give what it raised; None if it returned."""
    try:
        code(context)
    except Shutdown:  # the simulation is over
        raise
    except BaseException as raised:
        return raised
    return None


class Execution:
    """One process on a worker. Making one starts it for a queued task; a moment later it calls `_run`."""

    context: Context | None = None  # None before the process starts, and after it ends
    _report: Callable[[], None] | None = None  # set once the try has ended: it gives the task its state
    _fails_after_clearing = False
    _timeout_applies = False  # true while the code that `execution_timeout` covers is running

    def __init__(self, ti: TaskInstance) -> None:
        self.ti = ti
        self.deployment = ti.deployment
        self.clock = ti.deployment.clock
        self.task, memory = self.deployment.fresh_objects.new_operator(ti)
        self.process = Process(self.clock, self._run, ti.worker_log, memory, delay=settings.QUEUED_TO_RUNNING)
        ti.execution = self

    def _run(self) -> None:
        """The whole life of the process, from `queued` to whichever state comes next."""
        ti = self.ti
        ti.move(RUNNING, WORKER)
        self._started_at = self.clock.now
        context = build_context(ti, self.task)
        self.context = context
        self._runtime_ti = context["ti"]
        ending = _raised_by(self._run_task, context)
        stand_ins = self.deployment.stand_ins
        if stand_ins and stand_ins.take_over(ti, self.task, ending):  # it reached something unscripted
            ending = _raised_by(self._run_stand_in, context)
        CONTEXT.set(None)
        ti.worker_log.finish_line()
        # Each poke has moved the clock on. Let whatever fell due meanwhile happen before the state changes.
        self.process.sleep(0)
        if self.has_task:  # or else its state was set from outside, and how it ended no longer counts
            self._set_next_state(ending, context)
        elif ending and self._fails_on_being_cleared(ending):
            self._fails_after_clearing = True
            self._fail(ending, context)
        self._on_exit()
        # Break the reference cycles, which would otherwise keep the garbage collector busy.
        ending = None
        self.context = None
        self._report = None
        vars(self.task).pop("poke", None)

    @property
    def has_task(self) -> bool:
        """Whether the task is still `running`, and in this process."""
        return self.ti.execution is self and self.ti.state is RUNNING

    def _fails_on_being_cleared(self, ending: BaseException) -> bool:
        """Whether the error from stopping a cleared task counts as a failure, with a retry's delay."""
        was_cleared = self.ti.execution is self and self.ti.state is RESTARTING
        is_error = not isinstance(ending, TaskDeferred | AirflowRescheduleException | AirflowSkipException)
        return was_cleared and is_error and self.deployment.release.cleared_running_task_fails_its_try

    def _run_task(self, context: Context) -> None:
        """All of the task's own code, apart from the callbacks that follow it."""
        resume = self.ti.resume
        self.ti.resume = None
        try:
            self._prepare(context, resuming=bool(resume))
            result = self._execute(context, resume)
            self._handle_result(context, result)
        except DagRunTriggerException as request:
            request.trigger_run()

    def _run_stand_in(self, context: Context) -> None:
        """Go on with the same execution, after the task's own methods have been replaced."""
        CONTEXT.set(context)
        if isinstance(self.task, BaseSensorOperator):
            vars(self.task)["poke"] = self._with_recording(self.task.poke)
        self._execute(context, None)

    def _prepare(self, context: Context, resuming: bool) -> None:
        """What comes before the task's own method. Every execution does all of it again."""
        ti = self.ti
        task = self.task
        release = self.deployment.release
        CONTEXT.set(context)
        if not resuming:  # the start date and XComs survive a deferral, but not a reschedule or a retry
            ti.try_started_at = self.clock.now
            ti.xcoms.clear()
        self.deployment.fresh_objects.finish_operator(ti, task, context)
        if self.deployment.stand_ins:
            self.deployment.stand_ins.prepare(ti, task, resuming=resuming)
        if task.params:
            check_task_params(ti)
        if task.inlets or task.outlets:
            self.deployment.assets.check(task)
        if task.template_fields:
            task.render_template_fields(context)
        if isinstance(task, BaseSensorOperator):
            vars(task)["poke"] = self._with_recording(task.poke)
        if not release.hooks_have_current_context:
            CONTEXT.set(None)
        if task._pre_execute_hook and release.hooks_run_beside_methods:
            call_to_end(task._pre_execute_hook, context)
        task.pre_execute(context)
        if task.on_execute_callback:
            run_callbacks(task.on_execute_callback, context, ti.worker_log)
        CONTEXT.set(context)

    def _execute(self, context: Context, resume: tuple[str, dict[str, Any]] | None) -> Any:
        """Call `execute`, or `resume_execution` if the task is back from a deferral, and give its result.

        This is the only part that `execution_timeout` covers.
        """
        task = self.task
        try:
            if task.execution_timeout:
                self._start_execution_timeout(task.execution_timeout, resuming=bool(resume))
            if resume:
                method_name, stored = resume
                kwargs = serialization.load_resume_kwargs(stored, self.deployment.release)
                return task.resume_execution(method_name, kwargs, context)
            if self.deployment.release.execute_of_mixin_needs_kwargs:
                check_execute_of_mixin(type(task))
            result = task.execute(context=context)
            if isgenerator(result) and self.deployment.release.execute_may_yield:
                return run_to_end(result, context)
            return result
        except AirflowTaskTimeout:
            task.on_kill()
            raise
        except SystemExit as stop:
            if stop.code or not self.deployment.release.exit_zero_is_success:
                raise
        finally:
            self._timeout_applies = False

    def _handle_result(self, context: Context, result: Any) -> None:
        """Store the result as an XCom and call `post_execute`, in the order of the release."""
        task = self.task
        release = self.deployment.release
        if not release.hooks_have_current_context:
            CONTEXT.set(None)
        if task._post_execute_hook and release.hooks_run_beside_methods:
            call_to_end(task._post_execute_hook, context, result)
        if release.post_execute_comes_before_xcom:
            call_to_end(task.post_execute, context)
            push_result(self.ti, task, context, result)
        else:
            push_result(self.ti, task, context, result)
            task.post_execute(context, result)

    def _with_recording(self, poke: Callable[..., Any]) -> Callable[..., Any]:
        """Wrap a sensor's `poke` so that each call is recorded, and takes a little virtual time."""
        # This runs at every poke, so it appends the raw event itself and does not call `ti.record`.
        clock = self.clock
        index = self.ti.index
        record = self.deployment.events.append

        def recorded_poke(*args: Any, **kwargs: Any) -> Any:
            at = clock.ticks
            answered = None  # stays None if the poke raises
            try:
                answer = poke(*args, **kwargs)
                answered = bool(answer)
                return answer
            finally:
                record((at, index, POKE, WORKER, answered))
                clock.ticks += _POKE_TICKS  # far cheaper than a sleep, which would switch processes

        return recorded_poke

    def _start_execution_timeout(self, limit: timedelta, resuming: bool) -> None:
        """Arrange for `AirflowTaskTimeout` to be raised in the task's code when `limit` has passed.

        Airflow does this with an alarm signal. In Airflow 3 each execution gets the whole limit. In Airflow 2
        one that resumes gets what is left since the try began, which may be nothing.
        """
        ti = self.ti
        seconds = limit.total_seconds()
        if resuming and self.deployment.release.execution_timeout_spans_deferral:
            seconds -= self.clock.now - (ti.try_started_at or 0)
        else:
            ti.record(events.DEADLINE, WORKER, ("execution_timeout", seconds))
        if seconds <= 0:
            raise AirflowTaskTimeout("Timeout")

        def on_timeout() -> None:
            if self._timeout_applies:
                ti.record(events.EXPIRED, WORKER, "execution_timeout")
                self.process.interrupt(AirflowTaskTimeout("Timeout"))
            if self.has_task:  # its code could catch that exception
                supervisor.enforce_execution_timeout(self)

        self._timeout_applies = True
        self.clock.call_later(seconds, on_timeout)

    def _set_next_state(self, ending: BaseException | None, context: Context) -> None:
        """Move the task out of `running`, according to what it raised. None means that it returned."""
        ti = self.ti
        try:
            match ti.forbidden_error or ending:
                case None | DownstreamTasksSkipped():
                    self._end_try(SUCCESS, context)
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
                    self._end_try(SKIPPED, context)
                case BaseException() as error:
                    self._fail(error, context)
        except Exception as error:  # what the task handed over could not be stored
            self._fail(error, context)

    def _fail(self, error: BaseException, context: Context) -> None:
        """Log the error and end the try. Most errors allow a retry."""
        ti = self.ti
        ti.failure = ti.worker_log.report("Task failed with exception", error)
        final = isinstance(error, _NO_RETRY) or (
            isinstance(error, AirflowTaskTerminated)
            and not self.deployment.release.terminated_task_is_retried
        )
        retry = ti.has_retry_left and not ti.forbidden_error and not final
        context["exception"] = error
        self._end_try(UP_FOR_RETRY if retry else FAILED, context)

    def _end_try(self, state: TaskInstanceState, context: Context) -> None:
        """Run the callbacks for `state`, and move the task there. A slow callback keeps it `running`."""
        ti = self.ti
        release = self.deployment.release
        if state is FAILED or state is UP_FOR_RETRY:
            self._report = partial(ti.fail, WORKER, retry=state is UP_FOR_RETRY, ended_at=self.clock.now)
        elif state is SUCCESS and self.task.outlets:
            self._report = self.deployment.assets.success_with_events(ti, self.task, context)
        else:
            self._report = partial(ti.move, state, WORKER)
        if state is SUCCESS and release.success_comes_before_callbacks:
            self._on_exit()
        if callbacks := callbacks_for(self.task, state, release):
            if release.callback_context_always_has_exception:
                context.setdefault("exception", None)
            self._runtime_ti.note_ending(state)
            supervisor.limit_callbacks(self)
            run_callbacks(callbacks, context, ti.worker_log)

    def _reschedule(self, request: AirflowRescheduleException) -> None:
        """Free the slot until the date asked for. The time of the first request is kept for `timeout`."""
        ti = self.ti
        if request.reschedule_date.tzinfo is None:
            raise ValidationError(Message("reschedule_date needs a time zone: use timezone.utcnow()."))
        due = self.deployment.seconds_to(request.reschedule_date)
        if not (
            self.deployment.release.any_task_keeps_reschedule_date or _waits_to_be_rescheduled(self.task)
        ):
            due = self.clock.now
        if ti.first_reschedule_at is None:
            after_poke = self.deployment.release.reschedule_clock_starts_after_first_poke
            ti.first_reschedule_at = self.clock.now if after_poke else self._started_at
        ti.reschedule_count += 1
        ti.worker_log.steps += settings.STEPS_PER_LAUNCH
        ti.worker_log.log("INFO", "Rescheduling task, marking task as UP_FOR_RESCHEDULE")
        ti.move(UP_FOR_RESCHEDULE, WORKER, due)

    def _defer(self, request: TaskDeferred) -> None:
        """Store the trigger's arguments and the resume method's, and free the slot.

        The trigger object itself is thrown away. If something cannot be stored this raises, and the try fails
        without ever having been deferred.
        """
        ti = self.ti
        release = self.deployment.release
        if not isinstance(request.method_name, str):
            raise ValueError(Message("method_name must be the name of a method, as text."))
        timeout = request.timeout
        if isinstance(timeout, int | float):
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
        """Stop the process politely, because its task's state was set from outside.

        At its next heartbeat the process gets SIGTERM, which calls `on_kill`. In Airflow 2 that also raises
        in the task's code, while in Airflow 3 the code runs on. What still runs a minute later is killed.
        """
        if self.context is None:  # the task's code has not started
            self.kill()
        else:
            supervisor.send_signals(self, settings.HEARTBEAT, self.deployment.config.killed_task_cleanup_time)

    @property
    def try_has_ended(self) -> bool:
        """Whether only callbacks are left to run."""
        return self._report is not None

    def kill(self, *, reported: bool = False) -> None:
        """SIGKILL: the process stops where it stands, with no `on_kill` and no ``finally`` block.

        :param reported: whether a supervisor survives it, and tells Airflow how the try ended.
        """
        self.process.kill()
        if not reported:
            self._report = None
        elif not self._report:
            self._report = partial(self.ti.fail, WORKER)
        self._on_exit()
        self.context = None

    def _on_exit(self) -> None:
        """Give up the task, and report how its try ended. A task that was cleared can now start again."""
        ti = self.ti
        if ti.execution is self:
            ti.execution = None
            if ti.state is RESTARTING and not self._fails_after_clearing:
                ti.move(NONE, SCHEDULER)
            elif self._report:
                self._report()


def _waits_to_be_rescheduled(task: object) -> bool:
    return isinstance(task, BaseSensorOperator) and bool(task.reschedule or task.mapping)
