"""State that a task's process would have to itself in Airflow, and that is no variable of the user's."""

from collections.abc import Iterable

from deferlab.engine.execution import leaks
from deferlab.engine.task_instance import TaskInstance
from deferlab.machine.isolation.memory import Memory, Snapshot
from deferlab.machine.libraries import databases
from deferlab.machine.owner import Note
from deferlab.machine.process_settings import ProcessSettings
from deferlab.machine.usercode import Location
from deferlab.messages import Message
from deferlab.sdk.dag import DAG

_READ_FILES_IN_C = {"duckdb", "polars", "pyarrow", "h5py", "netCDF4", "tables", "deltalake", "cv2"}


class ProcessState:
    """Environment variables, open connections, and what libraries written in C keep and see."""

    def __init__(self, dags: Iterable[DAG]) -> None:
        self._changes = {dag.dag_id: dag.origin.settings if dag.origin else ProcessSettings() for dag in dags}
        # What the files set at their top level is in force for the whole simulation.
        self.from_files = ProcessSettings.combined(self._changes.values())
        # A DAG whose own file did not set a variable gets back the value from before.
        before = ProcessSettings.read().environment if self.from_files.environment else {}
        self._environments = {
            dag_id: ProcessSettings(
                environment={name: before.get(name) for name in self.from_files.environment} | own.environment
            )
            for dag_id, own in self._changes.items()
            if own.environment != self.from_files.environment
        }
        self._handles: dict[Snapshot, list[object]] = {}
        self._database_users: dict[int, tuple[str, list[TaskInstance]]] = {}
        self._read_in_c: set[TaskInstance] = set()

    def prepare_worker(self, ti: TaskInstance, snapshot: Snapshot, memory: Memory) -> None:
        """For a process that has not started."""
        if environment := self._environments.get(ti.run.dag_id):
            environment.give_environment(memory)
        reach = snapshot.reach
        uses_duckdb = "duckdb" in reach.names or "duckdb" in reach.libraries
        if uses_duckdb and (shared := databases.isolate_duckdb(memory)):
            self._handles.setdefault(snapshot, [shared, *_open_handles(snapshot)])

    def check(self, ti: TaskInstance, snapshot: Snapshot) -> None:
        """In the process, before the user's code runs.

        :raises IOBlocked: if that code holds an open connection or file through which real data could change.
        """
        if snapshot not in self._handles:
            self._handles[snapshot] = _open_handles(snapshot)
        if (
            not _READ_FILES_IN_C.isdisjoint(snapshot.reach.names)
            or _READ_FILES_IN_C & snapshot.reach.libraries
        ):
            self._read_in_c.add(ti)
        for handle in self._handles[snapshot]:
            databases.check_handle(handle, ti.task.defined_at)
            if databases.is_embedded_database(handle):
                self._note_user(ti, handle)

    def check_trigger(self, ti: TaskInstance, snapshot: Snapshot) -> None:
        """The same for a trigger, whose triggerer parses no DAG file."""
        self.check(ti, snapshot)
        reads_environment = not snapshot.reach.names.isdisjoint(("environ", "getenv"))
        if reads_environment and self.from_files.environment:
            message = Message(
                "Here this trigger sees {name}, which a DAG file set. A real triggerer parses no DAG file.",
                name=min(self.from_files.environment),
            )
            ti.triggerer_log.add_note(Note("assumed", "environment-from-file", message))

    def _note_user(self, ti: TaskInstance, connection: object) -> None:
        users = self._database_users.setdefault(id(connection), (type(connection).__name__, []))[1]
        users.append(ti)

    def mark_doubtful(self, *, disk_hides_changes: bool) -> None:
        """When the simulation ends, mark the tasks whose outcome may rest on what was not isolated."""
        for kind, users in self._database_users.values():
            for ti in users if len(users) > 1 else ():
                leaks.mark(ti, kind)
        message = Message(
            "This task uses a library that reads files in C. That sees the real disk, without the files that"
            " the simulation made or changed, except for new ones in the temporary folder."
        )
        for ti in self._read_in_c if disk_hides_changes else ():
            ti.worker_log.add_note(Note("assumed", "reads-real-disk", message))


def check_handles(snapshot: Snapshot, location: Location | None) -> None:
    """The part of `ProcessState.check` that keeps real data safe, for code that has no task."""
    for handle in _open_handles(snapshot):
        databases.check_handle(handle, location)


def _open_handles(snapshot: Snapshot) -> list[object]:
    """A cursor is an iterator, and so is among the values that could not be copied."""
    return databases.open_handles([*snapshot.foreign, *snapshot.reach.unisolated])
