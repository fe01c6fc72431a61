"""The capstone's saved outputs leave its questions open."""

import json

import pytest

from deferlab.course.source import lesson_named
from deferlab.locales import LANGUAGES


@pytest.mark.parametrize("language", LANGUAGES)
def test_no_saved_output_shows_where_the_night_is_stuck(language):
    cells = json.loads(lesson_named("09").notebook_path(language).read_bytes())["cells"]
    ids = [cell["id"] for cell in cells]
    saved = json.dumps([cell.get("outputs") for cell in cells[: ids.index("check-diagnosis")]])
    assert "load_busan" in saved  # the example of `why`
    assert [word for word in ("wait_lima", "wait_osaka", "scheduled", "sales=2") if word in saved] == []
