"""Two runs catch up together: which limits keep a task of one from overlapping the same task of the other."""

# setup: {"until": "1h"}
# follow: ["runs_limits_tasks", "runs_limits_dag", "runs_limits_runs"]
import time
from datetime import datetime, timedelta

from airflow.providers.standard.operators.empty import EmptyOperator
from airflow.providers.standard.triggers.temporal import TimeDeltaTrigger
from airflow.sdk import DAG, BaseOperator, Variable

PAST = {
    "schedule": "@daily",
    "start_date": datetime(2020, 1, 1),
    "end_date": datetime(2020, 1, 2),
    "catchup": True,
    "is_paused_upon_creation": True,
}


class Hold(BaseOperator):
    def __init__(self, defers, **options):
        super().__init__(**options)
        self.defers = defers

    def swap(self, context, mine):
        """Note how far this task is, and give how far that of the other run is."""
        other = "2020-01-02" if context["ds"] == "2020-01-01" else "2020-01-01"
        Variable.set(f"{self.task_id}.{context['ds']}", mine)
        return Variable.get(f"{self.task_id}.{other}", "before")

    def execute(self, context):
        first = self.swap(context, "inside")
        if self.defers:
            self.defer(trigger=TimeDeltaTrigger(timedelta(seconds=60)), method_name="end", kwargs={"first": first})
        time.sleep(40)
        self.end(context, first)

    def end(self, context, first, event=None):
        last = self.swap(context, "after")
        print("MARK", "alone" if first == "after" or last == "before" else "together")


with DAG("runs_limits", schedule=None):
    EmptyOperator(task_id="start")
with DAG("runs_limits_tasks", **PAST):
    Hold(defers=True, task_id="per_dag_deferred", max_active_tis_per_dag=1)
    Hold(defers=True, task_id="per_run_deferred", max_active_tis_per_dagrun=1)
    Hold(defers=False, task_id="per_dag_running", max_active_tis_per_dag=1)
with DAG("runs_limits_dag", max_active_tasks=1, **PAST):
    Hold(defers=False, task_id="one_task")
with DAG("runs_limits_runs", max_active_runs=1, **PAST):
    Hold(defers=True, task_id="one_run")
