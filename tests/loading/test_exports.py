import importlib

import pytest

from deferlab import airflow_imports
from deferlab.loading import recorded_names
from deferlab.loading.exports import EXPORTS


@pytest.mark.parametrize("source", sorted({export.source for export in EXPORTS.values()}))
def test_every_row_names_something_that_exists(source):
    for export in EXPORTS.values():
        if export.source == source:
            assert export.load() is not None


def test_every_modelled_name_imports_from_its_home_which_real_airflow_does_not_deprecate():
    homes = {(export.home, key.rpartition(":")[2]) for key, export in EXPORTS.items() if export.home}
    assert len(homes) > 100
    assert [home for home in homes if recorded_names.import_status(*home) != "current"] == [
        # Airflow 3 has these no more.
        home
        for home in homes
        if home[1] in ("make_aware", "is_naive", "is_localized")
    ]
    with airflow_imports():
        for path, name in homes:
            if recorded_names.ever_existed(path, name):
                assert not hasattr(getattr(importlib.import_module(path), name), "_feature")
