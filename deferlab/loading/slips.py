"""Tell a mistyped module name from another module's."""

from itertools import takewhile


def is_slip(typed: str, meant: str) -> bool:
    """Whether one letter was added, dropped or changed, or two were swapped.

    Short names do not count, and nor do names with other digits, such as ``json`` and ``json5``.
    """
    if typed == meant or len(meant) < 4 or abs(len(typed) - len(meant)) > 1:
        return False
    if list(filter(str.isdigit, typed)) != list(filter(str.isdigit, meant)):
        return False
    same = len(list(takewhile(lambda pair: pair[0] == pair[1], zip(typed, meant, strict=False))))
    typed = typed[same:]
    meant = meant[same:]
    swapped = typed[1::-1] + typed[2:]
    return typed[1:] in (meant, meant[1:]) or meant in (meant[:1] + typed, swapped)
