"""Write a plan as a DAG file that stands alone, in the form that the recorder takes."""

import ast
import functools
import json
import re
from pathlib import Path

from .plans import Plan

MODULES = ("asyncio", "json", "os", "tempfile", "time")
SHARED_IMPORTS = {
    "datetime": "datetime timedelta",
    "airflow.exceptions": "AirflowException AirflowFailException AirflowSkipException",
    "airflow.triggers.base": "BaseTrigger TaskFailedEvent TaskSkippedEvent TaskSuccessEvent TriggerEvent",
}
IMPORTS = {
    "3.4": {
        "airflow.providers.standard.operators.empty": "EmptyOperator",
        "airflow.providers.standard.operators.python": "BranchPythonOperator ShortCircuitOperator",
        "airflow.providers.standard.triggers.file": "FileDeleteTrigger",
        "airflow.sdk": "DAG Asset AssetWatcher BaseOperator BaseSensorOperator PokeReturnValue TaskGroup "
        "Variable task task_group",
    },
    "2.11": {
        "airflow": "DAG",
        "airflow.datasets": "Dataset",
        "airflow.decorators": "task task_group",
        "airflow.models": "BaseOperator Variable",
        "airflow.operators.empty": "EmptyOperator",
        "airflow.operators.python": "BranchPythonOperator ShortCircuitOperator",
        "airflow.sensors.base": "BaseSensorOperator PokeReturnValue",
        "airflow.utils.task_group": "TaskGroup",
    },
}
SCRIPTED = ("Work", "Pokes", "Defers", "DefersAsSensor")
# Seconds before a task is launched again. Much less, and its last process may not have been reported gone.
PAUSE = 20


class Code(str):
    """An argument that is written as it stands."""

    __repr__ = str.__str__


def call(function, **arguments):
    return f"{function}({', '.join(f'{key}={value!r}' for key, value in arguments.items())})"


def first_id(step):
    """The id of the task that follows the step's upstream steps."""
    if step.listed:
        return f"{step.name}_list"
    return f"{step.name}.first" if step.mapping == "group" else last_id(step)


def last_id(step):
    if step.mapping == "group":
        return f"{step.name}.second"
    return f"box.{step.name}" if step.grouped else step.name


def timing(step):
    """Arguments under which the number of pokes and tries does not depend on the machine's speed."""
    arguments = {}
    reschedules = step.options.get("mode") == "reschedule"
    if step.kind == "Pokes":
        arguments["poke_interval"] = PAUSE if reschedules else 1
    if "times_out" in step.endings:  # at the second poke if rescheduled, otherwise at the first
        arguments["timeout"] = PAUSE - 1 if reschedules else 0
    if "hangs" in step.endings:
        arguments["execution_timeout"] = Code("timedelta(seconds=2)")
    if step.options.get("retries"):
        arguments["retry_delay"] = Code(f"timedelta(seconds={PAUSE})")
    return arguments


def arguments_of(step, plan):
    steps = {each.name: each for each in plan.steps}
    arguments = step.options | timing(step)
    arguments.pop("on_failure_fail_dagrun", None)
    if step.rule != "all_success" and not step.listed:
        arguments["trigger_rule"] = step.rule
    if step.limit:
        arguments[step.limit] = Code("NAME") if step.limit == "pool" else 1
    if step.kind in SCRIPTED and (step.limit or plan.one_at_a_time):
        arguments["alone"] = "dag" if plan.one_at_a_time else "pool" if step.limit == "pool" else step.name
    if step.reads == "pull":
        arguments["pulls"] = [last_id(steps[name]) for name in step.upstream]
    if step.reads == "argument":
        arguments["inputs"] = [Code(f"tasks[{last_id(steps[name])!r}].output") for name in step.upstream]
    if step.kind == "Branches":
        arguments["chosen"] = [first_id(steps[name]) for name in step.chosen]
    if step.grouped:
        arguments["task_group"] = Code("box")
    if step.outlet:
        arguments["outlets"] = [Code("ab"[[each for each in plan.steps if each.outlet].index(step)])]
    return arguments


def step_lines(step, plan):
    arguments = arguments_of(step, plan)
    items = [{"ending": each} for each in step.endings] if step.mapping == "expand_kwargs" else step.endings
    if step.listed:
        override = call("listing.override", task_id=first_id(step), trigger_rule=step.rule)
        yield f"items = {override}({items!r})"
        items = Code("items")
    if step.mapping == "group":
        second = {"ending": "succeeds", "inputs": Code("first.output"), "trigger_rule": step.inner_rule}
        yield "@task_group"
        yield f"def {step.name}(ending):"
        arguments |= {"ending": Code("ending")}
        yield f"    first = {call(step.kind, task_id='first', **arguments)}"
        yield f"    {call('Work', task_id='second', **second)}"
        yield call(f"{step.name}.expand", ending=items)
    elif step.mapping:
        expand = f"expand(ending={items!r})" if step.mapping == "expand" else f"expand_kwargs({items!r})"
        yield f"{call(f'{step.kind}.partial', task_id=step.name, **arguments)}.{expand}"
    else:
        ending = {"ending": step.endings[0]} if step.kind in SCRIPTED else {}
        fails_run = step.options.get("on_failure_fail_dagrun", False)
        roles = {"setup": ".as_setup()", "teardown": call(".as_teardown", on_failure_fail_dagrun=fails_run)}
        yield call(step.kind, task_id=step.name, **ending, **arguments) + roles.get(step.role, "")
    for other in plan.steps:
        if other.name in step.upstream:
            yield f"tasks[{last_id(other)!r}] >> tasks[{first_id(step)!r}]"


def dag_lines(plan):
    asset = "Asset" if plan.release == "3.4" else "Dataset"
    outlets = "ab"[: sum(step.outlet for step in plan.steps)]
    for name in sorted({*outlets, *re.findall(r"\w+", plan.schedule)}):
        watcher = ", watchers=[AssetWatcher(NAME, FileDeleteTrigger(filepath=flag(), poke_interval=1))]"
        yield f"{name} = {asset}(NAME + '_{name}'{watcher if name == 'watched' else ''})"
    yield f"with DAG(NAME, schedule=None{', max_active_tasks=1' if plan.one_at_a_time else ''}) as dag:"
    yield "    tasks = dag.task_dict"
    if any(step.grouped for step in plan.steps):
        yield "    box = TaskGroup('box')"
    for step in plan.steps:
        yield from (f"    {line}" for line in step_lines(step, plan))
    if plan.schedule:
        yield f"with DAG(NAME + '_next', schedule={plan.schedule}, start_date=datetime(2020, 1, 1)):"
        yield "    consume()"


@functools.cache
def vocabulary():
    """The source of each function and class in vocabulary.py, by name."""
    text = Path(__file__).with_name("vocabulary.py").read_text(encoding="utf-8")
    parts = {}
    for node in ast.parse(text).body:
        if isinstance(node, ast.FunctionDef | ast.ClassDef):
            start = min(each.lineno for each in [node, *node.decorator_list])
            parts[node.name] = "\n".join(text.splitlines()[start - 1 : node.end_lineno])
    return parts


def names_in(code):
    return {node.id for node in ast.walk(ast.parse(code)) if isinstance(node, ast.Name)}


def source(plan, name):
    parts = ["\n".join(dag_lines(plan))]
    used = names_in(parts[0])
    for defined, code in reversed(vocabulary().items()):  # a part uses only those above it
        if defined in used:
            parts.insert(0, code)
            used |= names_in(code)
    head = ['"""A random DAG from tests/conformance/differential."""', ""]
    head += [f"# plan: {plan.to_json()}", "# alone: false"]
    if any(step.limit == "pool" for step in plan.steps):
        pool = {"slots": 1, "include_deferred": plan.pool_counts_deferred}
        head.append(f"# setup: {json.dumps({'pools': {name: pool}})}")
    if plan.schedule:
        head.append(f"# follow: {json.dumps([f'{name}_next'])}")
    head += [f"import {module}" for module in MODULES if module in used]
    for module, offered in (SHARED_IMPORTS | IMPORTS[plan.release]).items():
        if wanted := [each for each in offered.split() if each in used]:
            head.append(f"from {module} import {', '.join(wanted)}")
    return "\n\n\n".join(["\n".join([*head, "", f"NAME = {name!r}"]), *parts]) + "\n"


def plan_in(text):
    """The plan that a generated file was written from."""
    return Plan.from_json(re.search(r"^# plan: (.*)$", text, re.M)[1])
