"""The words in a lesson's code that are translated: its comments, and strings marked ``_("...")``."""

import ast
import io
import json
import re
import tokenize
from collections.abc import Sequence
from itertools import accumulate, takewhile
from typing import NamedTuple

_MAGIC_LINE = re.compile(r"^(%%?\w|!).*", re.MULTILINE)


class _Phrase(NamedTuple):
    start: int
    end: int
    text: str
    is_comment: bool


def phrases(code: str, *, comments: bool = True) -> list[str]:
    """The texts to translate, in source order."""
    return [phrase.text for phrase in _find(code, comments)]


def reworded(code: str, texts: Sequence[str], *, comments: bool = True) -> str:
    """The code with these texts in place of its phrases. A marked string with no values becomes a literal."""
    for phrase, text in reversed(list(zip(_find(code, comments), texts, strict=True))):
        new = f"# {text}" if phrase.is_comment else json.dumps(text, ensure_ascii=False)
        code = code[: phrase.start] + new + code[phrase.end :]
    return code


def unreadable(code: str) -> str | None:
    """What keeps the code's phrases from being listed, if anything does."""
    try:
        found = phrases(code)
    except (SyntaxError, tokenize.TokenError) as error:
        return f"is not valid Python: {error}"
    except ValueError:
        return "gives _() something other than a plain string"
    return "has a line break in a marked string" if any("\n" in text for text in found) else None


def _find(code: str, comments: bool) -> list[_Phrase]:
    python = _MAGIC_LINE.sub(lambda line: " " * len(line[0]), code)
    line_starts = [0, *accumulate(map(len, io.StringIO(python)))]

    def offset(position: tuple[int, int]) -> int:
        return line_starts[position[0] - 1] + position[1]

    tokens = [t for t in tokenize.generate_tokens(io.StringIO(python).readline) if t.type != tokenize.NL]
    found = []
    for index, token in enumerate(tokens):
        if token.type == tokenize.COMMENT and comments:
            text = token.string.removeprefix("#").strip()
            found.append(_Phrase(offset(token.start), offset(token.end), text, True))
        elif token.string == "_" and tokens[index + 1].string == "(":
            strings = list(takewhile(lambda t: t.type == tokenize.STRING, tokens[index + 2 :]))
            if not strings:
                raise ValueError(token.line)
            text = ast.literal_eval(" ".join(string.string for string in strings))
            following = next(t for t in tokens[index + 2 + len(strings) :] if t.string != ",")
            # With values to fill in, the call stays and only its template is replaced.
            first, last = (token, following) if following.string == ")" else (strings[0], strings[-1])
            found.append(_Phrase(offset(first.start), offset(last.end), text, False))
    return found
