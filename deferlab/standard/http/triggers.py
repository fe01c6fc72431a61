"""The HTTP provider's triggers."""

import inspect
from base64 import b64decode, b64encode
from collections.abc import AsyncIterator
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

from deferlab.machine import notes
from deferlab.messages import Message
from deferlab.sdk.exceptions import AirflowException
from deferlab.sdk.trigger import BaseEventTrigger, BaseTrigger, TriggerEvent
from deferlab.standard.http.async_hook import HttpAsyncHook
from deferlab.standard.http.exceptions import HttpErrorException
from deferlab.standard.polling import pause

if TYPE_CHECKING:
    import aiohttp
    import requests

_MODULE = "airflow.providers.http.triggers.http"
_REQUEST = ("http_conn_id", "method", "endpoint", "headers", "data", "extra_options")


def path_of(kind: type | None) -> str | None:
    """The path under which a trigger stores a class."""
    return None if kind is None else f"{kind.__module__}.{kind.__qualname__}"


async def _as_data(response: "aiohttp.ClientResponse") -> dict[str, Any]:
    return {
        "status_code": response.status,
        "headers": {str(name): text for name, text in response.headers.items()},
        "content": b64encode(await response.read()).decode(),
        "url": str(response.url),
        "reason": response.reason,
        "encoding": response.get_encoding(),
        "cookies": {name: str(cookie) for name, cookie in response.cookies.items()},
        "history": [{"status_code": each.status, "url": str(each.url)} for each in response.history],
    }


def response_from(data: dict[str, Any]) -> "requests.Response":
    """The response that an event of `HttpTrigger` holds, as requests would have given it."""
    import requests

    response = requests.Response()
    vars(response).update({name: data.get(name) for name in ("status_code", "url", "reason", "encoding")})
    response._content = b64decode(data.get("content", ""))
    response.headers.update(data.get("headers", {}))
    response.cookies.update(data.get("cookies", {}))
    response.history = [response_from(each) for each in data.get("history", ())]
    return response


class HttpTrigger(BaseTrigger):
    """Makes one request, and fires with its response or its error. After a restart it makes it again."""

    def __init__(
        self,
        http_conn_id: str = "http_default",
        auth_type: str | None = None,
        method: str = "POST",
        endpoint: str | None = None,
        headers: dict[str, str] | None = None,
        data: dict[str, Any] | str | None = None,
        extra_options: dict[str, Any] | None = None,
    ) -> None:
        super().__init__()
        self.http_conn_id = http_conn_id
        self.auth_type = resolve_name(auth_type) if auth_type else None
        self.method = method
        self.endpoint = endpoint
        self.headers = headers
        self.data = data
        self.extra_options = extra_options

    def serialize(self) -> tuple[str, dict[str, Any]]:
        """Give Airflow's path of this class, and the arguments that build it again."""
        arguments = {name: getattr(self, name) for name in _REQUEST}
        return f"{_MODULE}.HttpTrigger", arguments | {"auth_type": path_of(self.auth_type)}

    async def run(self) -> AsyncIterator[TriggerEvent]:
        """Yield one event, whose "status" is "success" or "error"."""
        event: dict[str, Any]
        try:
            event = {"status": "success", "response": await _fetch(self)}
        except Exception as error:
            event = {"status": "error", "message": str(error)}
            if isinstance(error, HttpErrorException):
                event |= {"http_status_code": error.http_status_code, "retry_after": error.retry_after}
        yield TriggerEvent(event)

    def _get_async_hook(self) -> HttpAsyncHook:
        return HttpAsyncHook(self.method, self.http_conn_id, self.auth_type)


class HttpSensorTrigger(BaseTrigger):
    """Asks until the status is below 400. It pauses only after a 404, and an outage makes it fail."""

    def __init__(
        self,
        endpoint: str | None = None,
        http_conn_id: str = "http_default",
        method: str = "GET",
        data: dict[str, Any] | str | None = None,
        headers: dict[str, str] | None = None,
        extra_options: dict[str, Any] | None = None,
        poke_interval: float = 5.0,
    ) -> None:
        super().__init__()
        self.endpoint = endpoint
        self.http_conn_id = http_conn_id
        self.method = method
        self.data = data
        self.headers = headers
        self.extra_options = extra_options or {}
        self.poke_interval = poke_interval

    def serialize(self) -> tuple[str, dict[str, Any]]:
        """Give Airflow's path of this class, and the arguments that build it again."""
        arguments = {name: getattr(self, name) for name in (*_REQUEST, "poke_interval")}
        return f"{_MODULE}.HttpSensorTrigger", arguments

    async def run(self) -> AsyncIterator[TriggerEvent]:
        """Yield True at the first good response."""
        while True:
            try:
                await _fetch(self)
                break
            except HttpErrorException as error:
                if error.http_status_code == 404:
                    await pause(self.poke_interval)
                else:
                    message = Message(
                        "HttpSensor's trigger waits for poke_interval only after a 404. After this {status}"
                        " it asks again at once, as Airflow's does, and floods the server.",
                        status=error.http_status_code,
                    )
                    notes.note("warning", "http-no-pause", message)
        yield TriggerEvent(True)

    def _get_async_hook(self) -> HttpAsyncHook:
        return HttpAsyncHook(self.method, self.http_conn_id)


class HttpEventTrigger(HttpTrigger, BaseEventTrigger):
    """For an asset watcher: asks until the async function at `response_check_path` accepts a response."""

    def __init__(
        self,
        response_check_path: str,
        http_conn_id: str = "http_default",
        auth_type: str | None = None,
        method: str = "GET",
        endpoint: str | None = None,
        headers: dict[str, str] | None = None,
        data: dict[str, Any] | str | None = None,
        extra_options: dict[str, Any] | None = None,
        poll_interval: float = 60.0,
        max_consecutive_failures: int = 10,
    ) -> None:
        super().__init__(http_conn_id, auth_type, method, endpoint, headers, data, extra_options)
        self.response_check_path = response_check_path
        self.poll_interval = poll_interval
        self.max_consecutive_failures = max_consecutive_failures

    def serialize(self) -> tuple[str, dict[str, Any]]:
        """Unlike its base class, it gives the path of a subclass."""
        own = ("response_check_path", "poll_interval", "max_consecutive_failures")
        path = f"{_MODULE}.HttpEventTrigger" if type(self) is HttpEventTrigger else str(path_of(type(self)))
        return path, super().serialize()[1] | {name: getattr(self, name) for name in own}

    async def run(self) -> AsyncIterator[TriggerEvent]:
        """Yield the first response that is accepted. Fail after too many errors in a row."""
        failures = 0
        while True:
            try:
                data = await _fetch(self)
                if await self._run_response_check(response_from(data)):
                    break
                failures = 0
            except Exception as error:
                failures += 1
                if failures >= self.max_consecutive_failures:
                    raise
                self.log.warning("Failure %d of %d: %r", failures, self.max_consecutive_failures, error)
            await pause(self.poll_interval, "poll_interval")
        yield TriggerEvent({"status": "success", "response": data})

    async def _run_response_check(self, response: "requests.Response") -> Any:
        check = resolve_name(self.response_check_path)
        if not inspect.iscoroutinefunction(check):
            raise AirflowException(Message("response_check_path must name an async function."))
        parameters = inspect.signature(check).parameters.values()
        if any(each.name == "asset_state_store" or each.kind is each.VAR_KEYWORD for each in parameters):
            return await check(response, asset_state_store=getattr(self, "asset_state_store", None))
        return await check(response)


async def _fetch(trigger: HttpTrigger | HttpSensorTrigger) -> dict[str, Any]:
    """Make the trigger's request, and give the response as data that an event can hold."""
    import aiohttp

    async with aiohttp.ClientSession() as session:
        response = await trigger._get_async_hook().run(
            session=session,
            endpoint=trigger.endpoint,
            data=trigger.data,
            headers=trigger.headers,
            extra_options=trigger.extra_options,
        )
        return await _as_data(response)
