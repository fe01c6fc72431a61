import pytest

from deferlab.views.svg.ruler import Ruler
from deferlab.views.svg.time_axis import TimeAxis

YEAR = 365 * 86400


@pytest.mark.parametrize(
    ("end", "ticks"),
    [
        (45, [0, 15, 30, 45]),
        (46, [0, 30]),
        (3600, [0, 1800, 3600]),
        (6 * YEAR, [0, 2 * YEAR, 4 * YEAR, 6 * YEAR]),
    ],
)
def test_ticks_take_the_smallest_round_step_that_fits(end, ticks):
    assert TimeAxis(100, end).ticks(most=3) == ticks


def test_a_ruler_starts_at_its_left_edge_and_stops_at_its_right():
    ruler = Ruler.between(10, 110, end=50)
    assert [ruler.x(at) for at in (0, 25, 50, 75)] == [10, 60, 110, 110]
