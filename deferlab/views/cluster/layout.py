"""The boxes of the cluster view, and a seat in one of them for every task at every moment."""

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


class Seat(NamedTuple):
    x: float
    y: float
    scale: float


@dataclass
class Box:
    """Named tasks sit in rows at the top, and the crowd in a grid beneath."""

    place: str
    title: str
    x: float
    width: float
    named: int = 0  # the most at one time
    crowd: int = 0
    name_width: float = 100
    y: float = 0
    height: float = 0
    seats: dict[bool, list[Seat]] = field(default_factory=dict)  # by whether the task is named

    @property
    def _abreast(self) -> int:
        return max(int((self.width - _PAD) // self.name_width), 1)

    @property
    def _named_height(self) -> int:
        return ROW * math.ceil(self.named / self._abreast)

    @property
    def _indent(self) -> float:
        """In a wide box the crowd sits beside a single name, which saves a row."""
        return (
            self.name_width
            if self.named == 1 and self.width > 2.5 * self.name_width and self.width > 300
            else 0
        )

    def wanted_height(self, most_for_crowd: float) -> float:
        rows = math.ceil(self.crowd / ((self.width - 2 * _PAD - self._indent) // _CELLS[0]))
        heights = [self._named_height, min(rows * _CELLS[0], most_for_crowd)]
        return TITLE + max(max(heights) if self._indent else sum(heights), 12) + 5

    def furnish(self) -> None:
        left, top = self.x + _PAD, self.y + TITLE
        self.seats[True] = [
            Seat(left + 9 + i % self._abreast * self.name_width, top + 10 + i // self._abreast * ROW, 1)
            for i in range(self.named)
        ]
        left, top = left + self._indent, top + (0 if self._indent else self._named_height)
        width, height = self.width - 2 * _PAD - self._indent, self.y + self.height - 4 - top
        cell = next((size for size in _CELLS if (width // size) * (height // size) >= self.crowd), _CELLS[-1])
        columns = int(width // cell)
        self.seats[False] = [
            Seat(left + cell * (i % columns + 0.5), top + cell * (i // columns + 0.5), cell / _CELLS[0])
            for i in range(min(self.crowd, columns * int(height // cell)))
        ]


class SlotGrid:
    """One cell for each slot. Few slots are wide enough for a name."""

    def __init__(self, box: Box, slots: int) -> None:
        self.box, self.slots = box, slots
        self.columns = 2 if slots <= 16 else 4 if slots <= 32 else 16 if slots <= 160 else 32
        self.width = (box.width - 2 * _PAD) / self.columns
        self.height = min(self.width, 22 if self.columns <= 4 else 20)
        self.box_height = TITLE + math.ceil(slots / self.columns) * self.height + _PAD

    def corner(self, index: int) -> tuple[float, float]:
        row, column = divmod(index, self.columns)
        return self.box.x + _PAD + column * self.width, self.box.y + TITLE + row * self.height

    def seat(self, index: int, named: bool) -> Seat:
        (x, y), half = self.corner(index), self.height / 2
        return Seat(x + half, y + half, 1 if named else min(self.height / 21, 1))

    def order(self, named: bool) -> list[int]:
        """Named tasks go down columns that are a name apart, so that they do not cover each other."""
        if not named:
            return list(range(self.slots))
        stride = math.ceil(self.box.name_width / self.width)
        return sorted(range(self.slots), key=lambda i: (i % self.columns % stride, i % self.columns, i))


def peaks(moves: Iterable[Move], named: set[int]) -> Counter[tuple[str, bool]]:
    """The most tasks that each place has to seat at one time."""
    now: Counter[tuple[str, bool]] = Counter()
    most: Counter[tuple[str, bool]] = Counter()
    where: dict[int, tuple[str, bool]] = {}
    for move in moves:
        if move.task in where:
            now[where[move.task]] -= 1
        key = where[move.task] = (move.place, move.task in named)
        now[key] += 1
        most[key] = max(most[key], now[key])
    return most


def lasting(moves: Sequence[Move]) -> list[Move]:
    """Without the moves that another replaces in the same instant."""
    final = {(move.at, move.task): move for move in moves}
    return [move for move in moves if final[move.at, move.task] is move]


def seated(
    moves: Sequence[Move], boxes: dict[str, Box], grid: SlotGrid, named: set[int]
) -> list[Seat | None]:
    """For each move, the first free seat. None when the box has no more room: its count still tells."""
    free = {
        (place, kind): list(range(len(seats)))
        for place, box in boxes.items()
        for kind, seats in box.seats.items()
    }
    orders = {kind: grid.order(kind) for kind in (True, False)}
    ranks = {kind: {cell: rank for rank, cell in enumerate(order)} for kind, order in orders.items()}
    cells = {kind: [grid.seat(cell, kind) for cell in range(grid.slots)] for kind in orders}
    # Both kinds share the slots, so each one's heap may hold a cell that has since been taken.
    offers = {kind: list(range(grid.slots)) for kind in orders}
    taken: set[int] = set()
    sitting: dict[int, tuple[str, int]] = {}
    found: list[Seat | None] = []
    for move in moves:
        kind = move.task in named
        place, index = sitting.pop(move.task, ("", 0))
        if place == "slots":
            taken.discard(index)
            for either, heap in offers.items():
                heappush(heap, ranks[either][index])
        elif place:
            heappush(free[place, kind], index)
        seat = None
        if move.place == "slots":
            while offers[kind] and not seat:
                if (index := orders[kind][heappop(offers[kind])]) not in taken:
                    taken.add(index)
                    seat = cells[kind][index]
        elif vacant := free[move.place, kind]:
            index = heappop(vacant)
            seat = boxes[move.place].seats[kind][index]
        if seat:
            sitting[move.task] = (move.place, index)
        found.append(seat)
    return found
