"""Tasks that poll a web service, checked against a generated one and against a scripted one."""

import pytest

from deferlab import World, simulate

SOURCE = """
import httpx, requests
from airflow.providers.http.hooks.http import HttpAsyncHook, HttpHook

class Export(BaseTrigger):
    def __init__(self, url):
        super().__init__()
        self.url = url

    def serialize(self):
        return "waiting.Export", {"url": self.url}

    async def fetch(self):
        async with httpx.AsyncClient() as client:
            return (await client.get(self.url)).json()

    async def run(self):
        while True:
            state = (await self.fetch())["job"]["state"]
            if state in ("DONE", "FAILED"):
                yield TriggerEvent({"state": state})
                return
            await asyncio.sleep(600)

class Run(BaseOperator):
    def execute(self, context):
        url = URL + requests.post(URL).json()["id"]
        self.defer(trigger=Export(url), method_name="done", timeout=timedelta(hours=4))

    def done(self, context, event):
        if event["state"] != "DONE":
            raise AirflowException(event)
---
with DAG("exports"):
    Run(task_id="run")
"""
SENSOR = """
import requests
def is_done():
    body = requests.get(URL).json()
    if body["runs"][0]["status"] == "failed":
        raise AirflowException(body.get("error"))
    return body["runs"][0]["status"] == "completed"
with DAG("d"):
    PythonSensor(task_id="wait", python_callable=is_done, timeout=3600, poke_interval=300)
"""
ENDS = 'if state in ("DONE", "FAILED"):'
READ = 'state = (await self.fetch())["job"]["state"]'
FETCH = "async with httpx.AsyncClient() as client:\n            return (await client.get(self.url)).json()"
RAISE = "raise AirflowException(event)"
ONLY_DONE = {ENDS: 'if state == "DONE":'}
COUNTS = {
    "while True:": "for _ in range(12):",
    "sleep(600)": 'sleep(600)\n        yield TriggerEvent({"state": "TIMEOUT"})',
}
THREE_FAULTS = ONLY_DONE | COUNTS | {RAISE: "print(event)"}
THREE_FINDINGS = (
    "deadline-restarts error fetch",
    "false-success error def done",
    "unhandled-status warning def run",
)

CASES = {
    "correct": (SOURCE, {}),
    "three faults": (SOURCE, THREE_FAULTS, *THREE_FINDINGS),
    "never ends on a failure": (SOURCE, ONLY_DONE, "unhandled-status warning def run"),
    "a failure passes for success": (SOURCE, {RAISE: "print(event)"}, "false-success error def done"),
    "the operator judges": (SOURCE, {ENDS: 'if state != "RUNNING":'}),
    "test turned round": (
        SOURCE,
        {ENDS: 'if state != "DONE":', RAISE: "pass"},
        "never-waits warning while True",
        "false-success warning def done",
    ),
    "through a hook, with no connection given": (
        SOURCE,
        ONLY_DONE | {"requests.post(URL)": 'HttpHook(http_conn_id="vendor").run("jobs")'},
        "unhandled-status warning def run",
    ),
    "synchronous client": (
        SOURCE,
        {FETCH: "return requests.get(self.url).json()"},
        "blocking-call error get",
    ),
    "client in a thread": (
        SOURCE,
        ONLY_DONE | {FETCH: "return (await asyncio.to_thread(requests.get, self.url)).json()"},
        "unhandled-status warning def run",
    ),
    "helper in an executor": (
        SOURCE,
        ONLY_DONE
        | {
            "async def fetch": "def fetch",
            FETCH: "return requests.get(self.url).json()",
            "await self.fetch()": "await asyncio.get_running_loop().run_in_executor(None, self.fetch)",
        },
        "unhandled-status warning def run",
    ),
    "counts its looks for a status code": (
        SOURCE,
        COUNTS | {READ: 'state = "DONE"', ENDS: "if (await httpx.AsyncClient().get(self.url)).is_success:"},
        "deadline-restarts error is_success",
    ),
    "response_check that returns nothing": (
        "from airflow.providers.http.sensors.http import HttpSensor\n"
        "def is_done(response):\n    response.json()['state'] == 'DONE'\n"
        "with DAG('d'):\n    HttpSensor(task_id='wait', endpoint='job', response_check=is_done)",
        {},
        "poke-answer error def is_done",
    ),
    "the trigger starts the job": (
        SOURCE,
        {"while True:": "await httpx.AsyncClient().post(self.url)\n        while True:"},
        "repeated-side-effect warning post",
    ),
    "the trigger logs in": (
        SOURCE,
        {"while True:": 'await httpx.AsyncClient().post(self.url + "/token")\n        while True:'},
    ),
    "waits for a start": (SOURCE, {ENDS: 'if state == "RUNNING":', '!= "DONE"': '!= "RUNNING"'}),
    "words that are not known": (SOURCE, {ENDS: 'if state != "BAKING":', '!= "DONE"': '!= "BAKED"'}),
    "a form that is not understood": (SOURCE, {READ: "state = list((await self.fetch()).values())[3]"}),
    "failure in a field of its own": (
        SOURCE,
        {ENDS: 'if state == "DONE" or (await self.fetch()).get("error"):'},
    ),
    "correct sensor": (SENSOR, {}),
    "sensor that waits on after a failure": (
        SENSOR,
        {'body["runs"][0]["status"] == "failed"': "not body"},
        "unhandled-status warning def is_done",
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_findings_with_a_generated_service(expect, case):
    expect(*CASES[case])


@pytest.mark.parametrize("answer", ["requests.get(URL).ok", 'requests.get(URL).json()["ready"]'])
def test_a_wait_for_a_status_code_or_a_flag_is_taken_to_its_end(checked, answer):
    findings = checked(
        SENSOR,
        {"body = requests.get(URL).json()": f"return {answer}", '"failed"': "None", '"completed"': "None"},
    )
    assert not findings
    assert not findings.unexercised


def test_a_scripted_world_gives_the_form_that_the_source_does_not_show(expect):
    edits = THREE_FAULTS | {READ: "[state] = (await self.fetch()).values()"}
    world = World().http("*/1", json={"phase": "QUEUED"}).http("*/1", at="9h", json={"phase": "DONE"})
    expect(SOURCE, edits, *THREE_FINDINGS, world=world)


def test_run_names_the_cause_that_check_gives(dag_file):
    source = SENSOR.replace('body["runs"][0]["status"] == "failed"', "not body")
    path = dag_file(source.replace("URL", "'https://api.example.com/runs'"))
    world = World().http("*", json={"runs": [{"status": "running"}]})
    assert simulate(path, world=world).why("wait").codes == ["timed-out", "http-answer"]
    world.http("*", at="20m", json={"runs": [{"status": "failed"}]})
    assert simulate(path, world=world).why("wait").codes == ["timed-out", "http-answer", "unhandled-status"]
