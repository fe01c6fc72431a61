from datetime import timedelta

import pytest

from deferlab import DeferlabError, World, simulate
from deferlab.analysis.why.explanation import needing_explanation, why
from deferlab.locales import speaking

FILE = 'FileSensor(task_id="wait", filepath="/data/{{{{ ds }}}}.csv", {})'
PATH = "/data/2026-01-01.csv"
WORK = 'BashOperator(task_id="work", bash_command="sleep 7200")'
DAILY = 'schedule="@daily", start_date=datetime(2025, 12, 1), catchup=True'


@pytest.fixture
def run_of(dag_file):
    def run(*lines, dag="", before="", **options):
        return simulate(dag_file("\n    ".join([f'{before}\nwith DAG("d", {dag}):', *lines])), **options)

    return run


def test_names_the_limit_that_binds_and_who_fills_it(run_of):
    run = run_of(FILE.format("priority_weight=5, timeout=600"), WORK, parallelism=1)
    explanation = run.why("work", at="5m")
    assert explanation.codes == ["parallelism", "held-by-sensors"]
    assert "parallelism=1 is full. Its slots are held by: wait (running)." in str(explanation)
    assert "holds-slot" in run.why("wait").codes


def test_a_pool_may_count_deferred_tasks(run_of):
    lines = [FILE.format('deferrable=True, pool="p", timeout=600'), 'EmptyOperator(task_id="e")']
    run = run_of(*lines, WORK.replace("(", '(pool="p", '), pools="p=1+deferred")
    assert run.why("work", at=60).codes == ["pool", "counts-deferred"]


@pytest.mark.parametrize(("pools", "code"), [((), "unknown-pool"), ("p=1", "pool-too-small")])
def test_a_pool_that_can_never_take_it(run_of, pools, code):
    assert run_of(FILE.format('pool="p", pool_slots=2'), pools=pools).why("wait").codes == [code]


def test_upstream_before_and_after_it_fails(run_of):
    run = run_of(f"{FILE.format('timeout=600, retries=2')} >> {WORK}")
    assert "all_success, waits for: wait (running)" in str(run.why("work", at=timedelta(minutes=1)))
    assert run.why("work").codes == ["trigger-rule"]
    assert run.why("wait").codes == ["timed-out", "no-retry", "file-missing"]
    assert f"--arrive {PATH}=30m" in str(run.why("wait"))
    assert [task.task_id for task in needing_explanation(run)] == ["wait"]


def test_earlier_runs_hold_later_ones_back(run_of):
    run = run_of(WORK.replace("(", "(depends_on_past=True, "), dag=DAILY, until="1h")
    assert why(run, run.runs[1]["work"]).codes == ["depends-on-past"]
    assert [task.state for task in needing_explanation(run)[:2]] == ["running", "none"]
    with pytest.raises(DeferlabError, match="ended at 1h"):
        why(run, run.runs[1]["work"], at="2h")


def test_a_triggered_run_waits_for_max_active_runs(run_of):
    triggering = (
        'TriggerDagRunOperator(task_id=f"go{n}", trigger_dag_id="t", logical_date=f"2025-12-0{n + 1}")'
    )
    before = (
        "from airflow.providers.standard.operators.trigger_dagrun import TriggerDagRunOperator\n"
        f'with DAG("t", max_active_runs=1):\n    {WORK}'
    )
    run = run_of(f"for n in range(2): {triggering}", before=before)
    assert why(run, [task for task in run if task.task_id == "work"][1], at="1h").codes == ["max-active-runs"]


def test_the_logical_date_sought_stands_beside_those_that_exist(run_of):
    before = (
        'with DAG("up", schedule="0 5 * * *", start_date=datetime(2026, 1, 1)):\n'
        '    EmptyOperator(task_id="e")'
    )
    watcher = 'ExternalTaskSensor(task_id="wait", external_dag_id="up", timeout=600)'
    text = str(
        run_of(watcher, before=before, dag='schedule="0 6 * * *", start_date=datetime(2026, 1, 1)').why(
            "wait"
        )
    )
    assert (
        "exactly 2026-01-01 06:00:00+00:00. The logical dates that exist: 2026-01-01 05:00:00+00:00" in text
    )
    assert "execution_delta=timedelta(hours=1)" in text


def test_a_file_that_arrives_after_the_end_is_not_asked_for_again(run_of):
    run = run_of(FILE.format(""), world=World().file_arrives(PATH, "2h"), until="1h")
    assert f"{PATH}, which arrives at 2h." in str(run.why("wait"))


def test_which_timeout_applies_while_rescheduled(run_of):
    sensor = FILE.format('mode="reschedule", timeout=7200, execution_timeout=timedelta(minutes=1)')
    explanation = run_of(sensor, world=World().file_arrives(PATH, "1h")).why("wait", at=630)
    assert explanation.codes == [
        "reschedule-mode",
        "file-arrives",
        "timeout",
        "execution-timeout-idle",
        "due",
    ]


@pytest.mark.parametrize(
    ("options", "code"),
    [
        ({}, "trigger-running"),
        ({"triggerers": 0}, "no-triggerer"),
        ({"triggerer_capacity": 1}, "capacity"),
        ({"world": World().stop_triggerer(30)}, "no-triggerer"),
        ({"world": World().kill_triggerer(50).start_triggerer(55)}, "triggerer-lost"),
    ],
)
def test_whether_the_trigger_runs(run_of, options, code):
    sensor = FILE.format("deferrable=True, timeout=600")
    run = run_of(sensor.replace("wait", "first"), sensor, **options)
    assert run.why("wait", at=60).codes == [code, "file-missing", "defer"]


def test_another_tasks_trigger_blocks_the_loop(run_of):
    before = """
class Hog(BaseTrigger):
    def serialize(self): return "dag.Hog", {}
    async def run(self):
        await asyncio.sleep(5)
        time.sleep(600)
        yield TriggerEvent(1)
class Hogs(BaseSensorOperator):
    def execute(self, context): self.defer(trigger=Hog(), method_name="done")
    def done(self, context, event): pass"""
    run = run_of('Hogs(task_id="hog")', FILE.format("deferrable=True, timeout=900"), before=before)
    assert "The trigger of hog blocks the triggerer's event loop at dag.py:" in str(run.why("wait", at=60))
    assert run.why("hog", at=60).codes[-2:] == ["timeout-not-passed", "no-timeout"]


def test_every_state_has_a_reason(run_of):
    world = (
        World()
        .stop_workers(0, until=30)
        .clear("work", 60)
        .lose_worker("work", 200)
        .mark("work", "success", 600)
    )
    run = run_of(WORK.replace("(", "(retries=1, "), FILE.format(""), world=world.remove("wait", 90))
    reasons = {span.state: why(run, task, span.start).codes[0] for task in run for span in task.spans}
    assert (
        reasons.items()
        >= {
            "queued": "worker",
            "restarting": "restarting",
            "up_for_retry": "no-worker",
            "success": "marked",
            "removed": "removed",
        }.items()
    )


def test_display(run_of):
    run = run_of('@task\n    def bad(): raise ValueError("<b>\\x1b[31m")', "bad()")
    explanation = run.why("bad")
    assert repr(explanation) == str(explanation)
    assert "\x1b" not in str(explanation)
    assert explanation._repr_html_().startswith('<div class="deferlab ')
    assert "&lt;b&gt;" in explanation._repr_html_()
    with speaking("ja"):
        assert "失敗しました" in str(explanation)


@pytest.mark.parametrize(
    ("poke", "arguments", "codes"),
    [
        (
            "ti.xcom_push('n', (n := ti.xcom_pull(key='n') or 0) + 1); return n > 2",
            "",
            ["lost-state", "new-process"],
        ),
        ("SEEN.append(1); return len(SEEN) > 2", "", ["lost-state", "new-process"]),
        ("print('ready')", "", ["poke-answer"]),
        ("return Path('/in/_SUCCESS').exists()", "", ["file-missing"]),
        ("return False", "execution_timeout=timedelta(minutes=1)", ["execution-timeout-idle", "pokes"]),
    ],
)
def test_a_stuck_sensor_gets_the_cause_that_check_gives(run_of, poke, arguments, codes):
    line = f'PythonSensor(task_id="wait", python_callable=poke, mode="reschedule", timeout=300, {arguments})'
    run = run_of(line, before=f"SEEN = []\ndef poke(ti):\n    {poke}")
    assert run.why("wait").codes == ["timed-out", *codes]


def test_says_that_airflow_2_retries_a_deferrals_timeout(run_of):
    line = FILE.format("deferrable=True, timeout=60, retries=1")
    assert run_of(line, airflow="2.11").why("wait").codes[:2] == ["timed-out", "timeout-retried"]
    assert run_of(line).why("wait").codes[:2] == ["timed-out", "no-retry"]
