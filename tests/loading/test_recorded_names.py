import importlib

import pytest

from deferlab import airflow_imports
from deferlab.loading import recorded_names
from deferlab.sdk.releases import RELEASES


@pytest.mark.parametrize("release", RELEASES, ids=lambda release: release.name)
def test_every_release_has_recorded_names(release):
    assert release.name in recorded_names._recorded(), "Run record_names.py with this release's Python."
    assert recorded_names.exists(release, "airflow", "DAG")


def test_every_name_of_real_airflow_can_be_imported():
    with airflow_imports():
        names = [
            getattr(importlib.import_module(path), name.rstrip("?"))
            for release, modules in recorded_names._recorded().items()
            for path in modules
            for name in recorded_names._entries(release, path)
        ]
    assert len(names) > 5000
