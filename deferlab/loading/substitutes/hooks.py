"""``BaseHook``."""

from typing import NoReturn

from deferlab.machine import notes
from deferlab.sdk.definitions.logger import LoggingMixin


class BaseHook(LoggingMixin):
    """A hook of your own runs, as long as it needs no connection."""

    def __init__(self, logger_name: str | None = None, **kwargs: object) -> None:
        super().__init__()

    @classmethod
    def get_connection(cls, conn_id: str) -> NoReturn:
        """Refused: deferlab has no connections."""
        notes.refuse(f"get_connection({conn_id!r})")

    get_hook = get_connection
    aget_connection = get_connection
