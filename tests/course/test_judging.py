"""Whatever a learner writes, they get a verdict."""

import linecache
import threading

import pytest

from deferlab import DAG, BaseOperator, BaseSensorOperator, DeferlabError, EmptyOperator, Limits
from deferlab.course import exercises, feedback, judging
from deferlab.course import lesson as lesson_module
from deferlab.course.exercises import exercise, require
from deferlab.course.history import CellRun
from deferlab.course.lesson import Lesson


@pytest.fixture(autouse=True)
def impatient(monkeypatch):
    monkeypatch.setattr(judging, "STALL_SECONDS", 0.5)
    monkeypatch.setattr(exercises, "LIMITS", Limits(stall_seconds=1, task_steps=5000))


def verdict_on(code, name="own_loop", language="en"):
    linecache.cache["<cell-1>"] = (len(code), None, code.splitlines(True), "<cell-1>")
    namespace = {"BaseOperator": BaseOperator}
    exec(compile(code, "<cell-1>", "exec"), namespace)
    return Lesson("03", language=language).verdict(name, namespace, [CellRun(code)])


def sensor(execute="pass", init="pass"):
    return (
        "class HandmadeSensor(BaseOperator):\n"
        "    def __init__(self, path, poke_interval, timeout, **kwargs):\n"
        "        super().__init__(**kwargs)\n"
        f"        {init}\n"
        "    def execute(self, context):\n"
        f"        {execute}\n"
    )


@pytest.mark.parametrize(
    ("code", "told"),
    [
        (sensor("while True: pass"), ["went on and on", "line 6: `while True: pass`"]),
        (sensor("while True: __import__('time').sleep(0)"), ["went on and on", "line 6"]),
        (sensor(init="while True: pass"), ["went on and on", "line 4"]),
        (sensor("1 / 0"), ["`ZeroDivisionError`", "line 6: `1 / 0`"]),
        (sensor("self.execute(context)"), ["`RecursionError`"]),
        (sensor(init="raise SystemExit"), ["`SystemExit`", "line 4"]),
        (sensor("__import__('time').sleep(450)"), ["keeps waiting until `poke` answers true"]),
        (sensor("raise ValueError('on purpose')"), ["failed after", "The first try succeeds"]),
        (sensor("raise Misspelt('on purpose')"), ["Your code raised `NameError`"]),
        ("HandmadeSensor = 3", ["`TypeError`"]),
    ],
)
def test_broken_code_gets_a_verdict(code, told):
    threads = threading.active_count()
    verdict = verdict_on(code)
    assert verdict.status == "wrong"
    assert [words for words in told if words not in feedback.as_text(verdict)] == []
    assert threading.active_count() == threads


def test_a_learners_text_stays_text():
    html = feedback.as_html(verdict_on(sensor("int('<img src=x> `<b>`')")))
    assert "<img" not in html and "<code>&lt;b&gt;</code>" in html


def test_untouched_ignores_comments_and_layout_and_gives_nothing_away():
    verdict = verdict_on("pokes_made=...  # hmm\nfails_at_minute = ...\nstate_if_late = ...", "last_poke")
    assert verdict.status == "untouched"
    assert (feedback.details(verdict), feedback.evidence(verdict)) == ([], None)


def test_a_wrong_answer_gets_three_parts_and_the_run_in_the_lessons_language():
    verdict = verdict_on(sensor(), language="es")
    labels = [label for label, _ in feedback.details(verdict)]
    assert labels == ["Situación", "Qué pasó", "Resultado esperado", "Causa probable"]
    assert feedback.evidence(verdict)["wait"].state == "success"


def test_a_cell_that_was_not_run_is_named():
    assert "`HandmadeSensor` is not defined" in feedback.as_text(verdict_on("pass"))


def test_an_answer_may_be_a_file(tmp_path, monkeypatch):
    @exercise("write", "answer.py")
    def has_two(path):
        require("2" in path.read_text(), happened="", wanted="", cause="")

    def status():
        return judging.judge(has_two, "%%writefile answer.py\nx = 0", {}).status

    monkeypatch.chdir(tmp_path)
    assert status() == "missing"
    for text, expected in (("x = 0  # as given", "untouched"), ("x = (", "wrong"), ("x = 2", "passed")):
        (tmp_path / "answer.py").write_text(text)
        assert status() == expected


def test_hints_come_one_at_a_time_and_the_solution_is_translated(monkeypatch):
    shown = []
    monkeypatch.setattr(
        lesson_module, "publish_display_data", lambda bundle: shown.append(bundle["text/plain"])
    )
    lesson = Lesson("03", language="ja")
    for _ in range(3):
        lesson.hint("last_poke")
    lesson.solution("own_loop")
    assert [text.count("**ヒント") for text in shown[:3]] == [1, 2, 2]
    assert ["lesson.solution" in text for text in shown[:3]] == [False, False, True]
    assert "return  # execute を抜けると成功になる" in shown[3]
    with pytest.raises(DeferlabError, match="last_poke, optional_prices"):
        lesson.hint("typo")


def told_of(lesson, name, language="en", **answers):
    return feedback.as_text(
        Lesson(lesson, language=language).verdict(name, answers, [CellRun(" = ".join([*answers, "0"]))])
    )


def test_japanese_verdicts_have_japanese_punctuation():
    told = feedback.as_text(verdict_on(sensor(), language="ja"))
    assert "。（`poke_interval=60`" in told

    class AtOnce(BaseSensorOperator):
        def poke(self, context):
            return True

    told += told_of("08", "one_deadline", "ja", DeliverySensor=AtOnce)
    assert "orders.done" in told
    assert "。 " not in told


def test_a_verdict_names_only_what_the_exercise_does():
    told = told_of("01", "count_tries", upload_tries=3, extract_tries=1, gives_up_at_minute=30)
    assert "Tried: The service is back after 15 minutes." in told


def test_a_verdict_on_an_empty_dag_says_what_happened():
    assert "What happened: The Dag has no tasks." in told_of("01", "safe_retry", report_dag=DAG("empty"))


def test_a_function_that_makes_the_operator_is_judged_by_what_it_does():
    told = told_of("06", "two_jobs", TrainAndScoreOperator=lambda task_id: EmptyOperator(task_id=task_id))
    assert "Jobs started: `[]`." in told
