"""Simulate a recorded DAG file, and list where the engine departs from real Airflow."""

import json

from deferlab import Pool, World, simulate

FAULT_DELAY = 20  # as in recorder/faults.py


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
            # Unless the case is about catching up, its recording has no run of a schedule in time.
            if each["dag_id"] == dag_id and (each["asset_events"] or "until" in recorded["setup"])
        ]
        yield f"runs of {dag_id}", found, expected


def add_fault(world, action, task, at):
    if action.startswith("mark_"):
        world.mark(task, action.removeprefix("mark_"), at)
    elif action == "kill_triggerer":
        world.kill_triggerer(at).start_triggerer(at + 5)
    elif action == "restart_triggerer":
        world.restart_triggerer(at)
    else:
        getattr(world, action)(task, at)


def simulated(path, recorded):
    """The DAG file, on the deployment that its recording asked for, and with the same faults."""
    setup = recorded["setup"]
    options = {
        "airflow": recorded["airflow"].rpartition(".")[0],
        "pools": {name: Pool(**pool) for name, pool in setup.get("pools", {}).items()},
        "triggerer_capacity": 2 if setup.get("strained") else 1000,
        "until": setup.get("until"),
        "backlog": "until" in setup or None,  # the recorder unpauses those DAGs
    }
    world = World() if setup.get("workers", True) else World().stop_workers(0)
    for action, task, state in setup.get("faults", []):
        # A fault is timed from a state of its task, so a short simulation has to find that moment.
        run = simulate(path, world=world, **options | {"until": "10m"})
        (tasks,) = (each.tasks for each in run.runs if each.dag_id == recorded["dag_id"])
        steps = tasks.get(task, tasks.get(f"{task}[0]")).to_dict()["timeline"]
        add_fault(
            world, action, task, next(step["at"] for step in steps if step["state"] == state) + FAULT_DELAY
        )
    return simulate(path, world=world, **options)


def differences(case):
    """One line for each fact in a recording, NAME.json, that the simulation of NAME.py does not give."""
    recorded = json.loads(case.read_text(encoding="utf-8"))
    run = simulated(case.with_suffix(".py"), recorded)
    return [
        f"{label}: deferlab {ours!r}, Airflow {theirs!r}"
        for label, ours, theirs in pairs(recorded, run)
        if ours != theirs
    ]
