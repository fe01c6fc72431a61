"""What generated DAG files are made of. Never imported: source.py copies the parts that a file uses.

Nothing here reads a clock. A wait ends after a number of rounds, or never ends and meets a timeout.
"""

import asyncio
import json
import os
import tempfile
import time
from datetime import timedelta

from airflow.exceptions import AirflowException, AirflowFailException, AirflowSkipException
from airflow.providers.standard.operators.python import BranchPythonOperator, ShortCircuitOperator
from airflow.sdk import BaseOperator, BaseSensorOperator, PokeReturnValue, Variable, task
from airflow.triggers.base import (
    BaseTrigger,
    TaskFailedEvent,
    TaskSkippedEvent,
    TaskSuccessEvent,
    TriggerEvent,
)

NAME = "the file's stem"


def mark(*words):
    print("MARK " + json.dumps(words, default=list, sort_keys=True))


def count(context):
    """How often this try has asked. The number outlives the process."""
    ti = context["ti"]
    key = f"{NAME}.{ti.run_id}.{ti.task_id}.{ti.map_index}.{ti.try_number}"
    number = int(Variable.get(key, 0)) + 1
    Variable.set(key, str(number))
    return number


def check_alone(key):
    """Show that a limit of one holds, whichever task goes first."""
    mark("alone", Variable.get(key, "free") == "free")
    Variable.set(key, "taken")
    time.sleep(1)
    Variable.set(key, "free")


class Scripted:
    template_fields = ("ending", "inputs")

    def follow(self, ending, rounds, inputs, pulls, stores, alone):
        self.ending = ending
        self.rounds = rounds
        self.inputs = inputs
        self.pulls = pulls
        self.stores = stores
        self.alone = alone

    def report(self, context, *words):
        ti = context["ti"]
        mark(*words, "try", ti.try_number, "index", ti.map_index)
        if self.inputs is not None:
            mark("inputs", self.inputs)
        for task_id in self.pulls or []:
            mark("pulled", task_id, ti.xcom_pull(task_ids=task_id))
        if self.stores:
            store = context["task_state_store"]
            store.set("calls", store.get("calls", 0) + 1)
            mark("stored", store.get("calls"))
        if self.alone:
            check_alone(f"{NAME}.{ti.run_id}.{self.alone}")

    def finish(self, context):
        ti = context["ti"]
        if self.ending == "raises" or (self.ending == "flaky" and ti.try_number == 1):
            raise ValueError("on purpose")
        errors = {"errs": AirflowException, "gives_up": AirflowFailException, "skips": AirflowSkipException}
        if self.ending in errors:
            raise errors[self.ending]("on purpose")
        for outlet in self.outlets:
            context["outlet_events"][outlet].extra = {"try": ti.try_number}
        return f"{ti.task_id} {ti.map_index}"


class Work(Scripted, BaseOperator):
    def __init__(self, *, ending, inputs=None, pulls=None, stores=False, alone="", **kwargs):
        super().__init__(**kwargs)
        self.follow(ending, 1, inputs, pulls, stores, alone)

    def execute(self, context):
        if self.ending == "hangs":  # prints nothing, since the timeout could come first
            time.sleep(3600)
        self.report(context, "execute")
        return self.finish(context)


class Pokes(Scripted, BaseSensorOperator):
    def __init__(self, *, ending, rounds=1, inputs=None, pulls=None, stores=False, alone="", **kwargs):
        super().__init__(**kwargs)
        self.follow(ending, rounds, inputs, pulls, stores, alone)

    def poke(self, context):
        if self.ending == "times_out":  # does nothing slow, since the timeout counts from before this
            mark("poke in vain")
            return False
        number = count(context)
        self.report(context, "poke", number)
        if number == self.rounds:
            return PokeReturnValue(True, self.finish(context))
        return number > self.rounds  # after an error that silent_fail hid


class Ends(BaseTrigger):
    def __init__(self, ending):
        super().__init__()
        self.ending = ending

    def serialize(self):
        return f"{NAME}.Ends", {"ending": self.ending}

    async def run(self):
        await asyncio.sleep(3600 if self.ending == "expires" else 5)
        ends = {
            "event_succeeds": TaskSuccessEvent,
            "event_fails": TaskFailedEvent,
            "event_skips": TaskSkippedEvent,
        }
        if self.ending == "trigger_raises":
            raise ValueError("on purpose")
        if self.ending in ends:
            yield ends[self.ending](xcoms={"return_value": self.ending})
        elif self.ending != "trigger_returns":
            yield TriggerEvent({"ending": self.ending})


class Deferring(Scripted):
    def begin(self, context):
        self.report(context, "execute")
        self.wait(1)

    def wait(self, number):
        ending = self.ending if number == self.rounds else "succeeds"
        timeout = timedelta(seconds=5) if ending == "expires" else None
        self.defer(trigger=Ends(ending), method_name="resume", kwargs={"number": number}, timeout=timeout)

    def resume(self, context, number, event=None):
        self.report(context, "resume", number, event)
        if number < self.rounds:
            self.wait(number + 1)
        return self.finish(context)


class Defers(Deferring, BaseOperator):
    def __init__(self, *, ending, rounds=1, inputs=None, pulls=None, stores=False, alone="", **kwargs):
        super().__init__(**kwargs)
        self.follow(ending, rounds, inputs, pulls, stores, alone)

    def execute(self, context):  # Airflow 2 cannot call one that comes from a plain mixin
        self.begin(context)


class DefersAsSensor(Deferring, BaseSensorOperator):
    def __init__(self, *, ending, rounds=1, inputs=None, pulls=None, stores=False, alone="", **kwargs):
        super().__init__(**kwargs)
        self.follow(ending, rounds, inputs, pulls, stores, alone)

    def execute(self, context):  # Airflow 2 cannot call one that comes from a plain mixin
        self.begin(context)


class Branches(BranchPythonOperator):
    def __init__(self, *, chosen, **kwargs):
        super().__init__(python_callable=lambda: chosen, **kwargs)


class Stops(ShortCircuitOperator):
    def __init__(self, *, goes_on=False, **kwargs):
        super().__init__(python_callable=lambda: goes_on, **kwargs)


def flag():
    return os.path.join(tempfile.gettempdir(), f"{NAME}.flag")


class Signals(BaseOperator):
    """Leaves a file for an asset's watcher, and waits until that has taken it."""

    def execute(self, context):
        open(flag(), "w").close()
        while os.path.exists(flag()):
            time.sleep(1)
        time.sleep(5)


@task
def listing(items):
    return items


@task
def consume(**context):
    events = context.get("triggering_asset_events") or context["triggering_dataset_events"]
    found = [event for each in events.values() for event in each]
    for event in sorted(found, key=lambda event: event.source_task_id):
        mark("event", event.source_task_id, event.extra)
