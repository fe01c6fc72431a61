"""A module of the user's that a process is the first to import belongs to that process alone."""

import sys
from collections.abc import Sequence
from contextlib import AbstractContextManager, suppress
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from types import FunctionType

from deferlab.machine.clock import current_process
from deferlab.machine.isolation.memory import Memory, Snapshot
from deferlab.machine.isolation.reach import ABSENT, Entries
from deferlab.machine.owner import OWNER
from deferlab.machine.patches.tools import import_hook
from deferlab.machine.usercode import is_user_file

_MODULES = Entries(sys.modules)


class _ImportWatcher:
    """A finder that finds nothing: it only notes which modules a process is about to import."""

    def find_spec(self, name: str, path: Sequence[str] | None = None, target: object = None) -> None:
        process = current_process()
        owner = OWNER.get()
        if not (process and owner and owner.isolated) or name in sys.modules:  # the last is a reload
            return
        spec = PathFinder.find_spec(name, path)
        if spec and spec.origin and spec.origin.endswith(".py") and is_user_file(spec.origin):
            process.memory.add((id(sys.modules), name), (_MODULES, name), ABSENT)
            _isolate_what_it_reaches(spec, process.memory)
            package, _, child = name.rpartition(".")
            if parent := sys.modules.get(package):
                process.memory.add(
                    (id(vars(parent)), child), (parent, child), vars(parent).get(child, ABSENT)
                )


def _isolate_what_it_reaches(spec: ModuleSpec, memory: Memory) -> None:
    """Its code may change the data of modules that are loaded, as a plugin that registers itself does."""
    assert isinstance(spec.loader, SourceFileLoader) and spec.origin
    with suppress(SyntaxError, ValueError, OSError):  # the import itself reports these
        code = spec.loader.source_to_code(spec.loader.get_data(spec.origin), spec.origin)
        memory.swap()
        try:
            Snapshot(object, {}, {}, also=[FunctionType(code, {})]).restore(memory)
        finally:
            memory.swap()


def private_imports() -> AbstractContextManager[None]:
    """Inside the block, such a module is part of its process's memory."""
    return import_hook(_ImportWatcher())
