"""JupyterLab's static form, with the widgets and the menus' translations, and with no kernel."""

import json
import tempfile
from importlib.metadata import entry_points, version
from pathlib import Path
from typing import Any

from deferlab.site.building.downloads import PINS, wheels
from deferlab.site.building.tools import cached, run

_REPLACED_PLUGINS = (
    "@jupyterlite/application-extension:opener",
    "@jupyterlab/services-extension:contents-manager",
    "@jupyterlab/notebook-extension:cell-executor",
)
_UNUSED_PLUGINS = (
    "@jupyterlite/application-extension:service-worker-manager",  # for other kernels, and only with HTTPS
    "@jupyterlab/apputils-extension:splash",  # its animation slows the start down
)


def application() -> Path:
    """The folder that ``jupyter lite build`` makes."""
    packs = {
        pack.name: pack.dist and pack.dist.version for pack in entry_points(group="jupyterlab.languagepack")
    }
    inputs = (
        version("jupyterlite-core"),
        PINS["extensions"],
        sorted(packs.items()),
        Path(__file__).read_bytes(),
    )
    return cached("jupyterlite", inputs, _build)


def configuration(folder: Path) -> dict[str, Any]:
    """The page's settings for that `application`. ``page/lab/start.js`` adds the addresses."""
    built: dict[str, Any] = json.loads((folder / "jupyter-lite.json").read_bytes())["jupyter-config-data"]
    ours = {"name": "deferlab", "load": "none.js", "extension": "./extension"}
    return built | {
        "appName": "deferlab",
        "mode": "multiple-document",
        "defaultKernelName": "python3",
        "exposeAppInBrowser": True,  # for the tests and the benchmark
        "contentsStorageDrivers": ["asyncStorage"],  # IndexedDB, with no silent fallback
        "federated_extensions": [*built["federated_extensions"], ours],
        "disabledExtensions": [*_REPLACED_PLUGINS, *_UNUSED_PLUGINS],
        "settingsOverrides": {
            "@jupyterlab/docmanager-extension:plugin": {"autosave": False}
        },  # ours is sooner
    }


def _build(folder: Path) -> None:
    others = [addon.name for addon in entry_points(group="jupyterlite.addon.v0") if "-" in addon.name]
    config = {
        "apps": ["lab"],
        "no_sourcemaps": True,
        "no_unused_shared_packages": True,
        "output_dir": str(folder),
        # The site does not depend on what else is installed here, such as another kernel.
        "disable_addons": others,
        "ignore_sys_prefix": ["federated_extensions", "settings"],
        "federated_extensions": [str(wheels()[name]) for name in PINS["extensions"]],
    }
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch, "jupyter_lite_config.json").write_text(json.dumps({"LiteBuildConfig": config}))
        run("jupyterlite_core", "build", folder=Path(scratch))
