"""What parsing a DAG's file left behind, which each of Airflow's processes would make again."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Protocol

from deferlab.machine.disk import Disk
from deferlab.machine.isolation.plaindata import Shared
from deferlab.machine.isolation.reach import Reach
from deferlab.machine.process_settings import ProcessSettings

if TYPE_CHECKING:
    from deferlab.sdk.operator import BaseOperator


class ParsesAgain(Protocol):
    """Gives a running task the values that a parse would give now."""

    def prepare(self, task_id: str, reach: Reach) -> None:
        """Called outside every process, before the task runs. `reach` is what its code can get at."""

    def renew(self, task: "BaseOperator") -> None:
        """Called in the process, with its own copy of the task."""


@dataclass
class Origin(Shared):
    """Only a DAG that was read from a file has one."""

    disk: Disk  # with the files that its top-level code wrote
    settings: ProcessSettings  # those that its top-level code changed, such as environment variables
    parse_again: ParsesAgain | None = None  # None if every parse gives the same
