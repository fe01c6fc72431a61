"""Do to a run what its case asks for: clear or mark a task, freeze its worker, or restart the triggerer."""

import psutil

DELAY = 20  # seconds from a task's reaching the state to the fault; comparison.py has the same


def is_due(database, run_id, fault):
    _, task_id, state = fault
    query = (
        "SELECT clock_timestamp() - min(at) > make_interval(secs => %s) FROM recorder_audit "
        "WHERE run_id = %s AND task_id = %s AND state = %s"
    )
    return bool(database.value(query, DELAY, run_id, task_id, state))


def inject(stack, database, dag_id, run_id, fault):
    action, task_id, _ = fault
    if action == "lose_worker":
        query = "SELECT pid FROM task_instance WHERE run_id = %s AND task_id = %s AND state = 'running'"
        freeze(stack, database.value(query, run_id, task_id))
    elif action in ("restart_triggerer", "kill_triggerer"):
        stack.restart_triggerer(kill=action == "kill_triggerer")
    elif stack.v3:
        act_through_api(stack, dag_id, run_id, task_id, action)
    else:
        act_through_models(stack, dag_id, run_id, task_id, action)


def freeze(stack, pid):
    """Stop a task's process and the one that sends its heartbeats. To Airflow, their machine has gone."""
    process = psutil.Process(pid)
    if stack.processes["scheduler"].pid not in [each.pid for each in process.parent().parents()]:
        raise LookupError(f"process {pid} is not one of this deployment's tasks")
    process.parent().suspend()
    process.suspend()


def act_through_api(stack, dag_id, run_id, task_id, action):
    if action == "clear":
        body = {"dag_run_id": run_id, "task_ids": [task_id], "dry_run": False, "only_failed": False}
        stack.api("POST", f"dags/{dag_id}/clearTaskInstances", body)
    else:
        body = {"new_state": action.removeprefix("mark_")}
        stack.api("PATCH", f"dags/{dag_id}/dagRuns/{run_id}/taskInstances/{task_id}", body)


def act_through_models(stack, dag_id, run_id, task_id, action):
    """What Airflow 2's web server calls. `stack.cli` has already pointed this process at the database."""
    from airflow.models import DagBag

    dag = DagBag(stack.dags, read_dags_from_db=True).get_dag(dag_id)
    if action == "clear":
        date = dag.get_dagrun(run_id=run_id).execution_date
        dag.partial_subset([task_id], include_upstream=False).clear(start_date=date, end_date=date)
    else:
        dag.set_task_instance_state(task_id=task_id, run_id=run_id, state=action.removeprefix("mark_"))
