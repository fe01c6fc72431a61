"""Which files of a folder may hold DAGs, and where their imports are looked for."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import Path

_MARKS_A_PROJECT = (".git", "pyproject.toml", "setup.py", "setup.cfg", "requirements.txt", "Dockerfile")
_DEEPEST = 4  # how far above its DAGs a project's root is looked for


def _dags_folder(path: Path) -> Path | None:
    folder = path if path.is_dir() else path.parent
    dags = next((parent for parent in (folder, *folder.parents) if parent.name == "dags"), folder / "dags")
    return dags if dags.is_dir() else None


def project_root(path: Path) -> Path:
    """The nearest folder at or above the DAGs that has a project's files; or else the one that holds them."""
    dags = _dags_folder(path)
    start = dags.parent if dags else path if path.is_dir() else path.parent
    above = (start, *start.parents)[:_DEEPEST]
    return next((each for each in above if any((each / name).exists() for name in _MARKS_A_PROJECT)), start)


def import_roots(path: Path) -> list[Path]:
    """The folders to add to ``sys.path``: those that Airflow adds, then where projects keep packages."""
    folder = path if path.is_dir() else path.parent
    root = project_root(path)
    roots = [folder]
    if dags := _dags_folder(path):
        home = dags.parent
        roots = [dags, folder, home / "plugins", home, home / "config", home / "src", home / "include"]
    # A folder inside a package can be imported only from above that package.
    package = next(each for each in (folder, *folder.parents) if not (each / "__init__.py").exists())
    roots += [root / "src", root, root / "plugins", root / "include", package]
    return [each for each in dict.fromkeys(roots) if each.is_dir()]


def dag_files(folder: Path, words: tuple[bytes, ...] = (b"dag",)) -> Iterator[Path]:
    """Like Airflow: the Python files that mention both it and DAGs, less those in ``.airflowignore``.

    In a project's root, only its ``dags`` folder is Airflow's to read.
    """
    dags = _dags_folder(folder)
    if dags and dags.parent == folder and words == (b"dag",):
        folder = dags
    ignored = {above: _patterns_in(above) for above in folder.parents if dags and above.is_relative_to(dags)}
    for place, folders, files in os.walk(folder):
        here = Path(place)
        if ".airflowignore" in files:
            ignored[here] = _patterns_in(here)
        folders[:] = sorted(
            name
            for name in folders
            if _is_wanted(here / name, ignored) and not (here / name / "pyvenv.cfg").exists()
        )
        for file in sorted(here / name for name in files if name.endswith(".py")):
            if _is_wanted(file, ignored) and file.is_file():
                text = file.read_bytes().lower()
                if any(word in text for word in words) and (b"airflow" in text or b"deferlab" in text):
                    yield file


def is_ignored_by_git(path: Path) -> bool:
    """Whether a ``.gitignore`` of its project lists the path. Such a file is made at deployment."""
    root = project_root(path)
    folders = (each for each in path.parents if each.is_relative_to(root))
    patterns = {folder: _patterns_in(folder, ".gitignore") for folder in folders}
    return any(not _is_wanted(each, patterns) for each in (path, *path.parents) if root in each.parents)


def _patterns_in(folder: Path, name: str = ".airflowignore") -> list[str]:
    file = folder / name
    lines = file.read_text(encoding="utf-8-sig", errors="replace").splitlines() if file.is_file() else []
    return [pattern for line in lines if (pattern := line.partition("#")[0].strip())]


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
