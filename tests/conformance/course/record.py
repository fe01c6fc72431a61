"""Export the solutions of lessons 07 and 09 from their sources, and record them on real Airflow.

python tests/conformance/course/record.py [RECORDER_OPTIONS]
python tests/conformance/course/record.py --export-only DIR
"""

import argparse
import os
import shutil
import subprocess
import sys
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory

from deferlab.course.session import Session
from deferlab.course.source import lesson_named

HERE = Path(__file__).absolute().parent
CELLS = {
    "07": ["solution: production_trigger"],
    "09": [
        "code: world",
        "solution: deferring_sensor",
        "solution: rescue",
        "code: unit-test",
        "code: export",
    ],
}
AFTER_THE_DAG_FILE = """
# setup: {"pools": {"sales": {"slots": 2, "include_deferred": false}}}
from harness import play_a_short_night

play_a_short_night(wait.dag)
"""


def export(folder):
    """Run the lessons' own cells in the folder, and add the harness to the project that they export."""
    with chdir(folder):
        session = Session()
        for number, keys in CELLS.items():
            cells = {section.key: section.body for section in lesson_named(number).edition("en")}
            for key in keys:
                if error := session.run(cells[key]):
                    raise error
        session.run("%unload_ext deferlab")
    project = folder / "sales_project"
    shutil.copy(folder / "file_wait.py", project / "plugins")
    shutil.copy(HERE / "harness.py", project / "plugins")
    shutil.copy(HERE / "optional_files.py", project / "dags")
    with (project / "dags" / "nightly_sales.py").open("a", encoding="utf-8") as dag_file:
        dag_file.write(AFTER_THE_DAG_FILE)
    return project


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--export-only", type=Path, metavar="DIR", help="an empty folder to export into")
    args, for_the_recorder = parser.parse_known_args()
    if args.export_only:
        export(args.export_only.absolute())
        return 0
    with TemporaryDirectory() as folder:
        project = export(Path(folder))
        places = ["--cases", project / "dags", "--modules", project / "plugins", "--out", HERE]
        command = [sys.executable, HERE.parent / "recorder", "*", *places, "--patience", "600"]
        return subprocess.call([*command, *for_the_recorder], env=os.environ | {"COURSE_DATA": folder})


if __name__ == "__main__":
    sys.exit(main())
