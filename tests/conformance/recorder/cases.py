"""Choose DAG files and read what their headers ask for."""

import ast
import fnmatch
import json
import re
from dataclasses import dataclass
from pathlib import Path

from errors import RecorderError


@dataclass(frozen=True)
class Case:
    path: Path
    source: str
    note: str
    setup: dict
    pairs: list  # of tasks whose finishing order is recorded
    followed: list  # DAGs with a schedule, whose runs are recorded too

    @property
    def name(self):
        return self.path.stem

    @property
    def series(self):
        return "2.11" if self.name.startswith("v2_") else "3.4"

    @property
    def pools(self):
        return self.setup.get("pools", {})

    @property
    def strained(self):
        return self.setup.get("strained", False)

    @property
    def faults(self):
        """Each is an action, a task, and the state of that task in which it happens."""
        return self.setup.get("faults", [])

    @property
    def runs_alone(self):
        """A case about slots must not compete with other runs, its own included."""
        if "\n# alone: false\n" in self.source:
            return False
        restarts = any(action.endswith("_triggerer") for action, *_ in self.faults)
        return bool(self.pools) or restarts or "max_active_" in self.source


def read(path):
    source = path.read_text(encoding="utf-8")

    def header(name, default):
        found = re.search(rf"^# {name}: (.*)$", source, re.M)
        return json.loads(found[1]) if found else default

    try:
        note = " ".join((ast.get_docstring(ast.parse(source)) or "").split())
        setup = header("setup", {"pools": {}})
        return Case(path, source, note, setup, header("compare", []), header("follow", []))
    except SyntaxError as error:
        raise RecorderError(f"{path.name} is not valid Python: {error}") from None
    except json.JSONDecodeError as error:
        raise RecorderError(f"{path.name}: a header line, such as '# setup:', is not JSON: {error}") from None


def select(folder, patterns):
    chosen = set()
    for pattern in patterns:
        found = [p for p in folder.glob("*.py") if fnmatch.fnmatch(p.stem, pattern.removesuffix(".py"))]
        if not found:
            raise RecorderError(f"no case in {folder} matches {pattern!r}")
        chosen.update(found)
    return [read(path) for path in sorted(chosen)]
