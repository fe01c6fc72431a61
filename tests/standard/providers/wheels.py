"""Download the wheels of the providers that deferlab knows. Nothing is installed or run."""

import re
import subprocess
import zipfile
from pathlib import Path

PREFIX = "apache-airflow-providers-"
# The widely used providers whose tasks wait, and those that they build on.
PROVIDERS = (
    *("airbyte", "amazon", "apache-beam", "apache-hdfs", "apache-hive", "apache-livy", "apache-spark"),
    *("cncf-kubernetes", "common-sql", "databricks", "dbt-cloud", "ftp", "google", "http"),
    *("microsoft-azure", "sftp", "smtp", "snowflake", "ssh"),
)
_OLDEST_AIRFLOW = (2, 3)


def package_and_version(wheel: Path) -> tuple[str, str]:
    """Such as ``("dbt-cloud", "4.0.0")``."""
    name, version = wheel.name.split("-")[:2]
    return name.replace("_", "-").removeprefix(PREFIX), version


def _earlier(wheel: Path) -> str | None:
    """The requirement for the major version before this one; None once Airflow 2.2 could use this one."""
    package, version = package_and_version(wheel)
    major = int(version.partition(".")[0])
    with zipfile.ZipFile(wheel) as files:
        metadata = files.read(next(name for name in files.namelist() if name.endswith("/METADATA"))).decode()
    needs = re.search(r"Requires-Dist: apache-airflow ?\(?>=(\d+)\.(\d+)", metadata)
    is_recent = needs and (int(needs[1]), int(needs[2])) >= _OLDEST_AIRFLOW
    return f"{PREFIX}{package}<{major}" if is_recent and major > 1 else None


def generations(folder: Path) -> list[list[Path]]:
    """The newest wheel of each provider, then the last of the major version before, and so on.

    By Airflow's policy only a major version drops an argument, so these have all that were published.
    What `folder` already holds is not downloaded again.
    """
    found = []
    wanted = [PREFIX + name for name in PROVIDERS]
    while wanted:
        place = folder / str(len(found))
        if not place.exists():
            options = ["--quiet", "--no-deps", "--only-binary", ":all:", "--ignore-requires-python"]
            subprocess.run(["pip", "download", *options, "--dest", place, *wanted], check=True)
        found.append(sorted(place.glob("*.whl")))
        wanted = list(filter(None, map(_earlier, found[-1])))
    return found
