"""Mistakes in a sensor's own code that keep it waiting. `check` reports the same ones."""

from deferlab.analysis.kept_state import lost_between_pokes
from deferlab.analysis.pokes import poke_of, wrong_answers
from deferlab.analysis.waiting import RESCHEDULE, renders_the_present, written_mode
from deferlab.analysis.why.moment import Moment, Reason, Reasons
from deferlab.messages import Message


def causes(now: Moment) -> Reasons:
    """Each reason's code is the name of the checker's rule."""
    reschedules = written_mode(now.operator) == RESCHEDULE
    if reschedules and renders_the_present(now.operator):
        message = Message(
            "Its target is worked out from the present time again at every poke, so it moves on."
        )
        yield Reason("moving-target", message)
    if poke := poke_of(now.operator):
        lost = lost_between_pokes(poke, now.task.task_id) if reschedules else []
        for code, faults in (("poke-answer", wrong_answers(poke)), ("lost-state", lost)):
            for fault in faults:
                problem = now.run.history.secrets.hide(fault.problem)
                yield Reason(code, Message("{tasks}: {text}", tasks=fault.location, text=problem))
        if lost:
            yield Reason("new-process", Message("Each poke runs in a new process, which has none of that."))
