"""Whether a class's ``execute`` can reach a deferral, given what is known of some of its arguments."""

import ast

from source import members

EITHER = frozenset({True, False})
SET = object()  # a true value that is not known more closely


class Paths:
    """Walks every branch that the `known` attributes leave open, through the class's own methods."""

    def __init__(self, kind, known):
        self._mro = kind.__mro__
        self._known = known
        self._results = {}
        self.methods = []  # those that were reached
        self.defers = False
        self.returns = bool(self._call("execute", 0))  # whether some path ends without raising or deferring

    def _call(self, name, start):
        """Whether the method can return something true, and something false."""
        for at, base in enumerate(self._mro[start:], start):
            if isinstance(function := members(base).get(name), ast.FunctionDef):
                if function not in self._results:
                    self._results[function] = EITHER  # if it calls itself
                    self.methods.append(function)
                    returned = set()
                    if self._block(function.body, at, returned):
                        returned.add(False)
                    self._results[function] = returned
                return self._results[function]
        return EITHER

    def _block(self, statements, at, returned):
        """Whether the end of the block can be reached."""
        return all(self._statement(node, at, returned) for node in statements)

    def _statement(self, node, at, returned):
        if isinstance(node, ast.If):
            branches = [node.body if truth else node.orelse for truth in self._truth(node.test, at)]
            return any([self._block(branch, at, returned) for branch in branches])  # noqa: C419 (walk both)
        if isinstance(node, ast.Return):
            returned |= self._truth(node.value, at) if node.value else {False}
            return False
        if isinstance(node, ast.Raise):
            self.defers |= "TaskDeferred" in ast.unparse(node)
            return False
        if isinstance(node, ast.Expr):
            return bool(self._truth(node.value, at))
        for child in ast.iter_child_nodes(node):  # a loop, a try or an assignment: any part may run
            if isinstance(child, ast.expr):
                self._truth(child, at)
            else:
                self._statement(child, at, returned)
        return True

    def _truth(self, node, at):
        """What the expression can come to; nothing if it never returns."""
        match node:
            case ast.Constant(value):
                return {bool(value)}
            case ast.JoinedStr():
                return {True}
            case ast.NamedExpr(value=value):
                return self._truth(value, at)
            case ast.Attribute(ast.Name("self"), name) if name in self._known:
                return {bool(self._known[name])}
            case ast.UnaryOp(ast.Not(), operand):
                return {not truth for truth in self._truth(operand, at)}
            case ast.BoolOp(op, values):
                decisive = isinstance(op, ast.Or)
                found = set()
                for value in values:
                    truths = self._truth(value, at)
                    found |= truths & {decisive}
                    if truths <= {decisive}:
                        return found
                return found | {not decisive}
            case ast.Compare(
                ast.Attribute(ast.Name("self"), name), [ast.Is() | ast.IsNot() as op], [ast.Constant(other)]
            ) if name in self._known:
                value = self._known[name]
                if value is not SET or other is not True:
                    return {(value is other) == isinstance(op, ast.Is)}
            case ast.Compare(
                ast.Attribute(ast.Call(ast.Name("type")), name), [ast.IsNot()], [ast.Attribute()]
            ):
                return {any(name in members(base) for base in self._mro[:at])}  # a subclass has replaced it
            case ast.Call(ast.Name(name)) if name in self._mro[at].module.functions:
                self.defers |= ".defer(" in ast.unparse(self._mro[at].module.functions[name])
            case ast.Call(ast.Attribute(_, "defer")):
                self.defers = True
                return set()
            case ast.Call(ast.Attribute(ast.Name("self"), name)):
                return self._call(name, 0)
            case ast.Call(ast.Attribute(ast.Call(ast.Name("super")), name)):
                return self._call(name, at + 1)
            case ast.Call(ast.Attribute(ast.Name(owner), name)) if owner in (
                names := [base.__name__ for base in self._mro]
            ):
                return self._call(name, names.index(owner))
        for child in ast.iter_child_nodes(node):
            self._truth(child, at)
        return EITHER
