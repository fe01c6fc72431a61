"""Object storage paths can be named, and are refused when they would act."""

import pytest

from deferlab import simulate
from deferlab.loading.substitutes.object_storage import ObjectStoragePath


def test_a_path_does_its_arithmetic():
    base = ObjectStoragePath("s3://conn@bucket/")
    path = base / "raw" / "day.csv"
    assert (str(base), str(path)) == ("s3://conn@bucket/", "s3://conn@bucket/raw/day.csv")
    assert (path.bucket, path.key, path.name, path.conn_id) == ("bucket", "raw/day.csv", "day.csv", "conn")
    assert path.parent.parent == base == ObjectStoragePath("s3://bucket", conn_id="conn")
    assert str(path.with_suffix(".json")) == "s3://conn@bucket/raw/day.json"
    assert str(ObjectStoragePath("file:///tmp/a") / "b@c") == "file:///tmp/a/b@c"


@pytest.mark.parametrize("module", ["airflow.sdk", "airflow.io.path"])
@pytest.mark.parametrize(
    ("use", "feature"),
    [("path.open('wb')", "ObjectStoragePath.open"), ("open(path)", "fspath"), ("return path", "XCom")],
)
def test_a_path_is_refused_when_it_would_leave_the_task(module, use, feature, write):
    path = write(f"""
        from airflow.sdk import DAG, task
        from {module} import ObjectStoragePath
        base = ObjectStoragePath("s3://bucket/")
        @task(retries=1)
        def store(path: ObjectStoragePath | None) -> ObjectStoragePath:
            print(path)
            {use}
        with DAG("d"):
            store(base / "x")
    """)
    task = simulate(path)["store"]
    assert (list(task.stdout), task.error, task.try_number) == (["s3://bucket/x"], "NotKnown", 1)
    assert feature in task.failure.message
