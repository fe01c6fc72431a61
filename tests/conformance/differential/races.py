"""Tell from a plan alone whether the order in which tasks end could change any outcome.

The answer errs on the side of a race, and never consults deferlab or Airflow.
"""

from dataclasses import dataclass

EAGER_RULES = {"one_success", "one_failed", "one_done"}  # the task may start before all upstream tasks end
ANY = {"succeeds", "fails", "skips"}
# The outcomes of one upstream task that settle a rule without the others. Absent rules: any outcome.
SETTLED_BY = {
    "all_success": {"fails", "skips"},
    "all_done": set(),
    "all_done_min_one_success": {"skips"},
    "none_failed": {"fails"},
    "none_failed_min_one_success": {"fails"},
    "none_skipped": {"skips"},
}
# The outcomes that a rule can hand down from upstream. Absent rules can fail or skip a task by themselves.
HANDS_DOWN = {
    "all_success": {"fails", "skips"},
    "all_done": set(),
    "none_failed": {"fails"},
    "none_failed_min_one_success": {"fails", "skips"},
    "none_skipped": {"skips"},
}


@dataclass(frozen=True)
class Prospect:
    """What is known of a step before it runs."""

    outcomes: set  # "fails" includes upstream_failed
    instances: int
    ancestors: set
    after: set  # itself, and the steps that have surely ended before it starts or is given a state


def own_outcomes(step):
    outcomes = {"succeeds"} if step.endings else {"skips"}
    for ending in step.endings:
        if ending.endswith("skips"):
            outcomes.add("skips")
        elif not ending.endswith("succeeds"):
            lenient = step.options.get("soft_fail") or step.options.get("never_fail")
            outcomes |= {"fails", "skips"} if lenient else {"fails"}
    return outcomes


def imposed(decider, step, ancestors):
    """The outcomes that a branch, short circuit or setup can give a step, whatever its rule."""
    if decider.role == "setup":
        return own_outcomes(decider) - {"succeeds"} if decider.name in ancestors else set()
    if decider.kind not in ("Branches", "Stops"):
        return set()
    reaches_far = decider.kind == "Stops" and decider.options.get("ignore_downstream_trigger_rules", True)
    return {"skips"} if decider.name in (ancestors if reaches_far else step.upstream) else set()


def fails_or_skips_first(upstream):
    """Under all_success, the first to arrive of a failure and a skip decides the state."""
    instances = [each.outcomes for each in upstream for _ in range(each.instances)]
    return any(
        "fails" in one and "skips" in other
        for i, one in enumerate(instances)
        for j, other in enumerate(instances)
        if i != j
    )


def has_race(plan):
    known = {}
    deciders = set()
    for step in plan.steps:
        upstream = [known[name] for name in step.upstream]
        ancestors = set(step.upstream).union(*(each.ancestors for each in upstream))
        rule = "all_done" if step.role == "teardown" else step.rule
        if rule == "all_success" and fails_or_skips_first(upstream):
            return True
        if step.reads and rule in EAGER_RULES and sum(each.instances for each in upstream) > 1:
            return True
        if not step.endings and not step.listed and upstream:  # skipped, without waiting for them
            return True

        after = set().union(*(each.after for each in upstream))
        for each in upstream:
            if each.outcomes & SETTLED_BY.get(rule, ANY):
                after &= each.after
        outcomes = own_outcomes(step)
        for each in upstream:
            outcomes |= each.outcomes & HANDS_DOWN[step.rule] if step.rule in HANDS_DOWN else ANY
        for other in plan.steps:
            if forced := imposed(other, step, ancestors):
                deciders.add(other.name)
                outcomes |= forced
                if other.name not in after or len(deciders) > 1:
                    return True
        instances = max(len(step.endings), 1)
        known[step.name] = Prospect(outcomes, instances, ancestors, after | {step.name})
    return False
