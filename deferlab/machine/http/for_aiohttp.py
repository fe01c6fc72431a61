"""Answer aiohttp where its connector would open a socket. It gets a made-up transport."""

import asyncio
from collections.abc import Iterator
from types import ModuleType
from typing import Any

from deferlab.machine.http.exchange import Reply, Request, Server, refusal
from deferlab.machine.http.replacements import Replacement


class _Transport(asyncio.Transport):
    """Takes one request, and hands its protocol the reply that is ready for it."""

    def __init__(self, protocol: asyncio.Protocol, reply: Reply) -> None:
        super().__init__()
        self._protocol = protocol
        self._reply = reply
        self._loop = asyncio.get_running_loop()
        self._delivery: asyncio.TimerHandle | None = None
        self._closed = False
        protocol.connection_made(self)

    def write(self, data: Any) -> None:
        latency, response = self._reply
        if response and not self._delivery:
            self._delivery = self._loop.call_later(latency, self._protocol.data_received, response.to_bytes())

    def is_closing(self) -> bool:
        return self._closed

    def close(self) -> None:
        if self._delivery:
            self._delivery.cancel()
        if not self._closed and not self._loop.is_closed():
            self._loop.call_soon(self._protocol.connection_lost, None)
        self._closed = True

    abort = close

    def pause_reading(self) -> None:
        """The whole response has come already."""

    resume_reading = pause_reading


def in_aiohttp(server: Server, aiohttp: ModuleType) -> Iterator[Replacement]:
    """aiohttp keeps its own limits on connections, and all its timeouts."""
    real = aiohttp.TCPConnector._create_connection

    async def create_connection(connector: Any, request: Any, *args: Any, **options: Any) -> Any:
        if not (reply := server(Request(request.method, str(request.url)))):
            return await real(connector, request, *args, **options)
        if reply.response is None:
            await asyncio.sleep(reply.latency)
            raise aiohttp.ClientConnectorError(request.connection_key, refusal())
        protocol = connector._factory()
        _Transport(protocol, reply)
        return protocol

    yield Replacement(aiohttp.TCPConnector, "_create_connection", create_connection)
