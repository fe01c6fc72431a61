"""Reading XComs. The two releases differ in nearly every corner of ``xcom_pull``, so each has its own."""

from collections.abc import Iterable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

from deferlab.engine.execution import serialization
from deferlab.engine.mapping.plan import share_indexes
from deferlab.engine.task_instance import TaskInstance
from deferlab.messages import Message
from deferlab.sdk import runtime
from deferlab.sdk.definitions.sequences import UNSET, LazySelectSequence, LazyXComSequence
from deferlab.sdk.operator import BaseOperator

if TYPE_CHECKING:
    from deferlab.engine.dag_run import DagRun


def _stored(run: "DagRun | None", task_id: str, key: str, indexes: Iterable[int] | None = None) -> list[Any]:
    """The XComs that exist with that key, of all the task's instances or of those at `indexes`."""
    if run is None or task_id not in run.tis:
        return []
    if indexes is None and run.expansion and task_id in run.expansion.rows:
        return run.expansion.stored(task_id, key)
    rows = run.instances_of(task_id)
    if indexes is not None:
        first = rows[0].map_index
        rows = [rows[index - first] for index in indexes if 0 <= index - first < len(rows)]
    return [ti.xcoms[key] for ti in rows if key in ti.xcoms]


def _load(stored: Any) -> Any:
    return serialization.load_in_database_order(stored, runtime.release())


def _lazy(stored: Sequence[Any]) -> LazyXComSequence:
    release = runtime.release()
    kind = LazySelectSequence if release.tasks_use_database else LazyXComSequence
    return kind(stored, partial(serialization.load_in_database_order, release=release))


def from_api(run: "DagRun | None", task_ids: Any, key: str, map_indexes: Any, default: Any) -> Any:
    """Airflow 3's ``xcom_pull``. `default` counts only together with `map_indexes`."""
    one_task = isinstance(task_ids, str)
    names = [task_ids] if one_task else list(task_ids)
    if map_indexes is UNSET:  # every instance, and None for a task that has no value
        found = [_load(value) for name in names for value in _stored(run, name, key) or [None]]
        return found[0] if one_task and len(found) == 1 else found
    one_index = isinstance(map_indexes, int | None)
    if not one_index and not isinstance(map_indexes, Iterable):
        raise TypeError(Message("map_indexes must be a number, a list of numbers or None."))
    indexes = [-1 if index is None else index for index in ([map_indexes] if one_index else map_indexes)]
    values = [next(iter(_stored(run, name, key, [index])), None) for name in names for index in indexes]
    found = [default if value is None else _load(value) for value in values]
    return found[0] if one_task and one_index else found


def from_database(run: "DagRun | None", task_ids: Any, key: str, map_indexes: Any, default: Any) -> Any:
    """Airflow 2's ``xcom_pull``. What is missing is left out, and several values are no list."""
    one_task = isinstance(task_ids, str | None)
    names = [task_ids] if isinstance(task_ids, str) else task_ids
    if task_ids is None:  # any task of the run
        names = [name for name in run.dag.task_dict if _stored(run, name, key)] if run else []
    several_indexes = isinstance(map_indexes, Iterable)
    indexes = (
        None if map_indexes in (UNSET, None) else list(map_indexes) if several_indexes else [map_indexes]
    )
    by_task = {name: stored for name in names if (stored := _stored(run, name, key, indexes))}
    found = [value for stored in by_task.values() for value in stored]
    if not one_task or several_indexes:
        return _lazy(found)
    if not found or not run:
        return default
    return _load(found[-1]) if indexes or run.tis[list(by_task)[-1]].map_index < 0 else _lazy(found)


def as_argument(ti: TaskInstance, source: BaseOperator, key: str, *, lazily: bool) -> Any:
    """What `ti` gets for an argument that refers to an XCom of `source`; `UNSET` if there is none.

    :param lazily: whether to read the items of a list only on demand.
    """
    run = ti.run
    on_api = not run.deployment.release.tasks_use_database
    own_index = share_indexes(ti.task, source)
    stored = _stored(run, source.task_id, key, [ti.map_index] if own_index else None)
    if run.expansion and source.task_id in run.expansion.rows and not own_index:
        return _lazy(stored) if stored or on_api else UNSET
    if not stored or (on_api and stored[0] is None):
        return UNSET
    return _lazy(stored[0]) if lazily and isinstance(stored[0], list) else _load(stored[0])
