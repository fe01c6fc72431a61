"""Download the wheels of the providers that Airflow named on some days. Nothing is installed or run."""

import re
import subprocess
import sys
import zipfile
from pathlib import Path

# Shortly after Airflow 2.5, 2.9 and 2.11 came out. None is today.
DAYS = ("2022-12-20", "2024-04-20", "2025-05-25", None)
PREFIX = "apache-airflow-providers-"


def download(names: list[str], day: str | None, folder: Path) -> list[Path]:
    """The wheel of each package's newest version on that day. A folder that has them is left as it is."""
    if not folder.exists():
        resolve = [
            "uv",
            "pip",
            "compile",
            "-",
            "--quiet",
            "--no-deps",
            "--no-header",
            "--no-annotate",
            "--python-version",
            "3.11",
        ]
        resolve += ["--exclude-newer", day] if day else []
        pins = subprocess.check_output(resolve, input="\n".join(names), text=True).split()
        fetch = [
            "pip",
            "download",
            "--quiet",
            "--no-deps",
            "--only-binary",
            ":all:",
            "--ignore-requires-python",
            "--dest",
        ]
        subprocess.run([*fetch, folder, *pins], check=True)
    return sorted(folder.glob("*.whl"))


def _providers_named(day: str | None, folder: Path) -> set[str]:
    """The providers that the Airflow of that day depends on, or offers as an extra."""
    [airflow] = download(["apache-airflow"], day, folder / f"airflow-{day or 'latest'}")
    with zipfile.ZipFile(airflow) as wheel:
        metadata = wheel.read(next(name for name in wheel.namelist() if name.endswith("/METADATA"))).decode()
    return set(re.findall(rf"Requires-Dist: ({PREFIX}[a-z0-9-]+)", metadata))


def provider_wheels(day: str | None, folder: Path) -> list[Path]:
    """The wheels of that day's providers, without those that Airflow has retired since."""
    names = _providers_named(day, folder) & _providers_named(None, folder)
    return download(sorted(names), day, folder / f"providers-{day or 'latest'}")


if __name__ == "__main__":
    for each in DAYS:
        print(each, len(provider_wheels(each, Path(sys.argv[1]))))
