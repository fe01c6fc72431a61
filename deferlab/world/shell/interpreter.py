"""Parse a script and run it in the simulated shell. Real DAGs hold ``rm -rf``, so nothing is executed."""

import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from typing import NamedTuple

from deferlab.world.shell.commands import Exit, Jump, Session
from deferlab.world.shell.words import NotUnderstood, tokens

_SEPARATORS = (";", "\n")
_ENDS_A_COMMAND = (*_SEPARATORS, "&&", "||", "|", "&", ")")
_CANNOT_BEGIN = {"then", "elif", "else", "fi", "do", "done", "}", "case", "function", "select"}
_ROUND_SECONDS = 0.001  # so that a loop with no sleep still moves the clock

# A step is told whether its status is being tested, since ``set -e`` then lets a failure pass.
Step = Callable[[Session, bool], int]


class Outcome(NamedTuple):
    """How a script ended: its exit status, and its last line of output."""

    status: int
    last_line: str
    unknown: list[str]  # what was taken to succeed, or to be empty


def run_script(script: str, session: Session, log: Callable[[str], object]) -> Outcome:
    """Run a script on virtual time, and give each line of its output to `log`."""
    last_line = ""
    pending = ""  # the start of a line that has not ended

    def write(text: str) -> None:
        nonlocal last_line, pending
        *lines, pending = (pending + text).split("\n")
        for last_line in lines:
            log(last_line)

    session.write = write
    session.write_error = write
    session.output_of = _output_of
    status = _run_until_exit(_parse(script), session, tested=False)
    write("\n" if pending else "")
    return Outcome(status, last_line.rstrip(), session.unknown)


@lru_cache(maxsize=256)
def _parse(script: str) -> Step:
    try:
        return _Parser(tokens(script)).sequence()
    except (NotUnderstood, RecursionError):
        return lambda session, tested: session.assume(script)


def _run_until_exit(step: Step, session: Session, tested: bool) -> int:
    try:
        return step(session, tested)
    except Exit as stop:
        return int(stop.args[0])
    except Jump as jump:
        return session.assume(jump.args[0])


def _output_of(session: Session, script: str) -> str:
    child = session.subshell()
    pieces = list[str]()
    child.write = pieces.append
    child.flags.discard("e")
    session.variables["?"] = str(_run_until_exit(_parse(script), child, tested=False))
    return "".join(pieces).rstrip("\n")


def _repeat(rounds: Iterable[object], body: Step, session: Session, tested: bool) -> int:
    status = 0
    for _ in rounds:
        try:
            status = body(session, tested)
        except Jump as jump:
            status = 0
            if jump.args[0] == "break":
                break
        time.sleep(_ROUND_SECONDS)
    return status


class _Parser:
    """Turns lists, ``&&``, ``||``, ``!``, groups, ``if`` and loops into functions that give a status."""

    def __init__(self, words: list[str]) -> None:
        self._tokens = deque(words)

    def _next(self) -> str | None:
        return self._tokens[0] if self._tokens else None

    def _take(self, *expected: str) -> str:
        if not self._tokens or (expected and self._next() not in expected):
            raise NotUnderstood
        return self._tokens.popleft()

    def _skip(self, *words: str) -> bool:
        found = self._next() in words
        while self._next() in words:
            self._tokens.popleft()
        return found

    def sequence(self, *until: str) -> Step:
        steps = []
        self._skip(*_SEPARATORS)
        while self._tokens and self._next() not in until:
            steps.append(self._and_or())
            if self._skip("&"):
                steps[-1] = lambda session, tested: session.assume("... &")
            elif not self._skip(*_SEPARATORS) and self._tokens and self._next() not in until:
                raise NotUnderstood
            self._skip(*_SEPARATORS)
        return lambda session, tested: [0, *(step(session, tested) for step in steps)][-1]

    def _enclosed(self, end: str) -> Step:
        step = self.sequence(end)
        self._take(end)
        return step

    def _and_or(self) -> Step:
        links = [("&&", self._skip("!"), self._next(), self._pipeline())]
        while self._next() in ("&&", "||"):
            connective = self._take()
            self._skip("\n")
            links.append((connective, self._skip("!"), self._next(), self._pipeline()))

        def run(session: Session, tested: bool) -> int:
            status = 0
            for position, (connective, negated, first, command) in enumerate(links, 1):
                if (status == 0) == (connective == "&&"):
                    is_tested = tested or negated or position < len(links)
                    status = command(session, is_tested)
                    status = int(not status) if negated else status
                    session.variables["?"] = str(status)
                    compound = first in ("if", "for", "while", "until", "{")
                    if status and "e" in session.flags and not (is_tested or compound):
                        raise Exit(status)
            return status

        return run

    def _pipeline(self) -> Step:
        first = self._next()
        command = self._command()
        piped = False
        while self._skip("|"):
            self._skip("\n")
            piped = bool(self._command())
        return (lambda session, tested: session.assume(f"{first} ... | ...")) if piped else command

    def _command(self) -> Step:
        first = self._next()
        if first in _CANNOT_BEGIN:
            raise NotUnderstood
        if first == "if":
            return self._if()
        if first in ("while", "until"):
            return self._while()
        if first == "for":
            return self._for()
        if first in ("{", "("):
            body = self._enclosed("}" if self._take() == "{" else ")")
            return (
                body
                if first == "{"
                else lambda session, tested: _run_until_exit(body, session.subshell(), tested)
            )
        words = self._words()
        if not words:
            raise NotUnderstood
        return lambda session, tested: session.run(words)

    def _words(self) -> list[str]:
        words: list[str] = []
        while self._tokens and (self._next() not in _ENDS_A_COMMAND or words[:1] == ["[["]):
            if (word := self._take()) == "(" and words[:1] != ["[["]:
                raise NotUnderstood
            words.append(word)
            if words[0] == "[[" and word == "]]":
                break
        return words

    def _if(self) -> Step:
        self._take("if", "elif")
        condition = self._enclosed("then")
        body = self.sequence("elif", "else", "fi")
        if self._next() == "elif":
            otherwise = self._if()
        else:
            self._skip("else")
            otherwise = self._enclosed("fi")
        return lambda session, tested: (otherwise if condition(session, True) else body)(session, tested)

    def _while(self) -> Step:
        while_true = self._take() == "while"
        condition = self._enclosed("do")
        body = self._enclosed("done")

        def rounds(session: Session) -> Iterator[None]:
            """A condition that was only assumed might never change, so it ends the loop."""
            while True:
                unknown_before = len(session.unknown)
                if (condition(session, True) == 0) != while_true or len(session.unknown) > unknown_before:
                    return
                yield

        return lambda session, tested: _repeat(rounds(session), body, session, tested)

    def _for(self) -> Step:
        self._take("for")
        name = self._take()
        self._take("in")
        words = self._words()
        self._skip(*_SEPARATORS)
        self._take("do")
        body = self._enclosed("done")

        def rounds(session: Session) -> Iterator[None]:
            try:
                values = [value for word in words for value in session.expander.fields(word, session.folder)]
            except NotUnderstood:
                session.assume(f"for {name} in {' '.join(words)}")
                return
            for session.variables[name] in values:
                yield

        return lambda session, tested: _repeat(rounds(session), body, session, tested)
