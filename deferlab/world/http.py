"""The web servers of one simulation: which URL answers what, and when."""

import json
import re
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple
from urllib.parse import parse_qsl, unquote, urlsplit

from deferlab import events
from deferlab.engine.deployment import Deployment
from deferlab.events import HttpCall
from deferlab.machine.http.exchange import Reply, Request, Response
from deferlab.machine.patches.guard import block, current_guard
from deferlab.masking import MASK
from deferlab.messages import Message
from deferlab.sdk import runtime
from deferlab.world.services import DEFAULT_LATENCY, HTTP, Services, invalid

_NOT_FOUND = Response(404, (("Content-Type", "text/plain"),), b"Not Found")
_DEFAULT_PORT = re.compile(r"^(?:(http://[^/]*):80|(https://[^/]*):443)(?=/)")
_PARTS = re.compile(r"([^/]*://)?(?:[^/?]*@)?([^/?#]*)([^?#]*)(?:\?([^#]*))?")
_FRAMING = ("content-length", "connection", "transfer-encoding")  # the transport sets these


def response(
    status: int = 200, *, data: Any = None, text: str | None = None, headers: Mapping[str, Any] | None = None
) -> Response:
    """A response whose body is `data` as JSON, or else `text`, or else empty."""
    given = {str(name): str(value) for name, value in (headers or {}).items() if name.lower() not in _FRAMING}
    if "content-type" not in map(str.lower, given):
        given["Content-Type"] = "text/plain; charset=utf-8" if data is None else "application/json"
    body = (text or "") if data is None else json.dumps(data)
    return Response(status, tuple(given.items()), body.encode())


class _Address(NamedTuple):
    """A URL, or a pattern of URLs, with all that leaves its meaning unchanged taken out."""

    base: str  # up to the question mark
    query: str

    @classmethod
    def of(cls, url: str) -> "_Address":
        parts = _PARTS.match(url)
        assert parts
        scheme, host, path, query = parts.groups("")
        is_open_ended = host.endswith("*") or not scheme
        origin = f"{scheme}{host}".lower() if scheme else host
        base = _DEFAULT_PORT.sub(r"\1\2", origin + (unquote(path) or ("" if is_open_ended else "/")))
        pairs = parse_qsl(query, keep_blank_values=True)
        return cls(base, "&".join(f"{name}={value}" if value else name for name, value in pairs))


def _compiled(pattern: str) -> re.Pattern[str]:
    return re.compile(".*".join(map(re.escape, pattern.split("*"))), re.DOTALL)


class Route:
    """One call of `World.http`: from the second `at` on, these requests get this response."""

    def __init__(self, method: str, url: str, at: float, response: Response) -> None:
        self.method = method
        self.url = url
        self.at = at
        self.response = response
        base, self.query = _Address.of(url)
        self.base = _compiled(base)
        self._query = _compiled(self.query)

    def covers(self, method: str, address: _Address) -> bool:
        """Whether it is for this request, at any time. A route for GET serves HEAD too."""
        if self.method not in ("*", method) and (self.method, method) != ("GET", "HEAD"):
            return False
        if not self.query:
            whole = f"{address.base}?{address.query}"
            return bool(self.base.fullmatch(address.base) or self.base.fullmatch(whole))
        has_same_fields = sorted(self.query.split("&")) == sorted(address.query.split("&"))
        return bool(
            self.base.fullmatch(address.base) and (has_same_fields or self._query.fullmatch(address.query))
        )


def route(
    url: str,
    at: float,
    status: int,
    data: Any,
    text: str | None,
    method: str,
    headers: Mapping[str, Any] | None,
) -> Route:
    """The route for the arguments of `World.http`.

    :raises DeferlabError: for one that cannot be used.
    """
    if not isinstance(url, str) or not re.match(r"(?i)https?://[^/]|[a-z]*\*", url):
        raise invalid("url", url, Message("it must begin with http://, https:// or *"))
    if not isinstance(status, int) or not 200 <= status <= 599:
        raise invalid("status", status, "200 … 599")
    if not isinstance(method, str) or not re.fullmatch(r"[A-Za-z]+|\*", method):
        raise invalid("method", method, "GET, POST, PUT, PATCH, DELETE, HEAD, OPTIONS, *")
    if text is not None and (data is not None or not isinstance(text, str)):
        raise invalid("text", text, Message("give either a string as text, or data as json"))
    for name, value in (headers or {}).items():
        if not re.fullmatch(r"[!-9;-~]+:[\t -\xff]*", f"{name}:{value}"):
            raise invalid("headers", name, Message("a header is one line of Latin-1 text"))
    try:
        return Route(method.upper(), url, at, response(int(status), data=data, text=text, headers=headers))
    except (TypeError, ValueError) as error:
        raise invalid("json", data, error) from None


def routes_for(routes: Iterable[Route], request: Request) -> list[Route]:
    """Those that answer the request at some time, in the order in which they were given."""
    address = _Address.of(request.url)
    found = [route for route in routes if route.covers(request.method, address)]
    if any(route.query for route in found):  # a plain URL stands only for queries that have no route
        return [route for route in found if route.query or "*" in route.url]
    return found


def service_named(name: str) -> str:
    """The name of a service as it is, or the host of a URL."""
    return urlsplit(name).netloc.rpartition("@")[2].lower() if "://" in name else name


class HttpServers:
    """Answers the requests that tasks and triggers make with requests, httpx, aiohttp or urllib.

    To generate answers for URLs that no world scripts, a plugin sets `fallback` in its `install`::

        deployment.http.fallback = lambda request: response(data={"status": "RUNNING"})

    That is called as each such request is sent, so it can read the clock. If it gives None, the request is
    refused as usual. Outages and latency apply to its answers. Each request is recorded as an `HttpCall`,
    so a first trial shows which URLs a task asks for.
    """

    def __init__(self, deployment: Deployment, services: Services) -> None:
        self._deployment = deployment
        self._services = services
        self.routes: list[Route] = []
        self.fallback: Callable[[Request], Response | None] | None = None

    def has_route_to(self, url: str) -> bool:
        """Whether some route has that URL, whatever its method and query."""
        return any(route.base.fullmatch(_Address.of(url).base) for route in self.routes)

    def reply_to(self, request: Request) -> Reply | None:
        """Record the request, and say what comes of it. None sends it to the real network.

        :raises IOBlocked: if nothing answers it, and real I/O is off.
        """
        if not runtime.running_task():
            return None
        parts = urlsplit(request.url)
        host = parts.hostname or ""
        latency = self._services.latency(f"{host}:{parts.port}", host, HTTP)
        answer = None if latency is None else self._response_to(request)
        shown = self._shown(request.url)
        if latency is not None and answer is None:
            if current_guard():
                act = Message(
                    "open a network connection for {method} {url}, which no World().http() answers",
                    method=request.method,
                    url=shown,
                )
                block(act)
            return None
        action = request.method if answer else "refused"
        runtime.record(events.CALL, HttpCall(host, action, shown, answer.status if answer else None))
        return Reply(DEFAULT_LATENCY if latency is None else latency, answer and answer.as_sent_for(request))

    def _response_to(self, request: Request) -> Response | None:
        if routes := routes_for(self.routes, request):
            now = max(self._deployment.clock.now, 0)  # a sought run may begin before the start
            return next((route.response for route in reversed(routes) if route.at <= now), _NOT_FOUND)
        return self.fallback(request) if self.fallback else None

    def _shown(self, url: str) -> str:
        """The URL without a login, and without the values of sensitive fields."""
        is_sensitive = self._deployment.installation.secrets.is_sensitive
        url = re.sub(r"^([^/]*//)[^/?]*@", r"\1", url)
        return re.sub(
            r"(?<=[?&])([^=&]*)=[^&]*",
            lambda field: f"{field[1]}={MASK}" if is_sensitive(unquote(field[1])) else field[0],
            url,
        )
