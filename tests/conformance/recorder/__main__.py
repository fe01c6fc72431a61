"""Run DAG files on real Airflow and write what happened to NAME.json. See ../README.md.

This half needs only the standard library. It finds or installs an Airflow for the chosen cases and
hands over to deployment.py, which runs on that environment's Python.
"""

import argparse
import json
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import cases
import install
import postgres
from errors import RecorderError

HERE = Path(__file__).absolute().parent


def folder(text):
    path = Path(text).expanduser().absolute()
    if not path.is_dir():
        raise argparse.ArgumentTypeError(f"{text} is not a folder")
    return path


def parse_arguments():
    parser = argparse.ArgumentParser(
        prog="python tests/conformance/recorder", description=__doc__.splitlines()[0]
    )
    add = parser.add_argument
    add("names", nargs="+", metavar="NAME", help="a case's name without .py, or a quoted glob")
    add("--cases", type=folder, default=HERE.parent / "cases", metavar="DIR", help="where the DAG files are")
    add("--out", type=folder, metavar="DIR", help="where NAME.json goes (default: beside the case)")
    add(
        "--scratch",
        type=Path,
        default="~/.cache/deferlab/recorder",
        metavar="DIR",
        help="holds the installed environments and the logs (default: %(default)s)",
    )
    add(
        "--venv",
        type=folder,
        action="append",
        default=[],
        metavar="DIR",
        help="an environment that has Airflow already; give one for each major version",
    )
    add(
        "--modules",
        type=folder,
        action="append",
        default=[],
        metavar="DIR",
        help="a folder of modules that DAG files and the triggerer can import; repeatable",
    )
    add("--airflow", choices=install.RELEASES, help="use this Airflow whatever the cases are called")
    add("--at-once", type=int, default=6, metavar="N", help="most runs in progress (default: %(default)s)")
    add("--patience", type=float, default=150, metavar="S", help="seconds for a run (default: %(default)s)")
    add("--once", action="store_true", help="run each case once, not twice, and keep every field")
    args = parser.parse_args()
    if args.at_once < 1 or args.patience <= 0:
        parser.error("--at-once and --patience must be positive")
    return args


def hand_over(venv, job):
    """Run deployment.py to its end. On a signal, ask it to stop and wait while it tidies up."""
    child = subprocess.Popen([venv / "bin/python", HERE / "deployment.py", json.dumps(job, default=str)])
    received = []

    def pass_on(number, frame):
        received.append(number)
        child.terminate()

    before = {n: signal.signal(n, pass_on) for n in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)}
    status = child.wait()
    for number, handler in before.items():
        signal.signal(number, handler)
    if received:
        sys.exit(128 + received[0])
    return status == 0


def main():
    args = parse_arguments()
    by_series = {}
    for case in cases.select(args.cases, args.names):
        by_series.setdefault((args.airflow or case.series, case.strained), []).append(case)
    given = {install.installed_version(venv).split(".")[0]: venv for venv in args.venv}
    postgres.programs()  # fail now, not after a long install
    scratch = args.scratch.expanduser().absolute()
    scratch.mkdir(parents=True, exist_ok=True)
    results = []
    for (series, strained), chosen in by_series.items():
        venv = given.get(series.split(".")[0]) or install.environment(series, scratch)
        home = tempfile.mkdtemp(prefix=f"home-{series}-", dir=scratch)
        job = {
            "venv": venv,
            "home": home,
            "cases": [case.path for case in chosen],
            "modules": args.modules,
            "strained": strained,
            "out": args.out or args.cases,
            "times": 1 if args.once else 2,
            "at_once": args.at_once,
            "patience": args.patience,
        }
        results.append(hand_over(venv, job))
    return 0 if all(results) else 1


if __name__ == "__main__":
    try:
        sys.exit(main())
    except RecorderError as error:
        sys.exit(f"recorder: {error}")
