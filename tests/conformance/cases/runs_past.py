"""Two runs catch up: depends_on_past, also for mapped tasks, get_previous_ti, and LatestOnlyOperator."""

# setup: {"until": "1h"}
# follow: ["runs_past_daily"]
import time
from datetime import datetime

from airflow.providers.standard.operators.empty import EmptyOperator
from airflow.providers.standard.operators.latest_only import LatestOnlyOperator
from airflow.sdk import DAG, Variable, task

PAST = {
    "schedule": "@daily",
    "start_date": datetime(2020, 1, 1),
    "end_date": datetime(2020, 1, 2),
    "catchup": True,
    "is_paused_upon_creation": True,
}


@task(depends_on_past=True)
def look_back(ti=None):
    for state in (None, "success", "failed"):
        previous = ti.get_previous_ti(state=state)
        print("MARK", state, previous and (previous.run_id, str(getattr(previous.state, "value", previous.state))))


@task(depends_on_past=True)
def mapped(seconds, ds=None):
    if ds == "2020-01-01":
        time.sleep(seconds)
        Variable.set(f"runs_past.{seconds}", "done")
    elif not seconds:
        print("MARK the slow instance of the run before is", Variable.get("runs_past.60", "running"))


@task
def hold(ds=None):
    time.sleep(90 if ds == "2020-01-01" else 0)


with DAG("runs_past", schedule=None):
    EmptyOperator(task_id="start")
with DAG("runs_past_daily", **PAST):
    look_back()
    hold()
    mapped.expand(seconds=[0, 60])
    latest = LatestOnlyOperator(task_id="latest")
    latest >> EmptyOperator(task_id="next", trigger_rule="all_done") >> EmptyOperator(task_id="last")
