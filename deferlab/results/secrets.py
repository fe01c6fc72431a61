"""Take the secrets out of a record, so that no view of it can show one."""

from dataclasses import replace
from types import MappingProxyType
from typing import Any

from deferlab import events
from deferlab.machine.owner import Note
from deferlab.machine.usercode import Failure
from deferlab.masking import Secrets
from deferlab.results.record import Record, TaskRun

# The fields that hold deferlab's own words, or names from the code. Analyses compare them, so they stay even
# if a password happens to be "failed". Every other field is searched.
_WORDS: dict[type, set[str]] = {
    Failure: {"name"},
    Note: {"kind", "code"},
    events.AssetUpdate: set(),
    events.Watching: {"phase"},
    events.Call: {"service", "action"},
    events.HttpCall: {"action"},
    events.Deferral: {"classpath", "method_name"},
    events.JobChange: {"status"},
}
_HOLD_TEXT = {
    events.ASSET,
    events.WATCHER,
    events.ERROR,
    events.DEFER,
    events.BLOCKED,
    events.CALL,
    events.ARRIVAL,
    events.JOB,
}


def without_secrets(record: Record, secrets: Secrets) -> Record:
    """The record with ``***`` for each secret. XComs stay real, as in Airflow; `to_dict` hides those."""
    if not secrets:
        return record

    def hide(value: Any) -> Any:
        if (words := _WORDS.get(type(value))) is None:
            return secrets.hide(value)
        fields = value._asdict().items()
        return value._replace(**{name: secrets.hide(each) for name, each in fields if name not in words})

    def in_event(kind: str, value: Any) -> Any:
        if kind == events.LOG:
            return value[0], secrets.hide(value[1])
        return hide(value) if kind in _HOLD_TEXT else value

    def in_task(task: TaskRun) -> TaskRun:
        notes = tuple(map(hide, task.notes))
        return replace(
            task, failure=hide(task.failure), location=hide(task.location), notes=notes, history=history
        )

    raw = [(at, task, kind, by, in_event(kind, value)) for at, task, kind, by, value in record.history.raw]
    history = replace(record.history, raw=tuple(raw), secrets=secrets)
    runs = tuple(
        replace(
            run,
            tasks=MappingProxyType({name: in_task(task) for name, task in run.tasks.items()}),
            asset_events=tuple(map(hide, run.asset_events)),
            partition_key=hide(run.partition_key),
        )
        for run in record.runs
    )
    return replace(record, runs=runs, notes=tuple(map(hide, record.notes)), history=history)
