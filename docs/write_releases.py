"""Write the table in docs/releases.md from deferlab/sdk/releases.py: ``python docs/write_releases.py``."""

import inspect
import re
from pathlib import Path

from deferlab.sdk.releases import RELEASES, Release

PAGE = Path(__file__).with_name("releases.md")
MARKER = "<!-- The rest is written by docs/write_releases.py. -->\n"


def table():
    """A heading for each comment that opens a group of fields, and a row for each field."""
    names = [release.name for release in RELEASES]
    lines = []
    for group in inspect.getsource(Release).split("\n\n"):
        if heading := re.match(r" +# (.+)", group):
            lines += [
                "",
                f"## {heading[1]}",
                "",
                f"| | | {' | '.join(names)} |",
                "|---|---|" + "---|" * len(names),
            ]
            for field, comment in re.findall(r"(?m)^ +(\w+): [^#\n]+(?:# (.+))?$", group):
                values = [getattr(release, field) for release in RELEASES]
                cells = [("yes" if value else "no") if isinstance(value, bool) else value for value in values]
                lines.append(f"| `{field}` | {comment} | {' | '.join(map(str, cells))} |")
    return "\n".join(lines) + "\n"


def page():
    """The page as it should be."""
    return PAGE.read_text(encoding="utf-8").partition(MARKER)[0] + MARKER + table()


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
