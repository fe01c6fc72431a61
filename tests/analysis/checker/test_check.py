import linecache
import sys
from functools import partial
from types import ModuleType

import pytest

import deferlab
from deferlab import Limits
from deferlab.analysis.checker import bounded
from deferlab.analysis.checker.check import RULE_NAMES
from deferlab.analysis.checker.findings import LESSONS
from deferlab.course.source import lessons
from deferlab.machine.limits import Overrun
from deferlab.simulation import simulate_quietly

CELL = """
import asyncio, time
from datetime import timedelta
from deferlab import DAG, AsyncClient, BaseSensorOperator, BaseTrigger, FileSensor, TriggerEvent

class There(BaseTrigger):
    def serialize(self):
        return "__main__.There", {}
    async def run(self):
        while not await AsyncClient("sftp").exists("/in"):
            await asyncio.sleep(60)
        yield TriggerEvent(True)

class Wait(BaseSensorOperator):
    def execute(self, context):
        self.defer(trigger=There(), method_name="done", timeout=timedelta(hours=1))
    def done(self, context, event):
        pass

with DAG("cell") as dag:
    Wait(task_id="remote") >> FileSensor(task_id="local", filepath="/in")
"""


@pytest.fixture
def from_cell(monkeypatch):
    def run(source):
        name = "/tmp/ipykernel_7/1.py"
        main = ModuleType("__main__")
        monkeypatch.setitem(linecache.cache, name, (len(source), None, source.splitlines(True), name))
        monkeypatch.setitem(sys.modules, "__main__", main)
        exec(compile(source, name, "exec"), vars(main))
        return main.dag

    return run


def test_in_a_cell_the_leniencies_are_remarks(from_cell):
    findings = deferlab.check(from_cell(CELL))
    assert (list(findings), findings.unexercised) == ([], ())
    assert ["There" in str(findings.remarks[0]), "fs_default" in str(findings.remarks[1])] == [True, True]


def test_a_fault_in_a_cell_names_no_process_id(from_cell):
    findings = deferlab.check(from_cell(CELL.replace("await asyncio.sleep(60)", "time.sleep(60)  # <i>")))
    assert [(found.rule, found.file, found.line, found.lesson) for found in findings] == [
        ("blocking-call", "<cell>", 11, "07-triggers")
    ]
    html = findings._repr_html_()
    assert html.startswith('<div class="deferlab ')
    assert "&lt;i&gt;" in html
    assert "ipykernel" not in html + repr(findings)


def test_it_says_what_it_could_not_exercise(checked):
    edits = {"class Job(": "import acme_sdk\nclass Job(", 'Client("spark").submit': "acme_sdk.submit"}
    findings = checked("JOB", edits)
    assert not findings
    library, *others = map(str, findings.unexercised)
    assert "became placeholders: acme_sdk." in library
    assert [text.split()[0] for text in others] == ["job:", "JobEnd:"]
    assert "acme_sdk" not in sys.modules
    assert str(findings).endswith("That proves little.")


def test_a_task_that_cannot_start_is_still_fed_bad_events(expect):
    edits = {
        'Client("spark").submit("etl")': "__import__('socket').create_connection(ADDRESS)",
        'status != "running"': 'status in ("success", "failed", "cancelled")',
        '!= "success"': '== "failed"',
    }
    expect("JOB", edits, "false-success error def done")


def test_a_missing_module_that_builds_the_dag_is_named(checked):
    findings = checked('from my_operators import Load\nwith DAG("d"):\n    Load(task_id="x")')
    assert "my_operators" in str(findings.unexercised[0])


def test_execute_may_be_its_own_resume_method(expect):
    again = "trigger=TimeDeltaTrigger(timedelta(minutes=1)), method_name='execute', timeout=limit"
    edits = {
        "def execute(self, context):": "def execute(self, context, event=None):",
        "if not self.deferrable:\n            return super().execute(context)": "if self.poke(context):\n"
        "            return",
        'trigger=Arrival(self.path), method_name="done", timeout=limit': again,
    }
    expect("FILE", edits)


def test_a_file_with_no_dag_is_read(expect, checked):
    no_dag = {
        'with DAG("files"):\n    Wait(task_id="wait", path="/data/in.csv", timeout=3600)': "",
        "---\n": "",
        "waiting.Arrival": "dag.Arrival",
    }
    expect("FILE", no_dag | {', "interval": self.interval': ""}, "lossy-serialization error return")
    expect("FILE", no_dag | {"return os.path.exists": "os.path.exists"}, "poke-answer error def poke")
    assert str(checked("FILE", no_dag)).endswith("That proves little.")


def test_many_tasks_from_one_line_give_one_finding(checked):
    edits = {
        'Wait(task_id="wait"': 'for n in range(200): Wait(task_id=f"w{n}", poke_interval=n',
        ", timeout=limit": "",
    }
    (finding,) = checked("FILE", edits)
    assert len(finding.tasks) == 200


def test_many_lines_with_one_fault_are_shown_by_a_few(checked):
    lines = [
        f"    TimeSensor(task_id='t{n}', target_time=NOON, mode='reschedule', poke_interval={n})"
        for n in range(1, 41)
    ]
    findings = checked("\n".join(["NOON = datetime.min.time()", "with DAG('d'):", *lines]))
    assert len(findings.to_dict()["findings"]) == 40
    for report in (str(findings), findings._repr_html_()):
        assert report.count("[frequent-reschedule]") == 3
        assert "37 more like this" in report
        assert "Warnings: 40." in report


def test_a_decorator_that_many_tasks_share_is_blamed_once(expect):
    source = """
@task.sensor(mode="reschedule", poke_interval=5, timeout=60)
def arrived():
    return os.path.exists("/in.csv")
with DAG("d"):
    arrived()
    arrived()
    arrived.override(poke_interval=60)()
    arrived.override(poke_interval=1)()
"""
    expect(source, {}, "frequent-reschedule warning @task.sensor", "frequent-reschedule warning interval=1")


def test_sensors_on_dags_that_were_not_given_take_one_line_and_prove_nothing(checked):
    sensor = 'ExternalTaskSensor(task_id=f"w{n}", external_dag_id=f"up{n}", check_existence=True)'
    findings = checked(f'with DAG("d"):\n    for n in range(3): {sensor}')
    assert [str(text) for text in findings.unexercised if "up" in str(text)] == [
        "w0, w1, w2: the dates were not compared, since these DAGs were not given: up0, up1, up2."
    ]
    assert str(findings).endswith("That proves little.")


def test_a_pause_of_the_machine_is_not_taken_for_an_endless_loop(checked, monkeypatch):
    pauses = [Overrun("stall_seconds")]

    class Pause:
        def install(self, deployment):
            if pauses:
                deployment.clock.call_at(100, partial(deployment.clock.stop, pauses.pop()))

    def pausing(*arguments, plugins, **options):
        return simulate_quietly(*arguments, plugins=[*plugins, Pause()], **options)

    monkeypatch.setattr(bounded, "simulate_quietly", pausing)
    assert str(checked("FILE")).endswith("No waiting mistakes were found.")
    assert not pauses


def test_tasks_that_are_alike_are_tried_once_in_whichever_dag(checked, monkeypatch):
    def count(dags):
        runs = []
        monkeypatch.setattr(
            bounded, "simulate_quietly", lambda *a, **k: runs.append(1) or simulate_quietly(*a, **k)
        )
        lines = [
            f'with DAG("d{n}"): PythonSensor(task_id="w", python_callable=f, op_args=[[1]])'
            for n in range(dags)
        ]
        checked("\n".join(["def f(items): return bool(items)", *lines]))
        return len(runs)

    assert count(1) == count(8)


def test_findings_name_lessons_that_exist():
    assert set(LESSONS) <= {lesson.name for lesson in lessons()}


def test_the_manual_lists_every_rule(request):
    lines = (request.config.rootpath / "docs/checker.md").read_text(encoding="utf-8").splitlines()
    table = lines[lines.index("## Rules") : lines.index("## Limits")]
    assert {line.split("`")[1] for line in table if line.startswith("| `")} == RULE_NAMES


SPIN = "def spin():\n    while True: pass\n"
SENSORS = "".join(
    f"    first >> PythonSensor(task_id='s{n}', python_callable=lambda: {{0}})\n" for n in range(6)
)


@pytest.mark.parametrize(
    ("source", "culprit"),
    [
        (f"with DAG('d'):\n    first = task(spin)()\n{SENSORS.format(False)}", "spin"),
        (
            f"def poke(): spin()\nwith DAG('d'):\n    first = EmptyOperator(task_id='e')\n{SENSORS}".replace(
                "lambda: {0}", "poke"
            ),
            "s0",
        ),
        ("with DAG('d'):\n    task(spin)()", "spin"),
    ],
)
def test_code_that_runs_away_is_named_and_not_run_again(checked, monkeypatch, source, culprit):
    stops = []

    def counting(*arguments, **options):
        run = simulate_quietly(*arguments, **options)
        stops.extend([run.stop_note] if run.stop_note else [])
        return run

    monkeypatch.setattr(bounded, "simulate_quietly", counting)
    findings = checked(SPIN + source, limits=Limits(stall_seconds=0.3))
    assert [note.code for note in stops] == ["stall_seconds"]
    assert "No waiting mistakes" not in str(findings)
    assert f"Stopped at task {culprit} (dag.py:" in str(findings)


@pytest.mark.parametrize(
    ("act", "blocks"),
    [
        ("os.kill(os.getpid(), signal.SIGCONT)", False),
        ("open(__file__, 'a').close()", False),
        ("socket.socket().connect_ex(ADDRESS)", True),
    ],
)
def test_of_refused_acts_only_a_connection_or_a_process_is_a_blocking_call(checked, act, blocks):
    look = "while not os.path.exists(self.path):"
    findings = checked("FILE", {look: f"import signal, socket; {act}\n        {look}"})
    assert ("blocking-call" in findings.rules) is blocks
