"""What 2.11 does with wait_sql_sensor_subclass."""

from airflow import DAG
from airflow.models import Variable
from airflow.providers.common.sql.sensors.sql import SqlSensor


def count(context):
    """How many times this task instance has asked in this run. The number outlives the process."""
    ti = context["ti"]
    key = f"{ti.dag_id}.{ti.run_id}.{ti.task_id}.{ti.map_index}"
    n = int(Variable.get(key, default_var=0)) + 1
    Variable.set(key, str(n))
    return n


class Rows(SqlSensor):
    def poke(self, context):
        n = count(context)
        print(f"MARK poke {n}")
        return n == 2


with DAG("v2_wait_sql_sensor_subclass", schedule=None):
    Rows(task_id="wait", conn_id="unused", sql="SELECT 1", deferrable=True, poke_interval=3, timeout=120)
