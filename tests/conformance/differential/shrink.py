"""Make a plan smaller for as long as it still shows a difference."""

from dataclasses import replace

from .plans import Step
from .races import has_race

PLAIN = Step("")


def size(plan):
    return len(plan.steps), sum(len(step.endings) for step in plan.steps), len(plan.to_json())


def without_step(plan, gone):
    """Drop a step, and whatever refers to it."""
    steps = [
        replace(
            step,
            upstream=[name for name in step.upstream if name != gone.name],
            chosen=[name for name in step.chosen if name != gone.name],
        )
        for step in plan.steps
        if step is not gone
    ]
    smaller = replace(plan, steps=steps)
    return without_assets(smaller) if gone.outlet or gone.kind == "Signals" else smaller


def without_assets(plan):
    steps = [replace(step, outlet=False) for step in plan.steps if step.kind != "Signals"]
    return replace(plan, steps=steps, schedule="")


def simpler_steps(step):
    if step.mapping:
        for i in range(len(step.endings)):
            yield replace(step, endings=step.endings[:i] + step.endings[i + 1 :])
        yield replace(step, mapping="", listed=False, endings=step.endings[:1] or PLAIN.endings)
    yield replace(step, kind="Work", endings=["succeeds"] * len(step.endings), options={}, chosen=[])
    yield replace(step, endings=["succeeds"] * len(step.endings))
    for name in ("rule", "listed", "inner_rule", "reads", "role", "grouped", "limit"):
        yield replace(step, **{name: getattr(PLAIN, name)})
    for name in step.options:
        yield replace(step, options={key: value for key, value in step.options.items() if key != name})


def candidates(plan):
    """Every plan that is one change simpler and still free of races."""
    found = [without_step(plan, step) for step in plan.steps]
    found += [without_assets(plan), replace(plan, one_at_a_time=False)]
    for step in plan.steps:
        for simpler in simpler_steps(step) if step.kind != "Signals" else []:
            found.append(replace(plan, steps=[simpler if each is step else each for each in plan.steps]))
    distinct = {each.to_json(): each for each in found if each != plan}
    return sorted((each for each in distinct.values() if each.steps and not has_race(each)), key=size)


def shrink(plan, differing):
    """`differing` takes a list of plans and gives those that differ: a whole round shares one deployment."""
    while still := differing(candidates(plan)):
        plan = still[0]
    return plan
