"""Get the pinned runtime and wheels, through the user's own settings for pip and npm."""

import json
import tomllib
from collections.abc import Mapping
from pathlib import Path

from packaging.utils import parse_wheel_filename

from deferlab.site.building.tools import cached, run

PINS = tomllib.loads(Path(__file__).with_name("pins.toml").read_text(encoding="utf-8"))
_ANY_NATIVE_PLATFORM = "manylinux2014_x86_64"


def npm_packages() -> Path:
    """A ``node_modules`` folder with Pyodide and Graphviz."""

    def install(folder: Path) -> None:
        (folder / "package.json").write_text(json.dumps({"private": True, "dependencies": PINS["npm"]}))
        run("npm", "install", "--ignore-scripts", "--no-audit", "--no-fund", folder=folder)

    return cached("npm", PINS["npm"], install) / "node_modules"


def wheels() -> dict[str, Path]:
    """Each pinned wheel, by its project's name."""
    for_pyodide = dict(PINS["extensions"])
    for bundle in PINS["bundles"].values():
        for_pyodide |= bundle
    folders = _download(for_pyodide, PINS["platform"]), _download(PINS["without-c"], _ANY_NATIVE_PLATFORM)
    return {parse_wheel_filename(file.name)[0]: file for folder in folders for file in folder.glob("*.whl")}


def _download(versions: Mapping[str, str], platform: str) -> Path:
    arguments = (
        *("download", "--no-deps", "--only-binary=:all:", "--dest=.", "--disable-pip-version-check"),
        f"--python-version={PINS['python']}",
        f"--platform={platform}",
        *(f"{name}=={version}" for name, version in versions.items()),
    )
    return cached("wheels", arguments, lambda folder: run("pip", *arguments, folder=folder))
