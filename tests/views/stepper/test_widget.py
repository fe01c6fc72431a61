from datetime import timedelta
from xml.dom.minidom import parseString

import pytest

from deferlab import (
    DAG,
    BaseOperator,
    BaseSensorOperator,
    DeferlabError,
    EmptyOperator,
    TimeDeltaSensorAsync,
    simulate,
    stepper,
)
from deferlab.analysis.tracing.listings import listing_of
from deferlab.analysis.tracing.trace import trace
from deferlab.locales import speaking
from deferlab.simulation import prepare
from deferlab.views.base.prose import plain
from deferlab.views.stepper.sentences import SPECIFIC
from deferlab.views.stepper.steps import steps_of


class Never(BaseSensorOperator):
    def poke(self, context):
        print("<img src=x>")
        return False


class Broken(BaseSensorOperator):
    def poke(self, context):
        return {}["missing"]


def one(kind=Never, **arguments):
    with DAG("d") as dag:
        kind(task_id="t", **arguments)
    return dag


def walked(dag, most_lines=1000, **options):
    dags, settings = prepare([dag], options)
    return steps_of(trace(dags, settings, dags[0].tasks[0], most_lines=most_lines))


def sentences_of(dag, **options):
    return [plain(step.says) for step in walked(dag, **options).steps]


def statements(name):
    owner, _, method = name.partition(".")
    kind = {"BaseSensorOperator": BaseSensorOperator, "BaseOperator": BaseOperator}[owner]
    listing = listing_of(getattr(kind, method).__code__)
    body = {s.text for s in listing.statements.values() if s.first != listing.location.line}
    return {text for text in body if not text.startswith('"""')}  # a docstring is shown, but never runs


def test_every_line_of_execute_has_its_own_sentence():
    assert SPECIFIC["BaseSensorOperator.execute"].keys() == statements("BaseSensorOperator.execute")


@pytest.mark.parametrize("name", SPECIFIC)
def test_no_sentence_is_for_a_line_that_has_gone(name):
    assert SPECIFIC[name].keys() <= statements(name)


def test_sentences_follow_the_branch_taken_and_its_values():
    told = sentences_of(one(poke_interval=20, timeout=30, soft_fail=True))
    assert "20s is within the timeout of 30s. This is checked only here, after a poke." in told
    assert told[-5:] == [
        "Time is up: the wait has passed the timeout of 30s.",
        "Words the message that the log will show.",
        "soft_fail is on, so the timeout will skip the task.",
        "This exception ends the task as skipped.",
        "The task raised AirflowSkipException, so it is skipped and gives back its slot.",
    ]


def test_each_reschedule_builds_a_new_operator():
    steps = walked(one(poke_interval=20, timeout=30, mode="reschedule")).steps
    assert [step.operators for step in steps if step.is_poke] == [1, 2, 3]
    assert [step.state for step in steps if step.is_wait] == ["up_for_reschedule"] * 2


def test_a_blocking_trigger_is_told_from_one_that_awaits(tmp_path):
    path = tmp_path / "blocks.py"
    path.write_text("""
import asyncio, time
from deferlab import DAG, BaseOperator, BaseTrigger, TriggerEvent
class Naps(BaseTrigger):
    def serialize(self):
        return "blocks.Naps", {}
    async def run(self):
        await asyncio.sleep(5)
        time.sleep(7)
        await asyncio.sleep(999)
        yield TriggerEvent(1)
class Waits(BaseOperator):
    def execute(self, context):
        self.job = 3
        self.defer(trigger=Naps(), method_name="execute", timeout=60)
with DAG("d"):
    Waits(task_id="t")
""")
    assert {
        "self.job is now 3, but only on this object, in this process.",
        "Awaits for 5s. Meanwhile the event loop is free to run other triggers.",
        "This line blocks for 7s with no await: every trigger on this loop stands still.",
        "The scheduler sees that defer(timeout=…) has run out.",
        "The trigger is cancelled while it waits here.",
        "The trigger failed or ran out of time, so the resume method will not be called.",
    } <= set(sentences_of(path))


def test_the_log_grows_with_the_line_that_writes_it():
    done = walked(one(poke_interval=20, timeout=10))
    index = next(i for i, step in enumerate(done.steps) if step.log_size)
    assert done.steps[index].line.statement.text == 'print("<img src=x>")'
    assert done.log[0] == ("STDOUT", "[00:00:00] INFO - <img src=x>")
    assert done.steps[-1].log_size == len(done.log)


def test_a_cut_is_stated_and_the_state_after_it_is_right():
    steps = walked(one(timeout=36_000, mode="reschedule"), 100).steps
    assert ["up to 100 lines" in plain(step.says) for step in steps if step.tone == "cut"] == [True]
    assert (steps[-1].state, steps[-1].operators) == (
        "failed",
        simulate(one(timeout=36_000, mode="reschedule"))["t"].launches,
    )


def test_an_unfinished_task_says_so():
    assert sentences_of(one(), until="3m")[-1] == "The simulation ends here, with the task unfinished."


def test_the_learners_error_is_shown_at_their_line():
    failing = next(step for step in walked(one(Broken)).steps if step.tone == "error")
    assert (failing.line.statement.text, plain(failing.says)) == (
        'return {}["missing"]',
        "This line fails with KeyError.",
    )
    assert "dl-remark-error" in stepper(one(Broken)).picture.html


def test_a_sensor_gets_sliders_that_change_the_picture():
    view = stepper(one(poke_interval=10, timeout=60))
    assert view.values == {"poke_interval": 10, "timeout": 60, "mode": "poke"}
    assert view.picture.still.count('class="dl-poke') == 7
    view.controls["poke_interval"].value = 30
    assert view.picture.still.count('class="dl-poke') == 3
    assert repr(view) == "t: failed, AirflowSensorTimeout, pokes: 3, slot held: 1m, ended at 1m"


def test_other_tasks_and_an_empty_list_get_no_sliders():
    assert stepper(one(TimeDeltaSensorAsync, delta=timedelta(hours=1))).values == {}
    assert stepper(one(timeout=1), controls=[]).values == {}
    assert "runs no Python code" in stepper(one(EmptyOperator)).picture.html


def test_the_first_waiting_task_is_chosen_and_a_menu_offers_the_rest():
    with DAG("d") as dag:
        EmptyOperator(task_id="start") >> Never(task_id="wait", timeout=1)
    view = stepper(simulate(dag))
    assert repr(view).startswith("wait: failed")
    view.controls["task"].value = "start"
    assert repr(view).startswith("start: success")
    assert "task" not in stepper(dag, "wait").controls


def test_printed_text_stays_text_and_the_still_is_well_formed():
    with speaking("ja"):
        picture = stepper(one(timeout=1)).picture
    assert "<img" not in picture.html
    assert "次の poke" in picture.html
    assert "answer = self.poke(context)" in parseString(picture.still).toxml()


@pytest.mark.parametrize(
    ("arguments", "complaint"), [({"task": "nope"}, "The tasks are: t"), ({"most_lines": 1}, "most_lines")]
)
def test_bad_arguments_are_refused(arguments, complaint):
    with pytest.raises(DeferlabError, match=complaint):
        stepper(one(timeout=1), **arguments)


def test_the_controls_belong_to_the_task_that_is_shown():
    with DAG("d") as dag:
        Never(task_id="a", poke_interval=10, timeout=60, retries=1)
        Never(task_id="b", poke_interval=7, timeout=14, mode="reschedule")
        EmptyOperator(task_id="c")
    own = {"poke_interval": 7, "timeout": 14, "mode": "reschedule"}
    assert stepper(dag, "b").values == own
    view = stepper(dag)
    view.controls["task"].value = "b"
    assert view.values == {"task": "b", **own}
    view.controls["timeout"].value = 60
    assert [len(view.picture.run[name].pokes) for name in "ab"] == [7, 9]
    view.controls["task"].value = "c"
    assert view.controls["timeout"].disabled
    assert repr(view).startswith("c: success")


def test_a_builders_parameters_mix_with_the_tasks_arguments():
    def build(timeout=30):
        return one(poke_interval=10, timeout=timeout)

    view = stepper(build, controls={"timeout": [30, 60], "soft_fail": None, "execution_timeout": None})
    view.controls["timeout"].value = 60
    view.controls["soft_fail"].value = True
    assert repr(view).startswith("t: skipped, pokes: 7")
    view.controls["execution_timeout"].value = 5
    assert repr(view).startswith("t: failed, AirflowTaskTimeout, pokes: 1")


def test_an_error_in_the_builder_shows_in_the_widget():
    assert repr(stepper(lambda: 1 / 0)) == "ZeroDivisionError: division by zero"
