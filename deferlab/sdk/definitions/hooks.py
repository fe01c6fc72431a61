"""``BaseHook``: the base of a class that reaches a service through a connection."""

from typing import Any

from deferlab.sdk.definitions.connections import Connection
from deferlab.sdk.definitions.logger import LoggingMixin
from deferlab.sdk.definitions.placeholders import Placeholder, carried


class BaseHook(LoggingMixin):
    """Derive a hook of your own from it, and call `get_connection` for the host and the login."""

    def __init__(self, logger_name: str | None = None, **kwargs: object) -> None:
        super().__init__()

    @classmethod
    def get_connection(cls, conn_id: str) -> Connection:
        """The connection with that id.

        :raises AirflowNotFoundException: if there is none.
        """
        return Connection.get(conn_id)

    @classmethod
    async def aget_connection(cls, conn_id: str) -> Connection:
        """`get_connection`, for a trigger to await."""
        return cls.get_connection(conn_id)

    @classmethod
    def get_hook(cls, conn_id: str, hook_params: dict[str, Any] | None = None) -> Any:
        """The hook for that connection's type."""
        connection = cls.get_connection(conn_id)
        if isinstance(connection, Placeholder):
            return carried(f"Connection {conn_id}")
        return connection.get_hook(hook_params=hook_params)

    @classmethod
    async def aget_hook(cls, conn_id: str, hook_params: dict[str, Any] | None = None) -> Any:
        """`get_hook`, for a trigger to await."""
        return cls.get_hook(conn_id, hook_params)

    def get_conn(self) -> Any:
        """A subclass gives its service's client here."""
        raise NotImplementedError
