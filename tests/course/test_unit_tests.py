from deferlab.course.unit_tests import run_tests

TESTS = """
import asyncio

import subject


def test_sleeps():
    assert asyncio.run(asyncio.sleep(600, subject.VALUE)) == 1


def test_hangs():
    asyncio.run(asyncio.sleep(10**6))


def test_has_a_fixture(tmp_path):
    pass


def helper():
    raise SystemExit
"""


def test_each_test_is_reported_for_the_module_as_it_is_now(tmp_path, capsys):
    (tmp_path / "test_subject.py").write_text(TESTS)
    for value in ("1", "22"):
        (tmp_path / "subject.py").write_text(f"VALUE = {value}")
        run_tests(tmp_path / "test_subject.py")
    passed, hung, refused, failed, *rest = capsys.readouterr().out.splitlines()
    assert passed == "✓ test_sleeps"
    assert hung.startswith("✗ test_hangs: AirflowTaskTimeout")
    assert "no arguments" in refused
    assert failed.startswith("✗ test_sleeps: AssertionError (`assert asyncio.run(")
    assert rest == [hung, refused]
