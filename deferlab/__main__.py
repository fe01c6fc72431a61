"""``python -m deferlab``."""

from deferlab.cli import main

main()
