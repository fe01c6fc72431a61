"""Run pip, npm and Node.js, and keep what they make for the next build."""

import hashlib
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path

from deferlab.messages import DeferlabError, Message

_LAST_LINES = 12  # of a failed tool's output


def require_tools() -> None:
    """Say what is missing before any work is done.

    :raises DeferlabError: if the extra ``site`` or Node.js is not installed.
    """
    if not all(map(find_spec, ("jupyterlite_core", "pip"))):
        raise DeferlabError(
            Message('This command needs the extra `site`. In deferlab\'s folder, run: pip install ".[site]"')
        )
    if not all(map(shutil.which, ("node", "npm"))):
        raise DeferlabError(
            Message("This command needs `node` and `npm` on the PATH. Install Node.js 20 or later.")
        )


def run(program: str, *arguments: str | Path, folder: Path) -> None:
    """Run `program` in `folder`: "node", "npm", or else a module of this Python's.

    :raises DeferlabError: if it fails, with the end of its output.
    """
    command = (
        [shutil.which(program) or program] if program in ("node", "npm") else [sys.executable, "-m", program]
    )
    done = subprocess.run(
        [*command, *map(str, arguments)],
        cwd=folder,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
        errors="replace",
    )
    if done.returncode:
        output = "\n".join(line[:300] for line in done.stdout.splitlines()[-_LAST_LINES:])
        raise DeferlabError(Message("{program} failed:\n{output}", program=program, output=output))


def cache_folder() -> Path:
    """Where downloads and compiled files are kept. It is safe to delete."""
    from platformdirs import user_cache_path

    return user_cache_path("deferlab") / "site"


def digest(*inputs: object) -> str:
    """A short name that changes whenever the inputs do."""
    return hashlib.sha256(repr(inputs).encode()).hexdigest()[:16]


def cached(name: str, inputs: object, make: Callable[[Path], object]) -> Path:
    """The folder that `make` filled for these inputs, now or in an earlier build."""
    folder = cache_folder() / f"{name}-{digest(inputs)}"
    if not folder.is_dir():
        folder.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:  # so that no half of it is kept
            made = Path(scratch, name)
            made.mkdir()
            make(made)
            with suppress(OSError):  # another build was quicker
                made.rename(folder)
    return folder
