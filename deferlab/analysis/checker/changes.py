"""Which files to check when some have changed. Their text is read, and none of it is run."""

import ast
import os
import re
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path

from deferlab.analysis.source import tree_of
from deferlab.loading.folders import dag_files, import_roots
from deferlab.messages import DeferlabError, Message

_BUILDS_A_DAG = re.compile(r"\bDAG\(|^\s*@(\w+\.)*(dag|asset)\b", re.MULTILINE)
_DEFINES_A_WAIT = re.compile(r"^class \w+\([^)]*(Trigger|Sensor)|\.defer\(|TaskDeferred\(", re.MULTILINE)
_WATCHED_DAG = re.compile(r"""\b(?:external|trigger)_dag_id\s*=\s*["']([\w.-]+)""")


def affected_by(changed: Sequence[Path], dag_paths: Sequence[Path], project: Path) -> list[Path]:
    """The DAG files that are or import a changed file, and the changed sensors and triggers that none does.

    A DAG file that watches one of those DAGs, or is watched by one, is added. Tests are never given.

    :param dag_paths: where the DAGs are. If empty, they are sought in the whole `project` folder.
    :raises DeferlabError: if a file does not exist.
    """
    for path in (*changed, *dag_paths):
        if not path.exists():
            raise DeferlabError(Message("{path} does not exist.", path=path))
    edited = {
        Path(os.path.abspath(file))
        for path in changed
        for file in (path.rglob("*.py") if path.is_dir() else [path])
        if file.suffix == ".py"
    }
    texts = {file: _text(file) for file in _dag_files(dag_paths, project)}
    imports = cache(_imports)
    used: set[Path] = set()
    chosen = []
    for file in texts:
        roots = tuple(import_roots(file))
        reached = [file]
        for module in reached:
            reached += [other for other in imports(module, roots) if other not in reached]
        if not edited.isdisjoint(reached):
            chosen.append(file)
            used.update(reached)
    alone = [
        file for file in edited - used if not _is_test(file, project) and _DEFINES_A_WAIT.search(_text(file))
    ]
    return sorted({*chosen, *_neighbours(chosen, texts), *alone})


def _text(file: Path) -> str:
    return file.read_text(encoding="utf-8-sig", errors="replace")


def _is_test(file: Path, project: Path) -> bool:
    """A file named like a test may still be a DAG, if it lies in a ``dags`` folder and uses no test tool."""
    folders = set(Path(os.path.relpath(file, project)).parts[:-1])
    is_named_so = re.fullmatch(r"test_.*|.*_test|conftest", file.stem)
    uses_tools = re.search(r"^(import|from) (pytest|unittest)\b|^def test_", _text(file), re.MULTILINE)
    if "dags" in folders and not folders & {"test", "tests"}:
        return bool(is_named_so and uses_tools)
    return bool(is_named_so or folders & {"test", "tests"})


def _dag_files(dag_paths: Sequence[Path], project: Path) -> Iterator[Path]:
    for path in dag_paths or [project]:
        for file in dag_files(path) if path.is_dir() else [path]:
            is_dag = dag_paths or "dags" in file.parts or _BUILDS_A_DAG.search(_text(file))
            if is_dag and not _is_test(file, project):
                yield Path(os.path.abspath(file))


def _imports(file: Path, roots: tuple[Path, ...]) -> list[Path]:
    """The project's files that this one imports, anywhere in its text."""
    found: dict[Path, None] = {}
    for node in ast.walk(tree_of(str(file))):
        bases = roots
        if isinstance(node, ast.Import):
            names = [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            names = [f"{node.module or ''}.{alias.name}".lstrip(".") for alias in node.names]
            bases = tuple(file.parents[node.level - 1 : node.level]) if node.level else roots
        else:
            continue
        for parts in (name.split(".") for name in names):
            for stem in (base.joinpath(*parts[: end + 1]) for base in bases for end in range(len(parts))):
                found |= dict.fromkeys((stem.with_suffix(".py"), stem / "__init__.py"))
    return [path for path in found if path.is_file()]


def _neighbours(chosen: list[Path], texts: dict[Path, str]) -> Iterator[Path]:
    """A change of schedule in one DAG breaks the sensor in another."""
    watched = {file: set(_WATCHED_DAG.findall(text)) for file, text in texts.items()}
    ids = {
        file: {file.stem, *re.findall(r"""["']([\w.-]+)["']""", text)} - watched[file]
        for file, text in texts.items()
    }
    wanted = {name for file in chosen for name in watched[file]}
    offered = {name for file in chosen for name in ids[file]}
    return (file for file in texts if ids[file] & wanted or watched[file] & offered)
