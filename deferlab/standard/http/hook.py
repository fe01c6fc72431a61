"""``HttpHook``: requests, set up from a connection."""

from typing import TYPE_CHECKING, Any

from deferlab.sdk import runtime
from deferlab.sdk.definitions.hooks import BaseHook
from deferlab.sdk.definitions.placeholders import carried
from deferlab.standard.http.addresses import base_url_of, headers_and_options, joined, usable
from deferlab.standard.http.exceptions import error_for

if TYPE_CHECKING:
    import requests


class HttpHook(BaseHook):
    """Each call blocks until its response has come. In a trigger, use `HttpAsyncHook`.

    :param method: of every request. Note that the default is POST.
    :param auth_type: called with the connection's login and password; basic authentication by default.
    :param adapter: a ``requests`` adapter to send through, such as one that retries.
    """

    conn_name_attr = "http_conn_id"
    default_conn_name = "http_default"
    conn_type = "http"
    hook_name = "HTTP"
    default_host = ""
    default_headers: dict[str, str] = {}

    def __init__(
        self,
        method: str = "POST",
        http_conn_id: str = default_conn_name,
        auth_type: Any = None,
        tcp_keep_alive: bool = True,
        tcp_keep_alive_idle: int = 120,
        tcp_keep_alive_count: int = 20,
        tcp_keep_alive_interval: int = 30,
        adapter: Any = None,
    ) -> None:
        super().__init__()
        self.method = method.upper()
        self.http_conn_id = http_conn_id
        self.adapter = adapter
        self.base_url = ""
        self.merged_extra: dict[str, Any] = {}  # the options of the latest session
        self._auth_type = auth_type

    @property
    def auth_type(self) -> Any:
        """The class that turns a login and a password into authentication."""
        from requests.auth import HTTPBasicAuth

        return self._auth_type or HTTPBasicAuth

    @auth_type.setter
    def auth_type(self, kind: Any) -> None:
        self._auth_type = kind

    def get_conn(
        self, headers: dict[str, Any] | None = None, extra_options: dict[str, Any] | None = None
    ) -> "requests.Session":
        """A session with the connection's login, headers and options. It also sets `base_url`."""
        import requests

        connection = usable(self.get_connection(self.http_conn_id), self.http_conn_id)
        self.base_url = base_url_of(connection, self.default_host)
        own_headers, options = headers_and_options(connection)
        self.merged_extra = options = options | (extra_options or {})
        session = requests.Session()
        if connection.login:
            session.auth = self.auth_type(connection.login, connection.password)
        elif self._auth_type:
            session.auth = self._auth_type()
        session.headers.update(own_headers | self.default_headers | (headers or {}))
        session.proxies = options.get("proxies", options.get("proxy", {}))
        session.verify = options.get("verify", options.get("verify_ssl", True))
        for name in options.keys() & {"stream", "cert", "max_redirects", "trust_env"}:
            setattr(session, name, options[name])
        if self.adapter:
            session.mount(f"{self.base_url.partition(':')[0]}://", self.adapter)
        return session

    def url_from_endpoint(self, endpoint: str | None) -> str:
        """The connection's URL, with `endpoint` after it."""
        if not self.base_url:
            connection = usable(self.get_connection(self.http_conn_id), self.http_conn_id)
            self.base_url = base_url_of(connection, self.default_host)
        return joined(self.base_url, endpoint)

    def run(
        self,
        endpoint: str | None = None,
        data: dict[str, Any] | str | None = None,
        headers: dict[str, Any] | None = None,
        extra_options: dict[str, Any] | None = None,
        **request_kwargs: Any,
    ) -> Any:
        """Make one request, and give the response. For GET, `data` becomes the query.

        :raises HttpErrorException: for a status of 400 or more, unless the option "check_response" is false.
        """
        if (parsing := runtime.PARSING.get()) and parsing.assume and not runtime.running_task():
            return carried(f"{type(self).__name__}.run()")  # no world answers while a file is parsed
        import requests

        session = self.get_conn(headers, extra_options or {})
        content: Any = {"GET": {"params": data}, "HEAD": {}}.get(self.method, {"data": data})
        url = self.url_from_endpoint(endpoint)
        request = requests.Request(self.method, url, headers=headers, **content, **request_kwargs)
        return self.run_and_check(session, session.prepare_request(request), self.merged_extra)

    def run_and_check(
        self,
        session: "requests.Session",
        prepped_request: "requests.PreparedRequest",
        extra_options: dict[str, Any],
    ) -> Any:
        """Send a prepared request. It has no timeout unless the options give one."""
        response = session.send(
            prepped_request,
            timeout=extra_options.get("timeout"),
            allow_redirects=extra_options.get("allow_redirects", True),
            **session.merge_environment_settings(
                prepped_request.url or "", session.proxies, session.stream, session.verify, session.cert
            ),
        )
        if extra_options.get("check_response", True):
            self.check_response(response)
        return response

    def check_response(self, response: "requests.Response") -> None:
        """Raise `HttpErrorException` for a status of 400 or more."""
        import requests

        try:
            response.raise_for_status()
        except requests.HTTPError as error:
            self.log.error("HTTP error: %s", response.reason)
            raise error_for(response.status_code, response.reason, response.headers) from error

    def run_with_advanced_retry(self, _retry_args: dict[str, Any], *args: Any, **kwargs: Any) -> Any:
        """`run`, under ``tenacity.Retrying(**_retry_args)``."""
        import tenacity

        return tenacity.Retrying(**_retry_args)(self.run, *args, **kwargs)

    def test_connection(self) -> tuple[bool, str]:
        """Whether a request to the connection's own URL succeeds, and a sentence."""
        try:
            self.run()
        except Exception as error:
            return False, str(error)
        return True, "OK"
