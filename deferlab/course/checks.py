"""The public names for writing an exercise's check. A lesson's ``check`` sections have them all imported."""

from deferlab.course.answers import expect_answer, expect_argument
from deferlab.course.exercises import Trial, describe, exercise, first_cause, require, with_arguments
from deferlab.durations import format_duration
from deferlab.locales import _
from deferlab.sdk.dag import DAG
from deferlab.world.world import World

__all__: list[str] = [
    "DAG",
    "Trial",
    "World",
    "_",
    "describe",
    "exercise",
    "expect_answer",
    "expect_argument",
    "first_cause",
    "format_duration",
    "require",
    "with_arguments",
]
