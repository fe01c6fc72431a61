"""Simulate a recorded DAG file, and list where the engine departs from real Airflow."""

import json

from deferlab import Pool, simulate


def observed(task, fields):
    states = [step["state"] for step in task["timeline"]]
    marks = [line.removeprefix("MARK ") for line in task["stdout"] if line.startswith("MARK ")]
    everything = task | {"states": states[1:] if states[0] == "none" else states, "marks": marks}
    return {field: everything[field] for field in fields}


def pairs(recorded, run):
    """Yield each recorded fact as (label, simulated, recorded). What is left out depends on timing."""
    runs = json.loads(json.dumps(run.to_dict()))["runs"]
    (result,) = (each for each in runs if each["dag_id"] == recorded["dag_id"])  # it may trigger others
    # Airflow 3 fails some of these without logging an exception. deferlab always names the cause.
    quiet = {task.task_id for dag in run.dags for task in dag.tasks if hasattr(task, "trigger_dag_id")}
    # So it does when a task's process crashes on an unknown inlet, or on an extra that it cannot send.
    quiet |= {task.task_id for dag in run.dags for task in dag.tasks if task.inlets or task.outlets}

    yield "state", result["state"], recorded.get("state", result["state"])
    yield "tasks", sorted(result["tasks"]), sorted(recorded["tasks"])
    for name, fields in recorded["tasks"].items():
        if name in result["tasks"]:
            for field, value in observed(result["tasks"][name], fields).items():
                if not (field == "error" and name in quiet and fields[field] is None):
                    yield f"{name}.{field}", value, fields[field]
    for first, second in recorded.get("finish_order", []):
        yield f"{first} ends before {second}", run[first].ended_at <= run[second].ended_at, True
    for dag_id, expected in recorded.get("followed", {}).items():
        found = [
            {name: observed(task, ["state", "marks"]) for name, task in each["tasks"].items()}
            for each in runs
            if each["dag_id"] == dag_id and each["asset_events"]  # not those of a schedule in time
        ]
        yield f"runs of {dag_id}", found, expected


def differences(case):
    """One line for each fact in a recording, NAME.json, that the simulation of NAME.py does not give."""
    recorded = json.loads(case.read_text(encoding="utf-8"))
    run = simulate(
        case.with_suffix(".py"),
        airflow=recorded["airflow"].rpartition(".")[0],
        pools={name: Pool(**pool) for name, pool in recorded["setup"].get("pools", {}).items()},
    )
    return [
        f"{label}: deferlab {ours!r}, Airflow {theirs!r}"
        for label, ours, theirs in pairs(recorded, run)
        if ours != theirs
    ]
