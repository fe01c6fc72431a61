"""``self.log``: writes to the log of whichever task is running."""

import logging
import traceback
from functools import partialmethod
from typing import Any

from deferlab.machine.owner import OWNER


class TaskLogger:
    """Stands in for a `logging.Logger`, which would take several times as long as the poke it reports."""

    def _write(self, level: str, message: object, *args: Any, **details: Any) -> None:
        if owner := OWNER.get():
            try:
                text = str(message) % args if args else str(message)
            except (TypeError, ValueError):  # a bad log call must not fail the task
                text = f"{message} {args}"
            owner.log(level, text)

    def info(self, message: object, *args: Any, **details: Any) -> None:
        """Write ``message % args`` to the running task's log. Outside a task, nothing is written."""
        self._write("INFO", message, *args)

    warning = partialmethod(_write, "WARNING")
    error = partialmethod(_write, "ERROR")
    critical = partialmethod(_write, "CRITICAL")

    def exception(self, message: object, *args: Any, **details: Any) -> None:
        """Write an error line, and then the exception that is being handled."""
        self.error(message, *args)
        self.error(traceback.format_exc(limit=0).strip())

    def __getattr__(self, name: str) -> Any:
        return getattr(logging.getLogger("airflow.task"), name)


class LoggingMixin:
    """Gives operators, triggers and hooks their ``self.log``."""

    log = TaskLogger()
