"""Find the classes in providers' wheels, and their bases, by parsing. None of their code is run."""

import ast
import zipfile
from collections import ChainMap
from functools import cache, cached_property
from pathlib import Path


def _class(name, bases, node=None, module=None):
    """An empty class for each of the source, so that Python works out the order of their bases."""
    return type(name, bases, {"node": node, "module": module})


OPERATOR = _class("BaseOperator", ())
SENSOR = _class("BaseSensorOperator", (OPERATOR,))
UNKNOWN = _class("Unknown", ())  # a base from elsewhere, which may take any argument
# What matters of the Task SDK's mixin: its argument, and the methods that it calls.
_RESUMABLE = """
class ResumableJobMixin:
    def __init__(self, *, durable=True, **kwargs):
        super().__init__(**kwargs)

    def execute_resumable(self, context):
        self.submit_job(context)
        self.poll_until_complete(context)
"""
_TAKE_NO_ARGUMENTS = {"Generic", "ABC", "object", "LoggingMixin", "SkipMixin", "BranchMixIn", "Protocol"}


class Module:
    """One file of a provider."""

    def __init__(self, name, text):
        self.name = name
        self.text = text

    @cached_property
    def statements(self):
        """Those at the top level, and inside an ``if`` or a ``try`` there."""
        found = []
        todo = list(ast.parse(self.text).body)
        while todo:
            found.append(node := todo.pop(0))
            if isinstance(node, ast.If | ast.Try):
                todo += [
                    *node.body,
                    *node.orelse,
                    *(each for h in getattr(node, "handlers", ()) for each in h.body),
                ]
        return found

    @cached_property
    def classes(self):
        return {node.name: node for node in self.statements if isinstance(node, ast.ClassDef)}

    @cached_property
    def functions(self):
        return {node.name: node for node in self.statements if isinstance(node, ast.FunctionDef)}

    @cached_property
    def constants(self):
        return {name: value for node in self.statements for name, value in assignments(node)}

    @cached_property
    def imports(self):
        """The module and the name behind each imported name."""
        nodes = [node for node in reversed(self.statements) if isinstance(node, ast.ImportFrom)]
        return {each.asname or each.name: (node.module, each.name) for node in nodes for each in node.names}


_SDK = Module("airflow.sdk", _RESUMABLE)


def assignments(node):
    """Each target of an assignment as source text, with the value."""
    if isinstance(node, ast.Assign):
        return [(ast.unparse(target), node.value) for target in node.targets]
    if isinstance(node, ast.AnnAssign | ast.AugAssign) and node.value:
        return [(ast.unparse(node.target), node.value if isinstance(node, ast.AnnAssign) else node)]
    return []


@cache
def members(kind):
    """A class's own methods and attributes."""
    body = kind.node.body if getattr(kind, "node", None) else []
    functions = {node.name: node for node in body if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef)}
    return {name: value for node in body for name, value in assignments(node)} | functions


@cache
def modules_in(wheel: Path) -> dict[str, Module]:
    """Its Python files, by their dotted names."""
    with zipfile.ZipFile(wheel) as files:
        names = {
            file.removesuffix(".py").removesuffix("/__init__").replace("/", "."): file
            for file in files.namelist()
            if file.endswith(".py") and file.startswith("airflow/providers/")
        }
        return {name: Module(name, files.read(file)) for name, file in names.items()}


class Source:
    """One version of each provider. A module that these lack is looked for in the `other` versions."""

    def __init__(self, wheels: list[Path], other: list[Path]):
        self.modules = ChainMap(*map(modules_in, [*wheels, *other]))
        self._classes = {}

    def operators(self, wheel):
        """Every public operator and sensor in one of the wheels."""
        for module in modules_in(wheel).values():
            if {"operators", "sensors", "transfers"} & set(module.name.split(".")):
                kinds = (self.find(module, name) for name in module.classes if name[0] != "_")
                yield from (kind for kind in kinds if kind and issubclass(kind, OPERATOR))

    def find(self, module, name):
        """The class that a name means in that module; None if it brings no argument."""
        if name in ("BaseOperator", "BaseSensorOperator"):
            return OPERATOR if name == "BaseOperator" else SENSOR
        if name == "ResumableJobMixin":
            module = _SDK
        if name in _TAKE_NO_ARGUMENTS:
            return None
        if name in module.classes:
            if (module.name, name) not in self._classes:
                self._classes[module.name, name] = UNKNOWN  # in case it is named after its own base
                self._classes[module.name, name] = self._built(module, module.classes[name])
            return self._classes[module.name, name]
        home, original = module.imports.get(name, (None, name))
        if home in self.modules and home != module.name:
            return self.find(self.modules[home], original)
        return self.find(module, original) if original != name and original.startswith("Base") else UNKNOWN

    def _built(self, module, node):
        names = [ast.unparse(base).partition("[")[0] for base in node.bases]
        bases = dict.fromkeys(filter(None, (self.find(module, name) for name in names)))
        return _class(node.name, tuple(sorted(bases, key=lambda base: base is UNKNOWN)), node, module)

    def constant(self, module, name):
        """The expression that a global name was given, or None."""
        home, original = module.imports.get(name, (None, name))
        return (
            self.modules[home].constants.get(original) if home in self.modules else module.constants.get(name)
        )
