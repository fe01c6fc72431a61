"""``>>``, ``<<`` and `chain`, for tasks, groups and TaskFlow results alike."""

from collections.abc import Sequence
from itertools import pairwise
from typing import TYPE_CHECKING, Any, Self, TypeGuard

from deferlab.machine.isolation.plaindata import Shared
from deferlab.messages import Message
from deferlab.sdk.definitions import setup_teardown
from deferlab.sdk.definitions.placeholders import Placeholder, name_of, note_loop
from deferlab.sdk.exceptions import AirflowException

if TYPE_CHECKING:
    from deferlab.sdk.operator import BaseOperator


class Node(Shared):
    """Something that can stand on either side of ``>>``."""

    # In ``a >> empty_group >> b``, the group remembers `a` here so that `b` waits for it.
    upstream_if_empty: "tuple[BaseOperator, ...]" = ()

    @property
    def roots(self) -> "list[BaseOperator]":
        """The tasks that an arrow into this node leads to."""
        raise NotImplementedError

    @property
    def leaves(self) -> "list[BaseOperator]":
        """The tasks that an arrow out of this node starts from."""
        return self.roots

    def set_downstream(self, others: Any, edge_modifier: object = None) -> None:
        """``self >> others``, where `others` is one node or a list of them."""
        cross_downstream([self], _listed(others))

    def set_upstream(self, others: Any, edge_modifier: object = None) -> None:
        """``self << others``, where `others` is one node or a list of them."""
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

    def as_setup(self) -> Self:
        """Make this a setup: the tasks after it wait for it to succeed, whatever their trigger rules."""
        for task in self.roots:
            setup_teardown.mark_as_setup(task)
        return self

    def as_teardown(self, *, setups: Any = None, on_failure_fail_dagrun: bool | None = None) -> Self:
        """Make this a teardown: it runs however the work before it ended, if a setup of its own succeeded.

        :param setups: one task or a list. Each becomes a setup, with an arrow to this task.
        :param on_failure_fail_dagrun: whether its own failure fails the run. By default it does not.
        """
        for task in self.roots:
            setup_teardown.mark_as_teardown(task, on_failure_fail_dagrun)
        for setup in () if setups is None else _listed(setups):
            self.set_upstream(setup.as_setup())
        return self

    def __enter__(self) -> Any:
        return setup_teardown.Scope(self.roots).open()

    def __exit__(self, *exception: object) -> None:
        setup_teardown.close_scope()


class Label(Node):
    """Text on an arrow. It only passes the dependency through."""

    def __init__(self, label: str) -> None:
        self.label = label
        self.above: list[Node] = []
        self.below: list[Node] = []


def _listed(nodes: Any) -> list[Any]:
    return list(nodes) if _is_list(nodes) else [nodes]


def _is_list(nodes: Any) -> TypeGuard[Sequence[Any]]:
    return isinstance(nodes, Sequence) and not isinstance(nodes, str)


def _as_node(given: Any) -> Any:
    """A placeholder may stand for any number of tasks. It is taken as none, and passes the arrow on."""
    if not isinstance(given, Placeholder):
        return given
    note_loop(name_of(given), 0)
    return vars(given).setdefault("_label", Label(given))


def _link(upstream: Node, downstream: Node) -> None:
    upstream = _as_node(upstream)
    downstream = _as_node(downstream)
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
            downstream.upstream_if_empty = (*downstream.upstream_if_empty, *upstream.leaves)
        for parent in upstream.leaves:
            for child in roots:
                parent.add_child(child)


def cross_downstream(from_tasks: Sequence[Node], to_tasks: Sequence[Node] | Node) -> None:
    """Make every task of one list wait for every task of another. ``>>`` cannot join two lists.

    :param from_tasks: the tasks or groups that come first.
    :param to_tasks: those that wait for them.

    Example::

        from deferlab import DAG, EmptyOperator, cross_downstream

        with DAG("example"):
            a, b, c, d = (EmptyOperator(task_id=name) for name in "abcd")
            cross_downstream([a, b], [c, d])
        sorted(d.upstream_task_ids)  # ['a', 'b']
    """
    for upstream in from_tasks:
        for downstream in _listed(to_tasks):
            _link(upstream, downstream)


def chain(*steps: Node | Sequence[Node]) -> None:
    """Make each step wait for the one before it.

    :param steps: tasks, groups, or lists of them. Two neighbouring lists are joined one to one.
    :raises AirflowException: if two neighbouring lists differ in length.

    Example::

        from deferlab import DAG, EmptyOperator, chain

        with DAG("example"):
            a, b, c, d, e = (EmptyOperator(task_id=name) for name in "abcde")
            chain(a, [b, c], [d, e])  # a >> b >> d, and a >> c >> e
        e.upstream_task_ids  # {'c'}
    """
    for before, after in pairwise(steps):
        if not (_is_list(before) and _is_list(after)):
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
