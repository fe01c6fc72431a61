"""Answer httpx, and its successor httpx2, at the transports that a client has by default."""

import asyncio
import time
from collections.abc import Callable, Iterator
from types import ModuleType
from typing import Any

from deferlab.machine.http.exchange import Reply, Request, Server, refusal
from deferlab.machine.http.replacements import Replacement, is_own
from deferlab.machine.patches.guard import current_guard

_FIRST_BACKOFF_SECONDS = 0.5  # httpcore's: its first retry comes at once, and later ones wait twice as long


def in_httpx(server: Server, httpx: ModuleType) -> Iterator[Replacement]:
    """The replacements for both transports."""
    real_handle = httpx.HTTPTransport.handle_request
    real_handle_async = httpx.AsyncHTTPTransport.handle_async_request

    def replies(transport: Any, request: Any, method: str) -> Iterator[tuple[float, Reply | None]]:
        """The seconds to wait, each with the reply that has come by then. None is a pause before a retry."""
        pool = getattr(transport, "_pool", None)  # a browser's transport has none
        if pool and not is_own(getattr(pool, method), "httpcore"):
            return  # respx answers there
        timeout = request.extensions.get("timeout", {}).get("read")
        retries = getattr(pool, "_retries", 0)
        for retry in range(retries + 1):
            if not (reply := server(Request(request.method, str(request.url)))):
                return
            if reply.response and timeout is not None and timeout < reply.latency:
                yield timeout, None
                raise httpx.ReadTimeout("timed out", request=request)
            yield reply.latency, reply
            if retry == retries:
                raise httpx.ConnectError(str(refusal()), request=request)
            yield (_FIRST_BACKOFF_SECONDS * 2 ** (retry - 1) if retry else 0), None

    def converted(reply: Reply) -> Any:
        assert reply.response
        status, headers, body = reply.response
        encoded = [(name.encode("latin-1"), text.encode("latin-1")) for name, text in headers]
        return httpx.Response(status, headers=encoded, stream=httpx.ByteStream(body))

    def handle_request(transport: Any, request: Any) -> Any:
        for seconds, reply in replies(transport, request, "handle_request"):
            time.sleep(seconds)
            if reply and reply.response:
                request.read()
                return converted(reply)
        return real_handle(transport, request)

    async def handle_async_request(transport: Any, request: Any) -> Any:
        for seconds, reply in replies(transport, request, "handle_async_request"):
            await asyncio.sleep(seconds)
            if reply and reply.response:
                await request.aread()
                return converted(reply)
        return await real_handle_async(transport, request)

    yield Replacement(httpx.HTTPTransport, "handle_request", handle_request)
    yield Replacement(httpx.AsyncHTTPTransport, "handle_async_request", handle_async_request)


def in_httpx_transports(server: Server, module: ModuleType) -> Iterator[Replacement]:
    """Each new client would read a file of certificates, which takes far longer than its requests."""
    real: Callable[..., Any] = module.create_ssl_context

    def create_ssl_context(*, verify: Any, cert: Any, **options: Any) -> Any:
        if current_guard() and verify is True and not cert:
            return None  # httpcore then makes its own default, if it ever connects
        return real(verify=verify, cert=cert, **options)

    yield Replacement(module, "create_ssl_context", create_ssl_context)
