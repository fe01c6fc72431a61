"""Functions that Airflow runs in another interpreter. Here they run in this one, marked as assumed."""

import builtins
import inspect
from collections.abc import Callable
from types import FunctionType
from typing import Any

from deferlab.machine import notes
from deferlab.messages import Message
from deferlab.sdk.runtime import Context
from deferlab.standard.branching import BaseBranchOperator
from deferlab.standard.python import PythonOperator

_INTERPRETER_ARGUMENTS = {
    *("python", "python_version", "requirements", "system_site_packages", "pip_install_options"),
    *("index_urls", "index_urls_from_connection_ids", "venv_cache_path", "serializer", "use_dill"),
    *("expect_airflow", "expect_pendulum", "skip_on_exit_code", "env_vars", "inherit_env"),
}


def _without_its_module(function: Callable[..., Any], **names: Any) -> Callable[..., Any]:
    """Airflow sends the function's source alone, so it sees no global of the DAG file."""
    if not inspect.isfunction(function):
        return function
    namespace = {"__builtins__": builtins, "__name__": "__main__", **names}
    alone = FunctionType(function.__code__, namespace, None, function.__defaults__, function.__closure__)
    alone.__kwdefaults__ = function.__kwdefaults__
    namespace[function.__name__] = alone
    return alone


class PythonVirtualenvOperator(PythonOperator):
    """Calls a function without the globals of its file. No environment is built, and nothing is installed."""

    _ignored_arguments = _INTERPRETER_ARGUMENTS

    def __init__(self, *, string_args: Any = None, **kwargs: Any) -> None:
        super().__init__(
            **{name: value for name, value in kwargs.items() if name not in _INTERPRETER_ARGUMENTS}
        )
        self.string_args = string_args or []

    def execute_callable(self) -> Any:
        """Call the function. If it needs a module that is not installed, assume a result."""
        message = Message("This function ran in deferlab's own Python, not in the environment that it names.")
        notes.note("assumed", "other-interpreter", message)
        arguments = [*map(str, self.string_args)]
        self.python_callable = _without_its_module(self.python_callable, virtualenv_string_args=arguments)
        try:
            return super().execute_callable()
        except ModuleNotFoundError as error:
            result = self.__assumed_result()
            message = Message(
                "The function needs {module}, which is not installed here."
                " It is assumed to return {result!r}.",
                module=error.name,
                result=result,
            )
            notes.note("assumed", "missing-requirement", message)
            return result

    def __assumed_result(self) -> str | None:
        return min(self.downstream_task_ids, default=None) if isinstance(self, BaseBranchOperator) else None


class ExternalPythonOperator(PythonVirtualenvOperator):
    """In Airflow it uses an existing interpreter. Here it is the same as `PythonVirtualenvOperator`."""


class BranchPythonVirtualenvOperator(BaseBranchOperator, PythonVirtualenvOperator):
    """A `PythonVirtualenvOperator` whose function chooses which tasks run next."""

    def choose_branch(self, context: Context) -> Any:
        """Call the function, which names the branches."""
        return PythonOperator.execute(self, context)


class BranchExternalPythonOperator(BranchPythonVirtualenvOperator):
    """An `ExternalPythonOperator` whose function chooses which tasks run next."""


# The operator behind ``@task.virtualenv`` and each decorator like it.
BY_DECORATOR = {
    "virtualenv": PythonVirtualenvOperator,
    "external_python": ExternalPythonOperator,
    "branch_virtualenv": BranchPythonVirtualenvOperator,
    "branch_external_python": BranchExternalPythonOperator,
}
