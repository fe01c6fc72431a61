"""A Jupyter Server extension that makes a saved notebook keep its pictures.

A widget stops working when its kernel ends. JupyterLab would then show an error, and not the static picture
that was saved with it.
"""

from typing import Any

from tornado.ioloop import IOLoop

from deferlab.course.stamp import WIDGET_VIEW

_OURS = 'class="deferlab-'  # another library's widget may have its state saved, and then works


def keep_stills(model: dict[str, Any], **context: object) -> None:
    """Before a notebook is saved, remove the live widget from each of deferlab's outputs."""
    notebook = model.get("content")
    if model.get("type") == "notebook" and notebook:
        for output in (output for cell in notebook.get("cells", ()) for output in cell.get("outputs", ())):
            if _OURS in "".join(output.get("data", {}).get("text/html", "")):
                output["data"].pop(WIDGET_VIEW, None)


def _load_jupyter_server_extension(server: Any) -> None:
    # Once all extensions have loaded, since Jupytext replaces the contents manager.
    IOLoop.current().add_callback(lambda: server.contents_manager.register_pre_save_hook(keep_stills))


def _jupyter_server_extension_points() -> list[dict[str, str]]:
    return [{"module": __name__}]
