"""Write deferlab/loading/airflow_names.json: what a DAG file can import from real Airflow.

Run it once with the Python of each release in sdk/releases.py, the oldest first:

    AIRFLOW_HOME=$(mktemp -d) /path/to/airflow/bin/python tests/loading/record_names.py
"""

import importlib
import json
import sys
import warnings
from pathlib import Path
from types import ModuleType

import airflow

OUTPUT = Path(__file__).parents[2] / "deferlab" / "loading" / "airflow_names.json"
PACKAGES = """api/client api/common configuration datasets decorators exceptions hooks io lineage macros
    models notifications operators plugins_manager sensors settings stats task/priority_strategy
    task/trigger_rule task/weight_rule timetables triggers utils version sdk providers/standard
    providers/common/compat"""
INTERNAL = ("._", ".example_dags", ".sdk.api", ".openlineage", ".coordinators", ".sdk.serde", ".importers")


def modules():
    root = Path(airflow.__file__).parent
    found = {"airflow"}
    for package in PACKAGES.split():
        for file in [*root.glob(f"{package}.py"), *root.glob(f"{package}/**/*.py")]:
            found.add(".".join(file.relative_to(root.parent).with_suffix("").parts).removesuffix(".__init__"))
    for name in sorted(found):
        if not any(part in name for part in INTERNAL):
            attempt(importlib.import_module, name)
    # Old paths are modules that a package makes up as it is imported.
    made_up = [name for name, module in list(sys.modules.items()) if redirects(module) is not None]
    found |= {name for name in made_up if name.rpartition(".")[0] in found}
    return sorted(name for name in found if name in sys.modules and not any(p in name for p in INTERNAL))


def redirects(module):
    lookup = getattr(module, "__dict__", {}).get("__getattr__")
    return next(iter(getattr(lookup, "args", ())), None)


def attempt(function, *args):
    """The result or the exception, and whether it warned."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            return function(*args), bool(caught)
        except Exception as error:
            return error, False


def names_in(module, every_name):
    """A deprecated name ends in a question mark."""
    candidates = set(vars(module)) | (every_name if "__getattr__" in vars(module) else set())
    moved = redirects(module) or {}
    for name in sorted(candidates | set(moved)):
        if name.startswith("_") or not name.isidentifier() or name == "TYPE_CHECKING":
            continue
        value, warned = attempt(getattr, module, name)
        if isinstance(value, Exception):
            if name in moved:  # it now lives in a provider that is not installed
                yield f"{name}?"
            continue
        origin = value.__name__ if isinstance(value, ModuleType) else getattr(value, "__module__", None)
        if not isinstance(origin, str) or origin.startswith("airflow") or name in every_name:
            yield f"{name}?" if warned else name


def main():
    recorded = json.loads(OUTPUT.read_text()) if OUTPUT.exists() else {}
    paths = modules()
    every_name = {"Context", "utc", "Session", "conf"}
    for module in map(sys.modules.get, paths):
        every_name |= {*vars(module).get("__all__", ()), *(redirects(module) or ())}
        every_name |= {
            name
            for name, value in vars(module).items()
            if str(getattr(type(value) if isinstance(value, ModuleType) else value, "__module__", ""))
            == module.__name__
        }
    every_name |= {"__version__", "timezone", "macros", "PY310", "PY311", "Dataset"}
    release = airflow.__version__.rpartition(".")[0]
    recorded[release] = {path: " ".join(names_in(sys.modules[path], every_name)) for path in paths}
    OUTPUT.write_text(json.dumps(recorded, indent=0, sort_keys=True) + "\n")


main()
