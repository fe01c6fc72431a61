"""A request and its reply, in a form that no client library owns."""

import errno
from collections.abc import Callable
from http import HTTPStatus
from typing import NamedTuple

_REASONS = {status.value: status.phrase for status in HTTPStatus}
_WITHOUT_BODY = (HTTPStatus.NO_CONTENT, HTTPStatus.NOT_MODIFIED)


class Request(NamedTuple):
    """What a client asks for. The method is in capitals, and the URL is absolute."""

    method: str
    url: str


class Response(NamedTuple):
    """What a server sends back."""

    status: int
    headers: tuple[tuple[str, str], ...] = ()
    body: bytes = b""

    @property
    def reason(self) -> str:
        """The words for its status, such as "Not Found"."""
        return _REASONS.get(self.status, "Unknown")

    def as_sent_for(self, request: Request) -> "Response":
        """With its length, and without a body where HTTP allows none. No connection is kept for reuse."""
        body = b"" if self.status in _WITHOUT_BODY else self.body
        headers = (*self.headers, ("Content-Length", str(len(body))), ("Connection", "close"))
        return Response(self.status, headers, b"" if request.method == "HEAD" else body)

    def to_bytes(self) -> bytes:
        """As HTTP/1.1 puts it on the wire."""
        lines = [f"HTTP/1.1 {self.status} {self.reason}", *(f"{key}: {text}" for key, text in self.headers)]
        return "\r\n".join([*lines, "", ""]).encode("latin-1") + self.body


class Reply(NamedTuple):
    """What comes of a request after `latency` seconds. With no `response`, the connection is refused."""

    latency: float
    response: Response | None


# Called once for each request, as it is sent. If it gives None, the request goes to the real network.
Server = Callable[[Request], Reply | None]


def refusal() -> ConnectionRefusedError:
    """The system's error for a host on which nothing listens."""
    return ConnectionRefusedError(errno.ECONNREFUSED, "Connection refused")


def absolute_url(scheme: str, host: str, port: int | None, target: str) -> str:
    """The URL of a request line's `target`. One that is sent to a proxy is absolute already."""
    if target.startswith(("http://", "https://")):
        return target
    name = f"[{host}]" if ":" in host and "[" not in host else host
    is_default = port in (None, 443 if scheme == "https" else 80)
    return f"{scheme}://{name}{'' if is_default else f':{port}'}{target or '/'}"
