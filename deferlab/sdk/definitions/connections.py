"""Connections: where a service is and how to log in to it, kept under an id."""

import json
import os
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import KW_ONLY, InitVar, dataclass, field
from pkgutil import resolve_name
from typing import Any, Self, cast
from urllib.parse import parse_qsl, quote, unquote, urlencode, urlsplit

from deferlab.machine import notes
from deferlab.messages import Message
from deferlab.sdk import runtime
from deferlab.sdk.definitions import placeholders
from deferlab.sdk.exceptions import AirflowException, AirflowNotFoundException

_WHOLE_EXTRA = "__extra__"  # the field of a URI that holds an `extra` which is not flat text
_FIELDS = ("conn_type", "description", "host", "login", "password", "schema", "port")

# As in Airflow, a provider's hook is found by its path when a connection of its type asks for it.
_HOOKS = {"http": "airflow.providers.http.hooks.http:HttpHook"}


@dataclass
class Connection:
    """As ``airflow.sdk.Connection``. Give either a `uri` or the fields. `extra` is JSON text."""

    conn_id: str = ""
    conn_type: str | None = None
    description: str | None = None
    host: str | None = None
    login: str | None = None
    password: str | None = field(default=None, repr=False)
    schema: str | None = None
    port: int | None = None
    extra: str | None = field(default=None, repr=False)
    _: KW_ONLY
    uri: InitVar[str | None] = None

    def __post_init__(self, uri: str | None) -> None:
        if uri is not None:
            if self.extra or any(getattr(self, name) for name in _FIELDS if name != "description"):
                raise AirflowException(Message("Give a Connection either a uri or its fields, not both."))
            vars(self).update(_fields_of_uri(uri))
        if isinstance(self.extra, Mapping):
            self.extra = json.dumps(self.extra)

    @classmethod
    def from_uri(cls, uri: str, conn_id: str) -> Self:
        """From ``type://login:password@host:port/schema?extra``."""
        return cls(conn_id, uri=uri)

    @classmethod
    def from_json(cls, value: str, conn_id: str | None = None) -> Self:
        """From a JSON object whose keys are the fields."""
        fields = json.loads(value)
        fields["conn_type"] = _type_named(fields.get("conn_type") or "") or None
        fields["port"] = int(fields["port"]) if fields.get("port") else None
        fields["extra"] = fields.get("extra") or None
        return cls(**fields | {"conn_id": conn_id or ""})

    @classmethod
    def from_text(cls, text: str, conn_id: str) -> Self:
        """From either form, as an ``AIRFLOW_CONN_*`` variable may hold it.

        :raises ValueError: if it is neither. The error repeats none of it, since it may hold a password.
        """
        text = text.strip()
        with suppress(ValueError, TypeError):
            return cls.from_json(text, conn_id) if text.startswith("{") else cls.from_uri(text, conn_id)
        raise ValueError(
            Message(
                "The connection {conn_id} cannot be read. Write it as type://login:password@host:port/schema,"
                " with special characters percent-encoded, or as a JSON object of those fields.",
                conn_id=conn_id,
            )
        )

    @classmethod
    def find(cls, conn_id: str) -> Self | None:
        """The one that the simulation was given, or else the environment's. Its secrets are hidden now."""
        installation = runtime.installation()
        given = installation.connections.get(conn_id) if installation else None
        text = given or os.environ.get(f"AIRFLOW_CONN_{str(conn_id).upper()}")
        if not text:
            return None
        found = cls.from_text(text, conn_id)
        runtime.secrets().add(found.secrets())
        return found

    @classmethod
    def get(cls, conn_id: str) -> Self:
        """`find`, for a connection that must exist. Under `assume`, a missing one is a placeholder.

        :raises AirflowNotFoundException: if it is missing otherwise.
        """
        if found := cls.find(conn_id):
            return found
        if placeholders.may_be_unknown():
            message = Message(
                "Connections that are not set became placeholders: {name}. Give them with --conn ID=URI.",
                name=conn_id,
            )
            return cast(Self, placeholders.unset(f"Connection {conn_id}", message))
        raise AirflowNotFoundException(
            Message(
                "There is no connection {conn_id!r}. Give it with --conn, or connections= in Python.",
                conn_id=conn_id,
            )
        )

    get_connection_from_secrets = get  # its name in airflow.models

    @classmethod
    async def async_get(cls, conn_id: str) -> Self:
        """`get`, for a trigger to await."""
        return cls.get(conn_id)

    def secrets(self) -> list[object]:
        """What `Secrets.add` must be given to hide its password and what is sensitive in `extra`."""
        extra = self.extra_dejson
        return [self.password, extra, self.extra if extra else None]

    @property
    def extra_dejson(self) -> dict[str, Any]:
        """`extra` as a new dict; an empty one if there is none, or it is no JSON."""
        try:
            extra: dict[str, Any] = json.loads(self.extra or "{}")
        except ValueError:
            return {}
        return extra

    async def aextra_dejson(self) -> dict[str, Any]:
        """`extra_dejson`, for a trigger to await."""
        return self.extra_dejson

    def get_extra_dejson(self) -> dict[str, Any]:
        """`extra_dejson`, under its older name."""
        return self.extra_dejson

    def get_password(self) -> str | None:
        """`password`, as ``airflow.models.Connection`` also gives it."""
        return self.password

    def get_extra(self) -> str | None:
        """`extra`, as ``airflow.models.Connection`` also gives it."""
        return self.extra

    def get_uri(self) -> str:
        """The URI from which `from_uri` builds it again."""
        protocol, _, host = (self.host or "").rpartition("://")
        if protocol and protocol == self.conn_type:
            host = self.host or ""
            protocol = ""
        kind = (self.conn_type or "").lower().replace("_", "-")
        login = quote(self.login or "", safe="")
        login += "" if self.password is None else f":{quote(self.password, safe='')}"
        extra = self.extra_dejson
        is_flat = bool(extra) and all(isinstance(value, str) for value in extra.values())
        query = urlencode(extra if is_flat else {_WHOLE_EXTRA: self.extra}) if self.extra else ""
        parts = (
            f"{kind}://" if kind else "//",
            protocol and f"{protocol}://",
            f"{login}@" if login or (self.port and not host) else "",
            quote(host, safe=""),
            f":{self.port}" if self.port else "",
            f"/{quote(self.schema or '', safe='')}" if self.schema or query else "",
            query and f"?{query}",
        )
        return "".join(parts)

    async def aget_uri(self) -> str:
        """`get_uri`, for a trigger to await."""
        return self.get_uri()

    def to_dict(self, *, prune_empty: bool = False, validate: bool = True) -> dict[str, Any]:
        """Its fields, with `extra` as a dict."""
        fields = {name: getattr(self, name) for name in ("conn_id", *_FIELDS)}
        if not prune_empty:
            return fields | {"extra": self.extra_dejson}
        fields["extra"] = self.extra_dejson or None
        return {name: value for name, value in fields.items() if value is not None}

    def as_json(self) -> str:
        """The JSON from which `from_json` builds it again."""
        fields = self.to_dict(prune_empty=True)
        return json.dumps({name: value for name, value in fields.items() if name != "conn_id"})

    def get_hook(self, *, hook_params: Mapping[str, Any] | None = None) -> Any:
        """The hook for its type. A type whose hook is not simulated is refused."""
        if self.conn_type not in _HOOKS:
            notes.refuse(f"get_hook({self.conn_id!r})")
        hook = resolve_name(_HOOKS[self.conn_type])
        return hook(**{hook.conn_name_attr: self.conn_id}, **(hook_params or {}))


def _type_named(scheme: str) -> str:
    return "postgres" if scheme == "postgresql" else scheme.replace("-", "_")


def _fields_of_uri(uri: str) -> dict[str, Any]:
    """A host may have a scheme of its own, as in ``http://https://example.com``."""
    *schemes, rest = uri.split("://")
    if not 1 <= len(schemes) <= 2 or any(mark in scheme for scheme in schemes for mark in "@:/"):
        raise ValueError("not a URI")
    parts = urlsplit(f"//{rest}")
    host = unquote(parts.netloc.rpartition("@")[2].partition(":")[0])
    if "/" not in host:  # a path keeps its capitals
        host = unquote(parts.hostname or "")
    query = dict(parse_qsl(parts.query, keep_blank_values=True))
    return {
        "conn_type": _type_named(schemes[0].lower()),
        "host": f"{schemes[1]}://{host}" if host and schemes[1:] else host,
        "login": parts.username and unquote(parts.username),
        "password": parts.password and unquote(parts.password),
        "schema": unquote(parts.path[1:]),
        "port": parts.port,
        "extra": query.get(_WHOLE_EXTRA, json.dumps(query)) if query else None,
    }
