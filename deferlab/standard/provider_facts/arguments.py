"""Turn down the arguments that a provider's real class would turn down."""

import re
from collections.abc import Collection, Iterator
from pathlib import Path

from deferlab.machine import notes
from deferlab.machine.owner import OWNER
from deferlab.messages import Message
from deferlab.standard.provider_facts import ClassFacts

_PINNING_FILES = ("*requirements*.txt", "*requirements*.in", "requirements/*.txt", "pyproject.toml")


def check_names(facts: ClassFacts, names: Collection[str], base_arguments: Collection[str]) -> None:
    """Raise TypeError if no version of the class takes one of `names`, unless the user's may be newer."""
    unknown = [name for name in names if name not in facts.arguments and name not in base_arguments]
    if not unknown or facts.takes_any or _uses_newer_version(facts):
        return
    from difflib import get_close_matches

    meant = [
        near
        for name in unknown
        for near in get_close_matches(name, [*facts.arguments, *base_arguments], 1, 0.8)
    ]
    problem = Message(
        "{owner} has no argument {names} in {package} up to {version}, the newest version that deferlab"
        " knows.",
        names=", ".join(map(repr, unknown)),
        owner=facts.name,
        package=facts.package,
        version=facts.version,
    )
    if meant:
        problem = Message(
            "{problem} Did you mean {names}?", problem=problem, names=", ".join(map(repr, meant))
        )
    raise TypeError(problem)


def check_required(facts: ClassFacts, given: Collection[str]) -> None:
    """Raise TypeError if an argument that every version requires is not `given`."""
    missing = [name for name in facts.required if name not in given]
    owner = OWNER.get()
    # It may be among what a placeholder hides, as in ``**options`` or ``default_args=DEFAULTS``.
    may_be_hidden = owner and owner.has_guessed
    if missing and not may_be_hidden and not _uses_newer_version(facts):
        raise TypeError(
            Message(
                "{owner} needs the argument {names} in {package} up to {version}, the newest version that"
                " deferlab knows.",
                owner=facts.name,
                names=", ".join(map(repr, missing)),
                package=facts.package,
                version=facts.version,
            )
        )


def _uses_newer_version(facts: ClassFacts) -> bool:
    known = _numbers(facts.version)
    return any(_numbers(version) > known for version in _users_versions(facts.package))


def _numbers(version: str) -> list[int]:
    return [int(part) for part in re.findall(r"\d+", version)[:3]]


def _users_versions(package: str) -> Iterator[str]:
    """The version that is installed, and those that the project of the running line asks for at least."""
    from importlib.metadata import distributions

    yield from (each.version for each in distributions(name=package))
    name = package.replace("-", "[-_.]")
    pin = re.compile(rf"^[^#\n]*{name}(?:\[[^\]]*\])?[\"= (]*(?:[=>~]=|\^)? *(\d[\d.]*)", re.MULTILINE | re.I)
    here = notes.here()
    for folder in Path(here.file).absolute().parents if here else ():
        for file in (file for pattern in _PINNING_FILES for file in folder.glob(pattern) if file.is_file()):
            yield from pin.findall(file.read_text(encoding="utf-8-sig", errors="replace"))
        if (folder / ".git").exists():
            return
