"""The commands that the simulated shell knows. Any other is recorded, and taken to succeed."""

import operator
import os
import re
import time
from collections.abc import Callable
from copy import copy
from fnmatch import fnmatchcase
from typing import Self

from deferlab.machine.disk import Disk
from deferlab.machine.notes import looked_for
from deferlab.world.shell.words import Expander, NotUnderstood

_FILE_TESTS: dict[str, Callable[[str], object]] = {
    "-e": os.path.exists,
    "-r": os.path.exists,
    "-f": os.path.isfile,
    "-d": os.path.isdir,
    "-s": lambda path: os.path.exists(path) and os.path.getsize(path),
}
_SET_BY_BASH = re.compile(
    r"PATH|PWD|RANDOM|SECONDS|HOSTNAME|UID|PPID|SHELL|SHLVL|LINENO|BASH.*|AIRFLOW_CTX_.*"
)
_ASSIGNMENT = re.compile(r"([A-Za-z_]\w*)=(.*)", re.DOTALL)
_SLEEP_UNITS = {"": 1, "s": 1, "m": 60, "h": 3600, "d": 86_400}


class Exit(Exception):
    """Ends the shell or subshell. Its argument is the exit status."""


class Jump(Exception):
    """Leaves a round of a loop. Its argument is "break" or "continue"."""


class Session:
    """The state of one shell. A variable whose value cannot be known is None."""

    def __init__(self, env: dict[str, str], inherits: bool, folder: str, disk: Disk) -> None:
        self.variables: dict[str, str | None] = {**env, "?": "0"}
        self.folder = folder
        self._inherits = inherits
        self._disk = disk
        self.flags: set[str] = set()
        self.write: Callable[[str], object] = lambda text: None
        self.write_error: Callable[[str], object] = self.write
        self.output_of: Callable[[Session, str], str] = lambda session, script: ""
        self.unknown: list[str] = []  # commands and $variables that were assumed; subshells share it

    def subshell(self) -> Self:
        """A copy whose variables, flags and folder can change without affecting this one."""
        child = copy(self)
        child.variables = dict(self.variables)
        child.flags = set(self.flags)
        return child

    @property
    def expander(self) -> Expander:
        """Expands words with this shell's variables."""
        return Expander(self._variable, lambda script: self.output_of(self, script))

    def _variable(self, name: str, may_be_unset: bool) -> str | None:
        if self.variables.get(name) is not None:
            return self.variables[name]
        if name in self.variables or self._inherits or _SET_BY_BASH.fullmatch(name):
            self.unknown.append(f"${name}")  # the real worker's environment is not this machine's
        elif "u" in self.flags and not may_be_unset:
            raise Exit(127)
        return None

    def assume(self, command: str) -> int:
        """Record a command that cannot be simulated, and give the status of success."""
        self.unknown.append(command)
        return 0

    def run(self, words: list[str]) -> int:
        """Run one simple command, given as words not yet expanded, and give its exit status."""
        unknown_before = len(self.unknown)
        before = (self.write, self.write_error)
        try:
            words = self._redirect(words)
            if words[:1] == ["export"] or all(map(_ASSIGNMENT.fullmatch, words)):
                return self._assign(words)
            if words[0] == "[[":
                holds = self._double_bracket_test(words[1:-1])
                return 0 if len(self.unknown) > unknown_before else int(not holds)
            fields = [field for word in words for field in self.expander.fields(word, self.folder)]
            if len(self.unknown) > unknown_before and fields[:1] != ["echo"]:
                raise NotUnderstood
            return self._builtin(fields)
        except (NotUnderstood, ValueError):
            return self.assume(" ".join(words))
        except OSError as error:
            self.write_error(f"{error.strerror}\n")
            return 1
        finally:
            self.write, self.write_error = before

    def _redirect(self, words: list[str]) -> list[str]:
        """Apply the redirections among `words`, and give the other words."""
        kept = []
        rest = iter(words)
        for word in rest:
            if word == "2>&1":
                self.write_error = self.write
            elif word in (">&2", "1>&2"):
                self.write = self.write_error
            elif re.fullmatch(r"[12&]?>>?", word):
                unknown_before = len(self.unknown)
                target = self.expander.text(next(rest, ""))
                writer = self._writer_to(
                    target if len(self.unknown) == unknown_before else os.devnull, word.endswith(">>")
                )
                self.write = self.write if word[0] == "2" else writer
                self.write_error = writer if word[0] in "2&" else self.write_error
            elif word == "<" or re.fullmatch(r"\d?>[>&\d]*", word):
                raise NotUnderstood
            else:
                kept.append(word)
        return kept

    def _writer_to(self, name: str, append: bool) -> Callable[[str], object]:
        streams = {"/dev/stdout": self.write, "/dev/stderr": self.write_error}
        if name in (*streams, "/dev/null", os.devnull):
            return streams.get(name, len)
        self._create(name, append)
        return lambda text: self._disk.write(self._path(name), text, append=True)

    def _path(self, name: str) -> str:
        return name and os.path.join(self.folder, name)

    def _create(self, name: str, append: bool) -> None:
        if not name:
            raise NotUnderstood
        if not os.path.isdir(folder := os.path.dirname(self._path(name))) and folder != self.folder:
            self.assume(f"mkdir -p {folder}")  # the real worker may well have it
        self._disk.write(self._path(name), append=append)
        looked_for(self._path(name), True)

    def _assign(self, words: list[str]) -> int:
        status = 0
        for found in filter(None, map(_ASSIGNMENT.fullmatch, words)):
            unknown_before = len(self.unknown)
            value = None
            try:
                value = self.expander.text(found[2])
            except NotUnderstood:
                self.assume(found[0])
            self.variables[found[1]] = value if len(self.unknown) == unknown_before else None
            if words[0] != "export" and re.search(r"\$\([^(]|`", found[2]):
                status = int(self.variables["?"] or 0)
        return status

    def _builtin(self, words: list[str]) -> int:
        names = [word for word in words[1:] if not word.startswith("-")]
        flags = set("".join(word[1:] for word in words[1:] if word.startswith("-")))
        match words:
            case [] | ["true" | ":", *_]:
                pass
            case ["false", *_]:
                return 1
            case ["exit", *status]:
                raise Exit(int(status[0] if status else self.variables["?"] or 0) % 256)
            case ["break" | "continue" as jump]:
                raise Jump(jump)
            case ["set", *options] if all(re.fullmatch(r"[-+][euxo]+|pipefail", word) for word in options):
                self.flags |= flags
                self.flags -= set("".join(word for word in options if word[0] == "+"))
            case ["sleep", *times]:
                return self._sleep(times)
            case ["echo", "-n", *text] if not flags - {"n"}:
                self.write(" ".join(text))
            case ["echo", *text] if not (text and re.fullmatch("-[neE]+", text[0])):
                self.write(" ".join(text) + "\n")
            case ["seq", first, last] if int(last) - int(first) < 100_000:
                self.write("".join(f"{number}\n" for number in range(int(first), int(last) + 1)))
            case ["touch", *_] if names and not flags:
                for name in names:
                    self._create(name, append=True)
            case ["rm", *_] if names and flags <= set("rRf"):
                return max([self._remove(name, flags) for name in names])
            case ["mkdir", *_] if names:
                for name in names:
                    self._disk.make_folder(self._path(name))
                raise NotUnderstood
            case ["cd", name]:
                self.folder = os.path.normpath(self._path(name))
                if not os.path.isdir(self.folder):
                    raise NotUnderstood
            case ["test", *test] | ["[", *test, "]"]:
                return int(not self._test(test))
            case _:
                raise NotUnderstood
        return 0

    def _sleep(self, times: list[str]) -> int:
        parts = [re.fullmatch(r"(\d+\.?\d*|\.\d+)([smhd]?)", text) for text in times]
        if "infinity" in times:
            raise NotUnderstood
        if not parts or None in parts:
            self.write_error("sleep: invalid time interval\n")
            return 1
        time.sleep(sum(float(part[1]) * _SLEEP_UNITS[part[2]] for part in parts if part))
        return 0

    def _remove(self, name: str, flags: set[str]) -> int:
        path = self._path(name)
        if not os.path.lexists(path):
            reason = "" if "f" in flags else "No such file or directory"
        elif os.path.isdir(path) and not (
            flags & set("rR") and os.path.basename(name.rstrip("/")).strip(".")
        ):
            reason = "Is a directory"
        else:
            self._disk.remove(path)
            return 0
        self.write_error(reason and f"rm: cannot remove '{name}': {reason}\n")
        return int(bool(reason))

    def _double_bracket_test(self, words: list[str]) -> bool:
        """The inside of ``[[ ]]``, where words are not split and the right of ``==`` is a pattern."""
        for connective, combine in (("||", any), ("&&", all)):
            if connective in words:
                cut = words.index(connective)
                return combine(map(self._double_bracket_test, (words[:cut], words[cut + 1 :])))
        match words:
            case ["!", *rest]:
                return not self._double_bracket_test(rest)
            case [left, "=" | "==" | "!=" as comparison, right]:
                matches = fnmatchcase(self.expander.text(left), self.expander.pattern(right))
                return matches == (comparison != "!=")
        return self._test([*map(self.expander.text, words)])

    def _test(self, test: list[str]) -> bool:
        match test:
            case [] | [_]:
                return any(test)
            case [left, "=" | "==" | "!=" as comparison, right]:
                return (left == right) == (comparison != "!=")
            case [left, "-eq" | "-ne" | "-lt" | "-le" | "-gt" | "-ge" as comparison, right]:
                return bool(getattr(operator, comparison[1:])(int(left), int(right)))
            case ["!", *rest]:
                return not self._test(rest)
            case ["-z" | "-n" as flag, text]:
                return bool(text) == (flag == "-n")
            case [flag, name] if flag in _FILE_TESTS:
                return looked_for(self._path(name), bool(_FILE_TESTS[flag](self._path(name))))
        raise NotUnderstood
