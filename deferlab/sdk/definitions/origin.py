"""What parsing a DAG's file left behind, which each of Airflow's processes would make again."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from deferlab.machine.disk import Disk
from deferlab.machine.isolation.plaindata import Shared
from deferlab.machine.process_settings import ProcessSettings

if TYPE_CHECKING:
    from deferlab.sdk.operator import BaseOperator


@dataclass
class Origin(Shared):
    """Only a DAG that was read from a file has one."""

    disk: Disk  # with the files that its top-level code wrote
    settings: ProcessSettings  # those that its top-level code changed, such as environment variables
    # Gives a running task the values that a parse would give now. None if every parse gives the same.
    parse_again: "Callable[[BaseOperator], None] | None" = None
