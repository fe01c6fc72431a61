"""Find the unset setting for want of which a file fails: ``os.getenv("X")`` gave None, say.

Only that one becomes a placeholder. The others keep the code's own defaults, which may be its schedule.
"""

from dataclasses import dataclass, field
from pathlib import Path

_MOST_TRIED_ALONE = 12


@dataclass
class UnsetSettings:
    """Which keys give a placeholder in place of nothing."""

    is_watching: bool = False  # whether the calls that read a setting are wrapped
    filled: frozenset[object] = frozenset()
    read: dict[object, None] = field(default_factory=dict)  # the other unset keys that the last parse read
    # What was filled when each file first loaded. With more, a later parse would seem to give other values.
    by_file: dict[Path, frozenset[object]] = field(default_factory=dict)


class Search:
    """The attempts to mend one file. Each key is tried alone, the last read first, and then all at once."""

    def __init__(self, settings: UnsetSettings) -> None:
        self._settings = settings
        self._at_start = settings.is_watching, settings.filled
        self._has_begun = False
        self._error = ""
        self._untried: list[frozenset[object]] = []

    def was_no_help(self, error: str) -> bool:
        """Whether the key that was tried last left the error as it was."""
        return error == self._error

    def go_on(self, error: str) -> bool:
        """Prepare the next attempt, after one that ended in `error`. False if nothing is left to try."""
        settings = self._settings
        if not self._has_begun:  # one parse, only to see which keys it reads
            self._has_begun = settings.is_watching = True
            return True
        if error != self._error:
            self._error = error
            keys = list(settings.read)
            choices = [keys] * (len(keys) > 1) + [[key] for key in keys[-_MOST_TRIED_ALONE:]]
            self._untried = [settings.filled.union(choice) for choice in choices]
        if not self._untried:
            return False
        settings.filled = self._untried.pop()
        return True

    def give_up(self) -> None:
        """Leave the settings as they were before this file."""
        self._settings.is_watching, self._settings.filled = self._at_start
