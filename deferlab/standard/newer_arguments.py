"""Arguments that the standard provider's operators take, and Airflow 2.11's own operators do not.

deferlab has one class for both. A file is parsed for a known release, so the arguments are judged at once. A
DAG built in a cell learns its release only when a task runs, so there they are judged in `pre_execute`.
"""

from typing import Any, ClassVar

from deferlab.machine import notes
from deferlab.machine.owner import Note
from deferlab.messages import Message
from deferlab.sdk import runtime
from deferlab.sdk.definitions.configured import leave_to_config
from deferlab.sdk.definitions.task_group import in_default_args
from deferlab.sdk.operator import BaseOperator
from deferlab.sdk.runtime import Context


class HasNewerArguments(BaseOperator):
    """Takes the arguments in `_newer_arguments`, and keeps each as an attribute.

    2.11 refuses such an argument in the call, but ignores it in `default_args`. They are kept out of the
    signature, because `default_args` fills a signature in, and the two cases could then not be told apart.
    """

    _newer_arguments: ClassVar[dict[str, Any]] = {}  # with their defaults
    _airflow_2_has_newer_arguments = False
    deferrable: bool

    def __init__(self, **kwargs: Any) -> None:
        written = {name: kwargs.pop(name) for name in self._newer_arguments if name in kwargs}
        super().__init__(**kwargs)
        inherited = in_default_args(self._newer_arguments, kwargs)
        for name, value in (self._newer_arguments | inherited | written).items():
            setattr(self, name, value)
        if "deferrable" in self._newer_arguments.keys() - inherited.keys() - written.keys():
            leave_to_config(self, ["deferrable"])
        self.__written = () if self._airflow_2_has_newer_arguments else tuple(written)
        self.__inherited = (
            () if self._airflow_2_has_newer_arguments else tuple(filter(inherited.get, inherited))
        )
        self.__release_applied = False
        if self.has_dag() and (note := self.__apply_release()) and note not in self.dag.notes:
            self.dag.notes.append(note)

    def pre_execute(self, context: Context) -> None:
        """Judge the arguments, if the release was not known when the task was built."""
        if note := self.__apply_release():
            notes.add(note)
        super().pre_execute(context)

    def _plays_airflow_2_class(self) -> bool:
        """Whether to behave as 2.11's own class. A task given a newer argument must mean the provider's."""
        return not runtime.release().has_standard_provider and not self.__written

    def __apply_release(self) -> Note | None:
        """Once, on a release without the provider: undo what `default_args` set, and give any note."""
        if self.__release_applied or runtime.release().has_standard_provider:
            return None
        self.__release_applied = True
        stock = next(kind for kind in type(self).__mro__ if "_newer_arguments" in vars(kind)).__name__
        if self.__written:
            message = Message(
                "Airflow 2.11's own {operator} refuses {names}. That takes the class under"
                " airflow.providers.standard, a separate package, which deferlab follows here.",
                operator=stock,
                names=", ".join(self.__written),
            )
            return Note("leniency", "airflow-3-argument", message, notes.here())
        if "deferrable" in self.left_to_config:  # 2.11's own class has no such argument
            self.deferrable = False
        for name in self.__inherited:
            setattr(self, name, self._newer_arguments[name])
        if "deferrable" in self.__inherited:
            message = Message(
                "Airflow 2.11's own {operator} ignores deferrable in default_args, so this task does not"
                " defer. Use {operator}Async, or the class under airflow.providers.standard.",
                operator=stock,
            )
            return Note("warning", "default-args-ignored", message, notes.here())
        return None
