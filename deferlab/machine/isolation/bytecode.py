"""Read from a function's bytecode which names it uses, and which it assigns."""

import dis
from functools import lru_cache
from itertools import pairwise, product
from operator import or_
from types import CodeType
from typing import Any, NamedTuple

_USES_A_NAME = {"LOAD_GLOBAL", "LOAD_NAME", "LOAD_DEREF", "LOAD_ATTR", "LOAD_METHOD", "IMPORT_FROM"}


class Uses(NamedTuple):
    """The names in a piece of code, by what it does with them."""

    names: set[str]
    variables: set[str]  # globals and closure variables that are assigned
    attributes: set[str]  # attributes that are assigned, on anything but `self`
    by_owner: set[tuple[str, str]]  # the same, each with the variable whose attribute it is
    whole: set[str]  # names whose value is used otherwise than in `x[key]`, `x.get(key)` or `key in x`


def _used_whole(code: CodeType) -> set[str]:
    steps = [step for step in dis.get_instructions(code) if step.positions and step.opname != "EXTENDED_ARG"]
    # An expression that is subscripted starts where its subscription does, and ends sooner.
    subscripts = {
        _start(step): _end(step) for step in steps if step.opname == "BINARY_SUBSCR" or step.argrepr == "[]"
    }
    whole = set()
    for step, following in pairwise(steps):
        if step.opname in _USES_A_NAME:
            if following.opname in ("LOAD_ATTR", "LOAD_METHOD"):
                looks_up = following.argval == "get"
            else:
                looks_up = following.opname == "CONTAINS_OP" or subscripts.get(_start(step), ()) > _end(step)
            if not looks_up:
                whole.add(step.argval)
    return whole


def _start(step: Any) -> tuple[int, int]:
    return step.positions.lineno or 0, step.positions.col_offset or 0


def _end(step: Any) -> tuple[int, int]:
    return step.positions.end_lineno or 0, step.positions.end_col_offset or 0


@lru_cache(maxsize=2048)
def uses_of(code: CodeType) -> Uses:
    """Of the code itself, and of the functions inside it."""
    uses = Uses(set(code.co_names), set(), set(), set(), _used_whole(code))
    owners: dict[Any, str] = {}  # by position: `name.n += 1` loads and stores at the same one
    loaded = ""
    for instruction in dis.get_instructions(code):
        operation = instruction.opname
        name = instruction.argval
        if loaded and operation.endswith("_ATTR"):
            owners[instruction.positions] = loaded
        if operation.startswith(("STORE_", "DELETE_")):
            if operation.endswith(("_GLOBAL", "_DEREF")):
                uses.variables.add(name)
            elif operation.endswith("_ATTR") and (owner := owners.get(instruction.positions, "")) != "self":
                uses.attributes.add(name)
                uses.by_owner.add((owner, name))
        if operation == "LOAD_ATTR" and loaded:
            loaded += f".{name}"
        elif operation != "COPY":
            is_variable = "LOAD_FAST" in operation or operation == "LOAD_GLOBAL"
            loaded = (name[-1] if isinstance(name, tuple) else name) if is_variable else ""
    if uses.names & {"getattr", "setattr", "globals", "vars"}:
        texts = {text for text in code.co_consts if isinstance(text, str) and text.isidentifier()}
        if "setattr" in uses.names:
            uses.by_owner.update(product(uses.names, texts))
        for names in uses.names, uses.variables, uses.attributes, uses.whole:
            names.update(texts)
    if uses.names & {"globals", "locals", "vars", "eval", "exec", "__dict__"}:
        uses.whole.update(uses.names, code.co_freevars)
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            uses = Uses(*map(or_, uses, uses_of(inner)))
    return uses
