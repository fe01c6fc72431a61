"""One sentence on each line that the stepper shows. Backticks mark code."""

import ast
from collections.abc import Callable
from functools import lru_cache

from deferlab.analysis.tracing.listings import Statement
from deferlab.analysis.tracing.trace import Line
from deferlab.analysis.tracing.values import describe
from deferlab.durations import format_duration
from deferlab.engine.transitions import TRIGGERER, WORKER
from deferlab.messages import Message

NOTICEABLE_SECONDS = 0.01


def sentence(line: Line) -> Message:
    """What this line did: the sentence written for it in `SPECIFIC`, or one for its kind of statement."""
    specific = None if line.listing.is_users else SPECIFIC.get(line.listing.name, {}).get(line.statement.text)
    interrupted = line.raised and not line.steps_into and not isinstance(line.statement.node, ast.Raise)
    if interrupted:
        return _interruption(line)
    if specific:
        return specific if isinstance(specific, Message) else specific(line)
    return _by_kind(line)


def _branch(taken: Message, passed: Message) -> Callable[[Line], Message]:
    return lambda line: taken if line.statement.encloses(line.went_to) else passed


def _time(line: Line, name: str) -> str:
    value = line.values.get(name)
    return format_duration(value) if isinstance(value, int | float) else describe(value)


def _stopwatch(line: Line) -> Message:
    if line.values.get("self.mode") == "reschedule":
        return Message(
            "This process is new, so the stopwatch for `timeout` takes its start from the database: the first"
            " poke."
        )
    return Message("Starts the stopwatch that `timeout` is measured against.")


def _poke(line: Line) -> Message:
    if line.came_back:
        return Message("Back in `execute`, with the answer `{value}`.", value=line.came_back.returned)
    return Message("Calls `poke`, which checks the condition once.")


def _timeout_check(line: Line) -> Message:
    times = {"elapsed": _time(line, "elapsed"), "timeout": _time(line, "self.timeout")}
    if line.statement.encloses(line.went_to):
        return Message("Time is up: the wait has passed the `timeout` of {timeout}.", **times)
    return Message(
        "{elapsed} is within the `timeout` of {timeout}. This is checked only here, after a poke.", **times
    )


def _next_wait(line: Line) -> Message:
    if line.steps_into:
        return Message("The length of the next wait is worked out in `{function}`.", function=_name(line))
    return Message("The next wait will be {time}.", time=_time(line, "wait"))


def _resume(line: Line) -> Message:
    if line.came_back:
        return _by_kind(line)
    return Message(
        "Calls the resume method with the trigger's event. It does not continue `execute` where that stopped."
    )


_EXECUTE: dict[str, Message | Callable[[Line], Message]] = {
    "started_at, run_duration = self._start_stopwatch(context)": _stopwatch,
    "poke_count = 1": Message("Counts the pokes of this process, for the backoff."),
    "while True:": Message(
        "One round of the loop: poke, check the time, wait. Only `return` or `raise` ends it."
    ),
    "try:": Message("An error in `poke` would be caught here."),
    "answer = self.poke(context)": _poke,
    "except (Exception, AirflowTaskTimeout) as error:": Message(
        "`poke` raised an error in place of answering."
    ),
    "answer = self._skip_fail_or_go_on(error)": Message(
        "`soft_fail`, `silent_fail` and `never_fail` decide whether the error fails the task, skips it or"
        ' counts as "not yet".'
    ),
    "if answer:": _branch(
        Message("The answer is true: the wait is over."),
        Message("The answer is false: the condition is not met yet."),
    ),
    'self.log.info("Success criteria met. Exiting.")': Message("Writes the good news to the task's log."),
    "return self._xcom_in_answer(answer)": Message(
        "Returning from `execute` makes the task succeed. A `PokeReturnValue` can pass on an XCom."
    ),
    "elapsed = run_duration()": lambda line: Message(
        "Reads the stopwatch: {time} since the first poke.", time=_time(line, "elapsed")
    ),
    "if elapsed > self.timeout:": _timeout_check,
    "reason = self._report_timeout(elapsed)": Message("Words the message that the log will show."),
    "if self.soft_fail:": _branch(
        Message("`soft_fail` is on, so the timeout will skip the task."),
        Message("`soft_fail` is off, so the timeout will fail the task."),
    ),
    "raise AirflowSkipException(reason)": Message("This exception ends the task as `skipped`."),
    "raise AirflowSensorTimeout(reason)": Message(
        "This exception ends the task as `failed`, even if it has retries left."
    ),
    "wait = self._get_next_poke_interval(started_at, run_duration, poke_count)": _next_wait,
    "if self.reschedule:": _branch(
        Message("In reschedule mode, the sensor does not wait in this process."),
        Message("In poke mode, the sensor waits right here, in this process."),
    ),
    "next_poke = timezone.utcnow() + timedelta(seconds=wait)": Message(
        "Works out when the next poke is due."
    ),
    "raise AirflowRescheduleException(next_poke)": Message(
        "This exception ends the process. Next time, `execute` starts again from its first line."
    ),
    "time.sleep(wait)": lambda line: Message(
        "Sleeps for {time}. The process does nothing, yet it keeps its worker slot.", time=_time(line, "wait")
    ),
    "poke_count += 1": Message("Awake again, the sensor goes round for the next poke."),
}

_BACKOFF: dict[str, Message | Callable[[Line], Message]] = {
    "if not self.exponential_backoff:": Message("`exponential_backoff` is on, so the waits grow."),
    "if self.reschedule:  # the count was lost with the last process: work it out from the time": _branch(
        Message("The count of pokes was lost with the last process, so it is estimated from the time."),
        Message("In poke mode the process has kept count of its pokes."),
    ),
    "poke_count = self._estimate_poke_count(started_at, elapsed)": Message(
        "Adds up the waits until they pass the time that has gone by."
    ),
    "base = backoff.poke_base(self.poke_interval, poke_count)": lambda line: Message(
        "The base starts at half of `poke_interval` and doubles with each poke: {time}.",
        time=_time(line, "base"),
    ),
    "wait: float = self._with_jitter(base, started_at, poke_count)": lambda line: Message(
        "A jitter smaller than the base is added: {time}.", time=_time(line, "wait")
    ),
    "wait = min(wait, self.timeout - int(elapsed))": lambda line: Message(
        "The wait is cut short if less remains until `timeout`: {time}.", time=_time(line, "wait")
    ),
    "if self.max_wait:": _branch(
        Message("`max_wait` sets a ceiling on the wait."),
        Message("With no `max_wait`, the waits keep growing."),
    ),
}

# By function, then by the text of the line. A test holds these to the source.
SPECIFIC: dict[str, dict[str, Message | Callable[[Line], Message]]] = {
    "BaseSensorOperator.execute": _EXECUTE,
    "BaseSensorOperator._get_next_poke_interval": _BACKOFF,
    "BaseOperator.defer": {
        "raise TaskDeferred(trigger=trigger, method_name=method_name, kwargs=kwargs, timeout=timeout)": (
            Message(
                "`defer` only raises an exception. It ends this execution: no line after the call ever runs."
            )
        )
    },
    "BaseOperator.resume_execution": {
        "if next_method == FAIL:": _branch(
            Message("The trigger failed or ran out of time, so the resume method will not be called."),
            Message("The trigger fired as planned, so the task can resume."),
        ),
        "method = getattr(self, next_method)": Message(
            "Looks up the resume method by its name, on this new operator."
        ),
        "return method(context, **next_kwargs)": _resume,
    },
}


def _name(line: Line) -> str:
    listing = line.steps_into or (line.came_back.listing if line.came_back else line.listing)
    owner, _, name = listing.name.rpartition(".")
    return owner if name == "__init__" else name


def _interruption(line: Line) -> Message:
    if line.raised == "CancelledError":
        return Message("The trigger is cancelled while it waits here.")
    if line.raised == "AirflowTaskTimeout":
        return Message("`execution_timeout` runs out and interrupts this line.")
    return Message("This line fails with `{error}`.", error=line.raised)


def _by_kind(line: Line) -> Message:
    node = line.statement.node
    if line.steps_into:
        if line.steps_into.name.endswith(".__init__"):
            return Message("Builds a new `{name}` object. The next step goes inside.", name=_name(line))
        return Message("Calls `{function}`. The next step goes inside.", function=_name(line))
    if (
        _contains(line.statement, ast.Yield)
        and line.actor == TRIGGERER
        and line.listing.name.endswith(".run")
    ):
        return Message("Yields the event. This ends the wait, and only its payload travels back to the task.")
    if line.seconds > NOTICEABLE_SECONDS:
        return _waiting(line)
    if isinstance(node, ast.Return):
        return _returning(line)
    if isinstance(node, ast.Assign | ast.AugAssign | ast.AnnAssign):
        return _assigning(line)
    if isinstance(node, ast.Raise):
        return (
            Message("Raises `{error}`.", error=line.raised) if node.exc else Message("Passes the error on.")
        )
    if isinstance(node, ast.If | ast.While | ast.For | ast.AsyncFor | ast.With | ast.AsyncWith):
        return _choosing(line)
    if line.came_back:
        return Message("Back from `{function}`.", function=_name(line))
    if isinstance(node, ast.Expr) and isinstance(node.value, ast.Call):
        called = _source(node.value.func)
        if called == "print" or {"log", "logger", "logging"} & {*called.split(".")[:-1]}:
            return Message("Writes a line to the task's log.")
        return Message("Calls `{function}`.", function=called)
    if _contains(line.statement, ast.Await):
        return Message("Awaits: the event loop may run something else before it goes on.")
    return _PLAIN.get(type(node), Message("Runs this line."))


_NOTHING = Message("There is nothing to do here.")
_IMPORTS = Message("Imports a module, inside this process.")
_DEFINES = Message("Defines a function. Its body runs only when it is called.")
_PLAIN: dict[type, Message] = {
    ast.Try: Message("Enters a block whose errors can be handled below."),
    ast.ExceptHandler: Message("An error was raised. This clause handles it if the type matches."),
    ast.Break: Message("Leaves the loop."),
    ast.Continue: Message("Goes on to the next round of the loop."),
    ast.Assert: Message("The assertion holds."),
    ast.Pass: _NOTHING,
    ast.Import: _IMPORTS,
    ast.ImportFrom: _IMPORTS,
    ast.FunctionDef: _DEFINES,
    ast.AsyncFunctionDef: _DEFINES,
}


def _waiting(line: Line) -> Message:
    time = format_duration(line.seconds)
    if line.actor == WORKER:
        return Message("This line takes {time}, and the task keeps its worker slot all that time.", time=time)
    if _contains(line.statement, ast.Await | ast.AsyncFor | ast.AsyncWith):
        return Message(
            "Awaits for {time}. Meanwhile the event loop is free to run other triggers.", time=time
        )
    return Message(
        "This line blocks for {time} with no `await`: every trigger on this loop stands still.", time=time
    )


def _returning(line: Line) -> Message:
    name = line.listing.name.rpartition(".")[2]
    value = line.returned
    if value is None:  # a ``finally`` block comes first
        return Message("Leaves the function.")
    if name == "poke":
        return Message("`poke` answers `{value}`.", value=value)
    if name == "serialize":
        return Message("Gives the class path and the arguments. Nothing else of this trigger object is kept.")
    return Message("Returns `{value}`.", value=value)


def _assigning(line: Line) -> Message:
    node = line.statement.node
    name = _source(node.targets[0] if isinstance(node, ast.Assign) else getattr(node, "target", node))
    value = line.variables.get(name)
    if value is None:
        return Message("Sets `{name}`.", name=name)
    if name.startswith("self.") and not line.listing.name.endswith(".__init__"):
        return Message(
            "`{name}` is now `{value}`, but only on this object, in this process.", name=name, value=value
        )
    return Message("`{name}` is now `{value}`.", name=name, value=value)


def _choosing(line: Line) -> Message:
    statement = line.statement
    node = statement.node
    entered = statement.encloses(line.went_to)
    if isinstance(node, ast.With | ast.AsyncWith):
        leaving = statement.encloses(line.came_from)
        return Message("Leaves the `with` block.") if leaving else Message("Enters the `with` block.")
    if getattr(node, "body", [node])[0].lineno <= statement.last:  # its block is on the same line
        return Message("Runs this line.")
    if isinstance(node, ast.If):
        if entered:
            return Message("The condition is true, so the block runs.")
        return Message("The condition is false, so the block is passed over.")
    return Message("The loop goes round.") if entered else Message("The loop is finished.")


@lru_cache(maxsize=1024)
def _source(node: ast.AST) -> str:
    return ast.unparse(node)


@lru_cache(maxsize=1024)
def _contains(statement: Statement, kinds: type) -> bool:
    inside = (n for n in ast.walk(statement.node) if getattr(n, "lineno", 0) <= statement.last)
    return any(isinstance(node, kinds) for node in inside)
