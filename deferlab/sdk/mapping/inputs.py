"""What a task or a group is expanded over: how many instances that gives, and the arguments of each.

An input is plain data, so that each process gets its own copy. ``expand(**lists)`` gives a dict, whose values
are combined in every way. ``expand_kwargs(dicts)`` gives a tuple of dicts, or one task's result.
"""

import math
from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import islice
from typing import Any

from deferlab.messages import Message
from deferlab.sdk.definitions.placeholders import Placeholder, name_of, note_loop, stop_at
from deferlab.sdk.definitions.xcom_arg import LengthOf, Reference, XComArg, check_whole_results, not_mappable
from deferlab.sdk.runtime import Context

ExpandInput = dict[str, Any] | tuple[Any, ...] | XComArg


def is_mappable(value: object) -> bool:
    """Whether it is a list or a dict, or acts as one. Text is not."""
    return isinstance(value, Sequence | Mapping) and not isinstance(value, str | bytes | bytearray)


def from_lists(lists: dict[str, Any], fixed: Iterable[str]) -> ExpandInput:
    """The input of ``expand(**lists)``, where the arguments in `fixed` have their values already."""
    if not lists:
        raise TypeError(Message("expand needs at least one argument, such as expand(name=[...])."))
    lists = {name: _one_if_unknown(value) for name, value in lists.items()}
    for value in lists.values():
        if not isinstance(value, Reference) and not is_mappable(value):
            raise ValueError(not_mappable(value))
    check_distinct(lists, fixed)
    check_whole_results(lists)
    return {name: tuple(value) if type(value) is list else value for name, value in lists.items()}


def _one_if_unknown(items: Any) -> Any:
    """A placeholder is taken to have one item."""
    if not isinstance(items, Placeholder):
        return items
    return [items] * note_loop(name_of(items), 1)


def from_dicts(dicts: Any) -> ExpandInput:
    """The input of ``expand_kwargs(dicts)``."""
    check_whole_results(dicts)
    if isinstance(dicts, XComArg):
        return dicts
    if not isinstance(dicts, Sequence) or not all(isinstance(each, XComArg | Mapping) for each in dicts):
        raise TypeError(_needs_dicts())
    return tuple(dicts)


def _needs_dicts() -> Message:
    return Message("expand_kwargs needs a list of dicts with text keys.")


def check_distinct(new: Collection[str], fixed: Iterable[str]) -> None:
    """:raises TypeError: if one of the `new` arguments is among the `fixed` ones."""
    for name in fixed:
        if name in new:
            raise TypeError(Message("The argument {name!r} is already set, or cannot be mapped.", name=name))


def results_in(given: ExpandInput) -> list[XComArg]:
    """The results that it expands over. One that is merely an item of a literal list is not among them."""
    parts = [given] if isinstance(given, XComArg) else given.values() if isinstance(given, dict) else given
    return [source for part in parts if isinstance(part, XComArg) for source in part.sources]


def count(given: ExpandInput, length_of: LengthOf) -> int | None:
    """How many instances it gives; None if a result that decides this is missing."""
    parts = given.values() if isinstance(given, dict) else [given]
    lengths = [part.map_length(length_of) if isinstance(part, XComArg) else len(part) for part in parts]
    known = [length for length in lengths if length is not None]
    return math.prod(known) if len(known) == len(lengths) else None


def arguments_of(given: ExpandInput, context: Context) -> tuple[Mapping[str, Any], list[Any]]:
    """The arguments of the running instance, and those of their values that are not to be rendered."""
    index = context["ti"].map_index
    if isinstance(given, dict):
        values = {
            name: part.resolve_lazily(context) if isinstance(part, XComArg) else part
            for name, part in given.items()
        }
        values = {name: [part] if isinstance(part, Placeholder) else part for name, part in values.items()}
        found = combination(values, index)
        return found, [found[name] for name, part in given.items() if isinstance(part, XComArg)]
    dicts = given.resolve_lazily(context) if isinstance(given, XComArg) else given
    if isinstance(dicts, Placeholder):
        stop_at(name_of(dicts))
    chosen = dicts[index] if isinstance(dicts, Sequence) else None
    if isinstance(chosen, XComArg):
        chosen = chosen.resolve(context)
    if not isinstance(chosen, Mapping) or not all(isinstance(name, str) for name in chosen):
        raise ValueError(_needs_dicts())
    return chosen, [value for value in chosen.values() if isinstance(value, Reference)]


def combination(values: Mapping[str, Any], index: int) -> dict[str, Any]:
    """One item of each list. The last list changes fastest, and a dict gives (key, value) pairs."""
    found = {}
    for name, items in reversed(list(values.items())):
        index, position = divmod(index, len(items))
        is_dict = isinstance(items, Mapping)
        found[name] = next(islice(items.items(), position, None)) if is_dict else items[position]
    return {name: found[name] for name in values}


def literal_arguments(given: ExpandInput, index: int) -> Mapping[str, Any]:
    """One instance's arguments as far as the DAG file tells. A result stands for any of its items."""
    if isinstance(given, dict):
        unknown = {name: [part] for name, part in given.items() if isinstance(part, XComArg)}
        return combination(given | unknown, index) if all(map(len, (given | unknown).values())) else {}
    chosen = given[index] if isinstance(given, tuple) and given else {}
    return chosen if isinstance(chosen, Mapping) else {}
