"""A made-up web service that runs one job, and speaks of it in the words that a task expects."""

import re
from collections.abc import Sequence
from typing import Any

from deferlab.analysis.checker.expected_answers import comparisons, document_with, paths_read, with_threads
from deferlab.analysis.job_words import JOB_DONE, Path, json_of, meaning, statuses_in
from deferlab.analysis.source import Function, names_used
from deferlab.machine.http.exchange import Request, Response
from deferlab.world.deployment import WorldDeployment
from deferlab.world.http import Route, response, routes_for

_STATUS_KEY = re.compile(r".*(status|state|phase)", re.IGNORECASE)
_DONE_KEY = re.compile(rf"(is_?)?({JOB_DONE}|ready|available|exists)", re.IGNORECASE)
_HTTP_STATUS = {"status_code", "status", "ok", "is_success"}
_ERROR_KEY = re.compile(r"(error|fail).*", re.IGNORECASE)


class JobServer:
    """Answers every URL with the state of one job.

    :param polling: the code that asks about the job.
    :param others: the rest of the task's code, which may start the job or judge its end.
    :param scripted: the user's own routes. They give the form of their URLs' answers, but not the timing.
    """

    def __init__(self, polling: list[Function], others: list[Function], scripted: Sequence[Route]) -> None:
        self._scripted = scripted
        polling = with_threads(polling)
        self._paths = paths_read([*polling, *others])
        tests = [test for test in comparisons(polling) if meaning(test.word)]
        self._subjects = {test.subject for test in tests}
        words = [test.word for test in tests]
        self.tests_for_running = "running" in map(meaning, words)
        words += [text for route in scripted for _, text in statuses_in(json_of(route.response))]
        keys = [str(path[-1]) for path in paths_read(polling)]
        reads_status = words or any(_STATUS_KEY.fullmatch(key) or _DONE_KEY.fullmatch(key) for key in keys)
        reads_code = not keys or not _HTTP_STATUS.isdisjoint(names_used(polling).split())
        self._tells_by_code = reads_code and not reads_status
        if "success" not in map(meaning, words):  # a trigger may pass the status on for the operator to judge
            words += [test.word for test in comparisons(others)]
        self.words = {status: word for word in reversed(words) if (status := meaning(word))}
        self._is_in_capitals = any(word.isupper() for word in self.words.values())

    def word_for(self, status: str) -> str:
        """What the service calls a status."""
        return self.words.get(status, status.upper() if self._is_in_capitals else status)

    @property
    def is_for_a_job(self) -> bool:
        """Whether the task waits for work to end, which can fail, and reads one field to learn of that."""
        is_job = re.fullmatch(JOB_DONE, self.words.get("success", "").lower()) or self.tests_for_running
        return bool(is_job) and len(self._subjects) == 1

    @property
    def bad_endings(self) -> list[str]:
        """Any job can fail. That it can be cancelled is known only if something names that status."""
        return ["failed", *self.words.keys() & {"cancelled"}] if self.is_for_a_job else []

    def serve(self, ends_at: float, outcome: str, deployment: WorldDeployment) -> None:
        """Answer a simulation's requests. The job is running until `ends_at`, and then has that outcome."""
        deployment.http.fallback = lambda request: self._answer(
            request, "running" if deployment.clock.now < ends_at else outcome
        )

    def _answer(self, request: Request, status: str) -> Response:
        if routes := sorted(routes_for(self._scripted, request), key=lambda route: route.at):
            return self._from_script(routes, status)
        if status == "running" and self._tells_by_code and request.method in ("GET", "HEAD"):
            return response(404)
        return response(data=document_with({path: self._value(path, status) for path in self._paths}))

    def _value(self, path: Path, status: str) -> Any:
        key = str(path[-1])
        if path in self._subjects or (_STATUS_KEY.fullmatch(key) and self.words):
            return self.word_for(status)
        if _DONE_KEY.fullmatch(key):
            return status == "success"
        if _ERROR_KEY.fullmatch(key):
            return status if status == "failed" else None
        return "1"  # serves as an id, a name or a number

    def _from_script(self, routes: list[Route], status: str) -> Response:
        """The scripted answer with that status; or else the first or the last, with its word changed."""
        for route in routes:
            if status in (
                meaning(text) for path, text in statuses_in(json_of(route.response)) if path in self._subjects
            ):
                return route.response
        route = routes[0] if status == "running" else routes[-1]
        document = json_of(route.response)
        places = [path for path, _ in statuses_in(document) if path]
        for *above, key in [path for path in places if path in self._subjects] or places:
            holder = document
            for step in above:
                holder = holder[step]
            holder[key] = self.word_for(status)
        if places:
            return response(route.response.status, data=document, headers=dict(route.response.headers))
        return response(404) if status == "running" and route.at > 0 else route.response
