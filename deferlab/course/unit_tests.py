"""Run a learner's test functions where there is no pytest, terminal or second event loop."""

import inspect
import os
from collections.abc import Mapping
from datetime import timedelta
from pathlib import Path
from runpy import run_path
from types import ModuleType

from deferlab.course.exercises import LIMITS
from deferlab.loading.imports import airflow_imports
from deferlab.locales import _
from deferlab.sdk.dag import DAG
from deferlab.simulation import prepare, simulate_quietly
from deferlab.standard.python import PythonOperator


def failures_in(file: Path, modules: Mapping[str, ModuleType] | None = None) -> dict[str, str | None]:
    """Each ``test_`` function's name, with why it failed or None. `modules` replace those beside the file.

    Each is the task of a simulation of its own, so it may call ``asyncio.run``, and its sleeps take no time.
    """
    with airflow_imports([str(file.absolute().parent)], dict(modules or {})):
        found = run_path(str(file))
        return {
            name: _failure_of(test)
            for name, test in found.items()
            if name.startswith("test") and callable(test)
        }


def _failure_of(test: object) -> str | None:
    assert callable(test)
    if inspect.signature(test).parameters or inspect.iscoroutinefunction(test):
        return _("Here a test must be a plain `def` with no arguments.")
    with DAG("test") as dag:
        PythonOperator(task_id="test", python_callable=test, execution_timeout=timedelta(hours=1))
    task = simulate_quietly(*prepare([dag], {"limits": LIMITS}))["test"]
    if task.state == "success":
        return None
    if not task.failure:
        return _("It never ended.")
    lines = [place.source for place in task.failure.traceback if Path(place.file).name.startswith("test")]
    error = f"{task.failure.name}: {task.failure.message[:200]}".removesuffix(": ")
    return f"{error} (`{lines[0]}`)" if lines else error


def run_tests(file: str | os.PathLike[str]) -> None:
    """Run the file's ``test_`` functions on the modules as they are saved now, and print how each fared."""
    for name, failure in failures_in(Path(file)).items():
        print(f"✗ {name}: {failure}" if failure else f"✓ {name}")
