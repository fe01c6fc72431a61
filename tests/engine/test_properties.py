"""What must hold for any DAG, mode and fault."""

import time
from collections import Counter
from datetime import timedelta

from hypothesis import given, settings
from hypothesis import strategies as st

from deferlab import (
    DAG,
    AirflowSkipException,
    DateTimeSensorAsync,
    EmptyOperator,
    PythonOperator,
    ShortCircuitOperator,
    TimeDeltaSensor,
    TriggerRule,
    World,
    simulate,
    task_group,
)
from deferlab.engine.transitions import LEGAL
from deferlab.sdk.states import FINISHED


def work(seconds, error):
    time.sleep(seconds)
    if error:
        raise error()


seconds = st.integers(0, 120)
deltas = seconds.map(lambda n: timedelta(seconds=n))
operators = st.one_of(
    st.tuples(st.just(EmptyOperator), st.just({})),
    st.tuples(st.just(ShortCircuitOperator), st.fixed_dictionaries({"python_callable": st.just(bool)})),
    st.tuples(
        st.just(PythonOperator),
        st.fixed_dictionaries(
            {
                "python_callable": st.just(work),
                "op_args": st.tuples(seconds, st.sampled_from([None, ValueError, AirflowSkipException])),
            }
        ),
    ),
    st.tuples(
        st.just(TimeDeltaSensor),
        st.fixed_dictionaries(
            {
                "delta": deltas,
                "mode": st.sampled_from(["poke", "reschedule"]),
                "poke_interval": st.integers(5, 60),
                "timeout": seconds,
                **dict.fromkeys(
                    ["deferrable", "end_from_trigger", "soft_fail", "exponential_backoff"], st.booleans()
                ),
            }
        ),
    ),
    st.tuples(
        st.just(DateTimeSensorAsync),
        st.fixed_dictionaries(
            # A task that starts from its trigger skips the slot check, so it stays out of the strict pool.
            {"target_time": st.just("2026-01-01T00:01:00"), "start_from_trigger": st.just(True)}
            | {"pool": st.just("default_pool")}
        ),
    ),
)
common = st.fixed_dictionaries(
    {
        "retries": st.integers(0, 2),
        "retry_delay": deltas,
        "execution_timeout": st.none() | deltas,
        "trigger_rule": st.sampled_from([rule for rule in TriggerRule if rule != "all_done_min_one_success"]),
        "pool": st.sampled_from(["default_pool", "small", "strict"]),
        "pool_slots": st.integers(1, 2),
        "priority_weight": st.integers(1, 3),
    }
)
faults = st.lists(
    st.tuples(
        st.sampled_from(
            ["clear", "success", "failed", "remove", "restore", "lose_worker", "restart", "kill", "pause"]
        ),
        st.integers(0, 6),
        st.sampled_from([0.05, 0.15, 0.2, 1.2, 2]) | seconds,
    ),
    max_size=5,
)


@st.composite
def plain_or_mapped(draw, kind, arguments):
    """One task; or instances of it over literals or a result; or a mapped group that holds two of it."""
    form = draw(st.sampled_from(["plain", "plain", "plain", "mapped", "group"]))
    if form == "plain" or arguments["trigger_rule"] == "always" or "start_from_trigger" in arguments:
        return kind(**arguments)
    name = arguments["task_id"]
    items = [{}] * draw(st.integers(0, 3))
    if draw(st.booleans()):
        items = PythonOperator(task_id=f"{name}_items", python_callable=list, op_args=[items]).output
    if form == "mapped":
        return kind.partial(**arguments).expand_kwargs(items)

    @task_group(group_id=f"{name}_group", prefix_group_id=False)
    def group():
        return kind(**arguments | {"task_id": f"{name}_first"}) >> kind(**arguments)

    return group.expand_kwargs(items)


@st.composite
def scenarios(draw):
    limits = {"max_active_tasks": draw(st.integers(1, 5)), "dagrun_timeout": draw(st.none() | deltas)}
    with DAG("random", **limits) as dag:
        tasks = []
        for n, (kind, arguments) in enumerate(draw(st.lists(operators, min_size=1, max_size=7))):
            task = draw(plain_or_mapped(kind, {"task_id": f"t{n}", **draw(common), **arguments}))
            if tasks:
                draw(st.lists(st.sampled_from(tasks), max_size=2)) >> task
            tasks.append(task)
    world = World()
    for fault, target, at in draw(faults):
        task_id = f"t{target % len(tasks)}"
        if fault in ("success", "failed"):
            world.mark(task_id, fault, at)
        elif fault == "restart":
            world.restart_triggerer(at)
        elif fault == "kill":
            world.kill_triggerer(at).start_triggerer(at + 10)
        elif fault == "pause":
            world.stop_workers(at, until=at + 200 * target + 1)
        else:
            getattr(world, fault)(task_id, at)
    options = {
        "airflow": draw(st.sampled_from(["3.4", "2.11"])),
        "parallelism": draw(st.integers(1, 4)),
        "triggerers": draw(st.integers(1, 2)),
        "triggerer_capacity": draw(st.integers(1, 3)),
        "pools": {"small": 2, "strict": "2+deferred"},
    }
    return dag, world, options


@settings(max_examples=250, derandomize=True, deadline=None, database=None)
@given(scenarios())
def test_any_run_is_legal_bounded_finished_and_repeatable(scenario):
    dag, world, options = scenario
    run = simulate(dag, world=world, **options)

    states, used = {}, Counter()
    for _, index, kind, actor, state in run.events:
        if kind == "state":
            before = states.get(index)
            assert before is None or (before, state, actor) in LEGAL
            states[index] = state
            for limit, weight in run.tasks[index].claims:
                used[limit] += weight * ((state in limit.counts) - (before in limit.counts))
                assert used[limit] <= limit.size
    assert set(used.values()) == {0}
    assert {task.state for task in run} <= FINISHED
    assert run.state in ("success", "failed")

    assert [task.index for task in run] == list(range(len(run.tasks)))
    for task in dag.tasks:
        indexes = [each.map_index for each in run.runs[0].instances_of(task.task_id)]
        assert indexes in ([-1], list(range(len(indexes)))) and indexes

    again = simulate(dag, world=world, **options)
    assert (again.events, again.to_dict()) == (run.events, run.to_dict())
    assert again == run
