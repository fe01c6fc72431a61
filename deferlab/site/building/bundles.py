"""Pack Python's files into bundles, each of which the worker fetches and unpacks in one go."""

import gzip
import json
import re
import tempfile
import zipfile
from collections.abc import Iterable, Mapping
from importlib.metadata import version
from pathlib import Path, PurePosixPath

import deferlab
from deferlab.course.source import NOTEBOOKS
from deferlab.locales import LANGUAGES
from deferlab.site.building.bytecode import call_in_pyodide, compiled
from deferlab.site.building.downloads import PINS, npm_packages, wheels
from deferlab.site.building.tools import cached

Files = dict[str, bytes]  # by path in the browser

_SHORT_VERSION = PINS["python"].replace(".", "")
STANDARD_LIBRARY = f"/lib/python{PINS['python']}/"
PACKAGES = f"{STANDARD_LIBRARY}site-packages/"
BUILT_IN_COURSE = f"{PACKAGES}deferlab/notebooks"
_AT_START = ("standard", "start")
_UNUSED = re.compile(
    r"^[^/]+\.data/|/(tests?|testing/plugin|nbextension|labextension)/|-linux-gnu\.so$|\.(pyi|pyx|pxd|c|h)$"
    r"|\.dist-info/(?!METADATA)|^dateutil/zoneinfo/.*\.gz$"
    rf"|^babel/locale-data/(?!(root|en_US|en_US_POSIX|{'|'.join(LANGUAGES)})\.dat)"
)
_READ_THEIR_SOURCE = ("/anyio/__init__.py", "/anyio/abc/__init__.py")
_SELDOM_USED = re.compile(r"/deferlab/(cli|course/(building|grader|lessons|slides))/")
_LICENCE = re.compile(r"\.dist-info/(licenses/|LICEN[CS]E|COPYING|NOTICE)")
# In a browser urllib3 would send real requests by `fetch`, round both the simulated world and the guard.
_REPLACED = {"urllib3/contrib/emscripten/__init__.py": b"def inject_into_urllib3(): pass\n"}


def packed(files: Mapping[str, bytes]) -> bytes:
    """One line of JSON with each file's path and size, then their contents; all gzipped."""
    names = sorted(files, key=_likeness)
    header = json.dumps([[name, len(files[name])] for name in names]).encode()
    content = b"".join([header, b"\n", *(files[name] for name in names)])
    return gzip.compress(content, mtime=0)


def _likeness(path: str) -> tuple[str, str]:
    """Like packs best beside like: bytecode beside its source, and one language's lessons together."""
    kind = PurePosixPath(path).name if path.endswith(".md") else PurePosixPath(path).suffix.removesuffix("c")
    return kind, path.replace("__pycache__/", "")


def files_under(folder: Path) -> Files:
    """By their paths from that folder."""
    paths = (path for path in sorted(folder.rglob("*")) if path.is_file() and "__pycache__" not in path.parts)
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}


def own_files() -> Files:
    """deferlab itself. It keeps its source, which the stepper shows."""
    left_out = ("notebooks/", "site/building/", "site/page/", "machine/cpython/")
    package = files_under(Path(deferlab.__file__).parent)
    files = {f"{PACKAGES}deferlab/{name}": package[name] for name in package if not name.startswith(left_out)}
    files[f"{PACKAGES}deferlab/site/kernel/modules.json"] = (libraries() / "modules.json").read_bytes()
    for name, data in files_under(NOTEBOOKS / "source").items():
        if not name.endswith("/answers.md"):
            files[f"{BUILT_IN_COURSE}/source/{name}"] = data
    often_used = (name for name in files if name.endswith(".py") and not _SELDOM_USED.search(name))
    for name, code in compiled({name: files[name] for name in often_used}).items():
        source = PurePosixPath(name)
        files[f"{source.parent}/__pycache__/{source.stem}.cpython-{_SHORT_VERSION}.pyc"] = code
    metadata = f"Metadata-Version: 2.1\nName: deferlab\nVersion: {version('deferlab')}\n"
    return files | {f"{PACKAGES}deferlab-{version('deferlab')}.dist-info/METADATA": metadata.encode()}


def libraries() -> Path:
    """A folder with the libraries' bundles and licences, and ``modules.json``: which bundle has what."""
    recipe = [Path(__file__).with_name(name).read_bytes() for name in ("bundles.py", "in_pyodide.py")]
    return cached("libraries", (PINS, LANGUAGES, recipe), _write_libraries)


def _write_libraries(folder: Path) -> None:
    archives = {name: _unzipped(wheel) for name, wheel in wheels().items()}
    projects = PINS["bundles"] | {"start": PINS["bundles"]["start"] | PINS["without-c"]}
    bundles = {name: _installed(archives[one] for one in members) for name, members in projects.items()}
    for_lessons, for_all = _imported({path: data for one in bundles.values() for path, data in one.items()})
    standard = _unzipped(npm_packages() / "pyodide" / "python_stdlib.zip")
    bundles["standard"] = {STANDARD_LIBRARY + name: data for name, data in standard.items()}
    for name in _AT_START:  # what no lesson imports can wait
        unused = [path for path in bundles[name] if _is_source(path) and path not in for_lessons]
        bundles[f"more-{name}"] = {path: bundles[name].pop(path) for path in unused}
    bundles = {name: _precompiled(files, for_all) for name, files in bundles.items()}
    modules = {
        module: name
        for name, files in bundles.items()
        for module in _modules(files)
        if name.startswith("more-") or (name not in _AT_START and "." not in module)
    }
    for name, files in bundles.items():
        (folder / f"{name}.bundle").write_bytes(packed(files))
    (folder / "modules.json").write_text(json.dumps(modules))
    licences = (
        b"%s\n\n%s\n\n" % (path.encode(), text)
        for _, archive in sorted(archives.items())
        for path, text in archive.items()
        if _LICENCE.search(path)
    )
    (folder / "licences.txt").write_bytes(b"".join(licences))


def _unzipped(path: Path) -> Files:
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist() if not name.endswith("/")}


def _installed(archives: Iterable[Files]) -> Files:
    files = {}
    for archive in archives:
        for name, content in archive.items():
            if name.endswith("/METADATA"):
                content = content.partition(b"\n\n")[0]  # the rest is its README
            if not _UNUSED.search(name):
                files[PACKAGES + name] = _REPLACED.get(name, content)
    return files


def _imported(files: Files) -> list[set[str]]:
    """The files that a lesson imports, and those that any use of the bundles does."""
    with tempfile.TemporaryDirectory() as scratch:
        for path, content in files.items():
            copy = Path(scratch, "packages", path.removeprefix(PACKAGES))
            copy.parent.mkdir(parents=True, exist_ok=True)
            copy.write_bytes(content)
        call_in_pyodide("list_imports", Path(scratch))
        lists = json.loads(Path(scratch, "imports.json").read_text())
    zipped = f"/lib/python{_SHORT_VERSION}.zip/"
    return [
        {
            path.replace("/work/packages/", PACKAGES).replace(zipped, STANDARD_LIBRARY)
            for path in paths
            if path
        }
        for paths in lists
    ]


def _is_source(path: str) -> bool:
    return path.endswith(".py")


def _precompiled(files: Files, imported: set[str]) -> Files:
    """With bytecode in place of the source of each imported module."""
    wanted = (path for path in files.keys() & imported if _is_source(path))
    code = compiled({path: files[path] for path in wanted if not path.endswith(_READ_THEIR_SOURCE)})
    kept = {path: content for path, content in files.items() if path not in code}
    return kept | {f"{path}c": content for path, content in code.items()}


def _modules(files: Files) -> list[str]:
    names = (re.sub(r"(/__init__)?\.pyc?$", "", path) for path in files if path.endswith((".py", ".pyc")))
    return sorted(
        name.removeprefix(PACKAGES).removeprefix(STANDARD_LIBRARY).replace("/", ".") for name in names
    )
