import runpy
from dataclasses import fields
from pathlib import Path

from deferlab.sdk.releases import Release


def test_the_page_of_releases_is_current_and_has_every_field():
    script = runpy.run_path(str(Path(__file__).parents[2] / "docs" / "write_releases.py"))
    page = script["PAGE"].read_text(encoding="utf-8")
    assert page == script["page"](), "run python docs/write_releases.py"
    assert [field.name for field in fields(Release)[2:] if f"`{field.name}`" not in page] == []
