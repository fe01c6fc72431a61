import pytest

from deferlab import (
    DAG,
    AsyncClient,
    Client,
    DeferlabError,
    PythonOperator,
    PythonSensor,
    Variable,
    World,
    simulate,
)
from deferlab.standard.providers import (
    BigQueryInsertJobOperator,
    EmailOperator,
    SFTPSensor,
    SFTPToGCSOperator,
)


def run_one(kind, world, **arguments):
    with DAG("d") as dag:
        kind(task_id="t", **arguments)
    return simulate(dag, world=world)


@pytest.mark.parametrize("deferrable", [False, True])
def test_each_submission_follows_the_next_line_of_the_script(deferrable):
    world = World().job("t", takes="1h", outcome="failed").job("t", takes="30m")
    run = run_one(BigQueryInsertJobOperator, world, configuration={}, deferrable=deferrable, retries=1)
    assert [(job.status, round(job.ended_at - job.started_at)) for job in run.jobs] == [
        ("failed", 3600),
        ("success", 1800),
    ]
    assert (run["t"].state, run["t"].slot_seconds < 5) == ("success", deferrable)


@pytest.mark.parametrize("deferrable", [False, True])
def test_marking_a_task_cancels_its_job(deferrable):
    world = World().job().mark("t", "failed", at="10m")
    run = run_one(BigQueryInsertJobOperator, world, configuration={}, deferrable=deferrable)
    assert [job.status for job in run.jobs] == ["cancelled"]


def test_a_file_goes_from_sftp_to_gcs_and_a_mail_follows():
    with DAG("d") as dag:
        (
            SFTPSensor(task_id="wait", path="/in/{{ ds }}", deferrable=True)
            >> SFTPToGCSOperator(task_id="copy", source_path="/in/{{ ds }}", destination_bucket="lake")
            >> EmailOperator(task_id="mail", to="team", subject="{{ ds }}")
        )
    run = simulate(dag, world=World().file_arrives("/in/2026-01-01", "1h", on="sftp"))
    assert [call.value.detail for call in run.calls("gcs") + run.calls("smtp")] == [
        "lake/in/2026-01-01",
        {"to": "team", "subject": "2026-01-01"},
    ]
    assert all(task.assumed and task.ended_at // 60 == 60 for task in run)


def test_calls_take_the_latency_of_their_moment():
    async def call():
        Client("api").put("a")
        return await AsyncClient("api").exists("a")

    task = run_one(PythonOperator, World().slow("api", 100, until=50), python_callable=call)["t"]
    assert (task.return_value, round(task.slot_seconds)) == (True, 100)


def test_one_world_gives_the_same_run_every_time():
    world = World().set_variable("go", "yes", at="5m")
    with DAG("d") as dag:
        PythonSensor(task_id="t", python_callable=lambda: Variable.get("go", None))
    first, second = (simulate(dag, world=world) for _ in range(2))
    assert (first == second, len(first["t"].pokes)) == (True, 6)


@pytest.mark.parametrize(
    ("script", "cause"),
    [
        (lambda: World().clear("typo", at=1), "typo"),
        (lambda: World().mark("t", "skipped", at=1), "success, failed"),
        (lambda: World().job(outcome="running"), "success, failed, cancelled"),
        (lambda: World().file_arrives("a", at="soon"), "not a duration"),
        (lambda: World().down("api", at="2h", until="1h"), "until"),
    ],
)
def test_a_script_that_cannot_be_played_is_refused(script, cause):
    with pytest.raises(DeferlabError, match=cause):
        run_one(PythonOperator, script(), python_callable=int)
