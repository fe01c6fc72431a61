"""Rules about operators and sensors: two spellings of each fault, and near misses that must draw nothing."""

import pytest

DONE = "def done(self, context, event):"
VERDICT = 'if event["status"] != "success":\n            raise AirflowException(event["status"])'
DEFER = 'self.defer(trigger=JobEnd(job_id), method_name="done", timeout=timedelta(hours=6))'
EVENT = 'yield TriggerEvent({"path": self.path})'
POKE = "return os.path.exists(self.path)"
RESCHEDULING = {"timeout=3600": 'timeout=3600, deferrable=False, mode="reschedule"'}
WITH_VALUE = {
    POKE: "return PokeReturnValue(os.path.exists(self.path), xcom_value=7)",
    "class Wait": "from airflow.sdk import PokeReturnValue\nclass Wait",
}
GIVES_UP = {
    "while not os.path.exists(self.path):": "while not os.path.exists(self.path):\n"
    '            if os.path.exists("/data/abort"):\n'
    '                yield TriggerEvent({"status": "error", "path": ""})\n'
    "                return",
    EVENT: 'yield TriggerEvent({"status": "success", "path": self.path})',
}


def resumes(check):
    return GIVES_UP | {
        'return event["path"]': f"if {check}:\n            raise AirflowException\n        return 1"
    }


CASES = {
    "no such method": ("JOB", {'"done"': '"complete"'}, "resume-method error self.defer"),
    "no event parameter": (
        "FILE",
        {"context, event=None": "context", 'event["path"]': "1"},
        "resume-method error def done",
    ),
    "method, not its name": ("JOB", {'"done"': "self.done"}, "resume-method error self.defer"),
    "keyword not taken": (
        "JOB",
        {'"done",': '"done", kwargs={"job": job_id},'},
        "resume-method error def done",
    ),
    "keywords taken": (
        "JOB",
        {'"done",': '"done", kwargs={"job": job_id},', DONE: "def done(self, context, event, **more):"},
    ),
    "deferral caught": (
        "JOB",
        {DEFER: f"try:\n            {DEFER}\n        except:\n            pass"},
        "defer-raises error except:",
    ),
    "code after defer": ("JOB", {DEFER: f"{DEFER}\n        print('done')"}, "defer-raises warning print"),
    "only Exception caught": (
        "JOB",
        {DEFER: f"try:\n            {DEFER}\n        except Exception:\n            pass"},
    ),
    "raised by hand": ("JOB", {"self.defer(": "raise TaskDeferred("}),
    "job id on self": (
        "JOB",
        {"job_id = Client": "self.job = job_id = Client", VERDICT: f"{VERDICT}\n        return self.job"},
        "lost-state error return self.job",
    ),
    "job id in a global": (
        "JOB",
        {
            "class Job(": "IDS = []\nclass Job(",
            DEFER: f"IDS.append(job_id)\n        {DEFER}",
            VERDICT: f"{VERDICT}\n        return IDS[-1]",
        },
        "lost-state error IDS[-1]",
    ),
    "attribute set again": (
        "JOB",
        {
            "job_id = Client": "self.job = job_id = Client",
            VERDICT: f"{VERDICT}\n        self.job = event\n        return self.job",
        },
    ),
    "counter on self": (
        "FILE",
        RESCHEDULING
        | {
            POKE: "self.seen += 1\n        return self.seen > 3",
            "    def poke": "    seen = 0\n    def poke",
        },
        "lost-state error self.seen += 1",
    ),
    "start time on self": (
        "FILE",
        RESCHEDULING
        | {
            POKE: 'if not hasattr(self, "t0"):\n            self.t0 = time.time()\n'
            "        return time.time() > self.t0 + 300"
        },
        "lost-state error self.t0 = ",
    ),
    "counter in XCom": (
        "FILE",
        RESCHEDULING
        | {
            POKE: 'n = context["ti"].xcom_pull(key="n") or 0\n'
            '        context["ti"].xcom_push(key="n", value=n + 1)\n        return n > 3'
        },
        "lost-state error xcom_pull",
    ),
    "counter that is only logged": (
        "FILE",
        RESCHEDULING
        | {
            POKE: f"self.seen += 1\n        self.log.info(self.seen)\n        {POKE}",
            "    def poke": "    seen = 0\n    def poke",
        },
    ),
    "client made on first use": (
        "FILE",
        RESCHEDULING
        | {
            POKE: 'if not self.client:\n            self.client = Client("s3")\n'
            "        return self.client.exists(self.path)",
            "    def poke": "    client = None\n    def poke",
        },
    ),
    "counter in poke mode": (
        "FILE",
        {
            "timeout=3600": "timeout=3600, deferrable=False",
            POKE: "self.seen += 1\n        return self.seen > 3",
            "    def poke": "    seen = 0\n    def poke",
        },
    ),
    "event ignored": ("JOB", {VERDICT: "pass"}, "false-success error def done"),
    "only failure checked": ("JOB", {'!= "success"': '== "failed"'}, "false-success error def done"),
    "unknown status passes": (
        "JOB",
        {'!= "success"': 'in ("failed", "cancelled")'},
        "false-success warning def done",
    ),
    "error event ignored": ("FILE", GIVES_UP, "false-success error def done"),
    "only error checked": ("FILE", resumes('event["status"] == "error"'), "false-success warning def done"),
    "only success passes": ("FILE", resumes('event["status"] != "success"')),
    "async poke": ("FILE", RESCHEDULING | {"def poke": "async def poke"}, "poke-answer error async def poke"),
    "poke without return": (
        "FILE",
        RESCHEDULING | {POKE: "os.path.exists(self.path)"},
        "poke-answer error def poke",
    ),
    "poke that is true either way": (
        "FILE",
        RESCHEDULING | {POKE: "if self.path:\n            return True\n        return False, 'not yet'"},
        "never-waits warning def poke",
    ),
    "poke that is never true": (
        "FILE",
        RESCHEDULING | {POKE: "if not os.path.exists(self.path):\n            return False"},
        "poke-answer warning def poke",
    ),
    "last answer not returned": (
        "FILE",
        RESCHEDULING
        | {POKE: "if not self.path:\n            return True\n        os.path.exists(self.path)"},
        "poke-answer warning os.path.exists",
    ),
    "value that execute returns": ("FILE", RESCHEDULING | WITH_VALUE),
    "value that execute drops": (
        "FILE",
        RESCHEDULING
        | WITH_VALUE
        | {"return super().execute(context)": "super().execute(context)\n            return"},
        "dropped-xcom warning PokeReturnValue",
    ),
    "event ignored by a method that cannot be run": (
        "FILE",
        GIVES_UP | {'return event["path"]': "return os.environ['NO_SUCH_KEY']"},
        "false-success warning def done",
    ),
    "loop in poke": (
        "FILE",
        RESCHEDULING
        | {POKE: "while not os.path.exists(self.path):\n            time.sleep(60)\n        return True"},
        "poke-answer warning time.sleep",
    ),
    "timeout not passed": ("FILE", {", timeout=limit": ""}, "unbounded-deferral error self.defer"),
    "no timeout at all": (
        "JOB",
        {"timeout=timedelta(hours=6)": "timeout=None"},
        "unbounded-deferral warning self.defer",
    ),
    "deferral to a time": (
        "JOB",
        {
            DEFER: 'self.defer(trigger=TimeDeltaTrigger(timedelta(hours=1)), method_name="done")',
            VERDICT: "pass",
        },
    ),
    "execution_timeout on a deferral": (
        "JOB",
        {
            ", timeout=timedelta(hours=6)": "",
            'task_id="job"': 'task_id="job", execution_timeout=timedelta(hours=1)',
        },
        "wrong-timeout warning execution_timeout",
    ),
    "option left behind": (
        "FILE",
        {
            "deferrable=True, **": "deferrable=True, least=0, **",
            "= path, deferrable": "= path, deferrable\n        self.least = least",
            POKE: f"{POKE} and os.path.getsize(self.path) > self.least",
            "timeout=3600": "timeout=3600, least=2",
        },
        "not-a-drop-in warning self.defer",
    ),
    "never defers": ("FILE", {"if not self.deferrable:": "if self.mode:"}, "not-a-drop-in error task_id"),
    "context key of Airflow 2": (
        "JOB",
        {'submit("etl")': 'submit(context["execution_date"])'},
        "airflow-2-spelling error execution_date",
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_findings(expect, case):
    expect(*CASES[case])


def test_the_stock_file_sensor_drops_a_value(expect):
    source = """
from airflow.sdk import PokeReturnValue
class Counting(FileSensor):
    def poke(self, context):
        return PokeReturnValue(is_done=super().poke(context), xcom_value=3)
with DAG("d"):
    Counting(task_id="wait", filepath="/x", fs_conn_id="disk", timeout=600)
"""
    expect(source, {}, "dropped-xcom warning xcom_value")


def test_only_airflow_2_retries_a_deferrals_timeout(checked):
    edits = {"timeout=3600": "timeout=3600, retries=2"}
    assert "waits 3h in all" in checked("FILE", edits, airflow="2.11")[0].message
    assert not checked("FILE", edits)


PROVIDERS = """
from airflow.providers.amazon.aws.sensors.base_aws import AwsBaseSensor
from airflow.providers.amazon.aws.sensors.s3 import S3KeySensor
from airflow.providers.cncf.kubernetes.operators.pod import KubernetesPodOperator
from airflow.providers.google.common.consts import GOOGLE_DEFAULT_DEFERRABLE_METHOD_NAME
from airflow.sdk import PokeReturnValue
class Own({base}):
    def execute(self, context):
        self.defer(trigger=TimeDeltaTrigger(timedelta(hours=1)), method_name={name})
    def execute_complete(self, context, event):
        pass
"""


@pytest.mark.parametrize(
    ("base", "name", "rules"),
    [
        ("BaseOperator", "GOOGLE_DEFAULT_DEFERRABLE_METHOD_NAME", set()),
        ("KubernetesPodOperator", "'trigger_reentry'", set()),
        ("AwsBaseSensor[str]", "'execute_complet'", {"resume-method"}),
    ],
)
def test_a_resume_method_may_come_from_a_provider(checked, base, name, rules):
    assert checked(PROVIDERS.format(base=base, name=name)).rules == rules


def test_the_s3_sensor_drops_a_value(expect):
    source = """
class Sized(S3KeySensor):
    def poke(self, context):
        return PokeReturnValue(super().poke(context), xcom_value=3)
with DAG("d"):
    Sized(task_id="wait", bucket_key="s3://bucket/key", timeout=600)
"""
    expect(PROVIDERS.partition("class")[0] + source, {}, "dropped-xcom warning xcom_value")
