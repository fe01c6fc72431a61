"""NaN and infinity in an XCom."""

from airflow.sdk import DAG, task


@task
def push(text, ti=None):
    ti.xcom_push("number", float(text))
    ti.xcom_push("nested", {"a": [float(text)]})


@task(trigger_rule="all_done")
def pull(ti=None):
    for name in ("nan", "inf"):
        print("MARK", name, [ti.xcom_pull(name, key=key) for key in ("number", "nested")])


with DAG("wait_nan", schedule=None):
    [push.override(task_id=name)(name) for name in ("nan", "inf")] >> pull()
