"""Set Python up in a new worker."""

import gc
import json
import sys
from importlib import invalidate_caches
from pathlib import Path
from pkgutil import resolve_name

import deferlab_worker

import deferlab
from deferlab.locales import catalogue, language
from deferlab.machine.garbage import uncollected
from deferlab.machine.pyodide import parking
from deferlab.messages import Message

_ahead = iter(
    [
        *("deferlab.loading.extension", "deferlab.course.lesson", "deferlab.course.checks"),
        *(f"deferlab:{name}" for name in dir(deferlab) if name != "grade"),
        *("deferlab.course.verdict_view.widget", "jinja2.sandbox", "anyio._backends._asyncio"),
    ]
)


def load_bundle(name: str) -> None:
    """Download one of the site's bundles, and unpack it.

    :raises ConnectionError: if it cannot be had.
    """
    if problem := parking.wait_for(deferlab_worker.load, name):
        advice = Message("A part of the course did not load. Check the network, or reload the page.")
        raise ConnectionError(f"{advice} ({problem})")
    invalidate_caches()


class _BundleFinder:
    """Downloads a module's bundle when it is first imported, for the usual finder to find."""

    def __init__(self) -> None:
        self._bundles: dict[str, str] = json.loads(Path(__file__).with_name("modules.json").read_bytes())

    def find_spec(self, name: str, *_: object) -> None:
        if wanted := self._bundles.get(name):
            load_bundle(wanted)
            self._bundles = {module: bundle for module, bundle in self._bundles.items() if bundle != wanted}


def start() -> object:
    """Gives the `Kernel` that answers the page's requests."""
    sys.meta_path.insert(0, _BundleFinder())
    with uncollected():
        from deferlab.site.kernel.requests import Kernel

        return Kernel()


def warm_up() -> bool:
    """Import one more thing that lessons use, and say whether any are left. For while no cell is waiting."""
    with uncollected():
        if name := next(_ahead, None):
            resolve_name(name)
        else:
            catalogue(language())
            gc.freeze()  # no later collection need search all this
    return bool(name)
