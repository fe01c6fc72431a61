"""Rules about a DAG's tasks: two spellings of each fault, and near misses that must draw nothing."""

import pytest

HOUR = "timedelta(hours=1)"
WORK = 'BashOperator(task_id="work", bash_command="sleep 7200")'
START = "start_date=datetime(2025, 1, 1)"
NEVER = "python_callable=lambda: False"


def dag(*lines, arguments=""):
    return "\n    ".join([f'with DAG("d", {arguments}):', *lines]) + "\n"


def sensor(arguments):
    return f'PythonSensor(task_id="wait", {NEVER}, {arguments})'


def soon(kind, arguments=""):
    target = "{{ macros.datetime.utcnow() + macros.timedelta(hours=1) }}"
    return f'{kind}(task_id="t", target_time="{target}", {arguments})'


def two_dags(own, other, arguments=""):
    watcher = f'ExternalTaskSensor(task_id="wait", external_dag_id="up", mode="reschedule", {arguments})'
    upstream = f'with DAG("up", schedule={other!r}, {START}):\n    EmptyOperator(task_id="end")\n'
    return upstream + dag(watcher, arguments=f"schedule={own!r}, {START}")


def crowd(arguments, count=16):
    return dag(
        f'for n in range({count}): FileSensor(task_id=f"wait{{n}}", filepath="/data/x", fs_conn_id="disk",'
        f" priority_weight=9, {arguments})",
        'BashOperator(task_id="make", bash_command="touch /data/x")',
    )


CASES = {
    "execution_timeout for the wait": (
        dag(sensor(f'mode="reschedule", execution_timeout={HOUR}')),
        "wrong-timeout warning execution_timeout",
    ),
    "retries to wait longer": (dag(sensor("timeout=600, retries=3")), "wrong-timeout warning retries"),
    "both timeouts": (dag(sensor(f'mode="reschedule", timeout=7200, retries=2, execution_timeout={HOUR}')),),
    "retries for the whole DAG": (dag(sensor("timeout=600"), arguments='default_args={"retries": 2}'),),
    "deferred time of day": (
        dag('TimeSensor(task_id="t", target_time=datetime(1, 1, 1, 6).time(), deferrable=True, timeout=60)'),
        "timeout-ignored error TimeSensor",
    ),
    "deferred date": (
        dag('DateTimeSensorAsync(task_id="t", target_time="2026-01-01T00:30:00Z", timeout=3600)'),
        "timeout-ignored warning DateTimeSensorAsync",
    ),
    "deferred delta": (dag(f'TimeDeltaSensor(task_id="t", delta={HOUR}, deferrable=True, timeout=60)'),),
    "backoff without a ceiling": (dag(sensor("exponential_backoff=True")), "backoff warning exponential"),
    "backoff of a stock trigger": (
        dag(
            'FileSensor(task_id="f", filepath="/x", fs_conn_id="disk", deferrable=True,'
            " exponential_backoff=True, max_wait=60)"
        ),
        "backoff warning exponential",
    ),
    "backoff with a ceiling": (dag(sensor("exponential_backoff=True, max_wait=600")),),
    "short reschedule": (
        dag(sensor('mode="reschedule", poke_interval=10')),
        "frequent-reschedule warning poke_interval",
    ),
    "short reschedule by default_args": (
        dag(
            sensor(""), arguments='default_args={"mode": "reschedule", "poke_interval": timedelta(seconds=5)}'
        ),
        "frequent-reschedule warning PythonSensor",
    ),
    "reschedule every minute": (dag(sensor('mode="reschedule"')),),
    "soft_fail before a join": (
        dag(f"[{sensor('soft_fail=True')}, {WORK}] >> EmptyOperator(task_id='e')"),
        "soft-fail warning soft_fail",
    ),
    "soft_fail before a cleanup": (
        dag(f"{sensor('soft_fail=True')} >> EmptyOperator(task_id='cleanup')"),
        "soft-fail warning soft_fail",
    ),
    "soft_fail to skip its own work": (dag(f"{sensor('soft_fail=True')} >> {WORK}"),),
    "soft_fail with a rule": (
        dag(f'{sensor("soft_fail=True")} >> EmptyOperator(task_id="e", trigger_rule="none_failed")'),
    ),
    "delta as a pause": (
        dag(f'{WORK} >> TimeDeltaSensor(task_id="t", delta={HOUR})'),
        "wrong-moment warning TimeDeltaSensor",
    ),
    "time across midnight": (
        dag(
            'TimeSensor(task_id="t", target_time=datetime(1, 1, 1, 2).time())',
            arguments=f'schedule="0 22 * * *", {START}',
        ),
        "wrong-moment warning TimeSensor",
    ),
    "time later that day": (
        dag(
            'TimeSensor(task_id="t", target_time=datetime(1, 1, 1, 23).time())',
            arguments=f'schedule="0 22 * * *", {START}',
        ),
    ),
    "a real pause": (dag(f'{WORK} >> WaitSensor(task_id="t", time_to_wait={HOUR})'),),
    "target from now": (
        dag(
            f'DateTimeSensor(task_id="t", mode="reschedule", target_time=datetime.now(timezone.utc) + {HOUR})'
        ),
        "moving-target error datetime.now",
    ),
    "target from now in a template": (
        dag(soon("DateTimeSensor", 'mode="reschedule"')),
        "moving-target error utcnow",
    ),
    "target that a poking sensor renders once": (dag(soon("DateTimeSensor")),),
    "target that a trigger stores": (dag(soon("DateTimeSensorAsync")),),
    "target that a poking sensor parses once": (
        dag(f'DateTimeSensor(task_id="t", target_time=datetime.now(timezone.utc) + {HOUR})'),
    ),
    "execution_timeout before timeout": (
        dag(sensor(f"timeout=7200, execution_timeout={HOUR}")),
        "wrong-timeout warning execution_timeout",
    ),
    "sensors that fill a limit only on a late night": (
        dag('for n in range(16): PythonSensor(task_id=f"w{n}", python_callable=lambda: True)', WORK),
        "slot-starvation warning PythonSensor",
    ),
    "sensors that would defer on a late night": (
        dag(
            'for n in range(16): FileSensor(task_id=f"w{n}", filepath="/", fs_conn_id="d", deferrable=True)',
            WORK,
        ),
    ),
    "sensors that only their own work follows": (
        dag(f'[PythonSensor(task_id=f"w{{n}}", python_callable=lambda: True) for n in range(20)] >> {WORK}'),
    ),
    "target from the run": (
        dag('DateTimeSensor(task_id="t", target_time="{{ data_interval_end.add(hours=1) }}")'),
    ),
    "other schedule": (two_dags("0 6 * * *", "0 5 * * *"), "wrong-upstream-run error ExternalTaskSensor"),
    "finer schedule": (two_dags("@hourly", "@daily"), "wrong-upstream-run warning ExternalTaskSensor"),
    "unknown task": (two_dags("@daily", "@daily", 'external_task_id="ned"'), "wrong-upstream-run error ned"),
    "runs by hand": (two_dags(None, None), "wrong-upstream-run warning ExternalTaskSensor"),
    "right offset": (two_dags("0 6 * * *", "0 5 * * *", f"execution_delta={HOUR}"),),
    "coarser schedule": (two_dags("0 6 * * *", "@hourly"),),
    "yesterday's run": (
        two_dags("@daily", "@daily", "execution_date_fn=lambda date: date - timedelta(days=1)"),
    ),
    "sensors starve their producer": (crowd("timeout=3600"), "slot-starvation error FileSensor"),
    "catchup fills the workers": (
        dag(
            f'for n in range(3): PythonSensor(task_id=f"w{{n}}", {NEVER})',
            arguments=f'schedule="@daily", catchup=True, {START}',
        ),
        "slot-starvation warning PythonSensor",
    ),
    "sensors that reschedule": (crowd('mode="reschedule"'),),
    "a slot to spare": (crowd("timeout=3600", count=15),),
    "old argument": (
        dag(WORK, arguments="schedule_interval=None"),
        "airflow-2-spelling error schedule_interval",
    ),
    "old template": (
        dag('BashOperator(task_id="b", bash_command="echo {{ execution_date }}")'),
        "airflow-2-spelling error execution_date",
    ),
    "old name outside a template": (
        dag('BashOperator(task_id="b", bash_command="echo execution_date={{ ds }}")'),
    ),
    "old sensor import": (
        f"from airflow.sensors.bash import BashSensor\n{dag(WORK)}",
        "airflow-2-import warning sensors.bash",
    ),
    "old decorator import": (
        f"from airflow.decorators import dag\n{dag(WORK)}",
        "airflow-2-import warning decorators",
    ),
    "default connection": (dag('FileSensor(task_id="f", filepath="/x")'), "leniency warning FileSensor"),
    "slow top level": (f"time.sleep(60)\n{dag(WORK)}", "leniency warning with DAG"),
}


@pytest.mark.parametrize("case", CASES)
def test_findings(expect, case):
    source, *expected = CASES[case]
    expect(source, {}, *expected)


def test_old_spellings_are_right_for_airflow_2(expect):
    expect(CASES["old argument"][0], {}, airflow="2.11")
    expect(CASES["old template"][0], {}, airflow="2.11")


def test_soft_fail_hides_a_triggers_crash(expect):
    expect("FILE", {"timeout=3600": "timeout=3600, soft_fail=True"}, "soft-fail warning soft_fail")


def test_deferred_jobs_escape_limits(expect):
    pooled = {'Job(task_id="job")': '[Job(task_id=f"job{n}", pool="db") for n in range(5)]'}
    expect("JOB", pooled, "deferred-escapes-limit warning pool=", pools="db=2")
    expect("JOB", pooled | {'"jobs"': '"jobs", max_active_tasks=2'}, "deferred-escapes-limit warning pool=")
    expect("JOB", pooled, pools="db=2+deferred")


def test_deferred_sensors_are_meant_to_free_their_pool(expect):
    expect(
        "FILE",
        {'Wait(task_id="wait",': 'for n in range(5): Wait(task_id=f"w{n}", pool="few",'},
        pools="few=2",
    )


@pytest.mark.parametrize("link", [">>", ","])
def test_waiting_for_an_assumed_tasks_output_is_not_remote_work(checked, link):
    source = f"""
from airflow.providers.standard.triggers.file import FileTrigger

class AwaitFile(BaseOperator):
    def execute(self, context):
        self.defer(trigger=FileTrigger("/data/out.csv"), method_name="done", timeout={HOUR})

    def done(self, context, event):
        return event
""" + dag(
        'make = BashOperator(task_id="make", bash_command="export-data")',
        f'make {link} [AwaitFile(task_id=f"wait{{n}}") for n in range(4)]',
        arguments="max_active_tasks=2",
    )
    assert not checked(source).findings


def test_no_triggerer(expect):
    expect("JOB", {}, "no-triggerer error task_id", triggerers=0)
    expect(CASES["deferred delta"][0], {}, "no-triggerer error TimeDeltaSensor", triggerers=0)
    expect(CASES["a real pause"][0], {}, triggerers=0)


@pytest.mark.parametrize("airflow", ["2.11", "3.4"])
def test_a_task_may_be_added_later_or_retired(checked, airflow):
    source = dag(
        'EmptyOperator(task_id="added", start_date=datetime(2025, 6, 1))',
        'EmptyOperator(task_id="retired", end_date=datetime(2025, 3, 1))',
        arguments=f'schedule="@daily", {START}',
    )
    assert not checked(source, airflow=airflow)


def test_a_task_larger_than_its_pool(expect):
    expect(dag(sensor('pool="p", pool_slots=3')), {}, "pool-too-small error pool_slots", pools="p=2")
    expect(dag(sensor("")), {}, "pool-too-small error PythonSensor", pools="default_pool=0")
    expect(dag(sensor('pool="p", pool_slots=2')), {}, pools="p=2")


def test_a_misspelt_name_in_a_template_is_a_crash(expect):
    source = 'with DAG("d"):\n    DateTimeSensor(task_id="t", target_time="{{ macro.datetime(2026, 1, 2) }}")'
    expect(source, {}, "crash warning DateTimeSensor")


@pytest.mark.parametrize(
    ("sought", "is_a_slip"),
    [("copy_dedupicate_v1", True), ("copy_deduplicate_v2", False), ("move_deduplicate_v1", False)],
)
def test_a_misspelt_dag_is_told_from_a_sister_that_was_not_given(checked, sought, is_a_slip):
    watcher = dag(f'ExternalTaskSensor(task_id="wait", external_dag_id="{sought}")')
    findings = checked(f'other = DAG("copy_deduplicate_v1")\n{watcher}')
    assert any("but there is copy_deduplicate_v1" in found.message for found in findings) == is_a_slip
