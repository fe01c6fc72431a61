"""What holds for every public widget."""

import ast
import inspect
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

import deferlab
from deferlab import views

WIDGETS = sorted(file.parent.name for file in Path(views.__file__).parent.glob("*/widget.py"))


def test_every_widget_is_public():
    assert len(WIDGETS) >= 8
    assert set(WIDGETS) <= set(deferlab.__all__)


@pytest.mark.parametrize("name", WIDGETS)
def test_importing_a_widget_loads_no_other_widget_and_no_report(name):
    code = f"import sys; from deferlab import {name}; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    folders = {module.split(".")[2] for module in loaded.split() if module.startswith(f"{views.__name__}.")}
    assert folders == {name, "base", "svg"}


@pytest.mark.parametrize("name", WIDGETS)
def test_the_docstring_covers_every_argument_and_its_example_draws(name):
    widget = getattr(deferlab, name)
    manual, example = inspect.getdoc(widget).split("Example::")
    assert [one for one in inspect.signature(widget).parameters if f":param {one}:" not in manual] == []
    *setup, call = ast.parse(textwrap.dedent(example)).body
    namespace = {}
    exec("\n".join(map(ast.unparse, setup)), namespace)
    assert 'role="alert"' not in eval(ast.unparse(call), namespace).picture.html
