"""Carry a file past an expression that fails only because this machine is not its deployment.

``json.loads(Variable.get("x"))``, ``os.environ["X"]`` and ``open("/opt/airflow/dags/x.yaml")`` raise here,
in code that knows nothing of placeholders. The file is then parsed again, with the expression that failed
wrapped so that it gives a placeholder. No other code is changed, and the wrapper does nothing in a task.
"""

import ast
import glob
import linecache
import os
import re
import sys
import traceback
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from functools import partial
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from itertools import islice
from pathlib import Path, PurePath
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

from deferlab.loading.folders import is_ignored_by_git
from deferlab.loading.guards import WRAPPER, failed_guard, passed, wrap_guards
from deferlab.loading.imported import is_parsing
from deferlab.loading.unset_settings import UnsetSettings
from deferlab.machine import notes
from deferlab.machine.owner import OWNER, Note
from deferlab.machine.patches.tools import swapped
from deferlab.machine.usercode import is_user_file
from deferlab.messages import DeferlabError, Message
from deferlab.sdk import runtime
from deferlab.sdk.definitions import variables
from deferlab.sdk.definitions.placeholders import (
    MARK,
    Placeholder,
    expects_error,
    name_of,
    note_choice,
    result_of,
    unknown_behind,
    unknown_in,
)
from deferlab.standard.missing_inputs import has_wrong_arguments

_CALL = "__deferlab_call__"
_ITEMS = "__deferlab_items__"
_READS_A_SETTING = re.compile(r"(getenv|environ\.get|Variable\.get)$")
_NEEDS_ITS_FRAME = ("super", "globals", "locals", "vars", "eval", "exec")
# Mistakes in the code itself, whatever the values are.
_MISTAKES = (SyntaxError, NameError, ImportError, DeferlabError)


@dataclass
class Repairs:
    """What the parses of one folder have learnt."""

    roots: Sequence[Path] = ()  # where a file of the deployment may be found in the project
    allows_unscripted: bool = False  # whether a connection or a process may give a placeholder too
    expressions: dict[str, set[str]] = field(default_factory=dict)  # by file: what is called or indexed
    guards: dict[str, set[int]] = field(default_factory=dict)  # by file: lines that raise after a guess
    unset: UnsetSettings = field(default_factory=UnsetSettings)
    calls_not_made: int = 0
    _compiled: dict[object, CodeType] = field(default_factory=dict)

    def learn(self, error: BaseException) -> str | None:
        """Wrap the innermost expression of the traceback that is not wrapped yet, and give its file."""
        is_unscripted = isinstance(error, notes.Unscripted) and self.allows_unscripted
        if not (is_unscripted or _may_be_carried(error)):
            return None
        entries = []
        entry = error.__traceback__
        while entry:
            entries.append(entry)
            entry = entry.tb_next
        for entry in reversed(entries):
            code = entry.tb_frame.f_code
            if is_user_file(code.co_filename) and (text := _expression_at(code, entry.tb_lasti)):
                known = self.expressions.setdefault(code.co_filename, set())
                if text not in known:
                    known.add(text)
                    return code.co_filename
        return None

    def learn_guard(self, error: BaseException, guesses: Sequence[Note]) -> str | None:
        """The same for a check that raised in a file that had needed a guess."""
        guessed_in = {each.location.file for each in guesses if each.location}
        at = failed_guard(error) if guessed_in and _may_be_carried(error) else None
        if at is None or at.file not in guessed_in or at.line in self.guards.setdefault(at.file, set()):
            return None
        self.guards[at.file].add(at.line)
        self.expressions.setdefault(at.file, set())
        return at.file

    def applies_to(self, file: str) -> bool:
        """Whether that file has to be compiled by `compile`."""
        return file in self.expressions or (self.unset.is_watching and is_user_file(file))

    def compile(self, source: bytes, file: str, namespace: dict[str, Any]) -> CodeType:
        """The file's code with its expressions wrapped. The wrappers are put in `namespace`, its globals."""
        if self.applies_to(file):
            namespace.update({_CALL: self._wrapped, _ITEMS: _items, WRAPPER: passed})
        key = (
            source,
            file,
            len(self.expressions.get(file, ())),
            len(self.guards.get(file, ())),
            self.unset.is_watching,
        )
        if key not in self._compiled:  # a file is parsed many times
            tree = self._repaired(source, file) if self.applies_to(file) else source
            self._compiled[key] = compile(tree, file, "exec", dont_inherit=True)
        return self._compiled[key]

    def _repaired(self, source: bytes, file: str) -> ast.Module:
        tree = ast.parse(source, file)
        wanted = self.expressions.get(file, set())
        for node, text in [(node, _text_of(node)) for node in ast.walk(tree)]:
            if isinstance(node, ast.Subscript) and text in wanted:
                node.value = _applied(_ITEMS, node.value)
            elif isinstance(node, ast.Call) and text and (text in wanted or self._fills(text)):
                node.func = _applied(_CALL, node.func, ast.Constant(text))
        wrap_guards(tree, self.guards.get(file, ()))
        return ast.fix_missing_locations(tree)

    def _fills(self, function: str) -> bool:
        return self.unset.is_watching and bool(_READS_A_SETTING.search(function))

    def _wrapped(self, function: Callable[..., Any], text: str) -> Callable[..., Any]:
        if not is_parsing() or isinstance(function, Placeholder):
            return function

        def call(*args: Any, **kwargs: Any) -> Any:
            built = _things_built()
            not_made = self.calls_not_made
            try:
                result = function(*args, **kwargs)
            except (Exception, notes.Unscripted) as error:
                if built != _things_built():  # half a DAG would be left
                    raise
                if _is_users(function) and not_made < self.calls_not_made and _may_be_carried(error):
                    return self._not_called(text, type(error).__name__)  # it used such a call's result
                return self._instead(error, function, text, args, kwargs)
            if self._fills(text) and result in (None, "") and args:
                if args[0] in self.unset.filled:
                    return _unset(args[0], is_variable="Variable" in text)
                self.unset.read[args[0]] = None
            return result

        return call

    def _instead(
        self, error: BaseException, function: Any, text: str, args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> Any:
        """What a call gives in place of raising `error`. If that is the code's own fault, raise it."""
        if isinstance(error, notes.Unscripted):
            if not self.allows_unscripted:
                raise error
            vars(OWNER.get()).pop("error", None)
            return self._not_called(text, error.what)
        if not _may_be_carried(error):
            raise error
        holder = getattr(function, "__self__", None)
        if isinstance(error, OSError) and isinstance(error.filename, str | PurePath):
            if found := self._in_project(error.filename):
                if isinstance(holder, Path):
                    return getattr(found, function.__name__)(*args, **kwargs)
                if args and isinstance(args[0], str | PurePath) and str(args[0]) == str(error.filename):
                    return function(str(found), *args[1:], **kwargs)
            if self._is_elsewhere(error.filename) or is_ignored_by_git(Path(error.filename).absolute()):
                return self._not_called(text, error.filename, PurePath(error.filename).name)
        unknown = unknown_in([args, kwargs], depth=3) or unknown_behind(error)
        if not unknown:
            raise error
        if _is_users(function):
            return self._not_called(text, unknown)
        given = [each for each in (*args, *kwargs.values()) if isinstance(each, Placeholder)]
        return given[0] if given else Placeholder(unknown)

    def _not_called(self, text: str, cause: object, name: str = "") -> Placeholder:
        message = Message(
            "Calls that cannot be made here as a file is parsed became placeholders: {name}.",
            name=f"{text} ({cause})",
        )
        notes.note("assumed", "not-called", message)
        self.calls_not_made += 1
        return result_of(text, cause, name)

    def moved_pattern(self, pattern: str) -> str:
        """A pattern for `glob`. If its folder is only in the deployment, it is given the project's own."""
        folder = os.path.dirname(re.split(r"[*?[]", pattern)[0])
        if os.path.isabs(folder) and not os.path.exists(folder) and (found := self._in_project(folder)):
            return glob.escape(str(found)) + pattern[len(folder) :]
        return pattern

    def _in_project(self, path: str | PurePath) -> Path | None:
        """The project's own copy of a file that the code seeks where it is deployed."""
        parts = PurePath(path).parts
        tails = [PurePath(*parts[start:]) for start in range(PurePath(path).is_absolute(), len(parts))]
        found = next((root / tail for tail in tails for root in self.roots if (root / tail).exists()), None)
        if found and (self._is_elsewhere(path) or not PurePath(path).is_absolute()):
            message = Message(
                "Files that are sought elsewhere were read from the project: {name}.", name=path
            )
            notes.note("assumed", "moved-file", message)
            return found
        return None

    def _is_elsewhere(self, path: str | PurePath) -> bool:
        """Whether the path is outside the project, so that only the deployment can tell if it exists."""
        inside = any(PurePath(path).is_relative_to(root) for root in self.roots)
        return MARK in str(path) or (PurePath(path).is_absolute() and not inside)


def globs_in_project() -> AbstractContextManager[None]:
    """Inside the block, `moved_pattern` applies as a file is parsed. A search raises no error."""
    return swapped(glob, "iglob", partial(_iglob, glob.iglob))  # glob.glob calls it too


def _iglob(real: Callable[..., Iterator[str]], pathname: Any, **options: Any) -> Iterator[str]:
    repairs: Repairs | None = getattr(OWNER.get(), "repairs", None)
    return real(repairs.moved_pattern(pathname) if repairs and type(pathname) is str else pathname, **options)


def _may_be_carried(error: BaseException) -> bool:
    """False for an error that no value would mend, and for Airflow's own objections."""
    if not isinstance(error, Exception) or isinstance(error, _MISTAKES):
        return False
    is_objection = any(isinstance(each, Message) for each in error.args)
    return not is_objection and not has_wrong_arguments(error)


def may_lack_a_setting(error: BaseException, files: Sequence[str]) -> bool:
    """Whether the error might follow from a setting that one of the files reads, and that is not set here."""
    if not isinstance(error, Exception) or isinstance(error, _MISTAKES):
        return False
    through = [frame.f_code.co_filename for frame, _ in traceback.walk_tb(error.__traceback__)]
    sources = ("".join(linecache.getlines(file)) for file in {*files, *through} if is_user_file(file))
    return any(word in source for source in sources for word in ("getenv(", "environ.get(", "Variable.get("))


def _things_built() -> list[int]:
    parsing = runtime.PARSING.get()
    return [len(dag.task_dict) for dag in parsing.dags] if parsing else []


def _is_users(function: object) -> bool:
    return isinstance(function, FunctionType | MethodType) and is_user_file(function.__code__.co_filename)


def _unset(key: object, *, is_variable: bool) -> Placeholder:
    if is_variable:
        return variables.placeholder_for(key)
    message = Message("Environment variables that are not set became placeholders: {name}.", name=key)
    notes.note("assumed", "unset-environment", message)
    return Placeholder(f"${key}")


def _items(container: Any) -> Any:
    return _Items(container) if is_parsing() and not isinstance(container, Placeholder) else container


class _Items:
    """A container that has an item for an unknown key. The environment has one for every key."""

    def __init__(self, container: Any) -> None:
        self._container = container

    def __getitem__(self, key: Any) -> Any:
        container = self._container
        try:
            return container[key]
        except (LookupError, TypeError):
            if container is os.environ and not expects_error():
                return _unset(key, is_variable=False)
            if not unknown_in(key):
                raise
        if isinstance(container, Mapping) and container:  # a table of environments, whose entries are alike
            first = next(iter(container))
            note_choice(name_of(key), first)
            return container[first]
        return Placeholder(name_of(key))


def _text_of(node: ast.AST) -> str | None:
    """What a call calls, or what a subscript looks into. Those with the same text are wrapped together."""
    if isinstance(node, ast.Subscript) and isinstance(node.ctx, ast.Load):
        return f"{ast.unparse(node.value)}[]"
    if isinstance(node, ast.Call) and (text := ast.unparse(node.func)) not in _NEEDS_ITS_FRAME:
        return text if len(text) < 60 else text.rpartition(".")[2][-60:]
    return None


def _expression_at(code: CodeType, offset: int) -> str | None:
    _, line, _, column = next(islice(code.co_positions(), offset // 2, None))
    try:
        tree = ast.parse(Path(code.co_filename).read_bytes())
    except (OSError, SyntaxError):  # code that was made with exec
        return None
    # A method call that spans lines is placed at its last part, so only the ends are compared.
    nodes = (node for node in ast.walk(tree) if isinstance(node, ast.Call | ast.Subscript))
    return next(
        (_text_of(node) for node in nodes if (node.end_lineno, node.end_col_offset) == (line, column)), None
    )


def _applied(wrapper: str, *arguments: ast.expr) -> ast.expr:
    return ast.copy_location(ast.Call(ast.Name(wrapper, ast.Load()), list(arguments), []), arguments[0])


class _Loader(SourceFileLoader):
    repairs: Repairs

    def exec_module(self, module: ModuleType) -> None:
        exec(self.repairs.compile(self.get_data(self.path), self.path, vars(module)), vars(module))


class RepairedModules:
    """An import hook that compiles the user's modules, once the running parser has any repairs."""

    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: object = None
    ) -> ModuleSpec | None:
        """None for every other module."""
        repairs: Repairs | None = getattr(OWNER.get(), "repairs", None)
        if not repairs or not (repairs.expressions or repairs.unset.is_watching):
            return None
        spec = (
            None if name in sys.stdlib_module_names or name == "airflow" else PathFinder.find_spec(name, path)
        )
        if not (spec and spec.origin and spec.origin.endswith(".py") and is_user_file(spec.origin)):
            return None
        spec.loader = loader = _Loader(name, spec.origin)
        loader.repairs = repairs
        return spec
