"""start_from_trigger without deferrable on a FileSensor; a subclass that overrides reschedule, or valid_modes."""

from airflow.sensors.filesystem import FileSensor
from airflow import DAG
from airflow.models import Variable
from airflow.sensors.base import BaseSensorOperator


class SecondPoke(BaseSensorOperator):
    def poke(self, context):
        key = f"{self.dag_id}.{context['run_id']}.{self.task_id}"
        seen = Variable.get(key, "no")
        Variable.set(key, "yes")
        return seen == "yes"


class AlwaysReschedules(SecondPoke):
    @property
    def reschedule(self):
        return True


class OwnMode(SecondPoke):
    valid_modes = ["poke", "reschedule", "patient"]


with DAG("v2_sensor_corners", schedule=None):
    FileSensor(task_id="not_deferrable", filepath="/etc/passwd", start_from_trigger=True, timeout=60)
    AlwaysReschedules(task_id="overrides", poke_interval=12)
    OwnMode(task_id="own_mode", mode="patient", poke_interval=1)
