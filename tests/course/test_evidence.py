"""The columns and words are those of Airflow 3.4's commands and of its triggerer."""

import re
from datetime import timedelta

import pytest

from deferlab import DAG, DeferlabError, FileSensor, Pool, World, simulate
from deferlab.course.evidence import Evidence
from deferlab.course.lessons import incidents
from deferlab.course.lessons.incidents import INCIDENTS, incident

# Each is a format in Airflow's source, or the incident's own trigger's.
IN_A_TASKS_LOG = re.compile(
    r"Poking for file \S+|Poking for tasks \[.*\] in dag \w+ on \S+ \.\.\. |Pausing task as DEFERRED\."
    r"|Rescheduling task, marking task as UP_FOR_RESCHEDULE|Done\. Returned value was: None"
    r"|(Skipping task\. reason=|Task failed with exception\nAirflowSensorTimeout: )Sensor has timed out;"
    r" run duration of [\d.]+ seconds exceeds the specified timeout of [\d.]+\."
    r"|Asking for the closing prices of \w+"
)


def waiting(world=None, until=600, **arguments):
    with DAG("d", schedule="@daily") as dag:
        FileSensor(task_id="wait", filepath="/in.csv", **arguments) >> incidents.work("load", 1)
    return Evidence(simulate(dag, world=world, until=until, pools={"p": Pool(2, True)}), until)


def rows(listing):
    _command, head, _rule, *body = (
        [cell.strip() for cell in line.split("|")] for line in listing.splitlines()
    )
    return [dict(zip(head, row, strict=True)) for row in body]


def entries(log):
    return [(line[12:20], line.partition(" - ")[2]) for line in log.splitlines()]


def test_the_pools_are_listed_with_no_count_of_slots_in_use():
    assert waiting().pools().splitlines() == [
        "$ airflow pools list",
        "pool         | slots | description  | include_deferred | team_name",
        "=============+=======+==============+==================+==========",
        "default_pool | 128   | Default pool | False            | None",
        "p            | 2     |              | True             | None",
    ]


def test_a_task_with_no_state_has_empty_cells():
    wait, load = rows(waiting().states("d"))
    assert list(wait) == ["dag_id", "logical_date", "task_id", "state", "start_date", "end_date"]
    assert list(wait.values())[2:] == ["wait", "running", "2026-01-01T00:00:00.200000+00:00", ""]
    assert list(load.values())[2:] == ["load", "", "", ""]


@pytest.mark.parametrize(
    ("arguments", "start"), [({"deferrable": True}, "00:00"), ({"mode": "reschedule"}, "00:05")]
)
def test_a_reschedule_moves_the_start_date_and_a_deferral_does_not(arguments, start):
    wait, _load = rows(waiting(World().file_arrives("/in.csv", at=290), **arguments).states("d"))
    assert (wait["start_date"][11:16], wait["end_date"][11:16]) == (start, "00:05")


def test_a_mapped_task_adds_a_column():
    with DAG("d") as dag:
        FileSensor.partial(task_id="wait").expand(filepath=["/a", "/b"]) >> incidents.work("load")
    listing = Evidence(simulate(dag, until=5), 5).states("d")
    assert [row["map_index"] for row in rows(listing)] == ["0", "1", ""]


def test_runs_are_listed_latest_first():
    latest, first = rows(waiting(until=25 * 3600, timeout=60).runs("d"))
    assert list(first) == ["dag_id", "run_id", "state", "run_after", "logical_date", "start_date", "end_date"]
    assert (first["state"], latest["run_after"]) == ("failed", "2026-01-02T00:00:00+00:00")


def test_a_stopped_triggerer_says_so_and_a_killed_one_does_not():
    world = World().stop_triggerer(at=70).start_triggerer(at=200).kill_triggerer(at=270)
    assert entries(waiting(world, deferrable=True).triggerer_log()) == [
        ("00:01:00", "1 triggers currently running"),
        ("00:01:00", "0 watchers currently running"),
        ("00:01:10", "Exiting gracefully upon receiving signal 15"),
        ("00:01:10", "Waiting for triggers to clean up"),
        ("00:01:10", "Exited trigger loop"),
        ("00:03:20", "Starting the triggerer"),
        ("00:04:20", "1 triggers currently running"),
        ("00:04:20", "0 watchers currently running"),
    ]


def test_a_trigger_that_has_fired_is_no_longer_counted():
    log = waiting(World().file_arrives("/in.csv", at=30), until=130, deferrable=True).triggerer_log()
    assert re.findall(r"(\d+) triggers", log) == ["1", "0"]


def test_a_blocked_loop_is_in_the_triggerers_log_and_names_no_task():
    quotes = incident("quotes")
    blocked = [entry for entry in entries(quotes.triggerer_log(8))[1:] if "was blocked for 25.00" in entry[1]]
    assert [time for time, _text in blocked] == ["05:57:01", "05:58:36"]
    assert "metals" not in quotes.triggerer_log(1000)
    assert "blocked" not in quotes.log("quotes", "wait_metals", 1000)


@pytest.mark.parametrize("name", INCIDENTS)
def test_an_incident_shows_only_lines_that_airflow_writes(name):
    evidence = incident(name)
    logs = "\n".join(evidence.log(task.dag_id, task.task_id, 1000) for task in INCIDENTS[name]() if task.log)
    texts = re.split(r"(?:^|\n)\[[\d :-]+\] \w+ - ", logs)[1:]
    assert texts
    assert [text for text in texts if not IN_A_TASKS_LOG.fullmatch(text)] == []


def test_the_right_delta_mends_the_incident():
    assert incidents.margins(timedelta(minutes=30)).state == "success"


def test_a_slip_gets_the_names_that_exist():
    evidence = waiting()
    with pytest.raises(DeferlabError, match="These have: d"):
        evidence.states("dd")
    with pytest.raises(DeferlabError, match="wait, load"):
        evidence.log("d", "wiat")
    with pytest.raises(DeferlabError, match="number of lines"):
        evidence.triggerer_log(0)
    with pytest.raises(DeferlabError, match="invoices"):
        incident(1)


def test_text_stays_text_in_a_notebook():
    with DAG("d") as dag:
        FileSensor(task_id="wait", filepath="/<b>.csv")
    assert "&lt;b&gt;" in Evidence(simulate(dag, until=5), 5).log("d", "wait")._repr_html_()
