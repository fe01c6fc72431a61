"""What the page asks about the learner's work as a whole. Each function gives the lines to tell them."""

from pathlib import Path

from deferlab.course.download import MOST_MEGABYTES, zipped
from deferlab.course.source import Course
from deferlab.course.workspace import copy_edition
from deferlab.locales import _
from deferlab.site.kernel.shell import OUTPUT
from deferlab.site.kernel.startup import load_bundle
from deferlab.site.restoring import restore


def hand_out(language: str, course: str) -> list[str]:
    """Update the learner's copy from a newly published site, as ``deferlab lab`` does after an upgrade."""
    load_bundle(f"edition-{language}")
    return copy_edition(Path.home(), language, Course.at(course))


def pack() -> list[str]:
    """Send the page a zip file of all the work."""
    if not (content := zipped(Path.cwd())):
        return [_("It is larger than {size} MB.", size=MOST_MEGABYTES)]
    OUTPUT.send("zip", {}, buffers=[content])
    return []


def bring_back(archive: memoryview, languages: list[str]) -> list[str]:
    """Add the files of such a zip file to the learner's own."""
    return restore(bytes(archive), Path.cwd(), languages)
