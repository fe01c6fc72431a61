"""Clearing a task empties its task_state_store, and a task that succeeds again sends its asset event again."""

# setup: {"faults": [["clear", "remember", "success"]]}
# follow: ["fault_clear_state_store_consumer"]
from airflow.sdk import DAG, Asset, task

made = Asset("fault_clear_state_store")


@task(outlets=[made])
def remember(ti=None, task_state_store=None, asset_state_store=None, outlet_events=None):
    print("MARK", task_state_store.get("seen"), asset_state_store[made].get("seen"))
    task_state_store.set("seen", ti.try_number)
    asset_state_store[made].set("seen", ti.try_number)
    outlet_events[made].extra = {"try": ti.try_number}


@task
def show(triggering_asset_events=None):
    print("MARK", [event.extra for event in triggering_asset_events[made]])


with DAG("fault_clear_state_store", schedule=None):
    remember()
with DAG("fault_clear_state_store_consumer", schedule=[made]):
    show()
