"""The public names exist and are documented, and the command line stays light."""

import subprocess
import sys
from datetime import datetime
from pathlib import Path

import pytest

import deferlab

CASE = Path(__file__).parent / "conformance" / "cases" / "defer_resume.py"


def modules_after(code):
    script = f"import atexit, sys; atexit.register(lambda: print(*sys.modules, file=sys.stderr)); {code}"
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    return {name.partition(".")[0] for name in done.stderr.split()}


def test_run_imports_no_jupyter_or_widget_code(tmp_path):
    arguments = ["deferlab", "run", str(CASE), "--html", str(tmp_path / "out.html")]
    loaded = modules_after(f"sys.argv = {arguments!r}; from deferlab.cli import main; main()")
    assert "greenlet" in loaded
    assert not loaded & {
        "IPython",
        "ipywidgets",
        "anywidget",
        "jupyterlab",
        "nbformat",
        "traitlets",
        "pytest",
    }


def test_importing_deferlab_never_shadows_airflow():
    assert "airflow" not in modules_after(f"from deferlab import simulate; simulate({str(CASE)!r})")


@pytest.mark.parametrize("name", deferlab.__all__)
def test_every_public_name_has_a_docstring_of_its_own(name):
    value = getattr(deferlab, name)
    assert isinstance(value, datetime) if name == "START" else len(value.__doc__) > 40


def test_the_module_paths_in_the_manual_of_the_first_release_still_import():
    from deferlab.course.exercises import Trial, exercise
    from deferlab.locales import _
    from deferlab.sdk.dag import DAG
    from deferlab.standard.world import World

    assert (DAG, World) == (deferlab.DAG, deferlab.World)
    assert all(map(callable, (Trial, exercise, _)))
