"""The built-in course as a site, on loopback."""

import os

import pytest

from deferlab import DeferlabError
from deferlab.course.source import BUILT_IN
from deferlab.site.building.downloads import npm_packages, wheels
from deferlab.site.building.tools import require_tools

from ..browser.conftest import Tab, browser  # noqa: F401
from .driving import Python, Site, served


@pytest.fixture(scope="session")
def write_site(pytestconfig):
    if not os.environ.get("CI") and pytestconfig.args_source != pytest.Config.ArgsSource.ARGS:
        pytest.skip("The site's tests download its runtime and take minutes: run `pytest tests/site`.")
    try:
        require_tools()
        npm_packages()
        wheels()
    except DeferlabError as error:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"The site cannot be built here. {error}")
    from deferlab.site.building.site import write_site

    return write_site


@pytest.fixture(scope="session")
def site_url(write_site, tmp_path_factory):
    folder = tmp_path_factory.mktemp("site") / "course"
    write_site(folder, BUILT_IN)
    with served(folder) as url:
        yield url


@pytest.fixture(scope="module")
def python(browser, site_url):  # noqa: F811
    """One Python for all the tests of a file."""
    tab = Tab(browser)
    yield Python(tab.page, site_url)
    tab.context.close()
    assert tab.problems == []


@pytest.fixture(scope="module")
def site(browser, site_url):  # noqa: F811
    """One learner for all the tests of a file. They fail on a console error or a request to another host."""
    opened = Site(browser, site_url)
    yield opened
    opened.close()
    assert opened.problems == []
