"""``HttpSensor``."""

from collections.abc import Callable, Sequence
from typing import Any

from deferlab.sdk.definitions.configured import DEFAULT_DEFERRABLE
from deferlab.sdk.exceptions import AirflowException
from deferlab.sdk.runtime import Context
from deferlab.standard.http.addresses import is_scripted
from deferlab.standard.http.hook import HttpHook
from deferlab.standard.http.triggers import HttpSensorTrigger
from deferlab.standard.python import call_with_context
from deferlab.standard.scripted import ScriptedSensor


class HttpSensor(ScriptedSensor):
    """Waits until a URL answers with a status below 400, and `response_check` accepts the response.

    :param response_check: gets the response, and any of the context that it names.
    :param response_error_codes_allowlist: the statuses, as text, that mean "not yet". Any other fails the
        try. The default is 404. The trigger is not told of them.
    """

    _real_classpath = "airflow.providers.http.sensors.http.HttpSensor"
    template_fields: Sequence[str] = ("endpoint", "request_params", "headers", "http_conn_id")
    _stand_in_service = "http"

    def __init__(
        self,
        *,
        endpoint: str,
        http_conn_id: str = "http_default",
        method: str = "GET",
        request_params: dict[str, Any] | None = None,
        request_kwargs: dict[str, Any] | None = None,
        headers: dict[str, Any] | None = None,
        response_error_codes_allowlist: Sequence[str] | None = None,
        response_check: Callable[..., Any] | None = None,
        extra_options: dict[str, Any] | None = None,
        auth_type: Any = None,
        deferrable: bool = DEFAULT_DEFERRABLE,
        **kwargs: Any,
    ) -> None:
        super().__init__(deferrable=deferrable, **kwargs)
        self.endpoint = endpoint
        self.http_conn_id = http_conn_id
        self.method = method
        self.request_params = request_params or {}
        self.request_kwargs = request_kwargs or {}
        self.headers = headers or {}
        allowed = response_error_codes_allowlist
        self.response_error_codes_allowlist = ("404",) if allowed is None else tuple(allowed)
        self.response_check = response_check
        self.extra_options = extra_options or {}
        self.auth_type = auth_type

    @property
    def _stand_in_path(self) -> str:  # type: ignore[override]
        return self.endpoint

    def _world_describes_it(self) -> bool:
        return is_scripted(self.http_conn_id, self.endpoint)

    def _poke_world(self, context: Context) -> Any:
        self.log.info("Poking: %s", self.endpoint)
        hook = HttpHook(self.method, self.http_conn_id, self.auth_type)
        try:
            response = hook.run(
                self.endpoint,
                data=self.request_params,
                headers=self.headers,
                extra_options=self.extra_options,
                **self.request_kwargs,
            )
            return (
                call_with_context(self.response_check, [response], context) if self.response_check else True
            )
        except AirflowException as error:
            if str(error).startswith(self.response_error_codes_allowlist):
                return False
            raise

    def _trigger_for_world(self) -> HttpSensorTrigger:
        return HttpSensorTrigger(
            self.endpoint,
            self.http_conn_id,
            self.method,
            self.request_params,
            self.headers,
            self.extra_options,
            self.poke_interval,
        )
