"""Check params against their schemas: when a run is created, and when a task with its own params starts."""

from collections.abc import Mapping, Sequence
from typing import Any

from deferlab.engine.settings import Settings
from deferlab.engine.task_instance import TaskInstance
from deferlab.sdk.dag import DAG
from deferlab.sdk.definitions.params import check_params


def check_run_params(dag: DAG, conf: Mapping[str, Any], settings: Settings) -> None:
    """Raise `ParamValidationError` if the DAG's params, overridden by `conf`, are not valid."""
    _check(dag.defined_at or dag.dag_id, [*dag.param_layers(), conf], settings)


def check_task_params(ti: TaskInstance) -> None:
    """Raise `ParamValidationError` if a param that the task itself declares is not valid in this run."""
    run = ti.run
    task = ti.task
    # The other names were checked when the run was created.
    layers = [
        {name: layer[name] for name in task.params if name in layer}
        for layer in (*run.dag.param_layers(), task.params, run.conf)
    ]
    _check(task.defined_at or task.task_id, layers, ti.deployment.settings)


def _check(where: object, layers: Sequence[Mapping[str, Any]], settings: Settings) -> None:
    if settings.checks_params:
        check_params(where, *layers, json_only=settings.release.params_must_be_json)
