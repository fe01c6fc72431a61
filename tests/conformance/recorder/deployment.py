"""Record cases on one throwaway deployment. Started by __main__.py, on the Python that has Airflow."""

import json
import signal
import sys
from pathlib import Path

import cases
import postgres
from database import Database
from errors import RecorderError
from observe import observe, observe_followed
from recording import merge
from runs import FINISHED, run_all, wait_until_parsed
from stack import Stack

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


def ignore_signals():
    for number in STOP_SIGNALS:
        signal.signal(number, signal.SIG_IGN)


def stop(number, frame):
    ignore_signals()  # a second Ctrl-C must not cut the tidying up short
    sys.exit(128 + number)


def save(path, data):
    path.write_text(json.dumps(data, indent=2) + "\n")


def write_recording(case, version, runs, folder):
    if any(run["state"] not in FINISHED for run in runs):
        print(f"INCOMPLETE {case.name}: a run did not finish in time; see --patience")
        return False
    if any(run["state_mismatch"] for run in runs):
        print(f"SUSPECT {case.name}: the scheduler logged a state mismatch")
        if len(runs) == 1:  # no second run shows which fields that spoiled
            return False
    save(folder / f"{case.name}.json", merge(case, version, runs))
    print(f"WROTE {case.name}.json")
    return True


def record(stack, database, chosen, job):
    """Return whether every case got its recording. Each is written as soon as its runs are over."""
    raw = stack.home / "raw"
    raw.mkdir()
    loaded = wait_until_parsed(stack, database, chosen)
    seen, written = {case.name: [] for case in loaded}, 0
    for run in run_all(
        stack, database, loaded, times=job["times"], at_once=job["at_once"], patience=job["patience"]
    ):
        runs = seen[run.case.name]
        runs.append(observe(stack, database, run.case.name, run.run_id))
        runs[-1]["followed"] = {
            dag_id: observe_followed(stack, database, run.run_id, dag_id) for dag_id in run.case.followed
        }
        save(raw / f"{run.case.name}.{len(runs)}.json", runs[-1])
        print(f"{run.case.name} run {len(runs)}: {runs[-1]['state']} after {run.ended - run.began:.0f} s")
        if len(runs) == job["times"]:
            written += write_recording(run.case, stack.version, runs, Path(job["out"]))
    return written == len(chosen)


def main(job):
    chosen = [cases.read(Path(path)) for path in job["cases"]]
    with postgres.server() as url:
        stack = Stack(Path(job["venv"]), Path(job["home"]), url, job["modules"], job["strained"])
        print(f"Starting Airflow {stack.version}; its logs are in {stack.home}")
        for case in chosen:
            (stack.dags / case.path.name).write_text(case.source, encoding="utf-8")
        try:
            stack.migrate()
            database = Database(url)
            database.start_audit()
            stack.up()
            return 0 if record(stack, database, chosen, job) else 1
        finally:
            ignore_signals()
            stack.down()


if __name__ == "__main__":
    sys.stdout.reconfigure(line_buffering=True)
    for number in STOP_SIGNALS:
        signal.signal(number, stop)
    try:
        sys.exit(main(json.loads(sys.argv[1])))
    except RecorderError as error:
        sys.exit(f"recorder: {error}")
