"""What `grade` and the examiner's process tell each other, as JSON."""

from typing import Literal, NamedTuple


class Job(NamedTuple):
    """One notebook to run."""

    course: str  # its folder
    lesson: str
    language: str
    cells: list[str]
    ids: list[str]  # of the cells
    files: list[str]  # the answers that were handed in as modules
    cell_seconds: float  # for each cell
    spare_seconds: float  # shared by the cells that need more
    check_seconds: float
    left_out: list[list[int]]  # each is a cell, and the statement before which it is to stop
    settled: list[str]  # exercises that are not to be checked again


class Finding(NamedTuple):
    """Something that happened in a cell, or in the check of an exercise."""

    kind: Literal["began", "raised", "slow", "memory", "died", "verdict", "finished"]
    cell: int = 0  # from 1, among the code cells
    statement: int = 0  # from 1, among the cell's outermost statements
    exercise: str = ""
    detail: str = ""  # the error's class, or the verdict's status
    place: tuple[int, int] | None = None  # the cell and line that were running, which may be another cell's
