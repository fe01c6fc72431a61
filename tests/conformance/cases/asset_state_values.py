"""What the state stores accept and give back, and what becomes of odd extras and unknown references."""

from datetime import UTC, datetime, timedelta

from airflow.providers.standard.operators.python import PythonOperator
from airflow.sdk import DAG, Asset

a = Asset("asset_state_values_a")
b = Asset("asset_state_values_b")


def attempt(label, action):
    try:
        print(f"MARK {label}: {action()!r}")
    except Exception as error:
        print(f"MARK {label}: {type(error).__name__}")


def values(task_state_store):
    store = task_state_store
    given = {
        "none": None,
        "zero": 0,
        "tuple": (1, 2),
        "date": datetime(2020, 1, 1, tzinfo=UTC),
        "int keys": {1: 2},
        "order": {"bb": 1, "a": None},
    }
    for label, value in given.items():
        attempt(label, lambda: store.set("k", value) or store.get("k"))
    attempt("number as key", lambda: store.get(1))
    attempt("expired", lambda: store.set("e", 1, retention=timedelta(seconds=-5)) or store.get("e"))
    attempt("delete", lambda: store.delete("k") or store.delete("k") or store.get("k", "gone"))
    attempt("clear", lambda: store.clear() or store.get("e"))


def of_assets(asset_state_store):
    attempt("which", lambda: asset_state_store.get("k"))
    attempt("set", lambda: asset_state_store[a].set("k", [1]) or asset_state_store[a].get("k"))
    attempt("other", lambda: asset_state_store[b].get("k"))
    attempt("undeclared", lambda: asset_state_store[Asset("asset_state_values_c")])


def bad_extra(outlet_events):
    outlet_events[a].extra = {"it": object()}


def date_extra(outlet_events):
    outlet_events[b].extra = {"on": datetime(2020, 1, 1, tzinfo=UTC), "pair": (1, 2)}


with DAG("asset_state_values", schedule=None):
    PythonOperator(task_id="values", python_callable=values)
    PythonOperator(task_id="of_assets", python_callable=of_assets, inlets=[a, b])
    PythonOperator(task_id="no_assets", python_callable=lambda **context: "asset_state_store" in context)
    PythonOperator(task_id="bad_extra", python_callable=bad_extra, outlets=[a])
    PythonOperator(task_id="date_extra", python_callable=date_extra, outlets=[b])
    PythonOperator(task_id="unknown_outlet", python_callable=lambda: 1, outlets=[Asset.ref(name="asset_state_values_x")])
    PythonOperator(task_id="unknown_inlet", python_callable=lambda: 1, inlets=[Asset.ref(name="asset_state_values_x")])
