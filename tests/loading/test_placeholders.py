"""What deferlab cannot know does not stop a file, and every guess about it is reported."""

import sys

import pytest

from deferlab import DeferlabError, check, load, simulate

HEAD = """import json, os
from datetime import datetime, timedelta
from airflow import DAG
from airflow.models import Variable
from airflow.operators.empty import EmptyOperator
"""
DAG_LINE = 'with DAG("d", schedule=None, start_date=datetime(2025, 1, 1)):\n'


@pytest.fixture
def run(write):
    """Run a file with the lines `top` from line 6 on, and then `body` in a DAG."""

    def call(top, body='EmptyOperator(task_id="t")', **options):
        inside = "".join(f"    {line}\n" for line in body.splitlines())
        return simulate(write(f"{HEAD}{top}\n{DAG_LINE}{inside}"), airflow="2.11", **options)

    return call


def guesses(run):
    return [(note.location.line, str(note.message)) for note in run.notes if note.code == "guessed"]


@pytest.mark.parametrize(
    "top",
    [
        "from airflow.providers.cncf.kubernetes.operators.pod import OnFinishAction as A\nx = A.KEEP.value",
        "from airflow.providers.amazon.aws.hooks.base_aws import AwsBaseHook as H\nx = H().get_credentials()",
        "from airflow.hooks.base import BaseHook\nx = BaseHook.get_connection('db').extra_dejson['key']",
        "from airflow.providers.slack.utils import send_it\nx = send_it()",
        "from airflow.settings import AIRFLOW_HOME\nx = f'{AIRFLOW_HOME}/x'",
        "from airflow.models import DagBag\nx = DagBag.collect",
        "import acme_sdk.storage\nx = acme_sdk.storage.Client(a=1).bucket('b').name + '/x'",
        "from acme_sdk import *\nx = connect()",
        "from acme_sdk import Base\nclass Mine(Base): pass\nx = Mine(1).anything",
        "from acme_sdk import cached\n@cached(60)\ndef f(): return 2\nx = f() + 1",
        "from acme_sdk import AcmeError\ntry:\n    x = 1\nexcept AcmeError:\n    pass",
        "from operators.gcp import make\nx = make()",
        "x = Variable.get('bucket').upper()",
        "x = json.loads(Variable.get('settings'))['bucket']",
        "x = int(Variable.get('workers')) * 2",
        "from airflow.configuration import conf\nx = conf.get('kubernetes', 'NAMESPACE')",
        "from airflow.models import DagRun\nx = DagRun.external_trigger.is_(False)",
        "from airflow.models import TaskInstance\nx = hasattr(TaskInstance, 'no') or TaskInstance.pid + 1",
        "x = os.environ['ACME_REGION']",
        "x = os.getenv('ACME_REGION').lower()",
        "x = json.load(open('/opt/airflow/config/acme.json'))['bucket']",
    ],
)
def test_a_value_that_only_reaches_a_stand_in_changes_nothing(top, run):
    pod = "from airflow.providers.cncf.kubernetes.operators.pod import KubernetesPodOperator as Pod"
    result = run(f"{top}\n{pod}", 'Pod(task_id="pod", image="x", name=str(x))')
    assert (result.state, result["pod"].assumed, guesses(result)) == ("success", True, [])
    assert "acme_sdk" not in sys.modules


@pytest.mark.parametrize(
    ("body", "tasks", "said"),
    [
        ('if x == "prod":\n    EmptyOperator(task_id="t")', 0, "decides a condition, taken as False"),
        ('if x:\n    EmptyOperator(task_id="t")', 1, "decides a condition, taken as True"),
        ('if x in ("a", "b"):\n    EmptyOperator(task_id="t")', 0, "taken as False"),
        ('if x.startswith("p"):\n    EmptyOperator(task_id="t")', 1, "taken as True"),
        ('for name in x.split(","):\n    EmptyOperator(task_id=f"t_{name}")', 1, "items is taken as 1"),
        ("for name in json.loads(x):\n    EmptyOperator(task_id=name)", 1, "items is taken as 1"),
        ('for n in range(int(x)):\n    EmptyOperator(task_id=f"t{n}")', 1, "items is taken as 1"),
        ("[EmptyOperator(task_id=k) for k, v in json.loads(x).items()]", 1, "items is taken as 1"),
        ('EmptyOperator(task_id={"dev": "a", "prod": "b"}[x])', 1, "taken as the key 'dev'"),
        ('EmptyOperator(task_id="t", retries=int(x))', 1, "so retries has its default"),
        ('EmptyOperator(task_id="t", retry_delay=timedelta(minutes=int(x)))', 1, "retry_delay has its"),
    ],
)
def test_a_guess_is_reported_with_its_line(body, tasks, said, run):
    result = run("x = Variable.get('env')", body)
    assert len(result.tasks) == tasks
    [(line, text)] = guesses(result)
    assert (line, "Variable env" in text, said in text) == (8, True, True)
    assert text in str(result)


@pytest.mark.parametrize(
    "guard",
    [
        "if x not in {'dev', 'prod'}:\n    raise ValueError(x)",
        "if x == 'dev':\n    y = 1\nelif x == 'prod':\n    y = 2\nelse:\n    raise ValueError(x)\ny + 1",
        "missing = [key for key in 'ab' if key not in x]\nif missing:\n    raise KeyError(missing)",
        "assert x == 'prod'",
    ],
)
def test_a_check_that_fails_on_a_guess_is_taken_to_pass_and_reported(guard, run):
    top = f"x = Variable.get('env')\n{guard}"
    assert "is taken to pass" in str(guesses(run(top)))
    with pytest.raises(DeferlabError):
        run(top, variables={"env": "x"})


def test_a_variable_that_is_given_needs_no_guess(run):
    body = 'for name in Variable.get("names").split(","):\n    EmptyOperator(task_id=name)'
    result = run("", body, variables={"names": "a,b"})
    assert ([task.task_id for task in result.tasks], result.notes) == (["a", "b"], ())


@pytest.mark.parametrize(
    "top",
    [
        "try:\n    import acme_sdk as x\nexcept ImportError:\n    x = 'fallback'",
        "try:\n    x = Variable.get('env')\nexcept KeyError:\n    x = 'fallback'",
        "from airflow.configuration import conf\ntry:\n    x = conf.get('a', 'b')\n"
        "except Exception:\n    x = 'fallback'",
        "x = Variable.get('env', 'fallback')",
        "x = os.getenv('ACME_REGION') or 'fallback'",
    ],
)
def test_code_that_expects_the_lack_takes_its_own_way(top, run):
    assert run(top, "EmptyOperator(task_id=x)")["fallback"].state == "success"


@pytest.mark.parametrize(
    ("top", "message"),
    [
        ("import datetme", "no module datetme"),
        ("from helpres import NAME", "no module helpres"),
        ("from helpers import NAEM", "cannot import name 'NAEM'"),
        ("x = Variable.get('a') + undefined", "NameError"),
        ("x = timedelta(minuts=Variable.get('a'))", "minuts"),
        ("assert 1 > 2, 'never'", "never"),
        ("x = {'a': 1}['b']", "KeyError"),
        ("x = open('beside_the_dag.json')", "FileNotFoundError"),
    ],
)
def test_a_real_mistake_is_not_carried(top, message, run, write):
    write("NAME = 1", "helpers.py")
    with pytest.raises(DeferlabError, match=f"my_dag.py:6: .*{message}"):
        run(top)


def test_files_that_cannot_be_read_give_different_ids(run):
    top = "def name(n):\n    return json.load(open(f'/opt/acme/{n}.json'))['name']"
    assert len(run(top, "for n in 'ab':\n    EmptyOperator(task_id=name(n))").tasks) == 2


def test_a_file_is_found_in_the_project_when_it_is_sought_where_it_is_deployed(run, write):
    write('{"name": "real"}', "config/tasks.json")
    top = "x = json.load(open('/opt/airflow/config/tasks.json'))['name']"
    assert run(top, "EmptyOperator(task_id=x)")["real"].state == "success"


def test_only_what_looks_like_a_task_becomes_one(run):
    top = "from acme_sdk import JobBuilder, make_query, AcmeSensor"
    body = 'JobBuilder(task_id="job")\nAcmeSensor(task_id="wait") >> make_query(task_id="job")'
    result = run(top, body)
    assert [(task.task_id, task.assumed, task.mode) for task in result.tasks] == [
        ("wait", True, "poke"),
        ("job", True, None),
    ]


def test_a_param_may_be_unknown(write):
    params = "params={'n': Param(Variable.get('n'), type='integer')}"
    source = f"{HEAD}from airflow.models.param import Param\nDAG('d', schedule=None, {params})"
    assert simulate(write(source)).state == "success"


def test_a_deadline_alert_is_carried(write):
    path = write("""
        from datetime import timedelta
        from airflow.sdk import DAG, AsyncCallback, DeadlineAlert, DeadlineReference, task
        since = DeadlineReference.DAGRUN_QUEUED_AT
        alert = DeadlineAlert(reference=since, interval=timedelta(hours=3), callback=AsyncCallback("a.b"))
        with DAG("d", deadline=alert):
            task(lambda: 1, task_id="t")()
    """)
    assert simulate(path)["t"].return_value == 1


def test_a_session_is_passed_on_and_the_state_is_current(run):
    top = """from airflow.decorators import task
from airflow.sensors.external_task import ExternalTaskSensor
from airflow.utils.session import provide_session
class Wait(ExternalTaskSensor):
    @provide_session
    def poke(self, context, session=None):
        return super().poke(context, session=session)
@task
def states(dag_run=None):
    return {ti.task_id: ti.current_state() for ti in dag_run.get_task_instances()}
"""
    wait = 'Wait(task_id="b", external_dag_id="d", external_task_id="a")'
    body = f'EmptyOperator(task_id="a") >> {wait} >> states()'
    result = run(top, body)
    assert result["states"].return_value == {"a": "success", "b": "success", "states": "running"}
    assert not result["b"].assumed


def test_a_package_in_src_is_found(write):
    write("", "pyproject.toml")
    write("DEFAULTS = {'retries': 7}", "src/airflow_helpers/config.py")
    source = "from airflow import DAG\nfrom airflow_helpers.config import DEFAULTS\n"
    [dag] = load(write(source + "DAG('d', default_args=DEFAULTS)", "dags/team/d.py"))
    assert (dag.default_args, dag.notes) == ({"retries": 7}, [])


def test_a_package_that_is_not_found_is_named_with_the_remedy(run):
    [note] = run("from airflow_helpers.config import DEFAULTS").notes
    assert "airflow_helpers" in str(note.message)
    assert "PYTHONPATH" in str(note.message)


def test_a_group_of_ones_own_sees_what_is_added_to_it(run):
    top = """from airflow.models import BaseOperator
from airflow.models.mappedoperator import MappedOperator
from airflow.utils.task_group import TaskGroup
class Patient(TaskGroup):
    def add(self, node):
        match super().add(node):
            case MappedOperator():
                raise ValueError
            case BaseOperator():
                node.retries = 4
"""
    body = 'with Patient("g") as g:\n    EmptyOperator(task_id="t")\nassert list(g.children) == ["g.t"]'
    assert run(top, body).dags[0].get_task("g.t").retries == 4


@pytest.mark.parametrize("name", ["tick.py", "plugins/tick.py"])
def test_a_trigger_is_checked_without_a_dag(name, write, tmp_path):
    source = """
        import asyncio
        from airflow.triggers.base import BaseTrigger, TriggerEvent
        class Tick(BaseTrigger):
            def __init__(self, every=5):
                self.every = every
            def serialize(self):
                return "tick.Tick", {}
            async def run(self):
                await asyncio.sleep(self.every)
                yield TriggerEvent(True)
    """
    write(source, name)
    assert [found.rule for found in check(tmp_path / name.partition("/")[0])] == ["lossy-serialization"]


def test_a_sensor_is_checked_without_a_dag(write):
    path = write("""
        import time
        from airflow.sdk import BaseSensorOperator
        class Count(BaseSensorOperator):
            def poke(self, context):
                while not self.ready():
                    time.sleep(60)
                return True
            def ready(self):
                return False
    """)
    assert "No waiting mistakes" not in str(check(path))


@pytest.mark.parametrize(
    ("name", "text", "release"),
    [
        ("requirements.txt", "apache-airflow[google]==2.10.5", "2.11"),
        ("requirements.txt", "apache-airflow-providers-http==2.0.0", "3.4"),
        ("requirements.txt", "# apache-airflow==2.10.5", "3.4"),
        ("pyproject.toml", 'dependencies = ["apache-airflow>=2.7,<3"]', "2.11"),
        ("pyproject.toml", 'dependencies = ["apache-airflow>=2.7"]', "3.4"),
        ("Dockerfile", "FROM apache/airflow:slim-2.9.1", "2.11"),
    ],
)
def test_the_release_is_the_one_that_the_project_installs(name, text, release, write):
    write(text, name)
    path = write(f"{HEAD}{DAG_LINE}    pass", "dags/d.py")
    assert (simulate(path).airflow, simulate(path, airflow="3.4").airflow) == (release, "3.4")
