"""Sentences in which `backticks` mark code."""

from collections.abc import Iterable
from functools import reduce

from markupsafe import Markup

from deferlab.locales import _
from deferlab.messages import Message
from deferlab.views.svg.markup import el, join


def runs_of(sentence: Message | str) -> list[str]:
    """Prose and code by turns. A message is split before it is filled in, so its values stay as they are."""
    if isinstance(sentence, str):
        return sentence.split("`") if sentence.count("`") % 2 == 0 else [sentence]
    return [part.format(**sentence.values) for part in Message.translate(sentence.template).split("`")]


def prose(sentence: Message | str) -> Markup:
    return join(el("code", part) if index % 2 else part for index, part in enumerate(runs_of(sentence)))


def plain(sentence: Message | str) -> str:
    return "".join(runs_of(sentence))


def paragraph(sentences: Iterable[str]) -> str:
    """Japanese puts no space between sentences."""
    return reduce(
        lambda told, more: _("{told} {more}", told=told, more=more) if told else more, sentences, ""
    )
