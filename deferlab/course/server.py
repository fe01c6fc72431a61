"""Start JupyterLab on the learner's copy, in their language."""

import ctypes
import json
import locale
import os
import subprocess
import sys
from importlib.metadata import entry_points
from pathlib import Path
from typing import NoReturn

from jupyter_core.paths import jupyter_data_dir

from deferlab.course import saving
from deferlab.course.writing import write_whole
from deferlab.locales import edition_for

_LOCALE_VARIABLES = ("LC_ALL", "LC_MESSAGES", "LANG")


def users_language() -> str:
    """The course's language for this user, from DEFERLAB_LANG or the system's locale; or else "en"."""
    name = next(filter(None, map(os.environ.get, _LOCALE_VARIABLES)), "")
    if sys.platform == "win32" and not name:
        name = locale.windows_locale.get(ctypes.windll.kernel32.GetUserDefaultUILanguage(), "")
    return edition_for(os.environ.get("DEFERLAB_LANG", "")) or edition_for(name) or "en"


def menu_locale(language: str) -> str:
    """The installed language pack of JupyterLab's for a language, such as "ja_JP"; or else "en"."""
    packs = entry_points(group="jupyterlab.languagepack").names
    return min((pack for pack in packs if pack.startswith(f"{language}_")), default="en")


def write_defaults(config_folder: Path, language: str) -> None:
    """JupyterLab's defaults for the course. Whatever the user has set in its menus still wins."""
    defaults = {
        "@jupyterlab/translation-extension:plugin": {"locale": menu_locale(language)},
        "@jupyterlab/apputils-extension:notification": {"fetchNews": "false"},
        # What is downloaded or handed in is the saved file.
        "@jupyterlab/docmanager-extension:plugin": {"autosaveInterval": 20},
    }
    extension = {"ServerApp": {"jpserver_extensions": {saving.__name__: True}}}
    for path, settings in (
        (config_folder / "labconfig" / "default_setting_overrides.json", defaults),
        # So that the download button can save the open notebooks first.
        (config_folder / "labconfig" / "page_config.json", {"exposeAppInBrowser": True}),
        (config_folder / "jupyter_server_config.d" / "deferlab.json", extension),
    ):
        path.parent.mkdir(parents=True, exist_ok=True)
        write_whole(path, json.dumps(settings).encode())


def serve(folder: Path, language: str, arguments: list[str]) -> NoReturn:
    """Replace this process with JupyterLab. Its token and its address stay at Jupyter's defaults."""
    config_folder = Path(jupyter_data_dir(), "deferlab", language)
    write_defaults(config_folder, language)
    environment = os.environ | {
        "JUPYTER_CONFIG_PATH": os.pathsep.join(
            filter(None, [str(config_folder), os.environ.get("JUPYTER_CONFIG_PATH")])
        ),
        # The tabs open here have nothing to do with those of the user's other projects.
        "JUPYTERLAB_WORKSPACES_DIR": str(folder / ".deferlab" / "workspaces"),
        "DEFERLAB_LANG": edition_for(language) or "en",
        "PYTHONUTF8": "1",
    }
    command = [
        *(sys.executable, "-P", "-m", "jupyterlab"),
        f"--ServerApp.root_dir={folder}",
        f"--LabApp.default_url=/lab/tree/{language}/index.ipynb",
        *arguments,
    ]
    sys.stdout.flush()
    if sys.platform == "win32":  # there, exec would return to the prompt at once
        sys.exit(subprocess.call(command, env=environment))
    os.execve(sys.executable, command, environment)
