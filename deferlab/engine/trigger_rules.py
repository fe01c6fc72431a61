"""What a task's trigger rule makes of the states of the tasks directly upstream.

In Airflow this is the scheduler's ``TriggerRuleDep``. Despite the name, it has nothing to do with triggers or
the triggerer. It is the cheapest way to wait, since a task in the state `none` uses nothing.

A rule can also settle that a task will never run. The task then ends as `upstream_failed` or `skipped`, and
the rules of the tasks after it are checked in turn. That is how one sensor with `soft_fail` can skip a whole
DAG.
"""

from collections import Counter

from deferlab.sdk.states import FAILED, SCHEDULED, SKIPPED, SUCCESS, UPSTREAM_FAILED, TaskInstanceState


def verdict(rule: str, total: int, finished: Counter[TaskInstanceState]) -> TaskInstanceState | None:
    """The state that the task should move to: `scheduled`, `upstream_failed` or `skipped`.

    :param rule: the task's `trigger_rule`.
    :param total: how many tasks are directly upstream of it.
    :param finished: how many of those have ended in each state.
    :return: None if it is too early to say.
    """
    if total == 0:
        return SCHEDULED
    succeeded = finished[SUCCESS]
    skipped = finished[SKIPPED]
    failed = finished[FAILED] + finished[UPSTREAM_FAILED]
    all_done = succeeded + skipped + failed == total

    # Each rule says when to run, when to fail and when to skip. If several hold, the first of them wins.
    fail = False
    skip = False
    match rule:
        case "all_success":
            run = succeeded == total
            fail = failed > 0
            skip = skipped > 0
        case "all_failed":
            run = failed == total
            skip = succeeded > 0 or skipped > 0
        case "all_done" | "all_done_setup_success":  # `schedules.setup_scopes` adds the rest of the second
            run = all_done
        case "all_skipped":
            run = skipped == total
            skip = succeeded > 0 or failed > 0
        case "one_success":
            run = succeeded > 0
            fail = all_done and failed > 0
            skip = all_done
        case "one_failed":
            run = failed > 0
            skip = all_done
        case "one_done":
            run = succeeded > 0 or finished[FAILED] > 0  # `upstream_failed` does not count
            skip = all_done
        case "none_failed":
            run = all_done and failed == 0
            fail = failed > 0
        case "none_failed_min_one_success":
            run = all_done and succeeded > 0 and failed == 0
            fail = failed > 0
            skip = all_done
        case "none_skipped":
            run = all_done and skipped == 0
            skip = skipped > 0
        case "all_done_min_one_success":
            run = all_done and succeeded > 0 and skipped == 0
            fail = all_done and skipped == 0
            skip = skipped > 0
        case _:  # always
            run = True

    if run:
        return SCHEDULED
    if fail:
        return UPSTREAM_FAILED
    if skip:
        return SKIPPED
    return None
