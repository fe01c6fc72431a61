"""Ask what will happen. The real run decides which choice is right."""

from collections.abc import Callable, Iterable
from string import ascii_uppercase
from typing import NamedTuple, Unpack

from markupsafe import Markup

from deferlab.analysis.tracing.trace import first_run_of
from deferlab.locales import _
from deferlab.messages import DeferlabError, Message
from deferlab.options import Options
from deferlab.results.record import TaskRun
from deferlab.run import Run
from deferlab.sdk.states import FAILED, FINISHED, SKIPPED, SUCCESS, UPSTREAM_FAILED
from deferlab.views.live import View
from deferlab.views.markup import el, join
from deferlab.views.picture import Picture
from deferlab.views.prose import plain, prose
from deferlab.views.scenario import Scenario, Shown
from deferlab.views.state_machine_text import CAUSES, transition
from deferlab.views.states import state_name
from deferlab.views.task_choice import TaskName, find_task
from deferlab.views.text import printable
from deferlab.views.timeline_drawing import draw_timeline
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


class _Answer(NamedTuple):
    label: str | Message
    is_right: bool
    explanation: Markup


def predict(
    source: Shown,
    question: str | None = None,
    choices: Iterable[Choice] | None = None,
    *,
    task: TaskName = None,
    timeouts: bool = False,
    world: World | None = None,
    **options: Unpack[Options],
) -> View:
    """Each choice is ``(label, holds, explanation)``, and ``holds(run)`` must be true of exactly one.

    With no choices, it asks which state `task` ends in. `timeouts` lays the timeouts over the timeline.
    """
    listed = None if choices is None else _checked(question, choices)
    run = Scenario(source, world, None, options).run()
    asked: str | Message
    if listed is None:
        ran = first_run_of(find_task(run.dags, task), run)
        asked = question or Message("Which state will the task `{task}` end in?", task=ran.task_id)
        answers = _final_states(ran)
    else:
        asked = question or ""
        answers = [_Answer(label, bool(holds(run)), prose(why)) for label, holds, why in listed]
    right = [plain(answer.label) for answer in answers if answer.is_right]
    if len(right) != 1:
        raise DeferlabError(
            Message(
                "Exactly one choice must hold for this run, but {count} do: {labels}",
                count=len(right),
                labels="; ".join(right) or "-",
            )
        )
    return View(lambda _values: _draw(asked, answers, run, timeouts), assets=["timeline", "prediction"])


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


def _final_states(task: TaskRun) -> list[_Answer]:
    happened = Message("When the simulation ends, the task is still `{state}`.", state=task.state)
    if task.state in FINISHED:
        before, last = task.events_of("state")[-2:]
        happened = CAUSES[transition(before.value, last.value, last.actor).cause]
    what = join([task.error and [el("code", task.error), ": "], prose(happened)])
    states = [state for state in _WOULD_TAKE if state is not UPSTREAM_FAILED or task.upstream]
    answers = [
        _Answer(
            state_name(state), state is task.state, what if state is task.state else prose(_WOULD_TAKE[state])
        )
        for state in states
    ]
    otherwise = task.state not in states
    never = prose(Message("Nothing keeps this task waiting for ever: it does reach a final state."))
    return [
        *answers,
        _Answer(_("None of these: it does not finish"), otherwise, what if otherwise else never),
    ]


def _draw(question: str | Message, answers: list[_Answer], run: Run, timeouts: bool) -> Picture:
    lettered = list(zip(ascii_uppercase, answers, strict=False))
    choices = (
        el(
            "li",
            el("button", el("b", letter), el("span", prose(answer.label)), el("em"), type="button"),
            el("p", answer.explanation, hidden=True),
            data_right=answer.is_right,
        )
        for letter, answer in lettered
    )
    html = el(
        "div",
        el("header", el("small", _("Predict")), el("p", prose(question))),
        el("ol", choices, aria_live="polite"),
        el(
            "section",
            el("h6", _("What really happens")),
            draw_timeline(run, timeouts=timeouts).html,
            hidden=True,
        ),
        class_="dl-prediction",
        data_view="prediction",
        data_hit=_("Your prediction is right"),
        data_miss=_("Not this time"),
        data_truth=_("This is what happens"),
    )
    lines = [plain(question), *(f"  {letter}. {plain(answer.label)}" for letter, answer in lettered)]
    return Picture(html, None, printable("\n".join(lines)), run)
