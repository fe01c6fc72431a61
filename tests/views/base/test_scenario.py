from datetime import timedelta

import pytest

from deferlab import DAG, DeferlabError, EmptyOperator, FileSensor, World, simulate, timeline
from deferlab.views.base.controls import MIXED
from deferlab.views.base.scenario import Scenario

WORLD = World().file_arrives("/x", "5m")


def sensors(**arguments):
    with DAG("d") as dag:
        FileSensor(task_id="a", filepath="/x", **{"poke_interval": 77} | arguments)
        FileSensor(task_id="b", filepath="/x", poke_interval=100)
    return dag


def starts(scenario):
    return {make_control.name: make_control.value for make_control in scenario.controls}


def test_controls_start_at_the_dags_own_values_and_change_nothing_there():
    names = ["poke_interval", "timeout", "mode", "max_wait", "execution_timeout", "pool_slots", "airflow"]
    scenario = Scenario(
        sensors(execution_timeout=timedelta(hours=1)), WORLD, names, {"pool": "default_pool=5"}
    )
    assert list(starts(scenario).values()) == [MIXED, 604_800, "poke", None, 3600, 5, "3.4"]
    run = scenario.run(starts(scenario))
    assert (len(run["a"].pokes), len(run["b"].pokes)) == (5, 4)


@pytest.mark.parametrize(
    ("name", "of_a", "of_b"),
    [("mode", "reschedule", "poke"), ("poke_interval", 30, 100), ("deferrable", True, False)],
)
def test_tasks_that_differ_give_their_control_a_position_of_its_own(name, of_a, of_b):
    view = timeline(sensors(**{name: of_a}), world=WORLD, controls={name: [of_a, of_b]})
    control = view.controls[name]
    assert control.options[control.index] == ("mixed", MIXED)
    for value, expected in [(of_a, [of_a, of_a]), (of_b, [of_b, of_b]), (MIXED, [of_a, of_b])]:
        control.value = value
        assert [getattr(task, name) for task in view.picture.run.dags[0].tasks] == expected


@pytest.mark.parametrize(
    ("values", "holds"),
    [
        ({"poke_interval": 10}, lambda run: len(run["b"].pokes) == 31),
        ({"timeout": 60}, lambda run: run["a"].error == "AirflowSensorTimeout"),
        ({"timeout": 60, "soft_fail": True}, lambda run: run["a"].state == "skipped"),
        ({"mode": "reschedule"}, lambda run: "up_for_reschedule" in run["a"].states),
        ({"deferrable": True}, lambda run: "deferred" in run["a"].states),
        ({"execution_timeout": 30, "retries": 1}, lambda run: run["a"].try_number == 2),
        ({"exponential_backoff": True, "max_wait": 20}, lambda run: len(run["a"].pokes) == 16),
        ({"max_active_tasks": 1}, lambda run: run["b"].pokes[0] > 300),
        ({"parallelism": 1}, lambda run: run["b"].pokes[0] > 300),
        ({"pool_slots": 1}, lambda run: run["b"].pokes[0] > 300),
        ({"deferrable": True, "triggerers": 0}, lambda run: run["a"].state == "failed"),
        ({"airflow": "2.11"}, lambda run: run.airflow == "2.11"),
    ],
)
def test_each_well_known_control_takes_effect(values, holds):
    dag = sensors()
    scenario = Scenario(simulate(dag, world=WORLD), None, list(values), {})
    assert holds(scenario.run(values))
    assert not holds(scenario.run())
    assert dag.task_dict["a"].poke_interval == 77


def test_a_task_that_starts_from_its_trigger_follows_the_controls():
    scenario = Scenario(
        sensors(deferrable=True, start_from_trigger=True), WORLD, ["timeout", "deferrable"], {}
    )
    assert scenario.run({"timeout": 60})["a"].state == "failed"
    assert "deferred" not in scenario.run({"deferrable": False})["a"].states


def test_a_function_gets_its_own_parameters_and_may_give_the_world():
    def build(arrival=120, wait=timedelta(seconds=30)):
        return sensors(poke_interval=wait), World().file_arrives("/x", arrival)

    scenario = Scenario(build, None, {"arrival": (0, 600, 50), "wait": (10, 60), "mode": None}, {})
    assert starts(scenario) == {"arrival": 120, "wait": 30, "mode": "poke"}
    assert len(scenario.run({"arrival": 50, "wait": 10})["a"].pokes) == 6


def test_a_run_is_shown_as_it_is_unless_options_change_it():
    run = simulate(sensors(), world=WORLD, pools={"default_pool": 1})
    assert Scenario(run, None, ["mode"], {}).run() is run
    changed = Scenario(run, None, None, {"airflow": "2.11", "pools": {"other": 3}}).run()
    assert (changed.airflow, changed.settings.pools["default_pool"].slots) == ("2.11", 1)
    wider = Scenario(run, None, None, {"pools": {"default_pool": 128}}).run()
    assert wider.settings.pools["default_pool"].slots == 128


@pytest.mark.parametrize(
    ("controls", "message"),
    [
        (["poke_intervall"], "no control"),
        (["mode"], "No task here has mode"),
        ({"retries": (5, 1)}, "needs"),
        ({"retries": (0, 10**9, 1)}, "at most"),
        ({"retries": []}, "needs"),
    ],
)
def test_a_bad_control_is_refused(controls, message):
    with DAG("d") as dag:
        EmptyOperator(task_id="only")
    with pytest.raises(DeferlabError, match=message):
        Scenario(dag, None, controls, {})
