"""``python -m deferlab.course [LESSON]...``: ``deferlab build``, for the built-in course."""

import sys
from runpy import run_module

from deferlab.course.source import NOTEBOOKS

if __name__ == "__main__":
    sys.argv[1:1] = ["build", str(NOTEBOOKS)]
    run_module("deferlab", run_name="__main__")
