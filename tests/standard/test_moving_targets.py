from datetime import timedelta

import pytest

from deferlab import START, sdk, simulate, standard
from deferlab.machine.patches.clocks import calendar_at

CELL = """
from datetime import UTC, datetime, timedelta
from deferlab import DAG, DateTimeSensor, sdk, standard
soon = datetime.now(UTC) + timedelta(hours=1)
with DAG("d") as dag:
    DateTimeSensor(
        task_id="wait", {}
    )
"""


@pytest.mark.parametrize(
    ("arguments", "codes"),
    [
        ("mode='reschedule', target_time=soon", ["moving-target"]),
        ("mode='reschedule', target_time=datetime.now(UTC) + timedelta(hours=1)", ["moving-target"]),
        ("mode='reschedule', target_time=datetime(2026, 1, 1, 1)", []),
        ("mode='poke', target_time=soon", []),
    ],
)
def test_a_cell_whose_rescheduled_target_would_move_is_noted(arguments, codes, tmp_path):
    run = simulate(built_in_cell(CELL.format(arguments), tmp_path)["dag"])
    assert (run["wait"].ended_at // 3600, [note.code for note in run.notes]) == (1, codes)


def built_in_cell(source, tmp_path):
    cell = tmp_path / "ipykernel_1.py"
    cell.write_text(source)
    names = {}
    with calendar_at(START, also_for=("pendulum", sdk.__name__, standard.__name__)):
        exec(compile(source, cell, "exec"), names)
    return names


def test_a_cell_is_not_run_again_and_the_note_is_the_tasks(tmp_path):
    source = "calls = []" + CELL.format("mode='reschedule', target_time=calls.append(1) or soon")
    names = built_in_cell(source, tmp_path)
    [note] = simulate(names["dag"])["wait"].notes
    assert (note.code, str(note.location), names["calls"]) == ("moving-target", "<cell>:6", [1])


@pytest.mark.parametrize(
    ("sensor", "target", "codes"),
    [
        ("DateTimeSensor", "soon - timedelta(hours=2)", []),
        ("DateTimeSensorAsync", "soon", []),
        ("TimeSensor", "soon.time()", ["moving-target"]),
    ],
)
def test_only_a_future_target_that_is_poked_for_is_noted(sensor, target, codes, tmp_path):
    source = CELL.replace("DateTimeSensor", sensor).format(f"mode='reschedule', target_time={target}")
    start = START + timedelta(days=3 if sensor == "TimeSensor" else 0)  # it means the day on which it runs
    run = simulate(built_in_cell(source, tmp_path)["dag"], start=start)
    assert [note.code for note in run.notes] == codes
