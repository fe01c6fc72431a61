"""The manual's examples run, and each ``print`` gives what the comment beside it says."""

import inspect
import re
from textwrap import dedent

import pytest

import deferlab
from deferlab import World, standard, world

MANUAL = {
    name: found
    for name in deferlab.__all__
    if (found := getattr(deferlab, name))
    and getattr(found, "__module__", "").startswith((standard.__name__, world.__name__))
}
MANUAL["airflow_imports"] = deferlab.airflow_imports
MANUAL |= {
    f"World.{name}": method for name, method in vars(World).items() if name[0] != "_" and name != "install"
}


@pytest.mark.parametrize("name", MANUAL)
def test_the_example_prints_what_it_says(name, tmp_path, capsys):
    _, found, code = inspect.cleandoc(MANUAL[name].__doc__).partition("Example::")
    assert found
    file = tmp_path / "example.py"
    file.write_text(dedent(code))
    exec(compile(file.read_text(), file, "exec"), {"__name__": "__main__"})
    assert capsys.readouterr().out.splitlines() == re.findall(r"print\(.*\)  # (.*)", code)
