"""Read what one run did from the database and the task logs."""

import itertools
import json
import re


def read_log_v3(text):
    """Return the (time, mark) pairs and the name of the exception in one try's log."""
    marks, error = [], None
    for line in text.splitlines():
        entry = json.loads(line)
        event = str(entry.get("event"))
        if event.startswith("MARK "):
            marks.append((entry["timestamp"], event.removeprefix("MARK ")))
        elif event == "Task failed with exception":
            error = entry["error_detail"][0]["exc_type"]
        elif event == "Task exited":
            error = "SystemExit"
    return marks, error


def read_log_v2(text):
    marks = re.findall(r"^\[(\S+)\] \{logging_mixin.py:\d+\} INFO - MARK (.*)$", text, re.M)
    failures = re.findall(r"ERROR - Task failed with exception\n(.*?)(?=^\[\d{4}-|\Z)", text, re.M | re.S)
    names = re.findall(r"^(?:\w+\.)*([A-Z]\w+)(?::|$)", failures[-1], re.M) if failures else []
    if not names and "Task failed due to SystemExit" in text:
        return marks, "SystemExit"
    return marks, names[-1] if names else None


def read_logs(stack, row):
    """The marks of every try and the error of the last. The triggers' logs are left out."""
    folder = stack.home / "logs/dag_id={dag_id}/run_id={run_id}/task_id={task_id}".format_map(row)
    tries = {}
    for path in folder.rglob("attempt=*.log"):
        found = re.fullmatch(r"attempt=(\d+)\.log", path.name)
        if found and (row["map_index"] < 0 or f"map_index={row['map_index']}" in path.parts):
            tries[int(found[1])] = path
    read = read_log_v3 if stack.v3 else read_log_v2
    marks, error = [], None
    for _, path in sorted(tries.items()):
        more, error = read(path.read_text(encoding="utf-8"))
        marks += more
    return marks, error


def states_in(timeline):
    # Airflow 3 archives a retried try's row as "failed" and inserts a new one: not a state of the task.
    current = [
        step["state"]
        for step, after in itertools.zip_longest(timeline, timeline[1:])
        if not (step["state"] == "failed" and after and after["operation"] == "INSERT")
    ]
    states = [state for state, _ in itertools.groupby(current)]
    return states[1:] if states[:1] == ["none"] else states


def observe_task(stack, database, row):
    mine = "run_id = %s AND task_id = %s AND map_index = %s"
    key = row["run_id"], row["task_id"], row["map_index"]
    steps = database.rows(
        "SELECT extract(epoch FROM at)::float, state, try_number, operation "
        f"FROM recorder_audit WHERE {mine} ORDER BY n",
        *key,
    )
    timeline = [dict(zip(("at", "state", "try_number", "operation"), step, strict=True)) for step in steps]
    if database.value("SELECT to_regclass('xcom_v2')"):
        query = "SELECT value FROM xcom_v2 WHERE task_instance_id = %s AND key = 'return_value'"
        value = database.value(query, row["id"])
    else:
        value = database.value(f"SELECT value FROM xcom WHERE {mine} AND key = 'return_value'", *key)
    marks, error = read_logs(stack, row)
    return {
        "state": row["state"] or "none",
        "try_number": row["try_number"],
        "states": states_in(timeline),
        "marks": [mark for _, mark in marks],
        "error": error,
        "return_value": json.loads(bytes(value)) if isinstance(value, memoryview) else value,
        "timeline": timeline,
        "timed_marks": marks,
    }


def instances(database, dag_id, run_id):
    """A run's task instances, by name. In Airflow 2, runs of different DAGs can have the same id."""
    found = {}
    query = "SELECT to_jsonb(t) FROM task_instance t WHERE dag_id = %s AND run_id = %s"
    for (row,) in database.rows(query, dag_id, run_id):
        if row.get("working_set", True):  # otherwise an earlier try
            index = row.setdefault("map_index", row.get("region_index"))
            found[row["task_id"] if index < 0 else f"{row['task_id']}[{index}]"] = row
    return dict(sorted(found.items()))


def observe(stack, database, dag_id, run_id):
    rows = instances(database, dag_id, run_id)
    tasks = {name: observe_task(stack, database, row) for name, row in rows.items()}
    mismatch = database.value("SELECT true FROM log WHERE event = 'state mismatch' AND run_id = %s", run_id)
    return {
        "run_id": run_id,
        "state": database.run_state(run_id),
        "state_mismatch": bool(mismatch),
        "tasks": tasks,
    }


def observe_followed(stack, database, after_run_id, dag_id):
    """The runs that a DAG got since that run began, each as its tasks' states and marks."""
    runs = []
    for run_id in database.runs_since(after_run_id, dag_id):
        tasks = {}
        for name, row in instances(database, dag_id, run_id).items():
            marks, _ = read_logs(stack, row)
            tasks[name] = {"state": row["state"] or "none", "marks": [mark for _, mark in marks]}
        runs.append(tasks)
    return runs
