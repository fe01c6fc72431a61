"""Run the solutions of lessons 09 and 10 on real Airflow. See ../README.md.

This half runs in the project's environment, and writes the files that a learner ends up with. It then
becomes on_airflow.py, which runs on the Python that has Airflow.
"""

import argparse
import os
import sys
import tempfile
from contextlib import chdir
from pathlib import Path

from deferlab.course.source import lesson_named

HERE = Path(__file__).absolute().parent
RECORDER = HERE.with_name("recorder")
PACKAGES = ["apache-airflow-providers-http==6.5.0", "httpx", "pytest"]


def write_files(lesson):
    """Do what the lesson's ``%%writefile`` cells do, once each exercise holds its solution."""
    for section in lesson.sections:
        if section.kind in ("code", "solution") and section.body.startswith("%%writefile "):
            magic, _, code = section.body.partition("\n")
            Path(magic.split()[1]).write_text(code + "\n", encoding="utf-8")


def export_capstone():
    """Run the lesson's own cell, which exports nothing unless the solutions pass."""
    capstone = lesson_named("09")
    write_files(capstone)
    exec(next(section.body for section in capstone.sections if section.key == "code: export"), {})


def main():
    sys.path.append(str(RECORDER))
    import install
    import postgres
    from errors import RecorderError

    parser = argparse.ArgumentParser(
        prog="python tests/conformance/course", description=__doc__.split("\n")[0]
    )
    parser.add_argument(
        "--scratch",
        type=Path,
        default="~/.cache/deferlab/course",
        metavar="DIR",
        help="holds the installed environment and the logs (default: %(default)s)",
    )
    scratch = parser.parse_args().scratch.expanduser().absolute()
    scratch.mkdir(parents=True, exist_ok=True)
    try:
        postgres.programs()  # fail now, not after a long install
        venv = install.environment("3.4", scratch, PACKAGES)
    except RecorderError as error:
        sys.exit(f"course: {error}")
    home = Path(tempfile.mkdtemp(prefix="home-", dir=scratch))
    (home / "work").mkdir()
    with chdir(home / "work"):
        export_capstone()
        write_files(lesson_named("10"))
    sys.stdout.flush()
    python = venv / "bin/python"
    os.execve(
        python, [python, HERE / "on_airflow.py", venv, home], os.environ | {"PYTHONPATH": str(RECORDER)}
    )


if __name__ == "__main__":
    main()
