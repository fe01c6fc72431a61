"""What a reader must know beside any picture: notes on the run, and errors in their own code."""

from collections.abc import Sequence

from markupsafe import Markup

from deferlab import events
from deferlab.analysis.merged_notes import note_key
from deferlab.locales import _
from deferlab.machine.usercode import Failure, Location, raised_through
from deferlab.messages import DeferlabError, Message, some_of
from deferlab.results.record import TaskRun
from deferlab.run import Run
from deferlab.views.base.picture import Picture
from deferlab.views.svg.markup import el, join
from deferlab.views.svg.states import ASSUMED_MARK

_KINDS = {
    "stopped": Message("Stopped early"),
    "error": Message("Error"),
    "assumed": Message("Assumed"),
    "warning": Message("Warning"),
    "settings": Message("Settings"),
    "leniency": Message("Airflow is stricter"),
}
_MOST_OF_A_KIND = 4
_LONGEST_MESSAGE = 600


def remarks(*runs: Run, about: TaskRun | None = None) -> Markup:
    """The notes of these runs, and the exceptions that the learner's lines raised. Identical ones merge.

    A picture `about` one task gets only its errors, and those upstream, which can be why it never ran.
    """
    found: dict[str, dict[tuple[str, Location | None], dict[str, None]]] = {kind: {} for kind in _KINDS}
    wording: dict[tuple[str, ...], str] = {}
    for run in runs:
        for note in run.notes:
            where = note.location if note.kind == "stopped" else None
            tasks = found[note.kind].setdefault(
                (wording.setdefault(note_key(note), str(note.message)), where), {}
            )
            if note.task is not None:
                tasks[run.tasks[note.task].task_id] = None
        concerned = _with_upstream(run, about) if about else range(len(run.tasks))
        for event in events.ERROR.among(run.events):
            if event.task is not None and event.task in concerned and _is_user_error(event.value):
                name, message, lines = event.value
                tasks = found["error"].setdefault((f"{name}: {message}", lines[-1]), {})
                tasks[run.tasks[event.task].task_id] = None
    rows = {
        kind: _at_most([_remark(kind, *what, list(tasks)) for what, tasks in merged.items()])
        for kind, merged in found.items()
    }
    quiet = rows.pop("leniency")
    summary = _("Where Airflow is stricter ({count})", count=len(found["leniency"]))
    return join(
        [rows.values(), bool(quiet) and el("details", el("summary", summary), quiet, class_="dl-quiet")]
    )


def _with_upstream(run: Run, task: TaskRun) -> set[int]:
    found = set[int]()
    nearest = {task.index}
    while nearest:
        found |= nearest
        nearest = {above for index in nearest for above in run.tasks[index].upstream} - found
    return found


def _is_user_error(failure: Failure) -> bool:
    """A timeout or a skip passes through the user's lines too, but is not a mistake in them."""
    return bool(failure.traceback) and not failure.name.endswith(("Timeout", "SkipException"))


def _at_most(rows: list[Markup]) -> list[Markup]:
    rest = rows[_MOST_OF_A_KIND:]
    if not rest:
        return rows
    more = el("summary", _("{count} more", count=len(rest)))
    return [*rows[:_MOST_OF_A_KIND], el("details", more, rest[:100], class_="dl-quiet")]


def _remark(kind: str, message: str, location: Location | None, tasks: Sequence[str]) -> Markup:
    shown = message if len(message) <= _LONGEST_MESSAGE else f"{message[:_LONGEST_MESSAGE]}…"
    return el(
        "div",
        el("strong", f"{ASSUMED_MARK} " * (kind == "assumed"), str(_KINDS[kind])),
        el(
            "div",
            bool(tasks) and el("code", some_of(tasks)),
            el("span", shown),
            location and _line(location),
        ),
        class_=f"dl-remark dl-remark-{kind}",
    )


def _line(location: Location) -> Markup:
    return el("pre", el("span", str(location)), location.source, class_="dl-line")


def error_picture(error: BaseException) -> Picture:
    """An exception in place of a drawing, with the last of the learner's lines that it passed through."""
    message = str(error) if isinstance(error, DeferlabError) else f"{type(error).__name__}: {error}"
    location = next(reversed(raised_through(error)), None)
    return Picture(el("div", _remark("error", message, location, ()), role="alert"), None, message)
