"""The ways to make one task wait for another."""

import pytest

from deferlab import DAG, EmptyOperator


def edges(wire):
    with DAG("d") as built:
        wire(*(EmptyOperator(task_id=name) for name in "abcd"))
    return sorted(parent + child.task_id for child in built.tasks for parent in child.upstream_task_ids)


@pytest.mark.parametrize(
    "wire",
    [
        lambda a, b, c, d: a >> b >> [c, d],
        lambda a, b, c, d: [c, d] << b << a,
        lambda a, b, c, d: (a.set_downstream(b), c.set_upstream(b), d.set_upstream([b])),
        lambda a, b, c, d: ([a] >> b).set_downstream((c, d)),
    ],
)
def test_every_spelling_gives_the_same_dependencies(wire):
    assert edges(wire) == ["ab", "bc", "bd"]
