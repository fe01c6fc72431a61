"""Set Python up in a new worker."""

import json
import sys
from collections.abc import Callable
from importlib import import_module, invalidate_caches
from pathlib import Path
from typing import Any

import deferlab_worker

from deferlab.locales import catalogue, language
from deferlab.machine.pyodide import parking
from deferlab.messages import Message

# Every lesson begins with these. The page is still loading, or being read, so the time is free.
_IMPORTED_AHEAD = ("deferlab.loading.extension", "deferlab.course.lesson", "deferlab.views.timeline.widget")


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


def start() -> Callable[[str, Any], str]:
    """Gives the function that answers the page's requests."""
    sys.meta_path.insert(0, _BundleFinder())
    from deferlab.site.kernel.requests import Kernel

    for name in _IMPORTED_AHEAD:
        import_module(name)
    catalogue(language())
    return Kernel().answer
