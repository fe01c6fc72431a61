"""Gather the style sheets and scripts that a view needs. Each file lies beside the code that it serves."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path

from deferlab.views.svg.plot import PLOT_STYLE

Assets = Sequence[Path]  # .css and .js files, in the order in which they apply


def files_beside(module_file: str, *names: str) -> tuple[Path, ...]:
    """The paths of these files in a module's folder. Pass ``__file__``."""
    return tuple(Path(module_file).with_name(name) for name in names)


_THEME, _BASE_STYLE = files_beside(__file__, "theme.css", "base.css")
_BASE_SCRIPTS = files_beside(__file__, "base.js", "player.js")


@cache
def _read(suffix: str, *paths: Path) -> str:
    wanted = (path for path in dict.fromkeys(paths) if path.suffix == suffix)
    return "\n".join(path.read_text(encoding="utf-8") for path in wanted)


def styles(assets: Assets) -> str:
    """One style sheet: the shared rules, then the view's own.

    The view's own are nested in ``html``, so they win ties even if a later widget loads the shared ones.
    """
    shared = [_THEME, _BASE_STYLE, *(path for path in assets if path == PLOT_STYLE)]
    own = [path for path in assets if path not in shared]
    return f"{_read('.css', *shared)}\nhtml {{\n{_read('.css', *own)}}}"


def drawing_styles(assets: Assets) -> str:
    """A flat style sheet for a drawing alone, without the rules for controls and the player."""
    return _read(".css", _THEME, *assets)


def scripts(assets: Assets) -> str:
    """One JavaScript module: the shared code, then the view's own."""
    return _read(".js", *_BASE_SCRIPTS, *assets)
