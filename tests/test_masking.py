"""No output shows a secret, and no code under simulation loses one. All values here are made up."""

import json
import re
import shlex
import subprocess
import sys
import traceback
import zlib
from base64 import b64decode
from textwrap import dedent
from urllib.parse import quote, quote_plus

import pytest

import deferlab
from deferlab import DAG, DeferlabError, PythonOperator, Variable, World, check, compare, simulate
from deferlab.masking import Secrets
from deferlab.sdk import runtime
from deferlab.sdk.definitions.secrets import mask_secret, redact

SECRET = "qzx-made-up-value"
GIVEN = {"api_password": SECRET}

LEAKY = """
    from airflow.providers.sftp.sensors.sftp import SFTPSensor
    from airflow.providers.standard.operators.bash import BashOperator
    from airflow.providers.standard.sensors.filesystem import FileSensor
    from airflow.sdk import DAG, BaseOperator, Variable, task
    from airflow.sdk.log import amask_secret, mask_secret
    from airflow.triggers.base import BaseTrigger, TriggerEvent

    mask_secret("qzx-from-parsing")

    class Asks(BaseTrigger):
        def __init__(self, key):
            self.key = key
        def serialize(self):
            return "leaky.Asks", {"key": self.key}
        async def run(self):
            self.log.info("before it is known: %s", "qzx-from-trigger")
            await amask_secret("qzx-from-trigger")
            yield TriggerEvent({"key": self.key})

    class Defers(BaseOperator):
        def execute(self, context):
            password = Variable.get("api_password")
            for width in range(100, 118):
                padded = ["." * width + password]
            self.defer(trigger=Asks(password), method_name="done")
        def done(self, context, event):
            raise RuntimeError(f"401 for {event} and qzx-from-parsing")

    with DAG("d"):
        @task
        def gives():
            password = Variable.get("api_password")
            print("using", password)
            return {"nested": [password], password: 1}

        @task
        def takes(given):
            return len(given["nested"][0])

        takes(gives())
        Defers(task_id="defers")
        template = "{{ var.value.api_password }}"
        BashOperator(task_id="upload", bash_command=f"uploader -u me:{template}")
        BashOperator(task_id="cut", bash_command=f"uploader {'-' * 65} {template}")
        FileSensor(task_id="file", filepath="/in/qzx-from-parsing", timeout=7200)
        SFTPSensor(task_id="remote", path=f"/in/{template}", timeout=7200, mode="reschedule", poke_interval=5)
"""


@pytest.fixture
def write(tmp_path):
    def write_file(source):
        (tmp_path / "leaky.py").write_text(dedent(source))
        return tmp_path / "leaky.py"

    return write_file


def command(*arguments):
    done = subprocess.run([sys.executable, "-m", "deferlab", *arguments], capture_output=True)
    return (done.stdout + done.stderr).decode()


def unpacked(html):
    parts = re.findall(r'type="application/zlib">([^<]*)<', html)
    return html + "".join(zlib.decompress(b64decode(part)).decode() for part in parts)


def printed(function, **options):
    with DAG("d") as dag:
        PythonOperator(task_id="t", python_callable=function)
    task = simulate(dag, **options)["t"]
    assert task.state == "success", task.failure
    return task.stdout


def test_the_record_and_its_exports_hide_what_the_next_task_still_gets(write):
    run = simulate(write(LEAKY), variables=GIVEN, until="10m")
    assert run["takes"].return_value == len(SECRET)
    assert run["gives"].return_value["nested"] == [SECRET]
    assert run["gives"].to_dict()["return_value"] == {"nested": ["***"], "***": 1}
    assert run["gives"].stdout == ["using ***"]
    assert run["defers"].failure.message == "401 for {'key': '***'} and ***"
    assert run["defers"].events_of("defer")[0].value.kwargs == {"key": "***"}
    assert run.calls("sftp")[0].value.detail == "/in/***"
    assert "uploader -u me:***" in str(run["upload"].notes[0].message)
    shown = [run, run.events, run.notes, run.settings, run.to_dict(), unpacked(run.to_html())]
    shown += [(task.log, run.why(task.task_id)) for task in run]
    assert [text[:80] for text in map(str, shown) if "qzx" in text] == []


@pytest.mark.parametrize("analyse", [check, compare])
def test_an_analysis_hides_them(analyse, write):
    world = World().file_arrives("/in/qzx-from-parsing", "1h")
    world.file_arrives(f"/in/{SECRET}", "20m", on="sftp")
    result = analyse(write(LEAKY), variables=GIVEN, world=world)
    shown = f"{result} {result._repr_html_()} {json.dumps(result.to_dict())}"
    assert "***" in shown
    assert "qzx" not in shown


@pytest.mark.parametrize(
    ("widget", "arguments"),
    [
        ("timeline", {}),
        ("cluster", {}),
        ("dag_graph", {}),
        ("three_modes", {}),
        ("state_machine", {"task": "defers"}),
        ("stepper", {"task": "defers"}),
        ("stepper", {"task": "gives"}),
    ],
)
def test_a_widget_hides_them(widget, arguments, write):
    shown = getattr(deferlab, widget)(write(LEAKY), variables=GIVEN, until="3m", **arguments)
    assert 'role="alert"' not in shown.canvas.html
    assert "qzx" not in unpacked(shown.canvas.html) + str(shown._repr_mimebundle_())


def test_the_checker_brings_a_file_whose_path_holds_a_secret(write):
    path = write("""
        from airflow.sdk import DAG, BaseSensorOperator, Variable
        from deferlab import Client

        class Looks(BaseSensorOperator):
            def poke(self, context):
                return Client("sftp").exists("/in/" + Variable.get("folder") + Variable.get("token"))

        with DAG("d"):
            Looks(task_id="t", mode="reschedule", timeout=3600)
    """)
    hidden = check(path, variables={"folder": "", "token": SECRET})
    plain = check(path, variables={"folder": SECRET, "token": ""})
    assert str(hidden) == str(plain).replace(SECRET, "***")


@pytest.mark.parametrize(
    ("key", "value", "in_3", "in_2"),
    [
        ("DB_PASSWORD", SECRET, True, True),
        ("region", SECRET, False, False),
        ("slack-webhook-url", SECRET, True, False),
        ("privateKey", SECRET, True, False),
        ("certificate", SECRET, True, False),
        ("certificate_path", SECRET, False, False),
        ("token", "qzxy", False, True),
        ("token", "qzxyw", True, True),
        ("token", "Airflow", False, True),
    ],
)
def test_what_each_release_counts_as_a_secret(key, value, in_3, in_2):
    for airflow, hidden in (("3.4", in_3), ("2.11", in_2)):
        lines = printed(lambda: print(Variable.get(key)), variables={key: value}, airflow=airflow)
        assert lines == ["***" if hidden else value]


def test_json_variables_defaults_and_variables_that_are_set_later():
    def read():
        print(Variable.get("db", deserialize_json=True))
        print(Variable.get("tokens", deserialize_json=True)[0], Variable.get("hosts"))
        print(Variable.get("no_token", default="qzx-default"), Variable.get("late_token"))
        Variable.set("new_token", "qzx-stored")
        print("qzx-stored")

    variables = {
        "db": {"user": "alice", "auth": [{"password": SECRET}]},
        "tokens": ["qzx-1"],
        "hosts": ["local"],
    }
    world = World().set_variable("late_token", "qzx-late", at=0)
    assert printed(read, variables=variables, world=world) == [
        "{'user': 'alice', 'auth': [{'password': '***'}]}",
        '*** ["local"]',
        "*** ***",
        "***",
    ]


@pytest.mark.parametrize(
    "secret", ["qzx'a\"b\\c d/é&", "qzx'only", "qzx-line-one\n  qzx-line-two\n", "qzx.*[("]
)
def test_quoted_forms(secret):
    def show():
        mask_secret(secret)
        for form in (str, repr, json.dumps, quote, quote_plus, shlex.quote, str.encode):
            print(form(secret), form(f'"{secret}"'))

    assert "qzx" not in "".join(printed(show))


def test_a_secret_that_begins_with_another_is_hidden_whole():
    secrets = Secrets()
    secrets.add(["qzx-1", "qzx-1-and-more"])
    assert secrets.hide("qzx-1-and-more, qzx-1") == "***, ***"


def test_a_password_that_is_one_of_deferlabs_words_changes_no_fact(write):
    words = {"a_token": "exists", "b_token": "assumed", "c_token": "RuntimeError", "d_token": "STDOUT"}
    run = simulate(write(LEAKY), variables=GIVEN | words, until="1m")
    assert run.calls("sftp", "exists") and run["upload"].assumed and run["gives"].stdout
    assert run["defers"].error == "RuntimeError"


@pytest.mark.parametrize(
    ("airflow", "path"),
    [
        ("3.4", "airflow.sdk.log"),
        ("3.4", "airflow.sdk.execution_time.secrets_masker"),
        ("3.4", "airflow.providers.common.compat.sdk"),
        ("2.11", "airflow.utils.log.secrets_masker"),
    ],
)
def test_a_load_error_hides_them_in_its_whole_traceback(airflow, path, write):
    path = write(f"""
        from airflow.models import Variable
        from {path} import mask_secret
        mask_secret(key := "-".join(["qzx", "key"]))
        try:
            int(Variable.get("api_password"))
        except ValueError:
            raise RuntimeError(f"no luck with {{key}}")
    """)
    with pytest.raises(DeferlabError, match=r"no luck with \*\*\*") as caught:
        simulate(path, variables=GIVEN, airflow=airflow)
    assert not re.search("qzx-", "".join(traceback.format_exception(caught.value)))


def test_an_error_about_a_dag_hides_them():
    with pytest.raises(DeferlabError, match=r"\*\*\*"):
        simulate(DAG("d", schedule=SECRET), variables=GIVEN)


def test_a_secret_ends_with_its_simulation():
    assert printed(lambda: print(mask_secret(SECRET) or SECRET)) == ["***"]
    assert printed(lambda: print(SECRET)) == [SECRET]


def test_one_that_a_cell_names_holds_for_its_simulations(monkeypatch):
    monkeypatch.setattr(runtime, "_OF_THIS_PROCESS", Secrets())
    mask_secret(each for each in [SECRET])
    assert printed(lambda: print(SECRET)) == ["***"]
    assert redact({"a": f"x{SECRET}", "token": ["y", 1]}) == {"a": "x***", "token": ["***", 1]}


@pytest.mark.parametrize("name", ["run", "compare", "check"])
def test_commands_print_no_secret_and_no_control_character(name, write, tmp_path):
    controls = "\x1b[2J\x1b]0;T\x07\x9b\r\u202e"
    path = write(f"raise RuntimeError({controls!r})").rename(tmp_path / "bad\x1b[1m.py")
    assert r"\x1b[2J\x1b]0;T\x07\x9b\x0d\u202e" in (refused := command(name, path))
    path = write(LEAKY.replace('"using"', repr(controls)).replace("401", controls.replace("\r", "")))
    flags = ["--log", "gives"] if name == "run" else []
    shown = command(name, path, "--var", f"api_password={SECRET}", "--until", "3m", *flags)
    assert "Traceback" not in shown and "deferlab:" not in shown
    assert not re.search("qzx|[\x1b\x07\x9b\r\u202e]", refused + shown)
