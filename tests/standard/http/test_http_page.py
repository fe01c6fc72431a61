"""The examples of docs/http.md run as they are printed."""

import re
import subprocess
import sys
from pathlib import Path

PAGE = (Path(__file__).parents[3] / "docs" / "http.md").read_text(encoding="utf-8")
DAG = """
from airflow.sdk import DAG
from exports import ExportSensor

with DAG("d"):
    ExportSensor(task_id="wait")
"""


def test_the_command_and_the_tests_pass(tmp_path):
    files = dict(re.findall(r"```python\n# (\S+\.py)\n(.*?)```", PAGE, re.DOTALL)) | {"dags/d.py": DAG}
    for name, source in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(source)

    def output_of(command):
        done = subprocess.run([sys.executable, "-m", *command.split()], cwd=tmp_path, capture_output=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout.decode()

    printed = output_of(re.search(r"```console\n(deferlab .*)", PAGE)[1])
    assert "ended at 2h" in printed
    assert "assumed" not in printed
    assert "4 passed" in output_of("pytest -q tests")
