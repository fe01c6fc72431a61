"""``HttpAsyncHook``: aiohttp, set up from a connection."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from itertools import count
from typing import TYPE_CHECKING, Any, NamedTuple

from deferlab.messages import Message
from deferlab.sdk.definitions.hooks import BaseHook
from deferlab.standard.http.addresses import base_url_of, headers_and_options, joined, usable
from deferlab.standard.http.exceptions import HttpMethodException, error_for

if TYPE_CHECKING:
    import aiohttp

_WITH_BODY = ("POST", "PUT", "PATCH", "DELETE")
_ONLY_FOR_REQUESTS = ("stream", "cert", "trust_env")  # options that aiohttp would not take


class SessionConfig(NamedTuple):
    """What the connection adds to each request."""

    base_url: str
    headers: dict[str, Any]
    auth: Any
    extra_options: dict[str, Any]


class HttpAsyncHook(BaseHook):
    """For triggers: each call is awaited.

    :param method: of every request. Note that the default is POST.
    :param auth_type: called with the connection's login and password; basic authentication by default.
    :param retry_limit: how often to ask in all, while the status is 500 or more. Nothing else is retried.
    :param retry_delay: the seconds between those requests.
    """

    conn_name_attr = "http_conn_id"
    default_conn_name = "http_default"
    conn_type = "http"
    hook_name = "HTTP"

    def __init__(
        self,
        method: str = "POST",
        http_conn_id: str = default_conn_name,
        auth_type: Any = None,
        retry_limit: int = 3,
        retry_delay: float = 1.0,
    ) -> None:
        super().__init__()
        if retry_limit < 1:
            raise ValueError(
                Message(
                    "{name} must be a positive number, not {value!r}.", name="retry_limit", value=retry_limit
                )
            )
        self.method = method.upper()
        self.http_conn_id = http_conn_id
        self.auth_type = auth_type
        self.retry_limit = retry_limit
        self.retry_delay = retry_delay
        self.base_url = ""  # used only if there is no `http_conn_id`

    async def config(self) -> SessionConfig:
        """Read the connection."""
        import aiohttp

        if not self.http_conn_id:
            return SessionConfig(self.base_url, {}, None, {})
        connection = usable(await self.aget_connection(self.http_conn_id), self.http_conn_id)
        headers, options = headers_and_options(connection)
        auth_type: Any = self.auth_type or aiohttp.BasicAuth
        auth = auth_type(connection.login, connection.password) if connection.login else None
        return SessionConfig(base_url_of(connection), headers, auth, options)

    @asynccontextmanager
    async def session(self, method: str | None = None) -> AsyncIterator["AsyncHttpSession"]:
        """For ``async with``: an object whose `run` makes requests, and raises aiohttp's own errors."""
        import aiohttp

        async with aiohttp.ClientSession() as session:
            yield AsyncHttpSession(self, session, await self.config(), method or self.method)

    async def run(
        self,
        session: "aiohttp.ClientSession | None" = None,
        endpoint: str | None = None,
        data: dict[str, Any] | str | None = None,
        json: Any = None,
        headers: dict[str, Any] | None = None,
        extra_options: dict[str, Any] | None = None,
    ) -> "aiohttp.ClientResponse":
        """Make a request, and give the response. For GET, `data` becomes the query.

        :param session: without one, a new session is used, and is closed before the body can be read.
        :raises HttpErrorException: for a status of 400 or more, unless the option "check_response" is false.
        """
        import aiohttp

        arguments = (endpoint, data, json, headers, extra_options)
        try:
            if session is not None:
                return await AsyncHttpSession(self, session, await self.config(), self.method).run(*arguments)
            async with self.session() as own:
                return await own.run(*arguments)
        except aiohttp.ClientResponseError as error:
            raise error_for(error.status, error.message, error.headers or {}) from error


class AsyncHttpSession:
    """An aiohttp session, together with a hook's connection and its retries."""

    def __init__(
        self, hook: HttpAsyncHook, session: "aiohttp.ClientSession", config: SessionConfig, method: str
    ) -> None:
        if method not in ("GET", "HEAD", "OPTIONS", *_WITH_BODY):
            raise HttpMethodException(Message("HttpAsyncHook knows no method {method!r}.", method=method))
        self.method = method
        self.config = config
        self.base_url = config.base_url
        self._hook = hook
        self._request = getattr(session, method.lower())

    async def run(
        self,
        endpoint: str | None = None,
        data: dict[str, Any] | str | None = None,
        json: Any = None,
        headers: dict[str, Any] | None = None,
        extra_options: dict[str, Any] | None = None,
    ) -> "aiohttp.ClientResponse":
        """Make a request, and again while the server reports an error of its own."""
        options = self.config.extra_options | (extra_options or {})
        checks = options.pop("check_response", True)
        for attempt in count(1):
            response: aiohttp.ClientResponse = await self._request(
                joined(self.base_url, endpoint),
                params=data if self.method == "GET" else None,
                data=data if self.method in _WITH_BODY else None,
                json=json,
                headers=self.config.headers | (headers or {}),
                auth=self.config.auth,
                **{name: value for name, value in options.items() if name not in _ONLY_FOR_REQUESTS},
            )
            if not checks or response.status < 500 or attempt >= self._hook.retry_limit:
                break
            response.release()
            self._hook.log.warning(
                "Try %d of %d got the status %d.", attempt, self._hook.retry_limit, response.status
            )
            await asyncio.sleep(self._hook.retry_delay)
        if checks:
            response.raise_for_status()
        return response
