"""Put the site's files together."""

import gzip
import json
import re
import shutil
import tempfile
from hashlib import sha256
from pathlib import Path
from typing import Any

import jinja2
from babel import Locale, UnknownLocaleError

from deferlab.course.server import menu_locale
from deferlab.course.source import Course
from deferlab.course.workspace import copy_edition
from deferlab.locales import edition_for, speaking
from deferlab.messages import DeferlabError, Message
from deferlab.site.building import bundles, jupyterlite
from deferlab.site.building.downloads import npm_packages
from deferlab.site.building.texts import texts
from deferlab.site.building.tools import cached, digest, require_tools

_PAGE = Path(__file__).parent.with_name("page")
_MANIFEST = "site.json"
_FOLDERS = ("api", "lab", "static")  # a build replaces these, and leaves alone whatever else is there


def write_site(out: Path, course: Course) -> None:
    """Write the site into a folder that is new, is empty, or holds an earlier build.

    :raises DeferlabError: if a tool is missing or fails, the course is not built, or `out` holds other work.
    """
    require_tools()
    _refuse_other_work(out)
    editions = {language: _edition_files(course, language) for language in course.languages}
    with tempfile.TemporaryDirectory() as scratch:  # so that a build that fails leaves the last one whole
        _assemble(Path(scratch), course, editions)
        for name in _FOLDERS:
            if (out / name).exists():
                shutil.rmtree(out / name)
        out.mkdir(parents=True, exist_ok=True)
        for made in Path(scratch).iterdir():
            shutil.move(made, out / made.name)


def _refuse_other_work(out: Path) -> None:
    is_empty = not out.exists() or all(path.name.startswith(".") for path in out.iterdir())
    manifest = out / _MANIFEST
    if not is_empty and not (manifest.is_file() and b'"made_by": "deferlab"' in manifest.read_bytes()):
        raise DeferlabError(Message("{path} holds other files. Choose a new or empty folder.", path=out))


def _edition_files(course: Course, language: str) -> bundles.Files:
    """What ``deferlab lab`` would hand out."""
    with tempfile.TemporaryDirectory() as scratch:
        copy_edition(Path(scratch), language, course)
        return bundles.files_under(Path(scratch))


def _assemble(out: Path, course: Course, editions: dict[str, bundles.Files]) -> None:
    """Whatever is in ``static`` is named by its content, so a browser's cache never mixes two builds."""
    application = jupyterlite.application()
    scripts = {name: data for name, data in bundles.files_under(_PAGE).items() if name.endswith(".js")}
    place = bundles.BUILT_IN_COURSE if course.is_built_in else "/course"
    downloads = _runtime() | {"deferlab.bundle": bundles.packed(bundles.own_files())}
    for language, files in editions.items():
        placed = {f"{place}/{name}": data for name, data in files.items()}
        downloads[f"edition-{language}.bundle"] = bundles.packed(placed)
    paths = {name: f"static/{sha256(data).hexdigest()[:16]}-{name}" for name, data in downloads.items()}
    lock = json.loads((npm_packages() / "pyodide" / "pyodide-lock.json").read_bytes())
    site: dict[str, Any] = {
        "made_by": "deferlab",
        "page": f"static/page-{digest(scripts)}/",
        "lab": f"static/{application.name}/",
        "files": {Path(name).stem: path for name, path in paths.items()},
        "lock": {"info": lock["info"], "packages": {}},
        "jupyter": jupyterlite.configuration(application),
        "course": place,
        "standard_library": bundles.STANDARD_LIBRARY,
        "editions": {code: _edition(course, code) | {"paths": [*files]} for code, files in editions.items()},
    }
    landing = jinja2.Template((_PAGE / "index.html").read_text(encoding="utf-8"), autoescape=True)
    written = {
        _MANIFEST: json.dumps(site).encode(),
        "index.html": landing.render(editions=list(site["editions"].values())).encode(),
        "licences.txt": (_PAGE / "licences.txt").read_bytes().replace(b"{lab}", site["lab"].encode())
        + (bundles.libraries() / "licences.txt").read_bytes(),
        ".nojekyll": b"",
        "lab/index.html": (_PAGE / "lab.html").read_bytes(),
        "lab/favicon.ico": (application / "lab" / "favicon.ico").read_bytes(),
        f"{site['lab']}extensions/deferlab/none.js": b"// JupyterLab wants a script. See lab/start.js.\n",
        **{site["page"] + name: data for name, data in scripts.items()},
        **{paths[name]: data for name, data in downloads.items()},
    }
    shutil.copytree(application / "api", out / "api")
    for name in ("build", "extensions"):
        shutil.copytree(application / name, out / site["lab"] / name)
    for name, data in written.items():
        (out / name).parent.mkdir(parents=True, exist_ok=True)
        (out / name).write_bytes(data)


def _runtime() -> bundles.Files:
    """Not every server knows the types of ``.mjs`` and ``.wasm``, so neither name is used."""
    npm = npm_packages()

    def compress(folder: Path) -> None:
        wasm = (npm / "pyodide" / "pyodide.asm.wasm").read_bytes()
        (folder / "wasm.bundle").write_bytes(gzip.compress(wasm, mtime=0))

    return {
        "pyodide.js": (npm / "pyodide" / "pyodide.mjs").read_bytes(),
        "emscripten.js": (npm / "pyodide" / "pyodide.asm.mjs").read_bytes(),
        "graphviz.js": (npm / "@viz-js" / "viz" / "dist" / "viz.js").read_bytes(),
        **bundles.files_under(cached("wasm", npm, compress)),
        **{path.name: path.read_bytes() for path in sorted(bundles.libraries().glob("*.bundle"))},
    }


def _edition(course: Course, language: str) -> dict[str, Any]:
    labels = edition_for(language) or "en"
    tag = language.replace("_", "-")
    try:
        name = Locale.parse(tag, sep="-").get_display_name() or language
    except (UnknownLocaleError, ValueError):
        name = language
    with speaking(labels):
        return {
            "language": language,
            "tag": tag,
            "name": name[0].upper() + name[1:],
            "title": re.sub(r"[`*]", "", course.index.title(language)),
            "labels": labels,
            "menus": menu_locale(language),
            "text": texts(),
        }
