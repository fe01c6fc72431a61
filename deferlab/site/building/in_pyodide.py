"""The steps of a build that need the site's own Python. ``in_pyodide.mjs`` runs this file, never CPython."""

import json
import py_compile
import sys
import sysconfig
from importlib import import_module
from pathlib import Path
from types import ModuleType

# What a lesson uses. A module that is missing here is only slower to import.
_USED_BY_LESSONS = """
    anyio._backends._asyncio anyio.abc anyio.to_thread anywidget babel.dates babel.messages.pofile babel.units
    comm croniter dateutil.relativedelta graphviz ipywidgets jinja2.nativetypes jinja2.sandbox lazy_loader
    pendulum pygments.formatters.html pygments.lexers.python IPython.display rich.console rich.text
    argparse array concurrent.futures.thread csv ctypes dataclasses decimal difflib encodings.utf_8_sig
    fractions glob graphlib html http.client importlib.metadata importlib.resources pickle py_compile queue
    markdown_it jinja2.ext _ast_unparse rich._unicode_data.unicode17-0-0 IPython.core.magics.execution
    IPython.core.magics.config IPython.core.magics.namespace
    configparser faulthandler mmap pkgutil encodings.cp437 encodings.idna encodings.unicode_escape
    encodings.latin_1 encodings.ascii dateutil.parser pygments.styles.default zoneinfo._common
    runpy shlex tarfile tempfile tomllib unicodedata urllib.request uuid zipfile zoneinfo _strptime
"""
_USED_LATER = "aiohttp httpcore httpx jsonschema nbformat pytest requests rich.table typer unittest.mock"
_CELLS = ("%load_ext IPython.extensions.storemagic", "%%writefile /tmp/x\nx", "{1: [2]}", "1 / 0", "(")


def list_imports() -> None:
    """Write the files of the modules that a lesson needs, and then of those that the other bundles need."""
    sys.path.append("/work/packages")
    tried: list[str] = []  # a module that fails to import, as one for Windows does, is needed too
    sys.addaudithook(lambda event, args: tried.append(args[0].co_filename) if event == "exec" else None)
    from IPython.core.interactiveshell import InteractiveShell

    shell = InteractiveShell.instance()
    for cell in _CELLS:
        shell.run_cell(cell)  # type: ignore[no-untyped-call]
    sysconfig.get_paths()
    files = []
    for names in _USED_BY_LESSONS, _USED_LATER:
        for name in names.split():
            import_module(name)
        modules = [module for module in list(sys.modules.values()) if isinstance(module, ModuleType)]
        files.append([vars(module).get("__file__") for module in modules] + tried)
    Path("/work/imports.json").write_text(json.dumps(files))


def compile_all() -> None:
    """Compile each ``NAME.py`` that ``paths.json`` lists, as the file at the path given there."""
    for name, path in json.loads(Path("/work/paths.json").read_text()).items():
        py_compile.compile(
            f"/work/{name}.py",
            f"/work/{name}.pyc",
            dfile=path,
            doraise=True,
            invalidation_mode=py_compile.PycInvalidationMode.UNCHECKED_HASH,
        )
