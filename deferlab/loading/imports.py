"""Let ``airflow`` be deferlab for as long as asked, and no longer."""

import importlib
import linecache
import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from types import FunctionType, ModuleType

import deferlab
from deferlab import machine
from deferlab.loading.finder import FINDER, ROOTS, AirflowModule, old_imports
from deferlab.loading.libraries import placeholders_for_libraries
from deferlab.loading.repairs import RepairedModules, globs_in_project
from deferlab.machine.owner import Note
from deferlab.machine.patches.tools import import_hook
from deferlab.machine.usercode import is_user_file
from deferlab.sdk.dag import DAG

Modules = dict[str, ModuleType]


def old_imports_used_by(dag: DAG) -> list[Note]:
    """Notes on the Airflow 2 imports in the DAG's file or cell, in its helpers, and of its tasks' classes."""
    classes = {base for kind in set(map(type, dag.tasks)) for base in kind.__mro__[:2]}
    files = {
        dag.fileloc,
        *(getattr(module, "__file__", None) for module in dag.modules.values() if module.__spec__),
    }
    return [
        note
        for (file, _), (note, found) in old_imports.items()
        if file in files
        or (note.location and note.location.in_cell and isinstance(found, type) and found in classes)
    ]


@contextmanager
def airflow_imports(folders: Iterable[str] = (), modules: Modules | None = None) -> Iterator[Modules]:
    """Inside this ``with`` block, ``import airflow`` gives deferlab's classes, even if Airflow is installed.

    Use it in a test that imports your own operators. Modules that were built on the real Airflow are imported
    afresh inside, and come back afterwards. Your modules that are first imported inside are forgotten
    afterwards, since they hold deferlab's classes; the dict that ``as`` gives is then filled with them.

    :param folders: more folders to import from, inside the block.
    :param modules: such a dict from an earlier block, to use the same modules again.

    Example::

        from deferlab import airflow_imports

        with airflow_imports():
            from airflow.sdk import DAG
        print(DAG.__module__)  # deferlab.sdk.dag
    """
    outermost = FINDER not in sys.meta_path
    modules = modules or {}
    real = {name for name in sys.modules if name.startswith(ROOTS) and _root(name) in ROOTS}
    built_on_real = _with_dependents(real, set(sys.modules)) if outermost and real else set()
    displaced = _remove_modules(built_on_real | (modules.keys() & sys.modules.keys()))
    before = set(sys.modules)
    added = [folder for folder in dict.fromkeys(folders) if folder not in sys.path]
    _add_modules(modules)
    sys.path += added
    importlib.invalidate_caches()
    users: Modules = {}
    try:
        with import_hook(FINDER) if outermost else nullcontext():
            yield users
    finally:
        new = sys.modules.keys() - before
        made_up = {name for name in new if isinstance(sys.modules[name], AirflowModule)}
        users_own = {name for name in new - made_up if name in displaced or _is_users(sys.modules[name])}
        users |= _remove_modules(users_own | _holding_our_classes(new - made_up))
        sys.path[:] = [folder for folder in sys.path if folder not in added]
        if outermost:
            for name in made_up:
                del sys.modules[name]
        _add_modules(displaced)


def namespace_of(module: object) -> dict[str, object]:
    """A plain module's globals; an empty dict for anything else that ``sys.modules`` may hold."""
    return vars(module) if type(module) is ModuleType else {}  # reading a lazy module would load it


def _origins(name: str) -> Iterator[str]:
    """The modules from which this one took its modules, classes and functions."""
    for value in list(namespace_of(sys.modules[name]).values()):
        if issubclass(type(value), ModuleType):
            origin = object.__getattribute__(value, "__dict__").get("__name__", "")
            if not origin.startswith(f"{name}."):
                yield origin
        elif issubclass(type(value), type | FunctionType):
            yield str(value.__module__)


def _with_dependents(names: set[str], among: set[str]) -> set[str]:
    """These modules, and those of `among` that import from them, directly or not."""
    # Python's modules and deferlab's never do, and they must not exist twice.
    never = {*sys.stdlib_module_names, deferlab.__name__, "__main__", "__mp_main__"}
    origins = {name: set(_origins(name)) for name in among - names if _root(name) not in never}
    while more := {
        name
        for name in origins.keys() - names
        if not origins[name].isdisjoint(names) and _may_import(name, set(map(_root, names)))
    }:
        names = names | more
    return names


def _root(name: str) -> str:
    return name.partition(".")[0]


def _may_import(name: str, packages: set[str]) -> bool:
    """A library may hold a function of Airflow's only because Airflow has patched it in."""
    module = sys.modules[name]
    if _root(name) in packages or _is_users(module):
        return True
    source = "".join(linecache.getlines(getattr(module, "__file__", None) or ""))
    return not source or not packages.isdisjoint(re.findall(r"\b(?:import|from) +(\w+)", source))


def _holding_our_classes(names: set[str]) -> set[str]:
    """Installed packages that are built on Airflow."""
    return {
        name
        for name in names
        if not name.startswith(deferlab.__name__) and any(map(_stands_for_airflow, _origins(name)))
    }


def _stands_for_airflow(module: str) -> bool:
    """What `machine` puts in place of Python's own names works anywhere, so a library may keep it."""
    return module.startswith(f"{deferlab.__name__}.") and not module.startswith(machine.__name__)


def _remove_modules(names: set[str]) -> Modules:
    taken = {name: sys.modules.pop(name) for name in names}
    for name, module in taken.items():
        package, _, child = name.rpartition(".")
        if namespace_of(sys.modules.get(package)).get(child, taken) is module:
            delattr(sys.modules[package], child)
    return taken


def _add_modules(modules: Modules) -> None:
    sys.modules.update(modules)
    for name, module in modules.items():
        package, _, child = name.rpartition(".")
        if package not in modules:
            namespace_of(sys.modules.get(package)).setdefault(child, module)


def _is_users(module: ModuleType) -> bool:
    attributes = getattr(module, "__dict__", {})
    where = attributes.get("__file__") or next(iter(attributes.get("__path__", ())), None)
    return where is not None and is_user_file(where)


def modules_of(dags: Iterable[DAG]) -> Modules:
    """The user's modules that were imported when these DAGs' files were read."""
    shared = {id(dag.modules): dag.modules for dag in dags}  # the DAGs of one folder have the same
    return {name: module for modules in shared.values() for name, module in modules.items()}


@contextmanager
def project_imports(folders: Iterable[str], modules: Modules | None = None) -> Iterator[Modules]:
    """`airflow_imports`, with placeholders for what is missing."""
    with (
        airflow_imports(folders, modules) as users,
        placeholders_for_libraries(),
        import_hook(RepairedModules()),
        globs_in_project(),
    ):
        yield users


def imports_for(dags: Sequence[DAG]) -> AbstractContextManager[Modules]:
    """A block in which tasks can import what these DAGs' files could when they were read."""
    return project_imports([folder for dag in dags for folder in dag.folders], modules_of(dags))


def take_out_users_modules(names: Iterable[str]) -> Modules:
    """Make Python forget those of these modules that are the user's, and give them for `put_back`."""
    return _remove_modules({name for name in names if name in sys.modules and _is_users(sys.modules[name])})


def put_back(modules: Modules) -> None:
    """Undo `take_out_users_modules`."""
    _add_modules(modules)
