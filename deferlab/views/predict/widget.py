"""Ask what will happen. The real run decides which choice is right."""

from collections.abc import Callable, Iterable
from string import ascii_uppercase
from typing import Unpack

from deferlab import events
from deferlab.analysis.facts import first_run_of
from deferlab.locales import _
from deferlab.messages import DeferlabError, Message
from deferlab.options import Options
from deferlab.results.record import TaskRun
from deferlab.run import Run
from deferlab.sdk.states import FAILED, FINISHED, SKIPPED, SUCCESS, UPSTREAM_FAILED
from deferlab.views.base.causes import CAUSES, transition
from deferlab.views.base.live import View
from deferlab.views.base.prose import plain, prose
from deferlab.views.base.scenario import Scenario, ViewSource
from deferlab.views.base.task_choice import TaskName, find_task, map_index_in
from deferlab.views.predict.drawing import ASSETS, Answer, draw_prediction
from deferlab.views.svg.markup import el, join
from deferlab.views.svg.states import state_name
from deferlab.world.world import World

Choice = tuple[str, Callable[[Run], object], str]

_WOULD_TAKE = {
    SUCCESS: Message("For that, its code would have to return with no error, before any timeout."),
    FAILED: Message("For that, it would take an error with no retry left, or a timeout without `soft_fail`."),
    SKIPPED: Message(
        "For that, it would take `soft_fail` with a timeout, an `AirflowSkipException`, or a skip upstream."
    ),
    UPSTREAM_FAILED: Message("For that, a task upstream would have to fail before this one started."),
}


def predict(
    source: ViewSource,
    question: str | None = None,
    choices: Iterable[Choice] | None = None,
    *,
    task: TaskName = None,
    timeouts: bool = False,
    world: World | None = None,
    **options: Unpack[Options],
) -> View:
    """Ask what a run will do. Picking a choice reveals the answer, an explanation and the timeline.

    The simulation decides which choice is right, so the answer cannot go out of date.

    :param source: a `Run`, a DAG or a list of them, the path of a DAG file, or a function that returns
        DAGs or ``(DAGs, World)``.
    :param question: the text to ask. Backticks mark code. Required with `choices`.
    :param choices: 2 to 26 of ``(label, holds, explanation)``, where ``holds(run)`` is true of the right
        one. With None, the question is which state `task` ends in.
    :param task: the task to ask about when there are no `choices`: its id, or ``(dag_id, task_id)``. By
        default the first task that waits.
    :param timeouts: draw the timeouts on the timeline.
    :param world: what happens outside the DAG. It replaces the world of a `Run` or of a function.
    :param options: those of `simulate`, such as ``airflow="2.11"`` or ``parallelism=8``.
    :raises DeferlabError: unless exactly one choice holds.

    Example::

        from deferlab import DAG, FileSensor, World, predict

        with DAG("orders") as dag:
            FileSensor(task_id="wait", filepath="/data/orders.csv", timeout=300)
        world = World().file_arrives("/data/orders.csv", at="12m")
        choices = [
            ("It succeeds", lambda run: run["wait"].state == "success", "The file comes too late."),
            ("It fails", lambda run: run["wait"].state == "failed", "`timeout` runs out first."),
        ]
        predict(dag, "The file comes after 12 minutes. What does the sensor do?", choices, world=world)
    """
    listed = None if choices is None else _checked(question, choices)
    run = Scenario(source, world, None, options).run()
    asked: str | Message
    if listed is None:
        ran = first_run_of(find_task(run.dags, task), run, map_index_in(task))
        asked = question or Message("Which state will the task `{task}` end in?", task=ran.name)
        answers = _final_states(ran)
    else:
        asked = question or ""
        answers = [Answer(label, bool(holds(run)), prose(why)) for label, holds, why in listed]
    right = [plain(answer.label) for answer in answers if answer.is_right]
    if len(right) != 1:
        raise DeferlabError(
            Message(
                "Exactly one choice must hold for this run, but {count} do: {labels}",
                count=len(right),
                labels="; ".join(right) or "-",
            )
        )
    return View(lambda _values: draw_prediction(asked, answers, run, timeouts), assets=ASSETS)


def _checked(question: object, choices: Iterable[Choice]) -> list[Choice]:
    listed = list(choices) if isinstance(choices, Iterable) else []
    well_formed = all(
        isinstance(choice, tuple | list)
        and len(choice) == 3
        and isinstance(choice[0], str)
        and callable(choice[1])
        and isinstance(choice[2], str)
        for choice in listed
    )
    if not (
        question and isinstance(question, str) and well_formed and 2 <= len(listed) <= len(ascii_uppercase)
    ):
        raise DeferlabError(
            Message(
                "Give a question and 2 to 26 choices, each as (label, holds, explanation), where holds is a"
                " function of the run."
            )
        )
    return listed


def _final_states(task: TaskRun) -> list[Answer]:
    happened = Message("When the simulation ends, the task is still `{state}`.", state=task.state)
    if task.state in FINISHED:
        before, last = task.events_of(events.STATE)[-2:]
        happened = CAUSES[transition(before.value, last.value, last.actor).cause]
    what = join([task.error and [el("code", task.error), ": "], prose(happened)])
    states = [state for state in _WOULD_TAKE if state is not UPSTREAM_FAILED or task.upstream]
    answers = [
        Answer(
            state_name(state), state is task.state, what if state is task.state else prose(_WOULD_TAKE[state])
        )
        for state in states
    ]
    otherwise = task.state not in states
    never = prose(Message("Nothing keeps this task waiting for ever: it does reach a final state."))
    return [
        *answers,
        Answer(_("None of these: it does not finish"), otherwise, what if otherwise else never),
    ]
