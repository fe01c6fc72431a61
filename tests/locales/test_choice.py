"""Choosing the language."""

import os
import subprocess
import sys

import pytest

from deferlab.locales import language, speaking


@pytest.mark.parametrize(
    ("name", "edition"),
    [
        ("ja-JP", "ja"),
        ("ja_JP.UTF-8", "ja"),
        ("KO", "ko"),
        ("es-419", "es"),
        ("es_ES@euro", "es"),
        ("C.UTF-8", "en"),
    ],
)
def test_a_locale_chooses_its_languages_edition(name, edition):
    with speaking(name):
        assert language() == edition


@pytest.mark.parametrize(
    ("value", "edition", "complaints"), [("ja-JP", "ja", 0), (" ", "en", 0), ("fr_FR.UTF-8", "en", 1)]
)
def test_the_variable_never_stops_an_import(value, edition, complaints):
    code = "from deferlab import locales, set_language; print(locales.language())"
    result = subprocess.run(
        [sys.executable, "-W", "error", "-c", code],
        env=os.environ | {"DEFERLAB_LANG": value},
        capture_output=True,
        text=True,
        check=True,
    )
    assert result.stdout.strip() == edition
    assert result.stderr.count("DEFERLAB_LANG is ignored") == len(result.stderr.splitlines()) == complaints
