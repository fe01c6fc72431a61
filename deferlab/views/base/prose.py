"""Sentences in which `backticks` mark code."""

from collections.abc import Iterable
from functools import reduce

from markupsafe import Markup

from deferlab.locales import _
from deferlab.messages import Message
from deferlab.views.svg.markup import el, join


def split_code(sentence: Message | str) -> list[str]:
    """Split at the backticks: even items are prose and odd ones code.

    A message is split before it is filled in, so a backtick in one of its values stays as it is.
    """
    if isinstance(sentence, str):
        return sentence.split("`") if sentence.count("`") % 2 == 0 else [sentence]
    return [part.format(**sentence.values) for part in Message.translate(sentence.template).split("`")]


def prose(sentence: Message | str) -> Markup:
    """As HTML, with the code in ``<code>``."""
    return join(el("code", part) if index % 2 else part for index, part in enumerate(split_code(sentence)))


def plain(sentence: Message | str) -> str:
    """As plain text, without the backticks."""
    return "".join(split_code(sentence))


def paragraph(sentences: Iterable[str]) -> str:
    """Join sentences as the current language does: Japanese puts no space between them."""
    return reduce(
        lambda told, more: _("{told} {more}", told=told, more=more) if told else more, sentences, ""
    )
