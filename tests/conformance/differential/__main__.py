"""Run random DAGs on real Airflow and on deferlab, and shrink a difference. See ../README.md."""

import argparse
import hashlib
import sys
from pathlib import Path

from tests.conformance.differential import results
from tests.conformance.differential.generate import generate
from tests.conformance.differential.shrink import shrink
from tests.conformance.differential.source import plan_in

PREFIXES = {"3.4": "random_", "2.11": "v2_random_"}  # the recorder takes the release from the name


def report(files):
    """Print each difference and the totals. Return whether there were files, and all agree."""
    agreeing = unrecorded = 0
    for path in files:
        found = results.compare(path)
        agreeing += found == []
        unrecorded += found is None
        for line in ["no recording"] if found is None else found:
            print(f"{path.stem}: {line}", flush=True)
    print(f"{agreeing} of {len(files)} agree with real Airflow; {unrecorded} have no recording")
    return 0 < agreeing == len(files)


def run(args, recorder_options):
    args.folder.mkdir(parents=True, exist_ok=True)
    files = [
        results.write(args.folder, f"{PREFIXES[args.airflow]}{seed:04}", generate(seed, args.airflow))
        for seed in range(args.seed, args.seed + args.count)
    ]
    results.record(files, recorder_options)
    return args.no_compare or report(files)


def compare(args, recorder_options):
    return report(sorted(args.folder.glob(f"{args.names}.py")))


def shrink_file(args, recorder_options):
    if not results.compare(args.file):
        sys.exit(f"differential: {args.file} has no recording that differs from deferlab")
    folder = args.file.parent / "shrunk"
    folder.mkdir(exist_ok=True)
    smallest = args.file

    def differing(plans):
        """Try the smallest few first, since one that differs is enough."""
        nonlocal smallest
        for start in range(0, len(plans), args.round):
            files = {}
            for plan in plans[start : start + args.round]:
                digest = hashlib.sha256(plan.to_json().encode()).hexdigest()[:10]
                files[results.write(folder, PREFIXES[plan.release] + digest, plan)] = plan
            results.record(files, recorder_options)
            for path, plan in files.items():
                if results.compare(path):
                    print(f"Still differs: {path}", flush=True)
                    smallest = path
                    return [plan]
        return []

    shrink(plan_in(args.file.read_text(encoding="utf-8")), differing)
    print(f"The smallest case is {smallest}", *results.compare(smallest), sep="\n")
    return True


def positive(text):
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be 1 or more")
    return int(text)


def main():
    parser = argparse.ArgumentParser(
        prog="python -m tests.conformance.differential",
        description=__doc__,
        epilog="Options after -- go to the recorder.",
    )
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    def command(name, action, summary):
        sub = commands.add_parser(name, help=summary, description=summary)
        sub.set_defaults(action=action)
        return sub.add_argument

    add = command("run", run, "generate DAG files, record those that are new, and compare")
    add("folder", type=Path, help="where the files and their recordings stay")
    add("--airflow", choices=PREFIXES, default="3.4")
    add("--seed", type=int, default=0, help="that of the first DAG (default: %(default)s)")
    add("--count", type=positive, default=50, help="how many DAGs (default: %(default)s)")
    add("--no-compare", action="store_true", help="only record")
    add = command("compare", compare, "compare deferlab with the recordings in a folder; needs no Airflow")
    add("folder", type=Path)
    add("names", nargs="?", default="*", help="a name without .py, or a quoted glob")
    add = command("shrink", shrink_file, "find a smaller DAG that also differs")
    add("file", type=Path, help="a generated DAG file")
    add("--round", type=positive, default=12, help="smaller DAGs to record at once (default: %(default)s)")

    words = sys.argv[1:]
    split = words.index("--") if "--" in words else len(words)
    args = parser.parse_args(words[:split])
    return 0 if args.action(args, words[split + 1 :]) else 1


if __name__ == "__main__":
    sys.exit(main())
