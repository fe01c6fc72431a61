"""Split a script into words, and expand each as bash would."""

import ast
import glob
import operator
import re
from collections.abc import Callable
from typing import Any, NamedTuple

_SUBSTITUTION = r"""\$\((?:[^()]|\((?:[^()]|\([^()]*\))*\))*\) | `[^`]*` | \$\{[^}]*\}"""
_DOUBLE_QUOTED = rf""" "(?: \\. | {_SUBSTITUTION} | [^"\\] )*+" """
_TOKEN = re.compile(
    rf"""\#[^\n]* | && | \|\| | \d?>&\d | &>>? | \d?>>? | [;\n|&<()]
      | (?: {_SUBSTITUTION} | {_DOUBLE_QUOTED} | '[^']*' | \\. | [^\s;&|<>()"'`] )++ | \S""",
    re.VERBOSE | re.DOTALL,
)
_EXPANSION = rf"{_SUBSTITUTION} | \$(?:[A-Za-z_]\w*|[\d?$!@*\#'])"
_PART = re.compile(rf"""'[^']*' | {_DOUBLE_QUOTED} | \\. | {_EXPANSION} | .""", re.VERBOSE | re.DOTALL)
_IN_QUOTES = re.compile(rf"""\\[$`"\\] | {_EXPANSION}""", re.VERBOSE | re.DOTALL)
_HERE_DOCUMENT = re.compile(r"""<<-?\s*(['"]?)(\w+)\1([^\n]*)\n.*?^\s*\2$""", re.DOTALL | re.MULTILINE)
_ARITHMETIC: dict[type, Callable[[int, int], int]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: lambda a, b: int(a / b),
    ast.Mod: lambda a, b: a - int(a / b) * b,
}
_LONGEST_RANGE = 100_000


class NotUnderstood(Exception):
    """The simulated shell cannot say what bash would do."""


def tokens(script: str) -> list[str]:
    """The script's words and operators, without its comments.

    :raises NotUnderstood: if a quote is not closed.
    """
    words = _TOKEN.findall(_HERE_DOCUMENT.sub(r"< text \3", script.replace("\\\n", "")))
    if {"'", '"', "`"} & set(words):
        raise NotUnderstood
    return [word for word in words if word[0] != "#"]


class Expander(NamedTuple):
    """Replaces the quotes, variables and substitutions in a word. It raises `NotUnderstood` if it cannot."""

    variable: Callable[[str, bool], str | None]  # by name, and whether it may be unset
    output_of: Callable[[str], str]

    def text(self, word: str) -> str:
        """As on the right of an assignment: one string, with no splitting and no patterns."""
        return "".join(text for text, _ in self._parts(word))

    def pattern(self, word: str) -> str:
        """As on the right of ``==`` in ``[[ ]]``: a glob pattern, whose quoted parts are literal."""
        return "".join(glob.escape(text) if quoted else text for text, quoted in self._parts(word))

    def fields(self, word: str, folder: str) -> list[str]:
        """As a command's arguments: split at unquoted spaces, with patterns matched against `folder`."""
        if (found := re.fullmatch(r"\{(0|[1-9]\d*)\.\.([1-9]\d*)\}", word)) and (
            0 <= int(found[2]) - int(found[1]) < _LONGEST_RANGE
        ):
            return [str(number) for number in range(int(found[1]), int(found[2]) + 1)]
        parts = self._parts(word)
        bare = "".join("_" if quoted else text for text, quoted in parts)
        if word[0] == "~" or ("$" not in word and re.search(r"\{.*(,|\.\.).*\}", bare)):
            raise NotUnderstood
        fields: list[list[tuple[str, bool]]] = [[]]
        for text, quoted in parts:
            for position, piece in enumerate([text] if quoted else re.split(r"\s+", text)):
                if position:
                    fields.append([])
                if piece or quoted:
                    fields[-1].append((piece, quoted))
        return [name for field in fields if field for name in _matching(field, folder)]

    def _parts(self, word: str) -> list[tuple[str, bool]]:
        """Each piece of the word, expanded, and whether it was quoted."""
        parts = []
        for part in _PART.findall(word):
            if part[0] == '"':
                parts.append((_IN_QUOTES.sub(lambda found: self._expand(found[0]), part[1:-1]), True))
            else:
                parts.append((part[1:-1] if part[0] == "'" else self._expand(part), part[0] in "'\\"))
        return parts

    def _expand(self, part: str) -> str:
        if len(part) == 1 or part[0] == "\\":
            return part[-1]
        if part.startswith("$(("):
            return str(self._number(_IN_QUOTES.sub(lambda found: self._expand(found[0]), part[3:-2])))
        if part.startswith(("$(", "`")):
            return self.output_of(part.removeprefix("$")[1:-1])
        if found := re.fullmatch(r"\$\{(\w+):-(.*)\}", part):
            return self.variable(found[1], True) or self.text(found[2])
        if not re.fullmatch(r"[A-Za-z_]\w*|\?", name := part.strip("${}")):
            raise NotUnderstood
        return self.variable(name, False) or ""

    def _number(self, expression: str) -> int:
        def value(node: Any) -> int:
            match node:
                case ast.Constant(int(number)):
                    return number
                case ast.Name(name):
                    return int(self.variable(name, False) or 0)
                case ast.UnaryOp(ast.USub(), operand):
                    return -value(operand)
                case ast.BinOp(left, operation, right) if type(operation) in _ARITHMETIC:
                    return _ARITHMETIC[type(operation)](value(left), value(right))
            raise NotUnderstood

        try:
            return value(ast.parse(expression.strip(), mode="eval").body)
        except (SyntaxError, ValueError, ArithmeticError):
            raise NotUnderstood from None


def _matching(field: list[tuple[str, bool]], folder: str) -> list[str]:
    text = "".join(piece for piece, _ in field)
    if text == "[" or not any(glob.has_magic(piece) for piece, quoted in field if not quoted):
        return [text]
    pattern = "".join(glob.escape(piece) if quoted else piece for piece, quoted in field)
    return sorted(glob.glob(pattern, root_dir=folder)) or [text]
