"""Which runs asset events start, and what their tasks see."""

import random
from datetime import UTC, datetime, timedelta

import pytest

from deferlab import DAG, Asset, BashOperator, EmptyOperator, Limits, PythonOperator, World, simulate
from deferlab.engine.schedules.on_assets import AssetOrTimeSchedule, AssetTriggeredTimetable
from deferlab.messages import DeferlabError
from deferlab.sdk.definitions.assets import AssetAlias, Dataset, Metadata
from deferlab.standard.timetables import CronTriggerTimetable

A, B, C = map(Asset, "abc")
RELEASES = pytest.mark.parametrize("airflow", ["3.4", "2.11"])


def consumer(schedule, seconds=1, name="consumer", **options):
    with DAG(name, schedule=schedule, **options) as dag:
        BashOperator(task_id="read", bash_command=f"sleep {seconds}")
    return dag


def sending(*events):
    world = World()
    for name, at in events:
        world.asset_event(name, at)
    return world


def taken(run, dag_id="consumer"):
    return [[(e.asset, e.at) for e in one.asset_events] for one in run.runs if one.dag_id == dag_id]


@pytest.mark.parametrize(
    ("schedule", "airflow", "expected"),
    [
        ([A], "3.4", [[10], [20], [30], [500]]),
        (AssetTriggeredTimetable(A, batch_asset_events=True), "3.4", [[10], [20, 30], [500]]),
        ([A], "2.11", [[10], [20], [30, 500]]),  # it picks events by the date of the first that was queued
    ],
)
def test_events_queue_under_max_active_runs(schedule, airflow, expected):
    world = sending(*(("a", at) for at in (10, 20, 30, 500)))
    run = simulate(consumer(schedule, 100, max_active_runs=1), world=world, airflow=airflow)
    assert [[at for _, at in one] for one in taken(run)] == expected


def test_dates_of_the_run():
    with DAG("producer", schedule="@daily", start_date=datetime(2025, 1, 1), catchup=False) as producer:
        BashOperator(task_id="write", bash_command="sleep 60", outlets=A)
    with DAG("consumer", schedule=A) as dag:
        keys = ("ds", "data_interval_start", "data_interval_end")
        PythonOperator(task_id="t", python_callable=lambda **context: [str(context.get(k)) for k in keys])
    new = simulate(producer, dag).runs[1]
    assert (new.run_type, new.logical_date, new["t"].return_value) == ("asset_triggered", None, ["None"] * 3)
    old = simulate(producer, dag, airflow="2.11").runs[1]
    assert old.run_type == "dataset_triggered"
    assert old.logical_date == datetime(2026, 1, 1, tzinfo=UTC) + timedelta(seconds=old.asset_events[0].at)
    assert old["t"].return_value == ["2026-01-01", "2025-12-31 00:00:00+00:00", "2026-01-01 00:00:00+00:00"]


@RELEASES
def test_asset_or_time_gives_both_kinds_even_at_the_same_moment(airflow):
    hourly = AssetOrTimeSchedule(timetable=CronTriggerTimetable("0 * * * *", timezone="UTC"), assets=[A])
    dag = consumer(hourly, start_date=datetime(2026, 1, 1), catchup=False)
    run = simulate(dag, world=sending(("a", "1h")), until="90m", airflow=airflow)
    assert sorted((one.started_at // 60, bool(one.asset_events)) for one in run.runs) == [
        (0, False),
        (60, False),
        (60, True),
    ]


@pytest.mark.parametrize(("airflow", "second"), [("3.4", "success"), ("2.11", "none")])
def test_a_run_with_no_logical_date_has_no_past(airflow, second):
    def fails_at_first(dag_run):
        assert dag_run.run_after.minute

    with DAG("consumer", schedule=A) as dag:
        PythonOperator(task_id="t", python_callable=fails_at_first, depends_on_past=True)
    run = simulate(dag, world=sending(("a", 0), ("a", 100)), airflow=airflow)
    assert [task.state for task in run] == ["failed", second]


def test_marking_sends_no_event_and_clearing_sends_another():
    with DAG("producer") as producer:
        BashOperator(task_id="write", bash_command="sleep 60", outlets=[A])
    assert taken(simulate(producer, consumer(A), world=World().mark("write", "success", at=30))) == []
    assert len(taken(simulate(producer, consumer(A), world=World().clear("write", at=100)))) == 2


def test_each_mapped_instance_sends_its_own_and_has_its_own_store():
    def work(n, task_state_store, outlet_events):
        outlet_events[A].extra = {"n": n, "saw": task_state_store.get("n")}
        task_state_store.set("n", n)

    with DAG("producer") as producer:
        PythonOperator.partial(task_id="t", python_callable=work, outlets=[A]).expand(op_args=[[1], [2]])
    events = [one.asset_events[0] for one in simulate(producer, consumer(A)).runs[1:]]
    assert [(event.task, event.extra) for event in events] == [
        ("producer.t[0]", {"n": 1, "saw": None}),
        ("producer.t[1]", {"n": 2, "saw": None}),
    ]


@pytest.mark.parametrize(("airflow", "count"), [("3.4", 1), ("2.11", 2)])
def test_an_alias_follows_direct_events_only_in_airflow_2(airflow, count):
    alias = AssetAlias("all")

    def work():
        yield Metadata(A, {"k": 1}, alias=alias)

    with DAG("producer") as producer:
        PythonOperator(task_id="t", python_callable=work, outlets=[alias], inlets=[A])
    run = simulate(producer, consumer(alias), world=sending(("a", 100)), airflow=airflow)
    assert len(taken(run)) == count


def test_a_reader_gets_its_own_copy_of_an_extra():
    def read(triggering_asset_events):
        return triggering_asset_events[A][0].extra["rows"].pop()

    with DAG("consumer", schedule=A) as dag:
        PythonOperator(task_id="one", python_callable=read) >> PythonOperator(
            task_id="two", python_callable=read
        )
    world = World().asset_event(A, 5, {"rows": [1, 2]})
    assert [task.return_value for _ in range(2) for task in simulate(dag, world=world)] == [2] * 4


def test_uris_are_compared_in_their_normal_form():
    dag = consumer(Dataset("S3://me:pw@bucket/key/?b=1&a=2#part"))
    assert len(simulate(dag, world=sending(("s3://bucket/key?a=2&b=1", 5)), airflow="2.11").runs) == 1


@pytest.mark.parametrize("part", [Asset.ref(name="x"), Asset.ref(uri="x"), AssetAlias("x")])
def test_a_world_can_send_what_a_dag_only_refers_to(part):
    assert taken(simulate(consumer([part]), world=sending(("x", 5)))) == [[("x", 5)]]


def test_a_note_names_only_what_is_missing():
    run = simulate(consumer(A & B), world=sending(("a", 5)))
    (note,) = run.notes
    assert str(note.message).startswith("consumer waits for b, which nothing given here produces.")
    with pytest.raises(KeyError, match="--asset-event b=1h"):
        run.why("read")


def test_of_two_assets_with_one_name_the_second_fails_its_task():
    with DAG("d") as dag:
        EmptyOperator(task_id="first", outlets=[Asset("x", "s3://one")])
        EmptyOperator(task_id="second", outlets=[Asset("x", "s3://two")])
    run = simulate(dag)
    assert (run["first"].state, run["second"].state, run["second"].assumed) == ("success", "failed", True)


def test_secrets_in_an_extra_are_hidden():
    world = World().asset_event("a", 5, {"note": "hunter2-secret"})
    run = simulate(consumer(A), world=world, variables={"password": "hunter2-secret"})
    assert "hunter2" not in f"{run.to_dict()} {run.events}"


@pytest.mark.parametrize(
    ("act", "message"),
    [
        (lambda: simulate(consumer(A), world=sending(("z", 5))), "an asset 'z' that no DAG has"),
        (lambda: World().asset_event(" ", 5), "not blank"),
        (lambda: World().asset_event("a", 5, {"k": object()}), "extra="),
        (lambda: simulate(consumer([A, "b"])), "only assets"),
    ],
)
def test_bad_input(act, message):
    with pytest.raises(DeferlabError, match=message):
        act()


def test_dags_that_start_each_other_are_stopped():
    with DAG("loop", schedule=A) as dag:
        EmptyOperator(task_id="again", outlets=[A])
    assert (
        simulate(dag, world=sending(("a", 0)), limits=Limits(task_instances=50)).stop_note.code
        == "task_instances"
    )


def random_condition(rng, depth=2):
    if not depth or rng.random() < 0.3:
        return rng.choice([A, B, C])
    left, right = (random_condition(rng, depth - 1) for _ in range(2))
    return left & right if rng.random() < 0.5 else left | right


@RELEASES
@pytest.mark.parametrize("seed", range(25))
def test_invariants(seed, airflow):
    rng = random.Random(seed)
    with DAG("producer") as producer:
        for n in range(8):
            command = f"sleep {rng.randrange(300)}; exit {rng.choice([0, 0, 0, 1, 99])}"
            BashOperator(
                task_id=f"t{n}", bash_command=command, outlets=rng.sample([A, B, C], rng.randint(1, 2))
            )
    dags = [
        consumer(random_condition(rng), rng.randrange(100), f"c{n}", max_active_runs=rng.randint(1, 2))
        for n in range(3)
    ]
    run = simulate(producer, dags, airflow=airflow, parallelism=rng.randint(2, 8))
    sent = [event.value for event in run.events if event.kind == "asset"]

    # Each success, and nothing else, gives one event for each outlet, at that moment.
    assert sorted((event.task, event.asset, event.at) for event in sent) == sorted(
        (f"producer.{task.task_id}", asset.name, task.ended_at)
        for task in run.runs[0].tasks.values()
        if task.state == "success"
        for asset in producer.get_task(task.task_id).outlets
    )
    for dag in dags:
        runs = [one for one in run.runs if one.dag_id == dag.dag_id]
        wanted = [event for event in sent if Asset(event.asset) in dag.schedule.parts()]
        consumed = [event for one in runs for event in one.asset_events]
        assert consumed == wanted[: len(consumed)]  # in order, none twice and none passed over
        assert len({one.run_id for one in runs}) == len(runs)
        for one in runs:
            assert one.state == "success"
            assert one.started_at >= one.asset_events[-1].at
            assert dag.schedule.is_met({Asset(event.asset) for event in one.asset_events}.__contains__)
            assert sum(o.started_at <= one.started_at < o.ended_at for o in runs) <= dag.max_active_runs
        if airflow == "3.4":  # what is left over is not enough for a run
            assert not dag.schedule.is_met(
                {Asset(event.asset) for event in wanted[len(consumed) :]}.__contains__
            )
