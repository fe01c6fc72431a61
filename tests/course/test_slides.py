"""``deferlab slides``."""

import re
from html import unescape

from typer.testing import CliRunner

from deferlab.cli import app
from deferlab.course.source import BUILT_IN


def test_each_lesson_gets_slides_with_its_exercises_and_no_answers_or_requests(tmp_path):
    assert CliRunner().invoke(app, ["slides", str(tmp_path), "--lang", "ko"]).exit_code == 0
    for source in BUILT_IN.lessons():
        page = (tmp_path / "ko" / f"{source.name}.slides.html").read_text(encoding="utf-8")
        assert not re.search(r'(src|href)="(?!data:|#)', page)
        text = unescape(re.sub(r"<[^>]+>", "", page))
        for section in source.edition("ko"):
            if section.kind == "exercise":
                assert section.body.strip().split("\n")[-1] in text
            elif section.kind == "hint":
                assert section.body not in text
        assert "%load_ext" not in text
