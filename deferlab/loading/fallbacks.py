"""Tell whether an import is one that its file is prepared to see fail."""

import dis
from types import FrameType

from deferlab.machine.handlers import is_guarded
from deferlab.machine.usercode import Location

_IMPORTING = {dis.opmap["IMPORT_NAME"], dis.opmap["IMPORT_FROM"]}


def is_importing(frame: FrameType) -> bool:
    """Whether the frame is in the middle of an ``import`` statement."""
    return frame.f_code.co_code[frame.f_lasti] in _IMPORTING


def has_fallback(frame: FrameType) -> bool:
    """Whether the frame is importing inside a ``try`` that expects an `ImportError`.

    Such code is testing which Airflow it runs on, so a name from another release must fail to import.
    """
    if not frame.f_code.co_exceptiontable or not is_importing(frame):
        return False
    location = Location(frame.f_code.co_filename, frame.f_lineno)
    return is_guarded(location, ("ImportError", "ModuleNotFoundError"))
