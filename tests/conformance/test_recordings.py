"""The engine against what real Airflow did with the same DAG files."""

import tempfile
from pathlib import Path

import pytest

from .comparison import differences

CASES = sorted(Path(__file__).with_name("cases").glob("*.json"))


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.stem)
@pytest.mark.filterwarnings("ignore:coroutine .* was never awaited")  # some cases make that mistake
def test_agrees_with_real_airflow(case, tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))  # some cases keep a journal there
    found = differences(case)
    assert not found, "\n".join(found)
