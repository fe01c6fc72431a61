"""Find the release of Airflow that a project is written for, from the files that install it."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from deferlab.loading.folders import project_root
from deferlab.machine.owner import Note
from deferlab.messages import Message
from deferlab.sdk.releases import RELEASES, Release

_FILES = (
    *("*requirements*.txt", "*requirements*.in", "requirements/*.txt", ".github/*requirements*.txt"),
    *("pyproject.toml", "setup.py", "setup.cfg", "Pipfile", "Dockerfile*", "docker/Dockerfile*"),
    "*compose*.y*ml",
)
_REQUIREMENT = re.compile(
    r"apache[-_]airflow(?:\[[^\]]*\])?\"? *(?:= *(?:\{[^}]*version *= *)?\")?\(?([<>=~^\d][^\"';#\n]*)"
)
_IMAGE = re.compile(
    r"(?:apache/airflow:(?:slim-)?|AIRFLOW_VERSION *[=:] *\"?|astrocrpublic\S*/runtime:)([23])\.\d"
)
_ASTRO_FOR_AIRFLOW_2 = re.compile(r"astronomer/astro-runtime:(?:[4-9]|1[0-3])\.")


class Pin(NamedTuple):
    """The release to simulate, and the file that names its major version."""

    release: Release
    file: str

    def note(self) -> Note:
        """What the output says of it."""
        message = Message(
            "Simulated as Airflow {release}, the major version that {file} installs."
            " --airflow chooses another.",
            release=self.release.name,
            file=self.file,
        )
        return Note("leniency", "pinned-release", message)


def pinned_release(paths: Sequence[Path]) -> Pin | None:
    """None unless the project's files name one major version, and no other."""
    found: dict[str, str] = {}
    for root in dict.fromkeys(map(project_root, paths)):
        for file in (file for pattern in _FILES for file in sorted(root.glob(pattern)) if file.is_file()):
            for major in _majors_in(file.read_text(encoding="utf-8-sig", errors="replace")):
                found.setdefault(major, file.relative_to(root).as_posix())
    pins = [Pin(each, found[each.name[0]]) for each in RELEASES if each.name[0] in found]
    return pins[0] if len(pins) == 1 else None


def _majors_in(text: str) -> Iterator[str]:
    text = re.sub(r"(?m)(^|\s)#.*", "", text)
    yield from _IMAGE.findall(text)
    if _ASTRO_FOR_AIRFLOW_2.search(text):
        yield "2"
    for versions in _REQUIREMENT.findall(text):
        if exact := re.match(r"(?:==|~=|\^|~)? *([23])\.", versions):
            yield exact[1]
        elif re.search(r"<=? *2\.|< *3(?!\.0*[1-9])", versions):
            yield "2"
        elif re.search(r">=? *3", versions):
            yield "3"
