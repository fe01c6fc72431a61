"""Get the cases loaded, then trigger their runs without crowding the workers."""

import time
import uuid
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path

import faults
from cases import Case
from stack import PARALLELISM

FINISHED = ("success", "failed")
SETTLE = 2  # seconds; callbacks are logged after the state is set
QUIET = 20  # seconds with no run in progress, after which the followed DAGs are taken to get no more


@dataclass
class Run:
    case: Case
    run_id: str
    began: float
    ended: float | None = None
    last_busy: float = 0
    faults_left: list = field(default_factory=list)


def wait_until_parsed(stack, database, cases):
    """Return the cases that Airflow loaded, and say why it did not load the others."""
    deadline = time.monotonic() + 180 + 10 * len(cases)
    while True:
        stack.check()
        dags = database.rows("SELECT dag.fileloc, dag_id FROM dag JOIN serialized_dag USING (dag_id)")
        ready = [case for case in cases if (str(stack.dags / case.path.name), case.name) in dags]
        problems = {
            Path(file).stem: f"its dag_id is {dag_id!r}, not the file's stem" for file, dag_id in dags
        }
        errors = database.rows("SELECT filename, stacktrace FROM import_error")
        problems |= {Path(file).stem: text[-600:] for file, text in errors}
        waiting = [case for case in cases if case not in ready]
        if all(case.name in problems for case in waiting) or time.monotonic() > deadline:
            for case in waiting:
                print(f"NOT LOADED {case.name}: {problems.get(case.name, 'Airflow found no DAG in it')}")
            return ready
        time.sleep(1)


def trigger(stack, database, case):
    for name, pool in case.pools.items():  # now, since cases may give one name different sizes
        flags = ["--include-deferred"] if pool.get("include_deferred") else []
        stack.cli("pools", "set", name, str(pool["slots"]), "", *flags)
    run_id = f"run_{uuid.uuid4().hex[:10]}"
    date = ["--logical-date" if stack.v3 else "--exec-date", datetime.now(UTC).isoformat()]
    stack.cli("dags", "trigger", case.name, "--run-id", run_id, *date, "--no-replace-microseconds")
    if "until" in case.setup:  # their runs catch up from a date in the past
        for dag_id in case.followed:
            database.cursor.execute("UPDATE dag SET is_paused = false WHERE dag_id = %s", [dag_id])
    return Run(case, run_id, time.monotonic(), faults_left=list(case.faults))


def inject_due_faults(stack, database, run):
    """Return False if one could not be injected. That spoils this run, and no other."""
    for fault in [each for each in run.faults_left if faults.is_due(database, run.run_id, each)]:
        run.faults_left.remove(fault)
        try:
            faults.inject(stack, database, run.case.name, run.run_id, fault)
        except Exception as error:
            print(f"NO FAULT {run.case.name}: {fault} failed with {error!r}")
            return False
    return True


def has_room(database, going, case, at_once):
    if not going:
        return True
    if len(going) >= at_once or case.runs_alone or any(run.case.runs_alone for run in going):
        return False
    # Two runs of one case would share its Variables and files. A run under a second old has no tasks yet.
    if any(run.case is case or time.monotonic() < run.began + 1 for run in going):
        return False
    busy = database.value(
        "SELECT count(*) FROM task_instance "
        "WHERE state IN ('scheduled', 'queued', 'running') AND run_id = ANY(%s)",
        [run.run_id for run in going],
    )
    return busy <= PARALLELISM // 2 and all(database.run_state(run.run_id) != "queued" for run in going)


def is_over(database, run, now):
    is_running = database.run_state(run.run_id) not in FINISHED
    if is_running or run.faults_left or database.has_unfinished_runs(run.case.followed):
        run.last_busy = now
        return False
    return not run.case.followed or now > run.last_busy + QUIET


def run_all(stack, database, cases, *, times, at_once, patience):
    """Run each case `times` times, and yield each run once it has finished or outlasted `patience`."""
    todo = sorted(cases * times, key=lambda case: (case.runs_alone, case.name if case.runs_alone else ""))
    live = []
    while todo or live:
        stack.check()
        for run in list(live):
            now = time.monotonic()
            if not inject_due_faults(stack, database, run):
                live.remove(run)
            elif run.ended is None:
                if is_over(database, run, now) or now > run.began + patience:
                    run.ended = now
            elif now > run.ended + SETTLE:
                live.remove(run)
                yield run
        going = [run for run in live if run.ended is None]
        if case := next((case for case in todo if has_room(database, going, case, at_once)), None):
            todo.remove(case)
            live.append(trigger(stack, database, case))
        time.sleep(0.5)
