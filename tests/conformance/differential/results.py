"""A folder of generated DAG files and their recordings. Airflow runs each file once."""

import itertools
import subprocess
import sys
import tempfile
from pathlib import Path
from unittest import mock

from ..comparison import differences
from .source import source

RECORDER = Path(__file__).parents[1] / "recorder"
BATCH = 50  # files for one deployment
# Most of a run is spent waiting, and nothing in it depends on how long it takes.
RECORDER_OPTIONS = ["--once", "--at-once", "16", "--patience", "600"]


def write(folder, name, plan):
    """Write a plan's file, unless a recording of that name is there: that must keep the file that ran."""
    path = folder / f"{name}.py"
    if not path.with_suffix(".json").exists():
        path.write_text(source(plan, name), encoding="utf-8")
    return path


def record(files, recorder_options):
    """Run on Airflow those files, all of one folder, that have no recording yet."""
    todo = (path for path in files if not path.with_suffix(".json").exists())
    while batch := list(itertools.islice(todo, BATCH)):
        cases = [*(path.stem for path in batch), "--cases", batch[0].parent]
        status = subprocess.call([sys.executable, RECORDER, *cases, *RECORDER_OPTIONS, *recorder_options])
        if status not in (0, 1):  # it was stopped, or refused its arguments
            sys.exit(status)


def compare(path):
    """The differences for one file, or None if Airflow left no recording of it."""
    recording = path.with_suffix(".json")
    if not recording.exists():
        return None
    with tempfile.TemporaryDirectory() as scratch, mock.patch.object(tempfile, "tempdir", scratch):
        try:
            return differences(recording)
        except Exception as error:  # a refusal or a crash is a difference like any other
            return [f"deferlab raised {type(error).__name__}: {error}"]
