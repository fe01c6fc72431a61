"""What `simulate` makes of its arguments."""

from datetime import UTC, datetime

import pytest

from deferlab import DAG, BaseOperator, DeferlabError, dag, simulate


def test_a_dag_function_must_be_called():
    with pytest.raises(DeferlabError, match="Call the @dag function"):
        simulate(dag(lambda: None))


def test_the_start_moves_to_a_later_start_date():
    class Now(BaseOperator):
        def execute(self, context):
            return [context["ds"], datetime.now().year]

    with DAG("d", start_date=datetime(2031, 5, 1, tzinfo=UTC)) as built:
        Now(task_id="t")
    assert simulate(built)["t"].return_value == ["2031-05-01", 2031]
