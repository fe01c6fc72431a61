"""Answer ``http.client``, and so urllib, and urllib3, and so requests. They get a made-up socket."""

import io
import socket
import time
from collections.abc import Iterator
from copy import copy
from functools import cache
from types import ModuleType
from typing import Any

from deferlab.machine.http.exchange import Reply, Request, Server, absolute_url, refusal
from deferlab.machine.http.replacements import Replacement


class _Socket:
    """Takes one request, and gives the reply that is ready for it."""

    def __init__(self, reply: Reply, timeout: object) -> None:
        self.reply = reply
        self.settimeout(timeout)

    def settimeout(self, timeout: object) -> None:
        """Anything but a number or None is a library's mark for "not given"."""
        self.timeout = timeout if isinstance(timeout, int | float | None) else socket.getdefaulttimeout()

    def sendall(self, data: bytes) -> None:
        if self.reply.response is None:
            time.sleep(self.reply.latency)
            raise refusal()

    def makefile(self, mode: str) -> io.BytesIO:
        return _Incoming(self)

    def close(self) -> None:
        pass


class _Incoming(io.BytesIO):
    """The bytes of a response, whose first line takes time to come."""

    def __init__(self, source: _Socket) -> None:
        assert source.reply.response
        super().__init__(source.reply.response.to_bytes())
        self._source = source

    def readline(self, size: int | None = -1, /) -> bytes:
        if not self.tell():
            latency = self._source.reply.latency
            timeout = self._source.timeout
            if timeout is not None and timeout < latency:
                time.sleep(timeout)
                raise TimeoutError("timed out")
            time.sleep(latency)
        return super().readline(size)


def in_http_client(server: Server, module: ModuleType) -> Iterator[Replacement]:
    """A connection opens its socket at its first write, so one that is there before is used instead."""
    real = module.HTTPConnection.putrequest

    def putrequest(connection: Any, method: str, url: str, *args: Any, **options: Any) -> None:
        real(connection, method, url, *args, **options)
        if connection.sock is None:
            scheme = "https" if connection.default_port == module.HTTPS_PORT else "http"
            host = connection._tunnel_host or connection.host
            port = connection._tunnel_port or connection.port
            if reply := server(Request(method.upper(), absolute_url(scheme, host, port, url))):
                connection.sock = _Socket(reply, connection.timeout)

    yield Replacement(module.HTTPConnection, "putrequest", putrequest)


def in_ssl(server: Server, module: ModuleType) -> Iterator[Replacement]:
    """urllib would read all the system's certificates for each request, which takes most of its time."""
    name = "_create_default_https_context"  # Python offers it to be replaced: PEP 476
    yield Replacement(module, name, cache(getattr(module, name)))


def in_urllib3(server: Server, module: ModuleType) -> Iterator[Replacement]:
    """Each try runs on a copy of its pool, which hands out one made-up connection. Retries come back here."""
    real = module.HTTPConnectionPool.urlopen

    # In a browser urllib3 puts other connections in its pools, but this name keeps the one that has a socket.
    class HTTPConnection(module.HTTPConnection):  # type: ignore[name-defined, misc]
        is_verified = True

        def send(self, data: Any) -> None:
            try:
                super().send(data)
            except ConnectionRefusedError as error:
                raise module.NewConnectionError(self, str(error)) from error

    def urlopen(called: Any, method: str, url: str, *args: Any, **options: Any) -> Any:
        pool = vars(called).get("_copied_from", called)
        reply = server(Request(method.upper(), absolute_url(pool.scheme, pool.host, pool.port, url)))
        if reply:
            connection = HTTPConnection(pool.host, pool.port)
            connection.sock = _Socket(reply, None)
            own = {"_get_conn": lambda timeout: connection, "_put_conn": lambda connection: None}
            original = pool
            pool = copy(original)
            vars(pool).update(own, proxy=None, _copied_from=original)
        return real(pool, method, url, *args, **options)

    yield Replacement(module.HTTPConnectionPool, "urlopen", urlopen)
