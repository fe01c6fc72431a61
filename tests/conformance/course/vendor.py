"""Lesson 10's vendor, as a server on loopback that has a bad night."""

import json
import threading
from base64 import b64encode
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer

LOGIN = {"login": "ana", "password": "s3cret"}
ROWS = 1200
# What each request about an export gets in turn: its status, an HTTP error, or None for no answer at all.
ANSWERS = {"e1": ["RUNNING", 503, None, 401, "FAILED"], "e2": ["DONE"]}


class Vendor(BaseHTTPRequestHandler):
    def do_POST(self):
        if self.is_admitted(self.path == "/exports"):
            self.server.started.append(f"e{len(self.server.started) + 1}")
            self.answer(200, {"id": self.server.started[-1]})

    def do_GET(self):
        job = self.path.removeprefix("/exports/")
        if not self.is_admitted(job in self.server.started and job in ANSWERS):
            return
        given = self.server.given.setdefault(job, [])
        given.append(answer := ANSWERS[job][min(len(given), len(ANSWERS[job]) - 1)])
        print(f"The vendor's answer about {job}: {answer}")
        if isinstance(answer, int):
            self.answer(answer, {})
        elif answer:
            self.answer(200, {"status": answer} | ({"rows": ROWS} if answer == "DONE" else {}))

    def is_admitted(self, exists):
        expected = b64encode("{login}:{password}".format(**LOGIN).encode()).decode()
        is_known = self.headers["Authorization"] == f"Basic {expected}"
        if not (is_known and exists):
            self.answer(404 if is_known else 403, {})
        return is_known and exists

    def answer(self, status, data):
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(data).encode())

    def log_message(self, *arguments):
        pass


@contextmanager
def server():
    """Yield the running server. `started` has the exports' ids, and `given` the answers about each."""
    with HTTPServer(("127.0.0.1", 0), Vendor) as running:
        running.started = []
        running.given = {}
        threading.Thread(target=running.serve_forever).start()
        try:
            yield running
        finally:
            running.shutdown()
