"""Draw a small plan from a seed."""

import random
from dataclasses import replace

from .plans import Plan, Step
from .races import has_race

KINDS = {"Work": 4, "Pokes": 5, "Defers": 2, "DefersAsSensor": 3, "EmptyOperator": 1}
ENDINGS = {"succeeds": 12, "flaky": 2, "raises": 1, "errs": 1, "gives_up": 1, "skips": 2}
TRIGGER_ENDINGS = dict.fromkeys(
    ["event_succeeds", "event_fails", "event_skips", "trigger_raises", "trigger_returns", "expires"], 1.5
)
RULES = {
    "all_success": 7,
    "all_done": 4,
    "none_failed": 2,
    "none_failed_min_one_success": 2,
    "none_skipped": 1,
    "one_success": 1,
    "one_failed": 1,
    "one_done": 1,
    "all_failed": 1,
    "all_skipped": 1,
}
# No schedule can be met twice, since whether two events share a run is a race.
SCHEDULES = {1: ["[a]", "a | never", "a & never"], 2: ["[a, b]", "a & b", "(a | never) & b"]}
MOST_INSTANCES = 6


def pick(rng, weights):
    return rng.choices(list(weights), list(weights.values()))[0]


def draw_options(rng, kind, endings, release):
    options = {}
    if kind == "EmptyOperator":
        return options
    if set(endings) - {"succeeds", "skips"} and rng.random() < (0.8 if "flaky" in endings else 0.3):
        options["retries"] = 1
    if kind in ("Pokes", "DefersAsSensor") and rng.random() < 0.5:
        options[rng.choice(["soft_fail", "soft_fail", "never_fail", "silent_fail"])] = True
    if kind == "Pokes":
        options["mode"] = rng.choice(["poke", "reschedule"])
        options["rounds"] = rng.choice([1, 2, 2])
        if options["mode"] == "poke" and rng.random() < 0.2:
            options["exponential_backoff"] = True
    if kind.startswith("Defers") and rng.random() < 0.1:
        options["rounds"] = 2
    if release == "3.4" and rng.random() < 0.25:
        options["stores"] = True
    if rng.random() < 0.08:
        options["do_xcom_push"] = False
    if rng.random() < 0.1:
        options["priority_weight"] = 5
    return options


def draw_step(rng, name, earlier, release):
    kind = pick(rng, KINDS)
    endings = ENDINGS | (TRIGGER_ENDINGS if kind.startswith("Defers") else {})
    step = Step(name, kind)
    if earlier and rng.random() < 0.85:
        upstream = sorted(rng.sample(earlier, min(len(earlier), rng.choice([1, 1, 2, 2, 3]))))
        rules = RULES | ({"all_done_min_one_success": 1} if release == "3.4" else {})
        step = replace(step, upstream=upstream, rule=pick(rng, rules))
    if kind == "EmptyOperator":
        return step
    if rng.random() < 0.22:
        step = replace(
            step,
            endings=[pick(rng, endings) for _ in range(pick(rng, {0: 1, 1: 2, 2: 7}))],
            mapping=pick(rng, {"expand": 3, "expand_kwargs": 1, "group": 2}),
            listed=rng.random() < 0.45,
            limit=pick(rng, {"": 3, "max_active_tis_per_dag": 1, "max_active_tis_per_dagrun": 1}),
        )
        if step.mapping == "group":
            step = replace(step, inner_rule=rng.choice(["all_success", "all_done", "none_failed"]))
    else:
        endings |= {"Work": {"hangs": 1}, "Pokes": {"times_out": 4}}.get(kind, {})
        step = replace(step, endings=[pick(rng, endings)], grouped=rng.random() < 0.15)
    if step.upstream and not step.mapping:
        step = replace(step, reads=rng.choice(["", "pull", "argument"]))
    return replace(step, options=draw_options(rng, kind, step.endings, release))


def add_gate(rng, plan):
    """Turn a step into a branch or a short circuit."""
    index = rng.randrange(len(plan.steps) - 1)
    old = plan.steps[index]
    children = [step.name for step in plan.steps if old.name in step.upstream]
    if not children:
        return None
    gate = Step(old.name, upstream=old.upstream, rule=old.rule)
    if rng.random() < 0.55:
        gate = replace(gate, kind="Branches", chosen=[name for name in children if rng.random() < 0.5])
    else:
        options = {"goes_on": rng.random() < 0.25, "ignore_downstream_trigger_rules": rng.random() < 0.5}
        gate = replace(gate, kind="Stops", options=options)
    return replace(plan, steps=[*plan.steps[:index], gate, *plan.steps[index + 1 :]])


def add_setup(rng, plan):
    """Make the first step a setup, and mostly the last its teardown."""
    first, *middle, last = plan.steps
    if first.mapping or last.mapping or first.kind in ("Branches", "Stops"):
        return None
    if rng.random() < 0.85:
        options = last.options | ({"on_failure_fail_dagrun": True} if rng.random() < 0.4 else {})
        upstream = sorted({first.name, *last.upstream})
        last = replace(last, role="teardown", upstream=upstream, rule="all_success", options=options)
    # Airflow allows no other rule straight after a setup.
    rest = [replace(s, rule="all_success") if first.name in s.upstream else s for s in [*middle, last]]
    return replace(plan, steps=[replace(first, role="setup"), *rest])


def add_assets(rng, plan):
    if plan.release == "3.4" and rng.random() < 0.2:
        signal = Step("signal", "Signals", upstream=[plan.steps[0].name])
        return replace(plan, steps=[*plan.steps, signal], schedule="[watched]")
    single = [step for step in plan.steps if not step.mapping]
    if not single:
        return None
    producers = rng.sample(single, min(len(single), rng.choice([1, 2])))
    steps = [replace(step, outlet=step in producers) for step in plan.steps]
    return replace(plan, steps=steps, schedule=rng.choice(SCHEDULES[len(producers)]))


def add_limit(rng, plan):
    if rng.random() < 0.4:
        return replace(plan, one_at_a_time=True)
    steps = [replace(step, limit="pool") if rng.random() < 0.7 else step for step in plan.steps]
    return replace(plan, steps=steps, pool_counts_deferred=rng.random() < 0.5)


def instances(plan):
    return sum(
        max(len(step.endings), 1) * (2 if step.mapping == "group" else 1) + step.listed for step in plan.steps
    )


def generate(seed, release):
    """The plan for a seed. Features are chosen first, so that redrawing after a race keeps them as common."""
    rng = random.Random(f"{release} {seed}")
    chances = {add_gate: 0.25, add_setup: 0.25, add_assets: 0.22, add_limit: 0.18}
    features = [add for add, chance in chances.items() if rng.random() < chance]
    while True:
        names = [f"t{number}" for number in range(rng.choice([3, 3, 4]))]
        plan = Plan(release, [draw_step(rng, name, names[:i], release) for i, name in enumerate(names)])
        for add in features:
            plan = plan and add(rng, plan)
        if plan and 4 <= instances(plan) <= MOST_INSTANCES and not has_race(plan):
            return plan
