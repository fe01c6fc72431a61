"""Let a file load although a library that its tasks call is not installed here."""

import ast
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from types import FunctionType, ModuleType
from typing import Any, TypeVar

from deferlab.analysis.source import DEFINITIONS, imported_names, tree_of
from deferlab.machine.patches.tools import import_hook
from deferlab.machine.usercode import raised_through
from deferlab.messages import DeferlabError, Message, Unsupported
from deferlab.sdk import runtime

Loaded = TypeVar("Loaded")


class NotInstalled(BaseException):
    """A task called a missing library. ``except Exception`` does not catch it, so the task stops."""


class Absent:
    """A placeholder for anything from a missing library.

    A file may call it, subclass it and decorate with it while it loads. A task that calls it is stopped.
    """

    def __init__(self, name: str) -> None:
        self.absent_name = name

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name == "resolve":  # what templating and copying probe for
            raise AttributeError(name)
        if name.endswith(("Error", "Exception")):
            return type(name, (Exception,), {})
        return Absent(f"{self.absent_name}.{name}")

    def __call__(self, *args: object, **kwargs: object) -> object:
        """While the file loads, act as a decorator or give another placeholder. In a task, raise."""
        if runtime.running_task():
            raise NotInstalled(
                Message("{library} is not installed.", library=self.absent_name.partition(".")[0])
            )
        is_decorator = len(args) == 1 and isinstance(args[0], FunctionType | type)
        return args[0] if is_decorator else Absent(f"{self.absent_name}()")

    def __mro_entries__(self, bases: object) -> tuple[type, ...]:
        return ()

    def __or__(self, other: object) -> "Absent":
        return self

    __ror__ = __or__
    __getitem__ = __or__
    __iter__ = None  # or __getitem__ would make it an endless sequence


class MissingLibraryFinder(MetaPathFinder, Loader):
    """An import hook that supplies placeholder modules for the libraries in `names`."""

    def __init__(self) -> None:
        self.names: list[str] = []

    def covers(self, module: str) -> bool:
        """Whether the module is one of the missing libraries, or is inside one."""
        return any(module == name or module.startswith(f"{name}.") for name in self.names)

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        """Claim the missing libraries, and leave other imports alone."""
        return ModuleSpec(name, self, is_package=True) if self.covers(name) else None

    def exec_module(self, module: ModuleType) -> None:
        """Make every attribute of the module an `Absent`."""
        vars(module)["__getattr__"] = Absent(module.__name__).__getattr__

    def load(self, read: Callable[[], Loaded]) -> Loaded:
        """Call `read`, and again with one more placeholder each time that it fails for a missing library."""
        first: DeferlabError | None = None
        while True:
            try:
                return read()
            except DeferlabError as error:
                first = first or error
                name = _library_for_tasks(error.__cause__)
                if isinstance(error.__cause__, ImportError | Unsupported) and name is None:
                    raise
                if name is None or name in self.names:  # a placeholder may have caused this error
                    raise first from first.__cause__
                self.names.append(name)


def _library_for_tasks(error: BaseException | None) -> str | None:
    """The missing module, if what it was imported for is used inside a function."""
    if not isinstance(error, ModuleNotFoundError) or not error.name or not (lines := raised_through(error)):
        return None
    nodes = list(ast.walk(tree_of(lines[-1].file)))
    bound = {
        name
        for name, home in imported_names(nodes).items()
        if f"{error.name}.".startswith(f"{home.partition('.')[0]}.")
    }
    inside = (
        inner for node in nodes if isinstance(node, (*DEFINITIONS, ast.Lambda)) for inner in ast.walk(node)
    )
    used = {node.id for node in inside if isinstance(node, ast.Name)}
    # A client may be made at the top of the file, and only called in a function.
    for node in nodes:
        if isinstance(node, ast.Assign) and used & {ast.unparse(target) for target in node.targets}:
            used |= {inner.id for inner in ast.walk(node.value) if isinstance(inner, ast.Name)}
    return error.name if bound & used else None


@contextmanager
def placeholders_for_missing_libraries() -> Iterator[MissingLibraryFinder]:
    """Install the import hook. On exit, remove it and the placeholder modules that it made."""
    finder = MissingLibraryFinder()
    try:
        with import_hook(finder, last=True):
            yield finder
    finally:
        for name in [name for name in sys.modules if finder.covers(name)]:
            del sys.modules[name]
