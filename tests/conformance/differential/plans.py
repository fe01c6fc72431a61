"""A random DAG as plain data, which can be checked for races, written out and made smaller."""

import json
from dataclasses import asdict, dataclass, field


@dataclass(frozen=True)
class Step:
    """One task. If mapped, it has an instance for each of its endings."""

    name: str
    kind: str = "Work"  # an operator in vocabulary.py, or EmptyOperator
    endings: list = field(default_factory=lambda: ["succeeds"])
    upstream: list = field(default_factory=list)
    rule: str = "all_success"
    options: dict = field(default_factory=dict)  # more arguments of the operator
    mapping: str = ""  # "expand", "expand_kwargs", or "group" for a mapped group of this and one more task
    listed: bool = False  # mapped over the result of a task, which takes over `upstream` and `rule`
    inner_rule: str = "all_success"  # of a mapped group's second task
    reads: str = ""  # how it gets its upstream tasks' results: "pull" or "argument"
    role: str = ""  # "setup" or "teardown"
    grouped: bool = False
    limit: str = ""  # "pool", or the name of an argument that limits its instances
    chosen: list = field(default_factory=list)  # the steps that a branch follows
    outlet: bool = False


@dataclass(frozen=True)
class Plan:
    """One DAG file. Every step comes after its upstream steps."""

    release: str
    steps: list
    one_at_a_time: bool = False  # max_active_tasks=1
    pool_counts_deferred: bool = False
    schedule: str = ""  # of a second DAG, over `a` and `b` (the outlets in order), `never` and `watched`

    def to_json(self):
        return json.dumps(asdict(self))

    @classmethod
    def from_json(cls, text):
        data = json.loads(text)
        return cls(**data | {"steps": [Step(**step) for step in data["steps"]]})
