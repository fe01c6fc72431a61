"""The functions by which a provider's code that serves both releases awaits a connection or a hook."""

from typing import Any

from deferlab.sdk.definitions.connections import Connection
from deferlab.sdk.definitions.hooks import BaseHook


async def get_async_connection(conn_id: str, hook: Any = None) -> Connection:
    """The connection, as `hook` or else `BaseHook` finds it."""
    return await (hook or BaseHook).aget_connection(conn_id)


async def get_async_extra_dejson(conn: Connection) -> dict[str, Any]:
    """The connection's `extra`, as a dict."""
    return conn.extra_dejson


async def get_async_hook(conn_id: str, hook_params: dict[str, Any] | None = None) -> Any:
    """The hook for the connection's type."""
    return BaseHook.get_hook(conn_id, hook_params)
