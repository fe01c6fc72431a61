"""Names that waiting code reads and that nothing defines, even on lines that no trial reached."""

import ast
import builtins
import difflib
import dis
from collections.abc import Iterator

from deferlab.analysis.source import (
    DEFINITIONS,
    Fault,
    Function,
    methods,
    names_used,
    self_attribute,
    tree_of,
)
from deferlab.machine.isolation.plaindata import is_users
from deferlab.messages import Message
from deferlab.sdk.operator import BaseOperator
from deferlab.sdk.trigger import BaseEventTrigger

# What Airflow's BaseTrigger has on an instance, or is given by the triggerer.
_OF_EVERY_TRIGGER = {"log", "task", "task_id", "task_instance", "trigger_id", "timeout_after", "queue"}
_OF_EVERY_TRIGGER |= {"template_fields", "template_ext", "triggerer_job_id", "asset_state_store"}
_SETS_ANY_NAME = {"setattr", "__setattr__", "__dict__", "vars", "hasattr"}


def undefined_globals(function: Function) -> Iterator[Fault]:
    """Each global that the function reads and that its file neither defines nor could have imported."""
    python = function.python
    wanted = {step.argval for step in dis.get_instructions(python) if step.opname == "LOAD_GLOBAL"}
    missing = wanted - python.__globals__.keys() - vars(builtins).keys()
    for node in ast.walk(tree_of(function.at().file)) if missing else ():
        if isinstance(node, ast.Global):
            missing -= set(node.names)
        elif isinstance(node, ast.alias):  # perhaps under a condition that holds in production
            missing -= missing if node.name == "*" else {node.asname or node.name.partition(".")[0]}
        elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            missing.discard(node.id)
    for node in function.all(ast.Name):
        if node.id in missing and not function.at().in_cell:
            yield Fault(True, function.at(node), Message("Nothing defines {name}.", name=node.id))


def undefined_attributes(kind: type, tasks: list[BaseOperator]) -> Iterator[Fault]:
    """Each ``self.name`` that no line sets. `tasks` are the class's instances, if it is an operator."""
    own = methods(kind)
    is_plain_trigger = all(is_users(base) or base in BaseEventTrigger.__mro__ for base in kind.__mro__)
    has_getattr = any(function.node.name == "__getattr__" for function in own)
    if has_getattr or _SETS_ANY_NAME & set(names_used(own).split()):
        return
    nodes = [node for file in {function.at().file for function in own} for node in ast.walk(tree_of(file))]
    stored = {n.attr for n in nodes if isinstance(n, ast.Attribute) and isinstance(n.ctx, ast.Store)}
    stored |= {
        name for base in kind.__mro__ if is_users(base) for name in vars(base).get("__dataclass_fields__", ())
    }
    defined = {node.name for node in nodes if isinstance(node, DEFINITIONS)}  # perhaps for another release
    known = {*stored, *defined, *dir(kind), *(name for task in tasks for name in vars(task))}
    for function in own:
        for node in function.all(ast.Attribute):
            name = self_attribute(node)
            if not name or name in known or name in _OF_EVERY_TRIGGER or name.startswith("_"):
                continue
            # Airflow's other classes have attributes that deferlab's lack, so only a near miss counts there.
            is_near_miss = bool(tasks and difflib.get_close_matches(name, stored, cutoff=0.9))
            if is_plain_trigger or is_near_miss:
                problem = Message("Nothing defines {name}.", name=f"self.{name}")
                yield Fault(False, function.at(node), problem)
