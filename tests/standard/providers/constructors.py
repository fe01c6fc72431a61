"""What a class's chain of ``__init__`` methods takes, demands and keeps."""

import ast
from dataclasses import dataclass, field

from source import OPERATOR, UNKNOWN, assignments, members

NOT_LITERAL = object()
FROM_CONFIG = "config"


@dataclass
class Arguments:
    defaults: dict = field(default_factory=dict)  # of every argument; NOT_LITERAL if there is no telling
    required: set = field(default_factory=set)
    when_deferrable: dict = field(default_factory=dict)  # defaults that apply only with deferrable=True
    takes_any: bool = False


def literal(source, module, node):
    """The value of a default, if it is a plain one."""
    if isinstance(node, ast.Name):
        node = source.constant(module, node.id)
    if node is None:
        return NOT_LITERAL
    if "default_deferrable" in ast.unparse(node):
        return FROM_CONFIG
    if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Mult):
        factors = [literal(source, module, side) for side in (node.left, node.right)]
        return (
            factors[0] * factors[1] if all(isinstance(each, int | float) for each in factors) else NOT_LITERAL
        )
    is_plain = isinstance(node, ast.Constant) and isinstance(node.value, str | int | float | None)
    return node.value if is_plain else NOT_LITERAL


def arguments_of(source, kind):
    """Follow the keywords from the class's own ``__init__`` towards `BaseOperator`."""
    found = Arguments(takes_any=issubclass(kind, UNKNOWN))
    supplied = set()  # by a subclass, so that the user need not
    chain_is_plain = True
    for base in kind.__mro__:
        init = members(base).get("__init__")
        if base is OPERATOR:
            chain_is_plain = False  # a mixin behind it may never be initialised
        if not isinstance(init, ast.FunctionDef):
            continue
        positional = [*init.args.posonlyargs, *init.args.args][1:]
        defaults = [None] * (len(positional) - len(init.args.defaults)) + init.args.defaults
        for parameter, default in zip(
            [*positional, *init.args.kwonlyargs], defaults + init.args.kw_defaults, strict=True
        ):
            found.defaults.setdefault(parameter.arg, literal(source, base.module, default))
            if default is None and chain_is_plain and parameter.arg not in supplied:
                found.required.add(parameter.arg)
            supplied.add(parameter.arg)
        rest = init.args.kwarg.arg if init.args.kwarg else None
        calls = [
            node
            for node in ast.walk(init)
            if isinstance(node, ast.Call) and ast.unparse(node.func).endswith(".__init__")
        ]
        spread = [ast.unparse(each.value) for call in calls for each in call.keywords if each.arg is None]
        fixed = {each.arg: each.value for call in calls for each in call.keywords if each.arg}
        fixed |= _changes_to(rest, init, found, lambda node, base=base: literal(source, base.module, node))
        for name, value in fixed.items():
            found.defaults.setdefault(name, literal(source, base.module, value))
        supplied |= fixed.keys()
        found.takes_any |= bool(rest) and rest not in spread and issubclass(base, OPERATOR)
        has_positional = any(not isinstance(each, ast.Starred) for call in calls for each in call.args)
        chain_is_plain &= spread == [rest] and not has_positional and not init.decorator_list
    return found


def _changes_to(rest, init, found, value_of):
    """The keywords that ``__init__`` takes out of ``**kwargs``, or puts into it, with their values."""
    changes = {}
    under_switch = {
        inner
        for node in ast.walk(init)
        if isinstance(node, ast.If) and "deferrable" in ast.unparse(node.test)
        for inner in ast.walk(node)
    }
    for node in ast.walk(init):
        if isinstance(node, ast.Call) and ast.unparse(node.func) in (f"{rest}.pop", f"{rest}.setdefault"):
            key, value = [*node.args, None][:2]
        elif isinstance(node, ast.Assign) and ast.unparse(node.targets[0]).startswith(f"{rest}["):
            key, value = node.targets[0].slice, node.value
        elif isinstance(node, ast.Delete) and ast.unparse(node.targets[0]).startswith(f"{rest}["):
            key, value = node.targets[0].slice, None
        else:
            found.takes_any |= isinstance(node, ast.Call) and ast.unparse(node.func) == f"{rest}.update"
            found.takes_any |= rest in dict(assignments(node))
            continue
        if not isinstance(key, ast.Constant):
            found.takes_any = True
        elif node in under_switch:
            if value_of(value) is not NOT_LITERAL:
                found.when_deferrable[key.value] = value_of(value)
            changes.setdefault(key.value, None)
        else:
            changes[key.value] = value
    return changes


def kept_unchanged(kind, names):
    """The attributes that are only ever given one of these arguments as it came, each with that argument."""
    values = {}
    reassigned = set()
    for base in kind.__mro__:
        for method, function in members(base).items():
            for node in ast.walk(function):
                for target, value in assignments(node):
                    if target.startswith("self."):
                        given = ast.unparse(value) if method == "__init__" else None
                        values.setdefault(target.removeprefix("self."), set()).add(given)
                    elif method == "__init__":
                        reassigned.add(target)
    only = {attribute: min(given) for attribute, given in values.items() if len(given) == 1}
    return {attribute: name for attribute, name in only.items() if name in names and name not in reassigned}
