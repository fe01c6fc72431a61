"""The functions of Airflow's secrets masker that an author calls."""

from collections.abc import Iterable, Mapping
from typing import Any

from deferlab.masking import MASK
from deferlab.sdk import runtime


def mask_secret(secret: Any, name: str | None = None) -> None:
    """Show ``***`` in place of `secret` in all output.

    :param secret: a text, or a list of them. Of a dict, the values with sensitive keys are hidden.
    :param name: if given, it is hidden only if this name is sensitive, as "api_token" is.
    """
    is_series = isinstance(secret, Iterable) and not isinstance(secret, str | Mapping)
    runtime.secrets().add(list(secret) if is_series else secret, name)


async def amask_secret(secret: Any, name: str | None = None) -> None:
    """`mask_secret`, for a trigger to await."""
    mask_secret(secret, name)


def should_hide_value_for_key(name: object) -> bool:
    """Whether the name is a sensitive one."""
    return runtime.secrets().is_sensitive(name)


def redact(value: Any, name: str | None = None, max_depth: int | None = None, replacement: str = MASK) -> Any:
    """A copy of `value` without the secrets known so far, nor any text that is under a sensitive name."""

    def redacted(item: Any, sensitive: bool) -> Any:
        if isinstance(item, dict):
            return {
                key: redacted(each, sensitive or should_hide_value_for_key(key)) for key, each in item.items()
            }
        if isinstance(item, list | tuple | set):
            items = [redacted(each, sensitive) for each in item]
            return items if isinstance(item, list) else tuple(items)
        if not isinstance(item, str):
            return item
        if sensitive:
            return replacement
        hidden = runtime.secrets().hide(item)
        return item if hidden == item else hidden.replace(MASK, replacement)

    return redacted(value, should_hide_value_for_key(name))
