"""Rules about triggers: two spellings of each fault, and near misses that must draw nothing."""

import pytest

SLEEP = "await asyncio.sleep(self.interval)"
LOOK = "while not os.path.exists(self.path):"
HOOK = "from airflow.providers.amazon.aws.hooks.s3 import S3Hook\n"
RUN = "    async def run(self):\n"
EVENT = 'yield TriggerEvent({"path": self.path})'
BODY = f"{LOOK}\n            {SLEEP}\n        {EVENT}"
PATH = '"waiting.Arrival"'
CLASS = "class Arrival"
STATUS = 'await AsyncClient("spark").status(self.job_id)'
RETURN = "                return\n"
ON_KILL = '    async def on_kill(self):\n        await AsyncClient("spark").cancel(self.job_id)\n'
DEADLINE = """{start}
        while not os.path.exists(self.path):
            if time.time() > {deadline}:
                raise TimeoutError
            await asyncio.sleep(self.interval)
        yield TriggerEvent({{"path": self.path}})"""


def before_run(text):
    return {RUN: f"{text}\n\n{RUN}"}


CASES = {
    "correct file trigger": ("FILE", {}),
    "correct job trigger": ("JOB", {}),
    "a lucky first draw": (
        "FILE",
        {LOOK: "while random.random() > 0.999:", CLASS: f"import random\n{CLASS}"},
    ),
    "sleep": ("FILE", {SLEEP: "time.sleep(5)"}, "blocking-call error time.sleep"),
    "aliased sleep in a helper": (
        "FILE",
        {SLEEP: "pause()", CLASS: f"from time import sleep as nap\ndef pause():\n    nap(5)\n{CLASS}"},
        "blocking-call error nap(5)",
    ),
    "sleep that only a run can see": (
        "FILE",
        {SLEEP: f'getattr(time, "sleep")(1)\n            {SLEEP}'},
        "blocking-call error getattr",
    ),
    "synchronous client": (
        "JOB",
        {STATUS: 'Client("spark").status(self.job_id)'},
        "blocking-call error Client(",
    ),
    "synchronous client that only the source shows": (
        "JOB",
        before_run(
            '    async def cleanup(self):\n        if self is None:\n            Client("s3").put("x")'
        ),
        "blocking-call error Client(",
    ),
    "real connection": (
        "FILE",
        {LOOK: "while not self.ask():"}
        | before_run(
            "    def ask(self):\n        import socket\n        return socket.socket().connect_ex(ADDRESS)"
        ),
        "blocking-call error connect_ex",
    ),
    "session kept on self": (
        "FILE",
        {
            CLASS: f"import requests\n{CLASS}",
            "self.path = path\n": "self.path = path\n        self.http = requests.Session()\n",
            LOOK: "while not self.http.get(URL).ok:",
        },
        "blocking-call error self.http.get",
        "not-a-drop-in warning Wait(",  # poke still looks for the file
    ),
    "library that is not installed": (
        "FILE",
        {
            CLASS: f"import boto3\nS3 = boto3.client('s3', endpoint_url=URL)\n{CLASS}",
            LOOK: "while not S3.head_object(Key=self.path):",
        },
        "blocking-call error head_object",
    ),
    "unknown library": (
        "FILE",
        {CLASS: f"import acme_sdk\n{CLASS}", LOOK: "while not acme_sdk.Store().exists(self.path):"},
        "blocking-call warning acme_sdk",
    ),
    "synchronous hook": (
        "FILE",
        {
            CLASS: f"from airflow.providers.amazon.aws.hooks.s3 import S3Hook\n{CLASS}",
            LOOK: "hook = S3Hook()\n        while not hook.check_for_key(self.path):",
        },
        "blocking-call error check_for_key",
    ),
    "hook whose result goes to a thread": (
        "FILE",
        {CLASS: f"{HOOK}{CLASS}", LOOK: "while not await asyncio.to_thread(S3Hook().check_for_key('k')):"},
        "blocking-call error check_for_key",
    ),
    "hook in a thread": (
        "FILE",
        {CLASS: f"{HOOK}{CLASS}", LOOK: "while not await asyncio.to_thread(S3Hook().check_for_key, 'k'):"},
    ),
    "hook in a helper that a decorator moves to a thread": (
        "FILE",
        {
            CLASS: f"{HOOK}from asgiref.sync import sync_to_async\n{CLASS}",
            LOOK: "while not await self.look():",
        }
        | before_run(
            "    @sync_to_async\n    def look(self):\n        return S3Hook().get_conn().head_object()"
        ),
    ),
    "a hook's own client": (
        "FILE",
        {CLASS: f"{HOOK}{CLASS}", LOOK: "while not S3Hook().conn.head_object():"},
        "blocking-call error head_object",
    ),
    "hook that only computes": (
        "FILE",
        {CLASS: f"{HOOK}{CLASS}"}
        | before_run("    async def on_kill(self):\n        S3Hook().parse_s3_url('k')"),
    ),
    "a lucky draw in a wrapped helper": (
        "FILE",
        {LOOK: "while await self.draw() > 0.999:", CLASS: f"from asgiref.sync import sync_to_async\n{CLASS}"}
        | before_run(
            "    @sync_to_async\n    def draw(self):\n        import random\n        return random.random()"
        ),
    ),
    "flag that starts true": (
        "FILE",
        {
            LOOK: "ready = True\n        while not ready:",
            "/data/in.csv": "{{ ds }}",
            "sleep(self.interval)": "sleep(self.every)",
        },
        "never-waits error while not ready",
        "crash warning self.every",
    ),
    "status on self that starts wrong": (
        "FILE",
        {
            LOOK: "while self.state == 'running':",
            "self.path = path\n": "self.path = path\n        self.state = None\n",
        },
        "never-waits error while self.state",
    ),
    "flag that starts false": (
        "FILE",
        {LOOK: "ready = False\n        while not ready:\n            ready = os.path.exists(self.path)"},
    ),
    "an argument that reads as a past date": (
        "FILE",
        {LOOK: "while not self.path:", "/data/in.csv": "2020-01-01"},
        "never-waits warning while not",
    ),
    "or with a constant": (
        "JOB",
        {'status != "running"': 'status == "success" or "failed"'},
        "never-waits error if status",
    ),
    "unknown name on a line that no trial reaches": (
        "FILE",
        {SLEEP: f"{SLEEP}\n            if not self.path:\n                raise MyError"},
        "crash error MyError",
    ),
    "method that only another release defines": (
        "FILE",
        {SLEEP: f"{SLEEP}\n            if not self.path:\n                self.legacy()"}
        | before_run("    if not os.sep:\n        def legacy(self): pass"),
    ),
    "error event before other cases": (
        "JOB",
        {
            'if status != "running":': "if status is None:\n"
            '                yield TriggerEvent({"status": "error"})\n'
            '            if status != "running":'
        },
        'yield-without-return error "error"',
    ),
    "trigger that cannot be built": (
        "FILE",
        {
            "self.path = path\n": "self.path = path\n        os.environ['NO_SUCH_KEY']\n",
            ', "interval": self.interval': "",
        },
        "lossy-serialization warning return",
    ),
    "loop that never awaits": ("FILE", {SLEEP: "pass"}, "blocking-call error while not"),
    "sleep in a thread": ("FILE", {SLEEP: "await asyncio.to_thread(time.sleep, 30)"}),
    "connection in a thread": (
        "FILE",
        {
            LOOK: "import socket\n"
            "        while not await asyncio.to_thread(lambda: socket.create_connection(ADDRESS)):"
        },
    ),
    "async connection": ("FILE", {LOOK: "while not await asyncio.open_connection(*ADDRESS):"}),
    "async library that is not installed": (
        "FILE",
        {
            CLASS: f"import aiohttp\n{CLASS}",
            LOOK: "async with aiohttp.ClientSession() as http:\n            await http.get(URL)\n        "
            + LOOK,
        },
    ),
    "sleep without await": (
        "JOB",
        {"await asyncio.sleep(60)": "asyncio.sleep(60)"},
        "never-awaited error asyncio.sleep",
    ),
    "check without await": (
        "FILE",
        {LOOK: "while not self.ready():"} | before_run("    async def ready(self):\n        return False"),
        "never-awaited error self.ready()",
        "never-waits warning self.ready()",
    ),
    "awaited later": ("FILE", {SLEEP: "nap = asyncio.sleep(30)\n            await nap"}),
    "event returned": ("FILE", {EVENT: EVENT.replace("yield", "return")}, "no-event error return Trigger"),
    "bare payload": ("FILE", {EVENT: 'yield {"path": self.path}'}, "no-event error yield {"),
    "silent exit": (
        "JOB",
        {
            'if status != "running":': 'if status == "failed":\n                break\n'
            '            if status != "running":'
        },
        "no-event error break",
    ),
    "no return after the event": ("JOB", {RETURN: ""}, "yield-without-return error yield"),
    "event in a counted loop": (
        "FILE",
        {
            BODY: f"for _ in range(999):\n            if os.path.exists(self.path):\n"
            f"                {EVENT}\n            {SLEEP}"
        },
        "yield-without-return error yield",
        "deadline-restarts error sleep",
    ),
    "break after the event": ("JOB", {RETURN: "                break\n"}),
    "flag after the event": (
        "JOB",
        {
            RETURN: "                over = True\n                continue\n",
            "while True:": "over = False\n        while not over:",
        },
    ),
    "argument left out": (
        "FILE",
        {', "interval": self.interval': ""},
        "lossy-serialization error waiting.Arrival",
    ),
    "argument misnamed": (
        "JOB",
        {'{"job_id": self': '{"job": self'},
        "lossy-serialization error __qualname__",
    ),
    "bytes in the event": (
        "FILE",
        {EVENT: 'yield TriggerEvent({"path": bytes(3)})'},
        "lossy-serialization error bytes(3)",
    ),
    "argument converted both ways": (
        "FILE",
        {
            "self.path = path\n": "self.path = Path(path)\n",
            '{"path": self.path, ': '{"path": str(self.path), ',
            EVENT: 'yield TriggerEvent({"path": str(self.path)})',
        },
    ),
    "mistyped path": ("FILE", {PATH: '"waiting.Arival"'}, "trigger-not-importable error Arival"),
    "path of Airflow's class": (
        "FILE",
        {PATH: '"airflow.providers.standard.triggers.file.FileTrigger"'},
        "trigger-not-importable error FileTrigger",
    ),
    "path for another layout": (
        "FILE",
        {PATH: '"plugins.waiting.Arrival"'},
        "trigger-not-importable warning plugins",
    ),
    "trigger in the DAG file": ("JOB", {"---\n": ""}, "trigger-not-importable warning class JobEnd"),
    "always true": ("FILE", {LOOK: "while not Path(self.path).exists:"}, "never-waits warning while not"),
    "inverted loop": ("FILE", {LOOK: LOOK.replace("not ", "")}, "never-waits warning while os"),
    "if for while": ("FILE", {LOOK: LOOK.replace("while", "if")}, "never-waits error async def run"),
    "job not waited for": (
        "JOB",
        {'status != "running"': "status", '!= "success"': '== "failed"'},
        "never-waits error while True",
    ),
    "waits for a lock to go": (
        "FILE",
        {
            LOOK: 'while os.path.exists("/data/job.lock"):',
            "return os.path.exists(self.path)": 'return not os.path.exists("/data/job.lock")',
        },
    ),
    "start taken in run": (
        "FILE",
        {BODY: DEADLINE.format(start="began = time.time()", deadline="began + 1800")},
        "deadline-restarts error began = ",
    ),
    "start taken in the constructor": (
        "FILE",
        {
            BODY: DEADLINE.format(start="pass", deadline="self.ends"),
            "self.path = path\n": "self.path = path\n        self.ends = time.time() + 8 * 3600\n",
        },
        "deadline-restarts error self.ends = ",
    ),
    "stored deadline": (
        "FILE",
        {
            BODY: DEADLINE.format(start="pass", deadline="self.ends"),
            "interval=30": "interval=30, ends=None",
            "self.path = path\n": "self.path = path\n        self.ends = ends or time.time() + 1800\n",
            '"interval": self.interval': '"interval": self.interval, "ends": self.ends',
        },
    ),
    "job started by the trigger": (
        "JOB",
        {
            "while True:": 'self.job_id = await AsyncClient("spark").submit("etl")\n        while True:',
            'Client("spark").submit("etl")\n        self.defer': '"none"\n        self.defer',
        },
        "repeated-side-effect error submit",
    ),
    "mail sent by the trigger": (
        "FILE",
        {LOOK: f'await AsyncClient("mail").send("waiting")\n        {LOOK}'},
        "repeated-side-effect error send",
    ),
    "repeatable write": ("FILE", {LOOK: f'await AsyncClient("gcs").put("marker")\n        {LOOK}'}),
    "cancel in cleanup": ("JOB", {"def on_kill": "def cleanup"}, "wrong-cancellation error cancel("),
    "cancel in the operator": (
        "JOB",
        {
            ON_KILL: "",
            "    def done": '    def on_kill(self):\n        Client("spark").cancel(self.job_id)\n\n'
            "    def done",
        },
        "wrong-cancellation error def on_kill",
    ),
    "cancel in cleanup, read only": (
        "FILE",
        before_run("    async def cleanup(self):\n        await self.path.cancel_job()"),
        "wrong-cancellation warning cancel_job",
    ),
    "cancels its own asyncio task": (
        "FILE",
        {LOOK: f"self.beat = asyncio.create_task(asyncio.sleep(1))\n        {LOOK}"}
        | before_run(
            "    async def cleanup(self):\n        for each in [self.beat]:\n            each.cancel()"
        ),
    ),
    "cleanup that only closes": (
        "JOB",
        before_run("    async def cleanup(self):\n        self.log.info('bye')"),
    ),
    "waits on after a failure": (
        "JOB",
        {'status != "running"': 'status == "success"'},
        "unhandled-status warning async def run",
    ),
    "waits on after a cancellation": (
        "JOB",
        {'status != "running"': 'status in ("success", "failed")'},
        "unhandled-status warning async def run",
    ),
    "every final status": ("JOB", {'status != "running"': 'status in ("success", "failed", "cancelled")'}),
    "misspelt attribute": ("FILE", {SLEEP: "await asyncio.sleep(self.intreval)"}, "crash warning intreval"),
    "misspelt name": ("FILE", {'return event["path"]': 'return evnt["path"]'}, "crash error evnt"),
}


@pytest.mark.parametrize("case", CASES)
def test_findings(expect, case):
    expect(*CASES[case])


def test_airflow_2_never_calls_a_triggers_on_kill(expect):
    expect("JOB", {}, "wrong-cancellation error def on_kill", airflow="2.11")
