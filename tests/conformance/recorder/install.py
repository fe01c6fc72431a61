"""Install real Airflow in an environment of its own."""

import shutil
import subprocess
import sys

from errors import RecorderError

RELEASES = {
    "3.4": [
        "apache-airflow==3.4.1",
        "apache-airflow-providers-standard==1.23.0",
        "psycopg2-binary",
        "psycopg",
        "asyncpg",
    ],
    "2.11": ["apache-airflow==2.11.2", "psycopg2-binary", "cryptography<46"],
}
PYTHON = "3.11"  # what the recordings were made with; both releases support it


def installed_version(venv):
    for info in venv.glob("lib/*/site-packages/apache_airflow-*.dist-info"):
        return info.name.removeprefix("apache_airflow-").removesuffix(".dist-info")
    raise RecorderError(f"{venv} is not a virtual environment with apache-airflow in it")


def commands(venv, packages):
    if uv := shutil.which("uv"):
        return [
            [uv, "venv", "--quiet", "--no-project", "--python", PYTHON, venv],
            [uv, "pip", "install", "--quiet", "--compile-bytecode", "--python", venv, *packages],
        ]
    return [
        [shutil.which(f"python{PYTHON}") or sys.executable, "-m", "venv", venv],
        [venv / "bin/python", "-m", "pip", "install", "--quiet", *packages],
    ]


def environment(series, scratch, more=()):
    """Return the environment for a release series, installing it unless an earlier install finished."""
    venv, packages = scratch / f"venv-{series}", [*RELEASES[series], *more]
    receipt = venv / "installed.txt"
    if receipt.exists() and receipt.read_text().split() == packages:
        return venv
    print(f"Installing {packages[0]} in {venv}", flush=True)
    shutil.rmtree(venv, ignore_errors=True)
    for command in commands(venv, packages):
        if subprocess.run(command, cwd=scratch).returncode:
            raise RecorderError(f"could not install {packages[0]}: {' '.join(map(str, command))} failed")
    receipt.write_text("\n".join(packages) + "\n")
    return venv
