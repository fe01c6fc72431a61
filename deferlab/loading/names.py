"""What a name imported from Airflow gives: deferlab's class, a stand-in, or a placeholder."""

import importlib
from typing import Any

from deferlab.loading.exports import EXPORTS, Export
from deferlab.loading.imported import Refused, imported
from deferlab.loading.recorded_names import ever_existed, is_unrecorded
from deferlab.standard.provider_facts import facts_of

_TASK_MODULES = ("operators", "sensors", "transfers")
_CORE = ("airflow.sdk", "airflow.providers.standard", "airflow.providers.common.compat", "airflow.decorators")
# Operators that decide which tasks run. A stand-in only takes time, so these are not the usual ones.
_CONTROL_FLOW = ("Branch", "ShortCircuit")
# Names with these words decide when runs and tries happen.
_REFUSED = ("Timetable", "Schedule", "Partition", "Mapper", "RetryPolicy")


def export_of(path: str, name: str) -> Export | None:
    """The row of `EXPORTS` that applies to ``from path import name``; None if there is none."""
    if export := EXPORTS.get(f"{path}:{name}"):
        return export
    if _is_module(path, name) or (
        is_unrecorded(path) and not name.endswith(("Operator", "Sensor", "Trigger", "Async", "Hook"))
    ):
        return None
    return EXPORTS.get(name)


def _is_module(path: str, name: str) -> bool:
    return name.islower() if is_unrecorded(path) else ever_existed(f"{path}.{name}")


def find(path: str, name: str) -> Any:
    """The object for ``from path import name``. The caller has checked that some release has that name."""
    if export := export_of(path, name):
        return export.load()
    if _is_module(path, name):
        return importlib.import_module(f"{path}.{name}")
    if name.startswith("AIRFLOW_V_"):
        from deferlab.loading.substitutes import version

        return getattr(version, name)
    if not is_unrecorded(path) and any(word in name for word in _REFUSED) and not name.endswith("Error"):
        return Refused(f"{path}.{name}")
    if not _is_providers_task(path, name):
        return imported(path, name)
    from deferlab.standard.stand_ins import always_deferring, stand_in

    if (real := facts_of(f"{path}.{name}")) and not export_of(path, name.replace("Async", "")):
        return stand_in(name, real.is_sensor, f"{path}.{name}")
    if name.endswith("Async"):
        return always_deferring(find(path, name.removesuffix("Async")))
    if name.endswith(("AsyncSensor", "AsyncOperator")):
        return always_deferring(find(path, name.replace("Async", "")))
    return stand_in(name, is_sensor="Sensor" in name or ".sensors." in path)


def _is_providers_task(path: str, name: str) -> bool:
    if path.startswith(_CORE) or not any(part in _TASK_MODULES for part in path.split(".")):
        return False
    if any(word in name for word in _CONTROL_FLOW):
        return False
    is_named_so = name.removesuffix("Async").endswith(("Operator", "Sensor", "Transfer"))
    return is_named_so or facts_of(f"{path}.{name}") is not None
