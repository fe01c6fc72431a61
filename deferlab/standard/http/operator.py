"""``HttpOperator``."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from deferlab.messages import Message
from deferlab.sdk.definitions.configured import DEFAULT_DEFERRABLE
from deferlab.sdk.exceptions import AirflowException
from deferlab.sdk.runtime import Context
from deferlab.standard.http.addresses import is_scripted
from deferlab.standard.http.exceptions import HttpErrorException
from deferlab.standard.http.hook import HttpHook
from deferlab.standard.http.triggers import HttpTrigger, path_of, response_from
from deferlab.standard.python import call_with_context
from deferlab.standard.scripted import has_duration
from deferlab.standard.stand_ins import StandInOperator


class HttpOperator(StandInOperator):
    """Makes a request and returns the response's text. It is a stand-in if no world describes its URL.

    :param method: note that the default is POST.
    :param response_check: gets the response; the task fails if it answers false.
    :param response_filter: gets the response, and gives the task's result.
    :param pagination_function: gets each response, and gives what differs in the next request, or None.
        The two functions above then get a list of all the responses.
    :param retry_args: the arguments of a ``tenacity.Retrying`` for each request on the worker.
    """

    _real_classpath = "airflow.providers.http.operators.http.HttpOperator"
    template_fields: Sequence[str] = ("endpoint", "data", "headers", "http_conn_id")

    def __init__(
        self,
        *,
        endpoint: str | None = None,
        method: str = "POST",
        data: dict[str, Any] | str | None = None,
        headers: dict[str, str] | None = None,
        pagination_function: Callable[..., Any] | None = None,
        response_check: Callable[..., Any] | None = None,
        response_filter: Callable[..., Any] | None = None,
        extra_options: dict[str, Any] | None = None,
        request_kwargs: dict[str, Any] | None = None,
        http_conn_id: str = "http_default",
        log_response: bool = False,
        auth_type: Any = None,
        retry_args: dict[str, Any] | None = None,
        deferrable: bool = DEFAULT_DEFERRABLE,
        **kwargs: Any,
    ) -> None:
        super().__init__(deferrable=deferrable, **kwargs)
        self.endpoint = endpoint
        self.method = method
        self.data = data or {}
        self.headers = headers or {}
        self.pagination_function = pagination_function
        self.response_check = response_check
        self.response_filter = response_filter
        self.extra_options = extra_options or {}
        self.request_kwargs = request_kwargs or {}
        self.http_conn_id = http_conn_id
        self.log_response = log_response
        self.auth_type = auth_type
        self.retry_args = retry_args

    @property
    def hook(self) -> HttpHook:
        """A new hook for its connection."""
        return HttpHook(self.method, self.http_conn_id, self.auth_type)

    def execute(self, context: Context) -> Any:
        """Make the request on the worker, or have the triggerer make it."""
        if has_duration(self) or not is_scripted(self.http_conn_id, self.endpoint):
            return super().execute(context)
        return self.execute_async(context) if self.deferrable else self.execute_sync(context)

    def execute_sync(self, context: Context) -> Any:
        """Ask for each page in turn."""
        hook = self.hook
        run = partial(hook.run_with_advanced_retry, self.retry_args) if self.retry_args else hook.run
        responses = [run(**self.__request({}), **self.request_kwargs)]
        if not self.pagination_function:
            return self.process_response(context, responses[0])
        while changes := self.pagination_function(responses[-1]):
            responses.append(run(**self.__request(changes), **self.request_kwargs))
        return self.process_response(context, responses)

    def execute_async(self, context: Context) -> Any:
        """Defer. As in Airflow, the trigger gets neither `request_kwargs` nor `retry_args`."""
        self.defer(trigger=self.__trigger({}), method_name="execute_complete")

    def execute_complete(
        self, context: Context, event: Any = None, paginated_responses: list[Any] | None = None
    ) -> Any:
        """Go on with the response that the trigger got."""
        if event is None:  # it was a stand-in
            return None
        if event["status"] != "success":
            message = Message("The request failed in the triggerer: {error}", error=event["message"])
            if status := event.get("http_status_code"):
                raise HttpErrorException(
                    str(message), http_status_code=status, retry_after=event["retry_after"]
                )
            raise AirflowException(message)
        response = response_from(event["response"])
        if not self.pagination_function:
            return self.process_response(context, response)
        responses = [*(paginated_responses or ()), response]
        if changes := self.pagination_function(response):
            kwargs = {"paginated_responses": responses}
            self.defer(trigger=self.__trigger(changes), method_name="execute_complete", kwargs=kwargs)
        return self.process_response(context, responses)

    def process_response(self, context: Context, response: Any) -> Any:
        """Check the response, or the list of them, and give the task's result."""
        text = [each.text for each in response] if isinstance(response, list) else response.text
        if self.log_response:
            self.log.info(text)
        if self.response_check and not call_with_context(self.response_check, [response], context):
            raise AirflowException(Message("response_check did not accept the response."))
        return call_with_context(self.response_filter, [response], context) if self.response_filter else text

    def __request(self, changes: dict[str, Any]) -> dict[str, Any]:
        own = {name: getattr(self, name) for name in ("endpoint", "data", "headers", "extra_options")}
        return {
            name: _merged(value, changes[name]) if changes.get(name) else value for name, value in own.items()
        }

    def __trigger(self, changes: dict[str, Any]) -> HttpTrigger:
        return HttpTrigger(self.http_conn_id, path_of(self.auth_type), self.method, **self.__request(changes))


class SimpleHttpOperator(HttpOperator):
    """Its name before version 5 of the provider."""


def _merged(old: Any, new: Any) -> Any:
    if isinstance(old, dict) and isinstance(new, dict):
        return old | {key: _merged(old.get(key), value) for key, value in new.items()}
    return new
