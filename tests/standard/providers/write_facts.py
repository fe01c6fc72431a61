"""Write deferlab/standard/provider_facts/ from the source of the published providers.

    python tests/standard/providers/write_facts.py FOLDER

FOLDER keeps the wheels, which pip downloads. `ClassFacts` describes what is written.
"""

import ast
import json
import re
import sys
from collections import defaultdict
from itertools import chain
from pathlib import Path

from constructors import FROM_CONFIG, NOT_LITERAL, arguments_of, kept_unchanged
from deferring import SET, Paths
from source import SENSOR, Source
from wheels import generations, package_and_version

TABLES = Path(__file__).parents[3] / "deferlab" / "standard" / "provider_facts"
_POLLING = re.compile(
    r"(job_|status_)?(poll|polling|pooling|poke|check|wait|waiter)_(interval|delay|period|sleep)(_in)?(_seconds)?"
    r"|sleep_time"
)


def deferral_facts(kind, arguments, attributes):
    """Whether it can defer, what stops it, and what its trigger is told."""
    switched_on = {attribute: True for attribute, name in attributes.items() if name == "deferrable"}
    paths = Paths(kind, switched_on)
    if not paths.defers:
        return {}
    read = [
        node.attr for method in paths.methods for node in ast.walk(method) if isinstance(node, ast.Attribute)
    ]
    default = arguments.defaults.get("deferrable", "always") if "deferrable" in read else "always"
    facts = {"defers": default if default in (FROM_CONFIG, "always") else "on" if default is True else "off"}

    def stops_it(attribute, value):
        other = Paths(kind, switched_on | {attribute: value})
        return other.returns and not other.defers

    for attribute in sorted(attributes.keys() & set(read) - switched_on.keys()):
        name = attributes[attribute]
        default = arguments.defaults[name]
        if default is not NOT_LITERAL and stops_it(attribute, default if not default else False):
            facts.setdefault("needs", []).append(name)
        elif default is not NOT_LITERAL and stops_it(attribute, True if isinstance(default, bool) else SET):
            facts.setdefault("ruled_out_by", []).append(name)
    told = [
        attributes.get(node.attr, node.attr)
        for method in paths.methods
        for call in ast.walk(method)
        if isinstance(call, ast.Call) and ast.unparse(call.func).endswith("Trigger")
        for keyword in call.keywords
        if _POLLING.fullmatch(keyword.arg or "")
        for node in ast.walk(keyword.value)
        if isinstance(node, ast.Attribute)
    ]
    rates = [name for name in told if name in (*arguments.defaults, "poke_interval")]
    return facts | ({"polling_argument": rates[0]} if rates else {})


def facts_of(kind, arguments):
    """How one version of the class behaves."""
    defaults = arguments.defaults
    attributes = kept_unchanged(kind, defaults)
    facts = {"is_sensor": issubclass(kind, SENSOR), **deferral_facts(kind, arguments, attributes)}
    if not facts["is_sensor"]:
        facts.setdefault("polling_argument", next(filter(_POLLING.fullmatch, defaults), ""))
    elif facts.get("polling_argument") == "poke_interval":
        del facts["polling_argument"]
    wanted = {name for attribute, name in attributes.items() if attribute == name}
    wanted |= {facts.get("polling_argument", ""), *facts.get("needs", ()), *facts.get("ruled_out_by", ())}
    wanted |= {"poke_interval", "timeout", "mode"} if facts["is_sensor"] else set()
    known = sorted(
        name for name in wanted - {"deferrable"} if defaults.get(name, NOT_LITERAL) is not NOT_LITERAL
    )
    facts["none_by_default"] = [name for name in known if defaults[name] is None]
    facts["defaults"] = {name: defaults[name] for name in known if defaults[name] not in (None, FROM_CONFIG)}
    decorators = [each for base in kind.__mro__[:-1] if base.node for each in base.node.decorator_list]
    facts["poke_mode_only"] = "poke_mode_only" in map(ast.unparse, decorators)
    facts["deferred_poke_interval"] = arguments.when_deferrable.get("poke_interval")
    return facts


def row_of(history):
    """The newest version's facts, with arguments loose enough for the code of any version.

    `history` has a version, a class and its arguments for each time that the name was seen, newest first.
    """
    version = history[0][0]
    newest = {
        kind.module.name: (kind, arguments) for at, kind, arguments in reversed(history) if at == version
    }
    facts, *namesakes = (facts_of(*each) for each in newest.values())
    if any(other.get(key) != facts.get(key) for other in namesakes for key in ("is_sensor", "defers")):
        return None  # two modules have a class of this name, and they wait differently
    seen = [arguments for _, _, arguments in history]
    facts["version"] = version
    facts["takes_any"] = any(each.takes_any for each in seen)
    facts["required"] = sorted(set.intersection(*(each.required for each in seen)))
    # To keep the table small, a name is in one list only, and each list is one text.
    listed = {*facts["required"], *facts["none_by_default"], *facts["defaults"]}
    facts["other_arguments"] = sorted({name for each in seen for name in each.defaults} - listed)
    if facts.get("defers") != "always" and facts.get("defers"):
        lacking = (at for at, _, arguments in history if "deferrable" not in arguments.defaults)
        facts["not_deferrable_in"] = next(lacking, "")
    return {
        key: " ".join(value) if isinstance(value, list) else value for key, value in facts.items() if value
    }


def histories(wheels):
    """For each package and each name of a class, what `row_of` takes."""
    found = defaultdict(lambda: defaultdict(list))
    current = {}  # a provider with no earlier version stays at its oldest, since its bases may still change
    for generation in wheels:
        current |= {package_and_version(wheel)[0]: wheel for wheel in generation}
        source = Source(list(current.values()), list(chain(*wheels)))
        for package, wheel in current.items():
            for kind in source.operators(wheel):
                entry = (package_and_version(wheel)[1], kind, arguments_of(source, kind))
                found[package][kind.__name__].append(entry)
    return found


def main(folder):
    wheels = generations(folder)
    newest = dict(map(package_and_version, wheels[0]))
    for package, classes in histories(wheels).items():
        rows = {name: row for name in sorted(classes) if (row := row_of(classes[name]))}
        for row in rows.values():
            if (version := row.pop("version")) != newest[package]:
                row["last_version"] = version
        rows = {"version": newest[package], **rows}
        lines = [f"{json.dumps(key)}:{json.dumps(row, separators=(',', ':'))}" for key, row in rows.items()]
        (TABLES / f"{package}.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
