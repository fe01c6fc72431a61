"""A module of the user's that a process is the first to import belongs to that process alone."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib.machinery import PathFinder

from deferlab.machine.clock import current_process
from deferlab.machine.isolation.reach import ABSENT, Entries
from deferlab.machine.usercode import is_user_file

_MODULES = Entries(sys.modules)


class _Onlooker:
    """Asked like any finder, it leaves the importing to the others."""

    def find_spec(self, name: str, path: Sequence[str] | None = None, target: object = None) -> None:
        process = current_process()
        if not process or name in sys.modules:  # a reload
            return
        spec = PathFinder.find_spec(name, path)
        if spec and spec.origin and spec.origin.endswith(".py") and is_user_file(spec.origin):
            process.memory.add((id(sys.modules), name), (_MODULES, name), ABSENT)
            package, _, child = name.rpartition(".")
            if parent := sys.modules.get(package):
                process.memory.add(
                    (id(vars(parent)), child), (parent, child), vars(parent).get(child, ABSENT)
                )


@contextmanager
def private_imports() -> Iterator[None]:
    sys.meta_path.insert(0, onlooker := _Onlooker())
    try:
        yield
    finally:
        sys.meta_path.remove(onlooker)
