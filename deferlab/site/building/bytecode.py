"""Compile Python ahead of time, since compiling would take most of a browser's start-up."""

import json
import tempfile
from collections.abc import Mapping
from pathlib import Path

from deferlab.site.building.downloads import PINS, npm_packages
from deferlab.site.building.tools import cache_folder, digest, run


def call_in_pyodide(function: str, folder: Path) -> None:
    """Call a function of `in_pyodide`, to which `folder` is ``/work``."""
    run(
        "node",
        Path(__file__).with_name("in_pyodide.mjs"),
        npm_packages() / "pyodide",
        function,
        folder=folder,
    )


def compiled(sources: Mapping[str, bytes]) -> dict[str, bytes]:
    """The content of a ``.pyc`` file for each source. Both are keyed by the source's path in the browser."""
    cache = cache_folder() / f"bytecode-{PINS['npm']['pyodide']}"
    cache.mkdir(parents=True, exist_ok=True)
    names = {path: digest(path, source) for path, source in sources.items()}
    if new := {name: path for path, name in names.items() if not (cache / name).exists()}:
        with tempfile.TemporaryDirectory(dir=cache) as scratch:
            folder = Path(scratch)
            (folder / "paths.json").write_text(json.dumps(new))
            for name, path in new.items():
                (folder / f"{name}.py").write_bytes(sources[path])
            call_in_pyodide("compile_all", folder)
            for name in new:
                (folder / f"{name}.pyc").replace(cache / name)
    return {path: (cache / name).read_bytes() for path, name in names.items()}
