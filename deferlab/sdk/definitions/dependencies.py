"""``>>`` and its kin, for tasks, groups and TaskFlow results alike."""

from collections.abc import Sequence
from itertools import pairwise
from typing import TYPE_CHECKING, Any, NoReturn, Self

from deferlab.machine import notes
from deferlab.machine.isolation.plaindata import Shared
from deferlab.messages import Message
from deferlab.sdk.exceptions import AirflowException

if TYPE_CHECKING:
    from deferlab.sdk.operator import BaseOperator


class Node(Shared):
    """Something that can stand on either side of ``>>``."""

    passes_on: "tuple[BaseOperator, ...]" = ()  # an empty group stands for what is upstream of it

    @property
    def roots(self) -> "list[BaseOperator]":
        raise NotImplementedError

    @property
    def leaves(self) -> "list[BaseOperator]":
        return self.roots

    def set_downstream(self, others: Any, edge_modifier: object = None) -> None:
        cross_downstream([self], _listed(others))

    def set_upstream(self, others: Any, edge_modifier: object = None) -> None:
        cross_downstream(_listed(others), [self])

    def __rshift__(self, others: Any) -> Any:
        self.set_downstream(others)
        return others

    def __lshift__(self, others: Any) -> Any:
        self.set_upstream(others)
        return others

    def __rrshift__(self, others: Any) -> Self:
        self.set_upstream(others)
        return self

    def __rlshift__(self, others: Any) -> Self:
        self.set_downstream(others)
        return self

    def as_setup(self) -> NoReturn:
        notes.refuse("setup / teardown (as_setup)")

    def as_teardown(self, **options: object) -> NoReturn:
        notes.refuse("setup / teardown (as_teardown)")


class Label(Node):
    """Text on an arrow. It only passes the dependency through."""

    def __init__(self, label: str) -> None:
        self.label = label
        self.above: list[Node] = []
        self.below: list[Node] = []


def _listed(nodes: Any) -> list[Any]:
    return list(nodes) if isinstance(nodes, Sequence) else [nodes]


def _link(upstream: Node, downstream: Node) -> None:
    for node in (upstream, downstream):
        if not isinstance(node, Node):
            raise TypeError(
                Message("Dependencies join tasks or groups, not {kind}.", kind=type(node).__name__)
            )
    if isinstance(downstream, Label):
        downstream.above.append(upstream)
        cross_downstream([upstream], downstream.below)
    elif isinstance(upstream, Label):
        upstream.below.append(downstream)
        cross_downstream(upstream.above, [downstream])
    else:
        roots = downstream.roots
        if not roots:
            downstream.passes_on = (*downstream.passes_on, *upstream.leaves)
        for parent in upstream.leaves:
            for child in roots:
                parent.add_child(child)


def cross_downstream(from_tasks: Sequence[Node], to_tasks: Sequence[Node] | Node) -> None:
    for upstream in from_tasks:
        for downstream in _listed(to_tasks):
            _link(upstream, downstream)


def chain(*steps: Node | Sequence[Node]) -> None:
    """Join the steps in order. Two neighbouring lists are joined one to one."""
    for before, after in pairwise(steps):
        if not (isinstance(before, Sequence) and isinstance(after, Sequence)):
            chain_linear(before, after)
        elif len(before) != len(after):
            raise AirflowException(Message("chain cannot pair two lists of different lengths."))
        else:
            for pair in zip(before, after, strict=True):
                _link(*pair)


def chain_linear(*steps: Node | Sequence[Node]) -> None:
    """Join the steps in order, every task of one to every task of the next."""
    for before, after in pairwise(steps):
        cross_downstream(_listed(before), after)
