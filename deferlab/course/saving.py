"""A Jupyter Server extension: a saved lesson keeps its pictures.

A widget is gone with its kernel, and JupyterLab would show an error in place of the still that came with it.
"""

from typing import Any

from tornado.ioloop import IOLoop

from deferlab.course.stamp import WIDGET_VIEW


def keep_stills(model: dict[str, Any], **context: object) -> None:
    notebook = model.get("content")
    if model.get("type") == "notebook" and notebook and "deferlab" in notebook.get("metadata", ()):
        for output in (output for cell in notebook["cells"] for output in cell.get("outputs", ())):
            if "text/html" in output.get("data", ()):
                output["data"].pop(WIDGET_VIEW, None)


def _load_jupyter_server_extension(server: Any) -> None:
    # Once all extensions have loaded, since Jupytext replaces the contents manager.
    IOLoop.current().add_callback(lambda: server.contents_manager.register_pre_save_hook(keep_stills))


def _jupyter_server_extension_points() -> list[dict[str, str]]:
    return [{"module": __name__}]
