"""CronPartitionTimetable: the keys and dates of its runs, which their events hand on."""

# setup: {"until": "1h"}
# alone: false
# follow: ["asset_partition_cron_source", "asset_partition_cron_next"]
from datetime import datetime

from airflow.providers.standard.operators.empty import EmptyOperator
from airflow.sdk import DAG, Asset, CronPartitionTimetable, PartitionedAssetTimetable, task

made = Asset("asset_partition_cron")


@task
def show(dag_run=None, **context):
    print("MARK", dag_run.run_id.split("__")[0], dag_run.partition_key, dag_run.partition_date)
    print("MARK", dag_run.logical_date, dag_run.data_interval_end, context.get("ds"), context["partition_date"])


with DAG("asset_partition_cron", schedule=None):
    EmptyOperator(task_id="start")
with DAG(
    "asset_partition_cron_source",
    schedule=CronPartitionTimetable("0 6 * * *", timezone="Asia/Tokyo", run_offset=-1),
    start_date=datetime(2020, 1, 1),
    end_date=datetime(2020, 1, 3),
    catchup=True,
    is_paused_upon_creation=True,
):
    show.override(outlets=[made], max_active_tis_per_dag=1)()
with DAG("asset_partition_cron_next", schedule=PartitionedAssetTimetable(assets=made)):
    show()
