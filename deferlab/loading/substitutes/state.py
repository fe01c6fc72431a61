"""``airflow.utils.state.State``."""

from deferlab.sdk.states import FAILED, FINISHED, NONE, SKIPPED, SUCCESS, UPSTREAM_FAILED, TaskInstanceState


class State:
    """Airflow's older home for the values of `TaskInstanceState`, and for some sets of them."""

    task_states = (None, *list(TaskInstanceState)[1:])
    finished = FINISHED
    unfinished = frozenset(task_states) - FINISHED
    failed_states = frozenset({FAILED, UPSTREAM_FAILED})
    success_states = frozenset({SUCCESS, SKIPPED})


for _state in TaskInstanceState:
    setattr(State, _state.name, None if _state is NONE else _state)
