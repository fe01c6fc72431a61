"""Name the typing slip behind a Python error or a wrong answer, where the code leaves no doubt."""

import re
from keyword import iskeyword
from unicodedata import east_asian_width, normalize

from deferlab.course.history import parsed
from deferlab.locales import _

_STRING_OR_COMMENT = re.compile(r"""".*?"|'.*?'|#.*""")
_NUMBER_AND_WORD = re.compile(r"(?<![\w.])(\d[\d.]* ?([^\W\d]\w*+))(?! *[=(.\d])")
_LOOKALIKES = str.maketrans("“”«‘’´、。−×", "\"\"\"''',.-*") | {ord("»"): ">>"}
_THOUSANDS_POINT = re.compile(r"(?<![\w.])[1-9]\d{0,2}\.\d\d0(?![\w.])")
# The whole value of one variable or keyword argument, where a comma cannot be meant to part two numbers.
_COMMA_IN_VALUE = re.compile(r"(?:^ *\w+ *= *|[(,] *\w+=)(\d+,\d+)", re.MULTILINE)


def slip_behind(error: str, message: str, line: str) -> str | None:
    """The cause of an error of that class and message in that line, or None if it is not certain."""
    if error in ("IndentationError", "TabError"):
        return _("The lines of one block must all begin with the same number of spaces.")
    if "'ellipsis'" in message:  # the class of a starter's blank
        return _("Replace `...` with your answer.")
    if "_Decorated" in message:  # the class of a function under @task
        return _(
            "A `@task` function stands where a task should be. Call it, with parentheses, to make the task."
        )
    if any(east_asian_width(letter) == "W" for letter in undefined_name(error, message) or ""):
        return _("Python took that word for a name. Put text in quotes, and type code in Latin letters.")
    if (name := undefined_name(error, message)) and name.title() in ("True", "False", "None"):
        return _("Python spells it `{name}`. If you meant text, put it in quotes.", name=name.title())
    if "Line magic function" in message and line.startswith("%%"):
        return _(
            "`{magic}` must be the first line of the cell, with no comment above it.", magic=line.split()[0]
        )
    refused = "keyword argument" in message and re.search(r"'(\w+)'", message)
    if refused and re.search(rf"timedelta\([^()]*\b{refused[1]} *=", line):
        return _("`timedelta` takes `days`, `hours`, `minutes` and `seconds`, spelt just so.")
    if error != "SyntaxError":
        return None
    if code_point := re.search(r"character .*U\+([0-9A-F]{4,6})", message):
        return _wrong_character(chr(int(code_point[1], 16)))
    for number, word in _NUMBER_AND_WORD.findall(_STRING_OR_COMMENT.sub('""', line)):
        if not iskeyword(word) and parsed(number) is None:
            return _(
                "`{text}` is not a number. Leave the unit out: a time is a number of seconds,"
                " or a `timedelta`.",
                text=number,
            )
    return None


def misread_number(code: str) -> str | None:
    """Tell of a number written as in prose, such as `7.200` or `1,5`, which Python reads as another."""
    bare = _STRING_OR_COMMENT.sub("", code)
    if found := _THOUSANDS_POINT.search(bare):
        return _(
            "Python reads `{text}` as `{value}`. Write thousands with no separator.",
            text=found[0],
            value=float(found[0]),
        )
    if found := _COMMA_IN_VALUE.search(bare):
        return _(
            "Python reads `{text}` as two numbers. Write decimals with a point, and thousands with no"
            " separator.",
            text=found[1],
        )
    return None


def _wrong_character(typed: str) -> str | None:
    meant = normalize("NFKC", typed.translate(_LOOKALIKES)).translate(_LOOKALIKES)
    if meant == " ":
        return _("The line has a full-width or non-breaking space. Type an ordinary space in its place.")
    if meant.isascii():
        return _("`{typed}` only looks like `{meant}`. Type it as plain ASCII.", typed=typed, meant=meant)
    return None


def undefined_name(error: str, message: str) -> str | None:
    """The name that a NameError is about."""
    found = re.match(r"name '(\w+)' is not defined", message)
    return found[1] if found and error == "NameError" else None
