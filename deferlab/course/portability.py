"""Whether a learner's file would run in real Airflow, where deferlab is not installed."""

import ast
from pathlib import Path


def deferlab_import_in(file: Path) -> int | None:
    """The line of an import of deferlab, if there is one."""
    for node in ast.walk(ast.parse(file.read_bytes(), file.name)):
        if isinstance(node, ast.Import | ast.ImportFrom):
            names = [node.module or ""] if isinstance(node, ast.ImportFrom) else [a.name for a in node.names]
            if any(name.partition(".")[0] == "deferlab" for name in names):
                return node.lineno
    return None
