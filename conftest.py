"""What the tests and the notebooks share."""

import os

import nbval.plugin
import pytest
from nbval.kernel import RunningKernel

MOST_WORKERS = 4

for name in [name for name in os.environ if name.startswith("AIRFLOW_")]:  # the machine's settings
    del os.environ[name]


def pytest_runtest_teardown():
    """A `Lesson` sets this for the rest of its process."""
    os.environ.pop("AIRFLOW_CONFIG", None)


def pytest_xdist_auto_num_workers(config):
    """The whole suite runs in parallel. A chosen part runs in one process, unless -n says otherwise."""
    chosen = config.args_source == pytest.Config.ArgsSource.ARGS or config.option.keyword
    return 0 if chosen else min(os.cpu_count() or 1, MOST_WORKERS)


def pytest_configure(config):
    """Start each kernel in an empty folder, not beside its notebook: some lessons write files."""

    def kernel_in_scratch(name, cwd, **options):
        return RunningKernel(name, cwd=str(config._tmp_path_factory.mktemp("notebook")), **options)

    nbval.plugin.RunningKernel = kernel_in_scratch
