"""Copy the capstone's files into the folders of an Airflow project."""

import os
from itertools import count
from pathlib import Path

from deferlab.course.hidden_code import exercises_of
from deferlab.course.judging import judge
from deferlab.course.portability import deferlab_import_in
from deferlab.course.source import lesson_named
from deferlab.locales import _
from deferlab.messages import DeferlabError, Message

_CAPSTONE = "09"


def export(
    folder: str | os.PathLike[str], *, dags: str, plugins: str, tests: str, world: str | None = None
) -> None:
    """Copy each file, unchanged, into the subfolder that its keyword names, once its exercise passes.

    `world`, a file for ``--world``, goes in the folder itself. It alone may import deferlab.
    Nothing is overwritten: if a different file is in the way, the project goes to ``FOLDER-2``, and so on.
    """
    for exercise in exercises_of(lesson_named(_CAPSTONE)).values():
        if {dags, plugins} & set(exercise.needs) and judge(exercise, "", {}).status != "passed":
            print(_('Nothing was exported: lesson.check("{name}") does not pass yet.', name=exercise.name))
            return
    given = {"dags": Path(dags), "plugins": Path(plugins), "tests": Path(tests)}
    files = {Path(place, file.name): _portable_bytes(file) for place, file in given.items()}
    if world:
        files[Path(Path(world).name)] = _bytes_of(Path(world))

    wanted = Path(folder)
    choices = (Path(f"{wanted}-{number}") if number > 1 else wanted for number in count(1))
    project = next(one for one in choices if all(_fits(one / name, data) for name, data in files.items()))
    for name, data in files.items():
        if not (project / name).exists():
            (project / name).parent.mkdir(parents=True, exist_ok=True)
            with (project / name).open("xb") as copy:
                copy.write(data)
    if project != wanted:
        print(_("{folder} holds other work, and was left as it is.", folder=wanted.as_posix()))
    print(_("Your project is ready:"), *(f"  {(project / name).as_posix()}" for name in files), sep="\n")


def _bytes_of(file: Path) -> bytes:
    if not file.is_file():
        raise DeferlabError(Message("{path} does not exist.", path=file))
    return file.read_bytes()


def _portable_bytes(file: Path) -> bytes:
    data = _bytes_of(file)
    if line := deferlab_import_in(file):
        raise DeferlabError(Message("`{file}` imports deferlab, on line {line}.", file=file.name, line=line))
    return data


def _fits(target: Path, data: bytes) -> bool:
    """Whether the file is there already, or can be made without touching anything else."""
    if os.path.lexists(target):
        return target.is_file() and target.read_bytes() == data
    return all(folder.is_dir() or not os.path.lexists(folder) for folder in target.parents[:2])
