"""The boxes of the cluster view, and a position in one of them for every task at every moment."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from heapq import heappop, heappush
from typing import NamedTuple

from deferlab.views.cluster.frames import Move

TITLE = 24  # the height of a box's title
ROW = 21  # of a named task
_PAD = 8
_CELLS = (19, 16, 14, 12, 10, 8, 6, 5)


class Position(NamedTuple):
    """The centre of a task's icon, and its size relative to the usual one."""

    x: float
    y: float
    scale: float


@dataclass
class Box:
    """One place in the drawing. Tasks shown by name go in rows at the top, the others in a grid beneath."""

    place: str
    title: str
    x: float
    width: float
    named: int = 0  # the most at one time
    unnamed: int = 0
    name_width: float = 100
    y: float = 0
    height: float = 0
    positions: dict[bool, list[Position]] = field(default_factory=dict)  # by whether the task is named

    @property
    def _names_per_row(self) -> int:
        return max(int((self.width - _PAD) // self.name_width), 1)

    @property
    def _named_height(self) -> int:
        return ROW * math.ceil(self.named / self._names_per_row)

    @property
    def _indent(self) -> float:
        """In a wide box the grid goes beside a single name, which saves a row."""
        return (
            self.name_width
            if self.named == 1 and self.width > 2.5 * self.name_width and self.width > 300
            else 0
        )

    def wanted_height(self, most_for_unnamed: float) -> float:
        """The height that its tasks need, giving the grid at most `most_for_unnamed` pixels."""
        rows = math.ceil(self.unnamed / ((self.width - 2 * _PAD - self._indent) // _CELLS[0]))
        heights = [self._named_height, min(rows * _CELLS[0], most_for_unnamed)]
        return TITLE + max(max(heights) if self._indent else sum(heights), 12) + 5

    def lay_out_positions(self) -> None:
        """Fill `positions`, once `y` and `height` are set. The grid's cells shrink until all fit."""
        left = self.x + _PAD
        top = self.y + TITLE
        self.positions[True] = [
            Position(
                left + 9 + i % self._names_per_row * self.name_width,
                top + 10 + i // self._names_per_row * ROW,
                1,
            )
            for i in range(self.named)
        ]
        left = left + self._indent
        top = top + (0 if self._indent else self._named_height)
        width = self.width - 2 * _PAD - self._indent
        height = self.y + self.height - 4 - top
        cell = next(
            (size for size in _CELLS if (width // size) * (height // size) >= self.unnamed), _CELLS[-1]
        )
        columns = int(width // cell)
        self.positions[False] = [
            Position(left + cell * (i % columns + 0.5), top + cell * (i // columns + 0.5), cell / _CELLS[0])
            for i in range(min(self.unnamed, columns * int(height // cell)))
        ]


class SlotGrid:
    """One cell for each worker slot. When the slots are few, a cell is wide enough for a name."""

    def __init__(self, box: Box, slots: int) -> None:
        self.box = box
        self.slots = slots
        self.columns = 2 if slots <= 16 else 4 if slots <= 32 else 16 if slots <= 160 else 32
        self.width = (box.width - 2 * _PAD) / self.columns
        self.height = min(self.width, 22 if self.columns <= 4 else 20)
        self.box_height = TITLE + math.ceil(slots / self.columns) * self.height + _PAD

    def corner(self, index: int) -> tuple[float, float]:
        """The top left corner of that cell."""
        row, column = divmod(index, self.columns)
        return self.box.x + _PAD + column * self.width, self.box.y + TITLE + row * self.height

    def position(self, index: int, named: bool) -> Position:
        """Where a task goes in that cell."""
        (x, y) = self.corner(index)
        half = self.height / 2
        return Position(x + half, y + half, 1 if named else min(self.height / 21, 1))

    def order(self, named: bool) -> list[int]:
        """The order in which to fill the cells. Named tasks are spaced so that no name covers another."""
        if not named:
            return list(range(self.slots))
        stride = math.ceil(self.box.name_width / self.width)
        return sorted(range(self.slots), key=lambda i: (i % self.columns % stride, i % self.columns, i))


def peaks(moves: Iterable[Move], named: set[int]) -> Counter[tuple[str, bool]]:
    """The most tasks that are ever in each place at once, by (place, whether they are named)."""
    now: Counter[tuple[str, bool]] = Counter()
    most: Counter[tuple[str, bool]] = Counter()
    where: dict[int, tuple[str, bool]] = {}
    for move in moves:
        if move.task in where:
            now[where[move.task]] -= 1
        key = (move.place, move.task in named)
        where[move.task] = key
        now[key] += 1
        most[key] = max(most[key], now[key])
    return most


def final_moves(moves: Sequence[Move]) -> list[Move]:
    """Drop each move that the same task's next move replaces in the same instant."""
    final = {(move.at, move.task): move for move in moves}
    return [move for move in moves if final[move.at, move.task] is move]


def assign_positions(
    moves: Sequence[Move], boxes: dict[str, Box], grid: SlotGrid, named: set[int]
) -> list[Position | None]:
    """For each move, the first free position. None if the box is full: the task is then only counted."""
    free = {
        (place, kind): list(range(len(positions)))
        for place, box in boxes.items()
        for kind, positions in box.positions.items()
    }
    orders = {kind: grid.order(kind) for kind in (True, False)}
    ranks = {kind: {cell: rank for rank, cell in enumerate(order)} for kind, order in orders.items()}
    cells = {kind: [grid.position(cell, kind) for cell in range(grid.slots)] for kind in orders}
    # Named and unnamed tasks share the slots, so either heap may hold a cell that has since been taken.
    free_slots = {kind: list(range(grid.slots)) for kind in orders}
    taken: set[int] = set()
    occupied: dict[int, tuple[str, int]] = {}
    found: list[Position | None] = []
    for move in moves:
        kind = move.task in named
        place, index = occupied.pop(move.task, ("", 0))
        if place == "slots":
            taken.discard(index)
            for is_named, heap in free_slots.items():
                heappush(heap, ranks[is_named][index])
        elif place:
            heappush(free[place, kind], index)
        position = None
        if move.place == "slots":
            while free_slots[kind] and not position:
                if (index := orders[kind][heappop(free_slots[kind])]) not in taken:
                    taken.add(index)
                    position = cells[kind][index]
        elif vacant := free[move.place, kind]:
            index = heappop(vacant)
            position = boxes[move.place].positions[kind][index]
        if position:
            occupied[move.task] = (move.place, index)
        found.append(position)
    return found
