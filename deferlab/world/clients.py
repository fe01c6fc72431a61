"""Clients for the simulated services, to use in your own operators, sensors and triggers."""

import asyncio
import time
from collections.abc import Callable
from typing import Any

from deferlab import events
from deferlab.events import Call
from deferlab.messages import Message
from deferlab.sdk import runtime
from deferlab.world.deployment import current_deployment
from deferlab.world.services import DEFAULT_LATENCY, Services


class _Service:
    """A named service, such as "spark", "sftp" or "api". Every call takes time and is counted."""

    def __init__(self, service: str) -> None:
        self.service = service

    def exists(self, path: str) -> Any:
        """Whether a file or other resource has arrived there."""
        return self._call("exists", path, lambda services: services.exists(self.service, path))

    def put(self, path: str) -> Any:
        """Create or replace a resource: doing it twice leaves the same result."""
        return self._call("put", path, lambda services: services.put(self.service, path))

    def send(self, message: Any) -> Any:
        """Deliver something, such as a mail or a row: doing it twice delivers two."""
        return self._call("send", message, lambda services: None)

    def submit(self, name: str) -> Any:
        """Start a job, and give its id."""
        return self._call("submit", name, lambda services: services.submit(self.service, name))

    def status(self, job_id: str) -> Any:
        """One of "running", "success", "failed" and "cancelled"."""
        return self._call("status", job_id, lambda services: services.status(job_id))

    def cancel(self, job_id: str) -> Any:
        """Cancel a job. One that has already ended keeps its status."""
        return self._call("cancel", job_id, lambda services: services.end(job_id, "cancelled"))

    def _call(self, action: str, detail: Any, act: Callable[[Services], Any]) -> Any:
        raise NotImplementedError

    def _begin(
        self, action: str, detail: Any, act: Callable[[Services], Any]
    ) -> tuple[float, Callable[[], Any]]:
        """How long to wait, and what to do then."""
        services = current_deployment().services
        latency = services.latency(self.service)
        runtime.record(events.CALL, Call(self.service, action if latency is not None else "refused", detail))

        def finish() -> Any:
            if latency is None:
                raise ConnectionError(Message("The service {service} is down.", service=self.service))
            return act(services)

        return DEFAULT_LATENCY if latency is None else latency, finish


class Client(_Service):
    """A client for a simulated service, for use in a task. Each call blocks, as with ``requests``.

    The calls are `exists`, `put`, `send`, `submit`, `status` and `cancel`. Each takes virtual time, is listed
    in `Run.calls`, and raises `ConnectionError` while the service is down. In a trigger, use `AsyncClient`:
    a blocking call there holds up every other trigger.

    :param service: any name, such as "spark" or "sftp". A `World` scripts the service by that name.

    Example::

        from deferlab import DAG, Client, PythonOperator, World, simulate

        def submit_and_ask():
            spark = Client("spark")
            return spark.status(spark.submit("train"))

        with DAG("demo") as demo:
            PythonOperator(task_id="train", python_callable=submit_and_ask)
        run = simulate(demo, world=World().job("train", takes="3h"))
        print(run["train"].return_value)  # running
    """

    def _call(self, action: str, detail: Any, act: Callable[[Services], Any]) -> Any:
        seconds, finish = self._begin(action, detail, act)
        time.sleep(seconds)
        return finish()


class AsyncClient(_Service):
    """A client for a simulated service, for a trigger or other async code. Each call is awaited.

    It has the same calls as `Client`. While one waits for its answer, other triggers run.

    :param service: any name, such as "spark" or "sftp". A `World` scripts the service by that name.

    Example::

        import asyncio
        from deferlab import DAG, AsyncClient, PythonOperator, World, simulate

        async def wait_for_report():
            while not await AsyncClient("api").exists("/report"):
                await asyncio.sleep(60)

        with DAG("demo") as demo:
            PythonOperator(task_id="wait", python_callable=wait_for_report)
        run = simulate(demo, world=World().file_arrives("/report", at="1h", on="api"))
        print(run["wait"].ended_at // 3600)  # 1.0
    """

    async def _call(self, action: str, detail: Any, act: Callable[[Services], Any]) -> Any:
        seconds, finish = self._begin(action, detail, act)
        await asyncio.sleep(seconds)
        return finish()
