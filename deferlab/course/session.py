"""Run a notebook's cells in this process, with no kernel and nothing displayed."""

import io
import sys
from collections.abc import Callable
from contextlib import redirect_stderr, redirect_stdout
from itertools import count
from types import CodeType
from typing import Any

from IPython.core.interactiveshell import InteractiveShell
from traitlets.config import Config

from deferlab.course.history import keep_history


class Session:
    """An IPython shell. It takes over ``__main__`` and the import of ``airflow``: use one a process."""

    def __init__(self) -> None:
        config = Config(
            HistoryManager={"enabled": False}, InteractiveShell={"ast_node_interactivity": "none"}
        )
        self._shell: Any = InteractiveShell.instance(config=config)
        self.namespace: dict[str, Any] = self._shell.user_ns
        vars(self._shell)["ask_exit"] = sys.exit  # exit() calls it; only a kernel or a terminal has one
        keep_history(self._shell)
        self.run("%load_ext deferlab")

    def run(
        self, code: str, admit: Callable[[int, CodeType], bool] = lambda *_: True, cell_id: str | None = None
    ) -> BaseException | None:
        """Run one cell, and return the error that it ended with, or None.

        `admit` is given each outermost statement, with its number from 1. A refusal ends the cell.
        """
        numbers = count(1)

        async def run_code(statement: CodeType, *arguments: Any, **options: Any) -> bool:
            """IPython takes True to mean that the cell goes no further."""
            return not admit(next(numbers), statement) or bool(
                await type(self._shell).run_code(self._shell, statement, *arguments, **options)
            )

        vars(self._shell)["run_code"] = run_code
        with redirect_stdout(_Discard()), redirect_stderr(_Discard()):
            result = self._shell.run_cell(code, store_history=True, cell_id=cell_id)
        error: BaseException | None = result.error_before_exec or result.error_in_exec
        return error


class _Discard(io.StringIO):
    def write(self, text: str) -> int:
        return len(text)
