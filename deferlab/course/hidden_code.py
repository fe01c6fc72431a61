"""Run the code of a lesson that no cell shows: its checks and its predictions."""

import ast
from collections.abc import Mapping
from typing import Any

from deferlab.course import checks
from deferlab.course.exercises import Exercise
from deferlab.course.sections import Section, SourceError
from deferlab.course.source import LessonSource
from deferlab.loading.imports import airflow_imports
from deferlab.machine.usercode import LESSON_CODE

_PUBLIC = {name: getattr(checks, name) for name in checks.__all__}


def exercises_of(source: LessonSource, language: str | None = None) -> dict[str, Exercise]:
    """A lesson's exercises by name, in its order. Its ``check`` sections run in one namespace.

    :raises SourceError: if one of those fails, or an exercise has no check.
    """
    namespace = {"__name__": f"{checks.__name__}.lesson{source.number}", **_PUBLIC}
    for section in source.edition(language or source.course.language):
        if section.kind == "check":
            try:
                with airflow_imports():
                    exec(compile(section.body, _file_name(section), "exec"), namespace)
            except Exception as error:
                raise SourceError(f"{source.name}: <!-- {section.key} --> raised {error!r}") from error
    found = {item.name: item for item in namespace.values() if isinstance(item, Exercise)}
    names = source.names_of("exercise")
    if set(found) != set(names):
        raise SourceError(f"{source.name}: its exercises are {names}, but its checks are {list(found)}")
    return {name: found[name] for name in names}


def prediction_of(section: Section, variables: Mapping[str, Any]) -> object:
    """The value of a ``predict`` section's last line. It reads the notebook's variables, and sets none."""
    from deferlab.views.predict.widget import predict  # the grader needs no widgets

    namespace = {**variables, "predict": predict, "World": checks.World, "_": checks._}
    tree = ast.parse(section.body, _file_name(section))
    last = tree.body.pop() if tree.body else None
    if not isinstance(last, ast.Expr):
        raise SourceError(f"<!-- {section.key} --> must end with a call of predict")
    exec(compile(tree, _file_name(section), "exec"), namespace)
    return eval(compile(ast.Expression(last.value), _file_name(section), "eval"), namespace)


def _file_name(section: Section) -> str:
    return f"{LESSON_CODE} {section.key}>"
