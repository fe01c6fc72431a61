import pytest

from deferlab import DAG, World, airflow_imports, simulate, task

with airflow_imports():
    from airflow.providers.amazon.aws.hooks.s3 import S3Hook
    from airflow.providers.amazon.aws.sensors.s3 import S3KeySensor
    from airflow.providers.google.cloud.hooks.gcs import GCSHook
    from airflow.providers.google.cloud.sensors import gcs

    GCSObject = gcs.GCSObjectExistenceSensor
    GCSPrefix = gcs.GCSObjectsWithPrefixExistenceSensor

MODES = pytest.mark.parametrize("mode", [{}, {"mode": "reschedule"}, {"deferrable": True}], ids=str)


def arrivals():
    world = World()
    for scheme in ("s3", "gs"):
        world.file_arrives(f"{scheme}://b/in/a.txt", at=0)
        world.file_arrives(f"{scheme}://b/in/2026-01-01/orders.csv", at="25m")
    return world


def run_one(kind, world, **arguments):
    with DAG("d") as dag:
        kind(task_id="t", poke_interval=600, timeout=3600, **arguments)
    return simulate(dag, world=world, start="2026-01-01")["t"]


@MODES
@pytest.mark.parametrize(
    ("kind", "arguments", "result"),
    [
        (S3KeySensor, {"bucket_key": "s3://b/in/{{ ds }}/orders.csv"}, None),
        (S3KeySensor, {"bucket_name": "b", "bucket_key": ["in/a.txt", "in/{{ ds }}/orders.csv"]}, None),
        (S3KeySensor, {"bucket_key": "s3://b/in/*.csv", "wildcard_match": True}, None),
        (S3KeySensor, {"bucket_name": "b", "bucket_key": r"in/\d+", "use_regex": True}, None),
        (GCSObject, {"bucket": "b", "object": "in/{{ ds }}/orders.csv"}, True),
        (GCSObject, {"bucket": "b", "object": "**/*.csv", "use_glob": True}, True),
        (GCSPrefix, {"bucket": "b", "prefix": "in/2"}, ["in/2026-01-01/orders.csv"]),
    ],
)
def test_a_sensor_sees_the_arrival(kind, arguments, result, mode):
    done = run_one(kind, arrivals(), **arguments, **mode)
    assert (done.state, done.ended_at // 60, done.return_value, done.assumed) == (
        "success",
        30,
        result,
        False,
    )
    assert ("deferred" in done.states) == ("deferrable" in mode)


@MODES
@pytest.mark.parametrize(
    ("kind", "arguments"),
    [
        (S3KeySensor, {"bucket_key": "s3://b/in/*.csv"}),
        (GCSObject, {"bucket": "b", "object": "in/*.csv", "use_glob": True}),
    ],
)
def test_a_key_that_fits_nothing_times_out(kind, arguments, mode):
    assert run_one(kind, arrivals(), **arguments, **mode).error == "AirflowSensorTimeout"


@MODES
@pytest.mark.parametrize("takes_context", [False, True])
def test_check_fn_gets_the_files(mode, takes_context):
    def plain(files):
        return sum(file["Size"] for file in files) > 5

    check = (lambda files, **context: context["ds"] and plain(files)) if takes_context else plain
    world = World().file_arrives("s3://b/1", at=0).file_arrives("s3://b/2", at="15m")
    done = run_one(S3KeySensor, world, bucket_key="s3://b/*", wildcard_match=True, check_fn=check, **mode)
    assert (done.state, done.ended_at // 60) == ("success", 30 if "deferrable" in mode else 20)


@MODES
def test_an_outage_fails_the_try(mode):
    world = arrivals().down("gcs", at="5m", until="15m")
    done = run_one(GCSObject, world, bucket="b", object="never", **mode)
    assert (done.state, done.ended_at // 60) == ("failed", 10)


def test_a_bucket_that_the_world_does_not_know_makes_a_stand_in():
    done = run_one(S3KeySensor, arrivals(), bucket_key="s3://other/key")
    assert (done.state, done.assumed) == ("success", True)


def test_the_hooks_see_what_has_arrived_so_far():
    def look():
        s3, storage = S3Hook(), GCSHook()
        return [
            s3.check_for_key("in/2026-01-01/orders.csv", "b"),
            s3.check_for_wildcard_key("s3://b/*.csv"),
            s3.check_for_prefix("in/2026-01-01", "/", "b"),
            storage.exists("b", "in/2026-01-01/orders.csv"),
            len(s3.list_keys("b", prefix="in/")),
            len(storage.list("b", prefix="in/")),
        ]

    def twice():
        import time

        before = look()
        time.sleep(1800)
        return [before, look()]

    with DAG("d") as dag:
        task(twice, task_id="t")()
    assert simulate(dag, world=arrivals())["t"].return_value == [[False] * 4 + [1, 1], [True] * 4 + [2, 2]]


@pytest.mark.parametrize(
    ("upload", "kind", "arguments"),
    [
        (lambda: S3Hook().load_string("abc", "s3://b/new"), S3KeySensor, {"bucket_key": "s3://b/new"}),
        (lambda: GCSHook().upload("b", "new", data="abc"), GCSObject, {"bucket": "b", "object": "new"}),
    ],
)
def test_a_sensor_sees_what_another_task_uploads(upload, kind, arguments):
    with DAG("d") as dag:
        kind(task_id="t", timeout=600, **arguments)
        task(upload, task_id="upload")()
    assert [(done.state, done.assumed) for done in simulate(dag, world=arrivals())] == [
        ("success", False)
    ] * 2
    assert simulate(dag, assume=True)["upload"].assumed


def test_an_upload_replaces_an_object_only_when_told_to():
    with DAG("d") as dag:
        task(lambda: S3Hook().load_bytes(b"", "in/a.txt", "b"), task_id="plain")()
        task(lambda: S3Hook().load_bytes(b"", "in/a.txt", "b", replace=True), task_id="told")()
    assert [done.error for done in simulate(dag, world=arrivals())] == ["ValueError", None]


def test_why_names_the_object():
    with DAG("d") as dag:
        S3KeySensor(task_id="late", bucket_key="s3://b/in/*.csv", wildcard_match=True, timeout=60)
        S3KeySensor(task_id="never", bucket_key="s3://b/k", timeout=60)
    run = simulate(dag, world=arrivals())
    assert "s3://b/in/*.csv, which arrives at" in str(run.why("late"))
    assert "--arrive s3://b/k=30m, or world=World().file_arrives('s3://b/k', '30m')" in str(run.why("never"))
