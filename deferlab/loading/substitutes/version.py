"""``airflow.__version__``, and flags such as ``AIRFLOW_V_3_0_PLUS``."""

import re
from typing import Any

from deferlab.sdk import runtime


def __getattr__(name: str) -> Any:
    """``version`` and flags such as ``AIRFLOW_V_3_0_PLUS`` follow the release being simulated."""
    release = runtime.release().full_name
    if name == "version":
        return release
    if re.fullmatch(r"AIRFLOW_V(_\d+)+_PLUS", name):
        return [*map(int, release.split("."))] >= [*map(int, re.findall(r"\d+", name))]
    raise AttributeError(name)
