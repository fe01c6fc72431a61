"""``get_parsing_context``."""

from typing import NamedTuple


class _ParsingContext(NamedTuple):
    dag_id: str | None = None
    task_id: str | None = None


def get_parsing_context() -> _ParsingContext:
    """Which task the file is parsed for. Both ids are None, since deferlab parses for all at once."""
    return _ParsingContext()
