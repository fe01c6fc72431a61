"""IPython's shell, with its output sent to the page."""

from typing import Any

from IPython.core.displayhook import DisplayHook
from IPython.core.displaypub import DisplayPublisher
from IPython.core.interactiveshell import InteractiveShell
from traitlets import Float, Type

from deferlab.site.kernel.commands import run_command
from deferlab.site.kernel.output import Output

OUTPUT = Output()


class _Publisher(DisplayPublisher):
    def publish(self, data: Any, metadata: Any = None, *_: Any, **options: Any) -> None:
        content = {"data": data, "metadata": metadata or {}, "transient": options.get("transient") or {}}
        OUTPUT.send("update_display_data" if options.get("update") else "display_data", content)

    def clear_output(self, wait: bool = False) -> None:
        OUTPUT.send("clear_output", {"wait": wait})


class _ResultHook(DisplayHook):
    def write_output_prompt(self) -> None:
        pass

    def write_format_data(self, format_dict: Any, md_dict: Any = None) -> None:
        content = {"data": format_dict, "metadata": md_dict or {}, "execution_count": self.prompt_count}
        OUTPUT.send("execute_result", content)


class Shell(InteractiveShell):
    """The one shell of a worker."""

    time_limit = Float(10, help="Seconds after which the learner's code is stopped.").tag(config=True)
    display_pub_class = Type(_Publisher)
    displayhook_class = Type(_ResultHook)
    kernel: Any = None
    last_error: dict[str, Any] = {}

    def _showtraceback(self, etype: Any, evalue: Any, stb: Any) -> None:
        self.last_error = {"ename": etype.__name__, "evalue": str(evalue), "traceback": stb}
        OUTPUT.send("error", self.last_error)

    def system(self, cmd: str) -> None:
        """A line that begins with ``!``."""
        self.user_ns["_exit_code"] = run_command(self.var_expand(cmd, depth=1))  # type: ignore[no-untyped-call]

    def ask_exit(self) -> None:
        """``exit()`` leaves a notebook's kernel running."""

    def enable_gui(self, gui: Any = None) -> None:
        """There are no windows."""
