"""What Airflow refuses to import is refused here too."""

from datetime import timedelta

import pytest

from deferlab import DAG, AirflowException, BaseOperator, EmptyOperator, StartTriggerArgs, TaskGroup, task
from deferlab.sdk.exceptions import DuplicateTaskIdFound


class NoKwargs(BaseOperator):
    def __init__(self, task_id):
        super().__init__(task_id=task_id)


class TemplatedTimeout(BaseOperator):
    template_fields = ("execution_timeout",)


class StartsWithFunction(BaseOperator):
    start_from_trigger = True
    start_trigger_args = StartTriggerArgs("some.Trigger", "resume", {"check": print})


@pytest.mark.parametrize(
    ("make", "error", "text"),
    [
        (lambda: EmptyOperator(task_id="a", depends_on_past="yes"), TypeError, "bool"),
        (lambda: EmptyOperator(task_id="a", do_xcom_push=1), TypeError, "bool"),
        (lambda: EmptyOperator(task_id="a", start_date="2025-01-01"), TypeError, "datetime"),
        (lambda: DAG("other", start_date="2025-01-01"), TypeError, "datetime"),
        (lambda: setattr(EmptyOperator(task_id="a"), "trigger_rule", "any"), ValueError, "trigger_rule"),
        (lambda: TaskGroup("a", retries=3), TypeError, "retries"),
        (lambda: TaskGroup("a.b"), ValueError, "group_id"),
        (lambda: (TaskGroup("a"), EmptyOperator(task_id="a")), DuplicateTaskIdFound, "'a'"),
        (lambda: (EmptyOperator(task_id="a"), TaskGroup("a")), DuplicateTaskIdFound, "'a'"),
        (lambda: NoKwargs(task_id="a"), TypeError, "kwargs"),
        (lambda: TemplatedTimeout(task_id="a"), AirflowException, "template_fields"),
        (lambda: StartsWithFunction(task_id="a"), ValueError, "check"),
        (lambda: task(lambda ds="2020-01-01": ds, task_id="a")(), ValueError, "ds"),
        (
            lambda: task.sensor(lambda: True, task_id="a", multiple_outputs=True)(),
            TypeError,
            "multiple_outputs",
        ),
    ],
)
def test_is_refused(make, error, text):
    with DAG("d"), pytest.raises(error, match=text):
        make()


def test_their_valid_neighbours_are_accepted():
    with DAG("d", default_args={"start_date": "2025-01-01"}) as dag:
        first = EmptyOperator(task_id="a")
        first.retry_delay = 8
        TaskGroup("a", add_suffix_on_collision=True, tooltip="text")
        task(lambda ds=None: ds, task_id="b")()
    assert (first.start_date.year, first.retry_delay) == (2025, timedelta(seconds=8))
    assert (dag.task_ids, list(dag.task_group_dict)) == (["a", "b"], ["a__1"])
