from datetime import date

import pytest

from deferlab import DAG, DeferlabError, PythonOperator, check, dag, simulate, task
from deferlab.sdk.definitions.params import Param


def echoing(params, task_params=None):
    with DAG("d", params=params) as built:
        PythonOperator(task_id="t", python_callable=lambda params: params, params=task_params)
    return built


def test_conf_sets_params():
    built = echoing({"region": Param(type="string"), "rows": Param(1, type="integer"), "mode": "full"})
    run = simulate(built, conf='{"region": "eu", "rows": 5}')
    assert run["t"].return_value == {"region": "eu", "rows": 5, "mode": "full"}


@pytest.mark.parametrize(
    ("given", "conf", "cause"),
    [
        (Param(type="string"), {}, "has no default"),
        (Param(0, type="integer", minimum=1), {}, "less than the minimum"),
        (Param("a", enum=["a", "b"]), {"p": "c"}, "not one of"),
        (Param("a", type="text"), {}, "not valid"),
        (date(2026, 1, 1), {}, "not JSON serializable"),
    ],
)
def test_airflow_would_not_create_the_run(given, conf, cause):
    with pytest.raises(DeferlabError, match=rf"test_params.py:\d+: the param 'p'.*{cause}"):
        simulate(echoing({"p": given}), conf=conf)


def test_check_goes_on_without_a_required_param():
    assert list(check(echoing({"p": Param(type="string")}))) == []


def test_airflow_2_takes_a_param_that_is_no_json():
    assert simulate(echoing({"p": date(2026, 1, 1)}), airflow="2.11").state == "success"


def test_a_tasks_own_value_meets_the_dags_schema():
    schema = {"p": Param(1, type="integer")}
    assert simulate(echoing(schema, {"p": 2}))["t"].return_value == {"p": 2}
    assert simulate(echoing(schema, {"p": "two"}))["t"].error == "ParamValidationError"


def test_the_argument_of_a_dag_function_is_a_param():
    @dag
    def pipeline(rows=Param(1, type="integer")):  # noqa: B008
        task(lambda rows: rows, task_id="t")(rows)

    assert simulate(pipeline(), conf={"rows": 3})["t"].return_value == 3
    with pytest.raises(DeferlabError, match="integer"):
        simulate(pipeline(), conf={"rows": "3"})


@pytest.mark.parametrize("conf", ["region=eu", "[1]", {"day": date(2026, 1, 1)}])
def test_conf_is_a_json_object(conf):
    with pytest.raises(DeferlabError, match="JSON object"):
        simulate(echoing({}), conf=conf)
