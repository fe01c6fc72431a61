"""Which files of a folder may hold DAGs, and where their imports are looked for."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import Path


def import_roots(path: Path) -> list[Path]:
    """The folders to add to ``sys.path``: that of `path`, and a project's ``dags``, ``plugins`` and root."""
    folder = path if path.is_dir() else path.parent
    dags = next((parent for parent in (folder, *folder.parents) if parent.name == "dags"), folder / "dags")
    roots = [dags, folder, dags.parent / "plugins", dags.parent] if dags.is_dir() else [folder]
    return [root for root in roots if root.is_dir()]


def dag_files(folder: Path) -> Iterator[Path]:
    """Like Airflow: the Python files that mention both it and DAGs, less those in ``.airflowignore``."""
    ignored: dict[Path, list[str]] = {}
    for place, folders, files in os.walk(folder):
        here = Path(place)
        if ".airflowignore" in files:
            lines = (here / ".airflowignore").read_text(encoding="utf-8-sig", errors="replace").splitlines()
            ignored[here] = [pattern for line in lines if (pattern := line.partition("#")[0].strip())]
        folders[:] = sorted(
            name
            for name in folders
            if _is_wanted(here / name, ignored) and not (here / name / "pyvenv.cfg").exists()
        )
        for file in sorted(here / name for name in files if name.endswith(".py")):
            if _is_wanted(file, ignored) and file.is_file():
                text = file.read_bytes().lower()
                if b"dag" in text and (b"airflow" in text or b"deferlab" in text):
                    yield file


def _is_wanted(path: Path, ignored: dict[Path, list[str]]) -> bool:
    return not path.name.startswith(".") and not any(
        _matches(path.relative_to(base), pattern)
        for base, patterns in ignored.items()
        if path.is_relative_to(base)
        for pattern in patterns
    )


def _matches(path: Path, pattern: str) -> bool:
    """Airflow 3 reads the pattern as a glob, and Airflow 2 as a regular expression."""
    as_glob = pattern.strip("/").removeprefix("**/")
    if fnmatchcase(path.as_posix(), as_glob) or fnmatchcase(path.name, as_glob):
        return True
    with suppress(re.error):
        return bool(re.search(r"[\\^$|(]|\.[*+]", pattern) and re.search(pattern, path.as_posix()))
    return False
