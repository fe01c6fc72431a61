"""What the instances of a mapped task have in common."""

from deferlab import DAG, BaseOperator, simulate


class Appends(BaseOperator):
    def __init__(self, rows, name, **kwargs):
        super().__init__(**kwargs)
        self.rows = rows

    def execute(self, context):
        self.rows.append(1)
        return self.rows


def test_an_item_that_one_instance_changes_is_new_for_the_next():
    rows = [[]]
    with DAG("d") as dag:
        Appends.partial(task_id="add").expand(rows=rows, name=["a", "b"])
    run = simulate(dag)
    assert [run[f"add[{index}]"].return_value for index in (0, 1)] == [[1], [1]]
    assert rows == [[]]
