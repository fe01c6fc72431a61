"""Which arguments a DAG accepts."""

import pytest

from deferlab import DAG


def test_a_dag_keeps_a_cosmetic_argument_and_refuses_an_unknown_one():
    assert DAG("d", dag_display_name="Nightly").dag_display_name == "Nightly"
    with pytest.raises(TypeError, match="DAG has no argument 'max_active_run'"):
        DAG("d", max_active_run=1)
