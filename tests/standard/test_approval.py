"""A person answers. What happens when nobody does is recorded in tests/conformance."""

from datetime import timedelta

import pytest

from deferlab import DAG, START, EmptyOperator, PythonOperator, World, simulate
from deferlab.loading.substitutes.notifiers import BaseNotifier
from deferlab.messages import DeferlabError, Unsupported
from deferlab.sdk.definitions.params import Param
from deferlab.standard.approval import HITLBranchOperator, HITLEntryOperator, HITLOperator, request_input


def asking(**arguments):
    with DAG("d") as dag:
        HITLOperator(task_id="ask", subject="Which?", **{"options": ["a", "b"], **arguments})
    return dag


def test_the_result_is_the_answer_with_the_form_filled_in():
    form = {"why": Param(type="string"), "count": Param(1, type="integer")}
    dag = asking(multiple=True, params=form, defaults="a", response_timeout=timedelta(hours=2))
    task = simulate(dag, world=World().answer("ask", ["a", "b"], at="1h", params={"why": "late"}))["ask"]
    assert task.return_value == {
        "chosen_options": ["a", "b"],
        "params_input": {"why": "late", "count": 1},
        "responded_at": START + timedelta(hours=1),
        "responded_by_user": {"id": "admin", "name": "admin"},
    }
    assert (task.slot_seconds < 1, task.assumed) == (True, False)


@pytest.mark.parametrize(
    ("answer", "reason"),
    [
        ({"option": "c", "at": 60}, "not among the options"),
        ({"option": ["a", "b"], "at": 60}, "multiple=True"),
        ({"option": "a", "at": 60, "params": {"typo": 1}}, "no field 'typo'"),
        ({"option": "a", "at": 60, "params": {"count": "two"}}, "not of type 'integer'"),
        ({"option": "a", "at": 0}, "not awaiting_input"),
    ],
)
def test_an_answer_that_airflow_turns_down_leaves_the_task_waiting(answer, reason):
    task = simulate(
        asking(params={"count": Param(1, type="integer")}), world=World().answer("ask", **answer)
    )["ask"]
    (note,) = task.notes
    assert (task.state, note.kind) == ("awaiting_input", "warning")
    assert reason in str(note.message)


@pytest.mark.parametrize("answer", [{"option": []}, {"option": 1}, {"option": "a", "params": {"x": {1}}}])
def test_a_malformed_answer_is_refused_at_once(answer):
    with pytest.raises(DeferlabError, match="is not valid"):
        World().answer("ask", at=1, **answer)


@pytest.mark.parametrize("arguments", [{"options": []}, {"defaults": "c"}, {"defaults": ["a", "b"]}])
def test_bad_arguments_stop_the_load(arguments):
    with pytest.raises(ValueError, match=r"options|multiple"):
        asking(**arguments)


def test_a_branch_follows_the_options_chosen():
    with DAG("d") as dag:
        branch = HITLBranchOperator(
            task_id="ask", subject="?", options=["A", "b", "c"], options_mapping={"A": "a"}, multiple=True
        )
        branch >> [EmptyOperator(task_id=name) for name in "abc"]
    run = simulate(dag, world=World().answer("ask", ["A", "c"], at=60))
    assert [run[name].state for name in "abc"] == ["success", "skipped", "success"]


def test_request_input_replays_each_answer():
    def converse():
        print("from the start")
        return [request_input(subject=each, options=["x", "y"])["chosen_options"] for each in ("1", "2")]

    with DAG("d") as dag:
        PythonOperator(task_id="ask", python_callable=converse)
    task = simulate(dag, world=World().answer("ask", "y", at="1h").answer("ask", "x", at="2h"))["ask"]
    assert (task.return_value, task.launches) == ([["y"], ["x"]], 3)
    assert list(task.stdout) == ["from the start"] * 3


def test_a_notifier_of_your_own_is_rendered_and_called():
    class Printer(BaseNotifier):
        template_fields = ("text",)

        def __init__(self, text):
            self.text = text

        def notify(self, context):
            print(self.text, HITLOperator.generate_link_to_ui_from_context(context=context, base_url="/"))

    with DAG("d") as dag:
        HITLEntryOperator(task_id="ask", subject="For {{ ds }}", notifiers=Printer("{{ task.subject }}"))
    (line,) = simulate(dag)["ask"].stdout
    assert line.startswith("For 2026-01-01 /dags/d/runs/")
    assert line.endswith("/tasks/ask/required_actions?map_index=-1")


def test_why_names_the_response_timeout():
    run = simulate(asking(response_timeout=timedelta(hours=1)))
    assert "response_timeout=1h fires at" in str(run.why("ask", at="10m"))
    assert "response_timeout ran out at 1h" in str(run.why("ask"))


def test_airflow_2_has_no_such_wait():
    assert simulate(asking(), airflow="2.11")["ask"].error == Unsupported.__name__
