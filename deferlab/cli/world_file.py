"""Read the file that ``--world`` names."""

import sys
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import ModuleType

from deferlab.machine.usercode import raised_through
from deferlab.messages import DeferlabError, Message
from deferlab.world.world import World


def read_world(file: Path) -> World:
    """Run the file as ordinary Python, and give its variable `world`. It can import the files beside it.

    :raises DeferlabError: if it cannot be read, fails, or defines no world.
    """
    module = ModuleType("__world__")
    module.__file__ = str(file.absolute())
    loader = SourceFileLoader(module.__name__, module.__file__)  # Python's own rules for BOMs and encodings
    folder = str(file.absolute().parent)
    sys.modules[module.__name__] = module
    sys.path.append(folder)
    try:
        source = loader.get_data(module.__file__)
        if b"\0" in source:
            raise DeferlabError(
                Message("{file} is not Python source: it is binary, or UTF-16.", file=file.name)
            )
        exec(loader.source_to_code(source, module.__file__), vars(module))
    except (Exception, SystemExit) as error:
        where = [file.name, *raised_through(error)][-1]
        kind = "" if isinstance(error, DeferlabError) else f"{type(error).__name__}: "
        text = error.msg if isinstance(error, SyntaxError) else error
        raise DeferlabError(f"--world: {where}: {kind}{text}") from error
    finally:
        sys.path.remove(folder)
    if not isinstance(world := vars(module).get("world"), World):
        raise DeferlabError(
            Message("{file} must set a variable named world, as in: world = World().", file=file.name)
        )
    return world
