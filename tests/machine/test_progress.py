"""The line that long work shows."""

import io
import sys

import pytest

from deferlab import check, compare, simulate
from deferlab.machine import progress

DAG_FILE = """
from airflow.providers.standard.sensors.filesystem import FileSensor
from airflow.sdk import DAG
with DAG("d"):
    FileSensor(task_id="wait", filepath="/x", timeout=600)
"""


@pytest.mark.parametrize("work", [simulate, compare, check])
@pytest.mark.parametrize("is_terminal", [True, False])
def test_progress_is_shown_only_on_a_terminal_and_is_erased(work, is_terminal, tmp_path, monkeypatch):
    stream = io.StringIO()
    stream.isatty = lambda: is_terminal
    monkeypatch.setattr(sys, "stderr", stream)
    monkeypatch.setattr(progress, "_QUIET_SECONDS", -1)
    (tmp_path / "d.py").write_text(DAG_FILE)
    work(tmp_path)
    if is_terminal:
        assert "Reading files: 0 of 1" in stream.getvalue()
        assert stream.getvalue().endswith(" \r")
    else:
        assert stream.getvalue() == ""
