"""Send the requests of every known HTTP client to one server. No client is imported for that."""

import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from types import ModuleType

from deferlab.machine.http.exchange import Server
from deferlab.machine.http.for_aiohttp import in_aiohttp
from deferlab.machine.http.for_http_client import in_http_client, in_ssl, in_urllib3
from deferlab.machine.http.for_httpx import in_httpx, in_httpx_transports
from deferlab.machine.http.replacements import Replacement, is_own
from deferlab.machine.patches.tools import after_import, swapped
from deferlab.machine.usercode import is_user_file

_CLIENTS: dict[str, Callable[[Server, ModuleType], Iterator[Replacement]]] = {
    "http.client": in_http_client,
    "ssl": in_ssl,
    "urllib3.connectionpool": in_urllib3,
    "aiohttp": in_aiohttp,
    "httpx": in_httpx,
    "httpx2": in_httpx,
    "httpx._transports.default": in_httpx_transports,
    "httpx2._transports.default": in_httpx_transports,
}


def _is_library(module: object) -> bool:
    """A mock, a placeholder or a file of the user's may go by a client's name."""
    file = vars(module).get("__file__") if type(module) is ModuleType else None
    return isinstance(file, str) and not is_user_file(file)


@contextmanager
def answered_by(server: Server) -> Iterator[None]:
    """Patch the clients that are loaded, and those that get imported inside the block."""
    with ExitStack() as stack:

        def patch(name: str, module: ModuleType) -> None:
            if not _is_library(module):
                return
            for holder, attribute, function in _CLIENTS[name](server, module):
                if is_own(getattr(holder, attribute), name.partition(".")[0]):
                    stack.enter_context(swapped(holder, attribute, function))

        loaded = [name for name in _CLIENTS if name in sys.modules]
        stack.enter_context(after_import({name: partial(patch, name) for name in _CLIENTS}))
        for name in loaded:
            patch(name, sys.modules[name])
        yield
