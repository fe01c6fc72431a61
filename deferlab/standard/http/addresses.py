"""What the HTTP hooks read from a connection: a URL, headers, and options for the client."""

import re
from typing import Any

from deferlab.machine import notes
from deferlab.messages import Message
from deferlab.sdk import runtime
from deferlab.sdk.definitions.connections import Connection
from deferlab.sdk.definitions.placeholders import Placeholder
from deferlab.world.deployment import current_deployment

# The keys of `extra` that are no headers, each with the option that it sets.
_OPTIONS = {
    **{name: name for name in ("stream", "cert", "timeout", "allow_redirects", "max_redirects", "trust_env")},
    **dict.fromkeys(("proxy", "proxies"), "proxy"),
    **dict.fromkeys(("verify_ssl", "verify"), "verify_ssl"),
    "check_response": "check_response",
}


def _made_up(conn_id: str) -> Connection:
    """No real host's name ends in ``.invalid``."""
    return Connection(conn_id, "http", host=re.sub(r"[^\w-]", "-", str(conn_id)) + ".invalid")


def usable(connection: Connection, conn_id: str) -> Connection:
    """For a connection that was not given, `assume` makes up a host, which a world's ``*`` can answer."""
    if not isinstance(connection, Placeholder):
        return connection
    made_up = _made_up(conn_id)
    message = Message(
        "The connection {conn_id} was not given, so it is taken to be {url}. Give it with --conn.",
        conn_id=conn_id,
        url=base_url_of(made_up),
    )
    notes.note("assumed", "connection", message)
    return made_up


def base_url_of(connection: Connection, default_host: str = "") -> str:
    """The scheme is that of the host, or else the `schema`. It is never the connection's type."""
    host = connection.host or default_host
    url = host if "://" in host else f"{connection.schema or 'http'}://{host}"
    return f"{url}:{connection.port}" if connection.port else url


def joined(base_url: str, endpoint: str | None) -> str:
    """A slash is added if neither part has one. If both have, both stay."""
    needs_slash = base_url and endpoint and not base_url.endswith("/") and not endpoint.startswith("/")
    return f"{base_url}{'/' if needs_slash else ''}{endpoint or ''}"


def headers_and_options(connection: Connection) -> tuple[dict[str, Any], dict[str, Any]]:
    """The two parts of its `extra`."""
    extra = connection.extra_dejson
    if str(extra.pop("srv_lookup", "")).lower() in ("true", "1", "yes", "y", "t", "on"):
        notes.refuse("srv_lookup")
    options = {option: extra[key] for key, option in _OPTIONS.items() if extra.get(key) is not None}
    return {key: value for key, value in extra.items() if key not in _OPTIONS}, options


def is_scripted(conn_id: str, endpoint: str | None) -> bool:
    """Whether a stock task should really make this request. If not, it is a stand-in."""
    deployment = current_deployment()
    connection = Connection.find(conn_id)
    if connection and deployment.settings.allow_io:
        return True
    if not runtime.task_installation().assume:  # a mistake in a test's URL must not pass as a stand-in
        return bool(deployment.http.routes)
    return deployment.http.has_route_to(joined(base_url_of(connection or _made_up(conn_id)), endpoint))
