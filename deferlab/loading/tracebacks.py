"""Show an error in a notebook without deferlab's own frames, which would only bury the learner's line."""

from traceback import walk_tb
from types import TracebackType
from typing import Any

from deferlab.machine.usercode import is_user_file
from deferlab.messages import DeferlabError


def show_error(
    shell: Any, kind: type, error: BaseException, traceback: TracebackType, tb_offset: object = None
) -> None:
    """IPython's handler of an exception. deferlab's own errors name their cause, and get no traceback."""
    for each in _with_causes(error):
        each.__traceback__ = _users_frames(each.__traceback__)
    # IPython skips the first frame, which is its own.
    shown = TracebackType(None, traceback.tb_frame, traceback.tb_lasti, traceback.tb_lineno)
    shown.tb_next = _users_frames(traceback.tb_next)
    shell.showtraceback((kind, error, shown), exception_only=isinstance(error, DeferlabError))


def _with_causes(error: BaseException | None) -> list[BaseException]:
    chain: list[BaseException] = []
    while error is not None and not any(error is seen for seen in chain):
        chain.append(error)
        error = error.__cause__ or error.__context__
    return chain


def _users_frames(traceback: TracebackType | None) -> TracebackType | None:
    """A traceback that never enters deferlab stays whole. Of any other, the user's frames are left."""
    if not any(
        frame.f_globals.get("__name__", "").startswith("deferlab.") for frame, _ in walk_tb(traceback)
    ):
        return traceback
    steps = []
    while traceback:
        steps.append(traceback)
        traceback = traceback.tb_next
    for step in reversed(steps):
        if is_user_file(step.tb_frame.f_code.co_filename):
            traceback = TracebackType(traceback, step.tb_frame, step.tb_lasti, step.tb_lineno)
    return traceback
