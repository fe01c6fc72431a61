"""The words in a code cell that are translated: its comments, and strings marked ``_("...")``."""

import ast
import io
import json
import re
import tokenize
from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple

_MAGIC_LINE = re.compile(r"^(%%?\w|!).*", re.MULTILINE)


class _Phrase(NamedTuple):
    start: int
    end: int
    text: str
    is_comment: bool


def phrases(code: str) -> list[str]:
    """The texts to translate, in source order."""
    return [phrase.text for phrase in _find(code)]


def reworded(code: str, texts: Sequence[str]) -> str:
    """The code with these texts in place of its phrases. Marked strings become plain literals."""
    for phrase, text in reversed(list(zip(_find(code), texts, strict=True))):
        new = f"# {text}" if phrase.is_comment else json.dumps(text, ensure_ascii=False)
        code = code[: phrase.start] + new + code[phrase.end :]
    return code


def _find(code: str) -> list[_Phrase]:
    python = _MAGIC_LINE.sub(lambda line: " " * len(line[0]), code)
    line_starts = [0, *accumulate(map(len, io.StringIO(python)))]

    def offset(position: tuple[int, int]) -> int:
        return line_starts[position[0] - 1] + position[1]

    tokens = [t for t in tokenize.generate_tokens(io.StringIO(python).readline) if t.type != tokenize.NL]
    found = []
    for index, token in enumerate(tokens):
        start = offset(token.start)
        if token.type == tokenize.COMMENT:
            found.append(_Phrase(start, offset(token.end), token.string.removeprefix("#").strip(), True))
        elif token.string == "_" and tokens[index + 1].string == "(":
            end = offset(next(t for t in tokens[index:] if t.string == ")").end)
            found.append(_Phrase(start, end, ast.literal_eval(python[start + 1 : end]), False))
    return found
