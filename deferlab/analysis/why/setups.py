"""Why setup and teardown tasks hold a task back, beyond what its trigger rule says."""

from deferlab.analysis.why.moment import Moment, Reason
from deferlab.engine.mapping.plan import share_indexes
from deferlab.engine.schedules.setup_scopes import SetupScopes, has_setup_or_teardown
from deferlab.messages import Message
from deferlab.results.record import TaskRun
from deferlab.sdk.states import FINISHED, SUCCESS, TriggerRule


def waiting_for_scope(now: Moment) -> Reason | None:
    """For a task that its trigger rule would let run."""
    if tasks := [task for task in _awaited(now) if task.state_at(now.at) not in FINISHED]:
        return Reason(
            "setup-scope",
            Message(
                "It waits for its setups, or for the work that it tears down: {tasks}.",
                tasks=now.states_of(tasks),
            ),
        )
    return None


def stopped_by_setup(now: Moment) -> Reason | None:
    """For a task that the scheduler ended without running it."""
    operator = now.operator
    if operator.is_teardown:  # one good setup is enough for it
        direct = _of_same_run(now, {task.task_id for task in operator.upstream_list if task.is_setup})
        setups = [] if any(task.state_at(now.at) is SUCCESS for task in direct) else direct
    else:
        setups = [task for task in _awaited(now) if task.state_at(now.at) in FINISHED - {SUCCESS}]
    if not setups:
        return None
    return Reason(
        "setup",
        Message("It cannot run, because its setup did not succeed: {tasks}.", tasks=now.states_of(setups)),
    )


def _awaited(now: Moment) -> list[TaskRun]:
    operator = now.operator
    if operator.trigger_rule == TriggerRule.ALWAYS or not has_setup_or_teardown(operator.dag):
        return []
    scopes = SetupScopes(operator.dag, now.run.settings.release)
    return _of_same_run(now, scopes.awaited.get(operator.task_id, set()))


def _of_same_run(now: Moment, task_ids: set[str]) -> list[TaskRun]:
    own = (now.task.dag_id, now.task.run_id)
    found = [task for task in now.run.tasks if task.task_id in task_ids and (task.dag_id, task.run_id) == own]
    tasks = now.operator.dag.task_dict
    in_step = {
        name for name in task_ids if now.task.map_index >= 0 and share_indexes(now.operator, tasks[name])
    }
    return [
        task for task in found if task.task_id not in in_step or task.map_index in (-1, now.task.map_index)
    ]
