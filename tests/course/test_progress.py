"""The file of passed exercises."""

from deferlab.course.progress import PROGRESS_FILE, passed_in, progress_table, record_pass

EXERCISES = {"00-start": ["one", "two"], "p1-classes": ["one"]}


def test_a_pass_is_kept_once_and_counts_only_for_its_own_lesson(tmp_path):
    for _ in range(2):
        record_pass(tmp_path, "00", "one")
    assert (tmp_path / PROGRESS_FILE).read_text().split() == ["00", "one"]
    table = progress_table(tmp_path, EXERCISES)
    assert "1 of 3" in table
    assert table.endswith("(00-start.ipynb) | ✓ ○ |\n| [p1-classes](p1-classes.ipynb) | ○ |")


def test_a_file_that_an_editor_has_saved_loses_nothing(tmp_path):
    (tmp_path / PROGRESS_FILE).write_bytes(b"\xef\xbb\xbf00 two \r\nmy notes \xff\r\n77 gone")
    record_pass(tmp_path, "p1", "one")
    assert {("00", "two"), ("77", "gone"), ("p1", "one")} <= passed_in(tmp_path)
    assert "2 of 3" in progress_table(tmp_path, EXERCISES)


def test_a_folder_that_cannot_be_written_to_is_no_error(tmp_path):
    record_pass(tmp_path / "gone", "00", "one")
    assert "No exercise is passed yet" in progress_table(tmp_path / "gone", EXERCISES)
