"""``sync_to_async``, from the library asgiref, which is installed wherever Airflow is."""

import asyncio
from collections.abc import Awaitable, Callable
from functools import partial, wraps
from typing import Any
from weakref import WeakKeyDictionary

_sensitive_threads: WeakKeyDictionary[asyncio.AbstractEventLoop, asyncio.Lock] = WeakKeyDictionary()


def sync_to_async(func: Callable[..., Any] | None = None, *, thread_sensitive: bool = True) -> Any:
    """As in asgiref, which comes with Airflow: by default all such calls queue for one thread."""
    if func is None:
        return partial(sync_to_async, thread_sensitive=thread_sensitive)

    @wraps(func)
    async def in_thread(*args: Any, **kwargs: Any) -> Any:
        work: Callable[[], Awaitable[Any]] = partial(asyncio.to_thread, func, *args, **kwargs)
        if not thread_sensitive:
            return await work()
        async with _sensitive_threads.setdefault(asyncio.get_running_loop(), asyncio.Lock()):
            return await work()

    return in_thread
