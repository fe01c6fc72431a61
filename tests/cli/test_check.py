"""`deferlab check` as CI and pre-commit call it."""

import json
from importlib.metadata import version
from pathlib import Path

import pytest
from typer.testing import CliRunner

from deferlab import DeferlabError
from deferlab.analysis.checker.changes import affected_by
from deferlab.cli import app

RULE = "frequent-reschedule"
DAG_FILE = """\
from airflow.providers.standard.sensors.python import PythonSensor
from airflow.sdk import DAG
with DAG("d"):
    #1
    PythonSensor(  #2
        task_id="wait", python_callable=lambda: True,
        mode="reschedule", poke_interval=5,  #3
    )
    #4
    pass
"""


@pytest.fixture
def write(tmp_path, monkeypatch):
    def files(texts):
        for name, text in texts.items():
            Path(name).parent.mkdir(parents=True, exist_ok=True)
            Path(name).write_bytes(text.encode())

    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("GITHUB_WORKSPACE", raising=False)
    files({"dags/d.py": DAG_FILE})
    return files


def deferlab(*arguments):
    return CliRunner().invoke(app, arguments, catch_exceptions=False)


def rules(*arguments):
    return [
        found["rule"]
        for found in json.loads(deferlab("check", "--format=json", *arguments).stdout)["findings"]
    ]


def test_version():
    assert deferlab("--version").stdout == f"deferlab {version('deferlab')}\n"


def test_strict_fails_on_a_warning_that_is_not_ignored(write):
    assert deferlab("check").exit_code == 0
    assert deferlab("check", "dags", "--strict").exit_code == 1
    result = deferlab("check", "dags", "--strict", "--ignore", f"backoff,{RULE}")
    assert (result.exit_code, result.stdout.endswith("Ignored: 1.\n")) == (0, True)


@pytest.mark.parametrize(
    ("old", "new", "left"),
    [
        ("#1", f"# deferlab: ignore[{RULE}]", []),
        ("#2", f"# noqa: E501  # deferlab: ignore[backoff, {RULE}] it is brief", []),
        ("#3", "# deferlab: ignore", []),
        ("#4", "# deferlab: ignore", [RULE]),
        ('("d"):', '("d"):  # deferlab: ignore', [RULE]),
        ("#2", "# deferlab: ignore[backoff]", [RULE]),
        ("#2", 'doc="# deferlab: ignore[backof]",', [RULE]),
        ("#2", "# deferlab: ignore[backof]", ["bad-ignore", RULE]),
        ("#2", "# deferlab: ignore=backoff", ["bad-ignore", RULE]),
    ],
)
def test_a_comment_covers_its_statement(write, old, new, left):
    write({"dags/d.py": "\ufeff" + DAG_FILE.replace(old, new).replace("\n", "\r\n")})
    assert rules() == left


def test_flags_win_over_the_projects_table_and_lists_are_joined(write, monkeypatch):
    write(
        {"pyproject.toml": '\ufeff[tool.deferlab]\r\nstrict = true\r\nignore=["crash"]\r\nairflow = "2.11"'}
    )
    monkeypatch.chdir("dags")
    assert deferlab("check").exit_code == 1
    assert deferlab("check", "d.py", "--no-strict").exit_code == 0
    assert deferlab("check", "--ignore", RULE).exit_code == 0
    assert "(Airflow 2.11" in deferlab("run", "d.py").stdout
    assert "(Airflow 3.4" in deferlab("run", "d.py", "--airflow", "3.4").stdout


@pytest.mark.parametrize(
    ("pattern", "left"), [("dags", []), ("dags/*.py", []), ("d.py", []), ("old/*", [RULE])]
)
def test_per_file_ignores(write, pattern, left):
    write({"pyproject.toml": f'[tool.deferlab.per-file-ignores]\n"{pattern}" = ["{RULE}"]'})
    assert rules() == left


@pytest.mark.parametrize(
    ("table", "flags", "message"),
    [
        ("", ["--ignore", "blocking_call"], "Did you mean blocking-call"),
        ('ignore = ["E501"]', [], "no rule 'E501'. The rules are: "),
        ("stirct = true", [], "pyproject.toml: .* no key 'stirct'"),
        ("allow-io = true", [], "no key 'allow-io'"),
        ("airflow = 2.11", [], 'airflow = "2.11"'),
        ('ignore = "backoff"', [], "ignore has the wrong type"),
        ("strict = yes", [], "pyproject.toml: .*line 2"),
        ("", ["--format", "xml"], "text, json, github"),
    ],
)
def test_a_wrong_setting_is_named(write, table, flags, message):
    write({"pyproject.toml": f"[tool.deferlab]\n{table}"})
    with pytest.raises(DeferlabError, match=message):
        deferlab("check", *flags)


def test_an_annotation_keeps_the_users_text_as_text(write):
    text = DAG_FILE.replace("#4", r'PythonSensor(task_id="p", python_callable=fail)')
    fail = 'def fail():\n    raise NameError("100%\\n::stop-commands::x")\n'
    write({"a,b:c.py": text.replace("with DAG", f"{fail}with DAG")})
    result = deferlab("check", "a,b:c.py", "--format", "github")
    error, warning, totals = result.stdout.splitlines()
    assert error.startswith("::error file=a%2Cb%3Ac.py,line=4,title=deferlab (crash)::")
    assert "100%25%0A::stop-commands" in error
    assert warning.startswith("::warning file=a%2Cb%3Ac.py,line=7,")
    assert (result.exit_code, totals) == (1, "Errors: 1. Warnings: 1.")


@pytest.mark.parametrize(
    ("changed", "checked"),
    [
        ("dags/d.py", ["dags/d.py"]),
        ("plugins/lib/inner.py", ["dags/down.py", "dags/up.py"]),
        ("dags/down.py", ["dags/down.py", "dags/up.py"]),
        ("plugins/lone.py", ["plugins/lone.py"]),
        ("tests/test_d.py", []),
        ("scripts/deploy.py", []),
    ],
)
def test_what_a_changed_file_affects(write, changed, checked):
    write(
        {
            "dags/up.py": "import airflow, lib.outer\nDAG('nightly')",
            "dags/down.py": "import airflow\nDAG('down'), Sensor(external_dag_id='nightly')",
            "plugins/lib/outer.py": "def f():\n    from . import inner",
            "plugins/lib/inner.py": "",
            "plugins/lone.py": "class Tick(BaseTrigger): ...",
            "tests/test_d.py": "import airflow, lib.inner\nDAG('t')\nclass Fake(BaseTrigger): ...",
            "scripts/deploy.py": "print('airflow dags list')",
        }
    )
    assert affected_by([Path(changed)], [], Path.cwd()) == [Path.cwd() / name for name in checked]


def test_the_hook_takes_helpers_and_tests(write, request):
    hook = (request.config.rootpath / ".pre-commit-hooks.yaml").read_text()
    command = hook.partition("entry: deferlab ")[2].splitlines()[0].split()
    write({"dags/d.py": f"import helper\n{DAG_FILE}", "dags/helper.py": "", "tests/test_d.py": "1 / 0"})
    assert deferlab(*command, "--strict", "tests/test_d.py").exit_code == 0
    assert f"[{RULE}]" in deferlab(*command, "tests/test_d.py", "dags/helper.py").stdout
