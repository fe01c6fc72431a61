"""Answer the requests of Jupyter's protocol, and the page's own."""

import builtins
import json
import sys
from contextlib import ExitStack
from typing import Any

import comm
import deferlab_worker
from IPython.core import page
from IPython.core.completer import provisionalcompleter, rectify_completions
from IPython.utils.tokenutil import token_at_cursor
from pyodide.ffi import run_sync
from traitlets.config import Config

from deferlab.machine.clock import this_thread
from deferlab.machine.pyodide import parking, watching
from deferlab.site.kernel.output import Stream, as_json
from deferlab.site.kernel.shell import OUTPUT, Shell
from deferlab.site.kernel.stopping import Watch

Json = dict[str, Any]


class _Comm(comm.base_comm.BaseComm):
    def publish_msg(
        self, msg_type: str, data: Any = None, metadata: Any = None, buffers: Any = None, **keys: Any
    ) -> None:
        OUTPUT.send(msg_type, {"data": data or {}, "comm_id": self.comm_id, **keys}, metadata, buffers or ())


class Kernel:
    """It takes over the standard streams, ``input`` and the widgets' comms."""

    def __init__(self) -> None:
        builtins.input = self._input
        comm.create_comm = _Comm
        config = Config(
            HistoryManager={"enabled": False},
            Completer={"use_jedi": False},
            InteractiveShell={"display_page": True},
        )
        self._shell: Any = Shell.instance(config=config, ipython_dir="/tmp")
        self._shell.kernel = self
        self._shell.set_hook("show_in_pager", page.as_hook(page.display_page), 99)  # type: ignore[no-untyped-call]
        self._watch = Watch(lambda: self._shell.time_limit, OUTPUT.flush)
        self._shell.loop_runner = run_sync
        self._request: Json = {}
        self._watching = ExitStack()
        sys.stdout = Stream("stdout", OUTPUT)
        sys.stderr = Stream("stderr", OUTPUT)

    def get_parent(self) -> Json:
        """The request being answered. ipywidgets' ``Output`` asks for it."""
        return self._request

    def answer(self, text: str, buffers: Any) -> str:
        """The content of the reply to a request. Both are JSON."""
        self._request = json.loads(text) | {"buffers": [memoryview(one.to_bytes()) for one in buffers]}
        OUTPUT.begin()
        self._watch.begin()
        # The watch goes on after the reply, since a task that a cell has left running could loop too.
        self._watching.close()
        self._watching.enter_context(watching.polled(self._watch.poll))
        try:
            reply = self._reply(self._request["header"]["msg_type"], self._request["content"])
            return as_json({"status": "ok"} | reply)
        except BaseException:  # a widget's callback may raise anything
            self._shell.showtraceback()
            return as_json({"status": "error"} | self._shell.last_error)
        finally:
            OUTPUT.flush()
            self._watch.restart()
            watching.release_loops()

    def tick(self) -> None:
        """The worker calls this a few times a second while a request is suspended."""
        if this_thread.clock is None:  # a simulation may be waiting for a bundle
            OUTPUT.flush()
            self._watch.poll_waiting()

    def _reply(self, kind: str, content: Json) -> Json:
        manager: Any = comm.get_comm_manager()
        match kind:
            case "execute_request":
                return self._execute(content)
            case "complete_request":
                return self._complete(content["code"], content["cursor_pos"])
            case "inspect_request":
                return self._inspect(content)
            case "is_complete_request":
                status, indent = self._shell.input_transformer_manager.check_complete(content["code"])
                return {"status": status, "indent": " " * (indent or 0)}
            case "comm_info_request":
                wanted = content.get("target_name")
                targets = {key: one.target_name for key, one in manager.comms.items()}
                return {"comms": {k: {"target_name": v} for k, v in targets.items() if wanted in (None, v)}}
            case "comm_open" | "comm_msg" | "comm_close":
                getattr(manager, kind)(None, None, self._request)
                return {}
            case "hand_out" | "pack" | "bring_back":
                from deferlab.site.kernel import work

                return {"news": getattr(work, kind)(*self._request["buffers"], **content)}
        return {"history": []}

    def _execute(self, content: Json) -> Json:
        count = self._shell.execution_count
        silent = content.get("silent", False)
        if not silent:
            OUTPUT.send("execute_input", {"code": content["code"], "execution_count": count})
        self._shell.last_error = {"ename": "Error", "evalue": "", "traceback": []}
        result = self._shell.run_cell(
            content["code"],
            store_history=content.get("store_history", not silent),
            silent=silent,
            cell_id=self._request["metadata"].get("cellId"),
        )
        outcome = {"payload": []} if result.success else {"status": "error"} | self._shell.last_error
        return {"execution_count": count, "user_expressions": {}} | outcome

    def _complete(self, code: str, cursor: int) -> Json:
        with provisionalcompleter():
            found = list(rectify_completions(code, self._shell.Completer.completions(code, cursor)))
        start, end = (found[0].start, found[0].end) if found else (cursor, cursor)
        matches = [completion.text for completion in found]
        return {"matches": matches, "cursor_start": start, "cursor_end": end, "metadata": {}}

    def _inspect(self, content: Json) -> Json:
        name = token_at_cursor(content["code"], content["cursor_pos"])
        try:
            data = self._shell.object_inspect_mime(name, detail_level=content["detail_level"])
        except KeyError:
            data = {}
        return {"found": bool(data), "data": data, "metadata": {}}

    def _input(self, prompt: object = "") -> str:
        OUTPUT.send("input_request", {"prompt": str(prompt), "password": False})
        self._watch.is_reading_input = True
        typed: str | None = parking.wait_for(deferlab_worker.read_input)
        self._watch.is_reading_input = False
        self._watch.restart()
        if typed is None:
            raise KeyboardInterrupt
        return typed
