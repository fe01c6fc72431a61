"""Merge the runs of a case into its recording, keeping only what they agree on."""

FIELDS = ("state", "try_number", "states", "marks", "error", "return_value")


def agreed(label, records, fields):
    kept = {}
    for field in fields:
        values = [record[field] for record in records]
        if all(value == values[0] for value in values):
            kept[field] = values[0]
        else:
            print(f"DIFFERS {label} {field}: {values}")
    return kept


def finish_order(case, runs):
    for pair in case.pairs:
        if not set(pair) <= set(runs[0]["tasks"]):
            print(f"IGNORED {case.name}: '# compare:' names an unknown task in {pair}")
            continue
        orders = [
            {"finish_order": sorted(pair, key=lambda name: run["tasks"][name]["timeline"][-1]["at"])}
            for run in runs
        ]
        yield from agreed(case.name, orders, ["finish_order"]).values()


def merge(case, version, runs):
    recording = {"airflow": version, "dag_id": case.name, "setup": case.setup}
    recording |= agreed(case.name, runs, ["state"])
    recording["tasks"] = {
        name: agreed(f"{case.name}.{name}", [run["tasks"][name] for run in runs], FIELDS)
        for name in runs[0]["tasks"]
    }
    if case.followed:
        recording["followed"] = agreed(case.name, [run["followed"] for run in runs], case.followed)
    if order := list(finish_order(case, runs)):
        recording["finish_order"] = order
    return recording | {"note": case.note}
