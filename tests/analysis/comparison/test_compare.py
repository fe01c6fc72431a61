import pytest

from deferlab import START, DeferlabError, Limits, World, compare, load, simulate
from deferlab.analysis.comparison.modes import in_mode
from deferlab.sdk.releases import release_named

FILE = 'FileSensor(task_id="wait", filepath="/data/x", poke_interval=300)'
ARRIVES = World().file_arrives("/data/x", "47m").file_arrives("/data/unrelated", "49m")
COUNTING = """
CALLS = []
class Counts(BaseSensorOperator):
    seen = 0
    def poke(self, context):
        self.seen += 1
        CALLS.append(1)
        return self.seen > 5"""


@pytest.fixture
def file_of(dag_file):
    return lambda *lines, before="": dag_file("\n    ".join([f'{before}\nwith DAG("d"):', *lines]))


def test_costs_and_the_change_to_make(file_of):
    comparison = compare(file_of(f'{FILE} >> EmptyOperator(task_id="end")'), world=ARRIVES)
    poke, reschedule, deferred = comparison
    assert [result.launches for result in comparison] == [1, 11, 2]
    assert poke.slot_hours == pytest.approx(50 / 60, abs=0.001)
    assert max(reschedule.slot_seconds, deferred.slot_seconds) < 2
    assert poke.lateness == pytest.approx(180, abs=1)
    assert not poke.lateness_is_bound
    assert poke.finish_of("wait") < poke.finish_of("end") == poke.finished_at
    assert (comparison.recommended, deferred.estimated, comparison.succeeded) == ("deferred", False, True)
    (change,) = comparison.changes
    assert (change.location.source[:10], str(change.message)) == ("FileSensor", "Set deferrable=True.")


def test_a_sensor_with_no_deferrable_form_is_an_estimate(file_of):
    before = "from airflow.sdk import PokeReturnValue"
    sensor = (
        'PythonSensor(task_id="wait", python_callable=lambda: PokeReturnValue(time.monotonic() > 4000, 7))'
    )
    comparison = compare(file_of(sensor, before=before))
    deferred = comparison["deferred"]
    assert deferred.estimated
    assert deferred.run["wait"].assumed
    assert (deferred.run["wait"].return_value, deferred.launches) == (7, 2)
    assert deferred.lateness_is_bound
    assert comparison.recommended == "reschedule"
    assert "success, estimate" in str(comparison)


def test_lost_state_is_flagged_and_not_recommended(file_of):
    (dag,) = load(file_of('Counts(task_id="wait", mode="reschedule", timeout=3600)', before=COUNTING))
    comparison = compare(dag)
    assert [bool(result.differences) for result in comparison] == [False, True, False]
    assert comparison.recommended == "deferred"
    assert not comparison.succeeded
    assert dag.get_task("wait").mode == "reschedule"
    assert dag.modules["dag"].CALLS == []


def test_an_ignored_timeout_is_flagged(file_of):
    comparison = compare(
        file_of('DateTimeSensorAsync(task_id="t", target_time="2026-01-01T06:00:00Z", timeout=3600)')
    )
    assert "timeout is not honoured" in str(comparison["deferred"].differences[0])
    assert (
        str(comparison.changes[0].message)
        == 'Replace DateTimeSensorAsync with DateTimeSensor(..., mode="reschedule").'
    )


def test_work_repeated_at_each_reschedule_is_flagged(file_of):
    before = """
class Mails(BaseSensorOperator):
    def execute(self, context):
        Client("mail").send("waiting")
        return super().execute(context)
    def poke(self, context):
        return os.path.exists("/data/x")"""
    comparison = compare(file_of('Mails(task_id="wait")', before=before), world=ARRIVES)
    assert "mail.send()" in str(comparison["reschedule"].differences[0])
    assert comparison.recommended == "poke"


def test_when_poking_starves_the_work_it_is_poke_that_differs(file_of):
    sensor = FILE.replace("(", "(priority_weight=9, timeout=3600, ")
    comparison = compare(
        file_of(sensor, 'BashOperator(task_id="make", bash_command="sleep 9; touch /data/x")'), parallelism=1
    )
    assert [bool(result.differences) for result in comparison] == [True, False, False]
    assert comparison.recommended == "reschedule"


def test_a_subclass_of_a_stock_sensor_keeps_its_own_check(file_of):
    before = (
        "class Both(FileSensor):\n"
        "    def poke(self, context): return super().poke(context) and os.path.exists('/y')"
    )
    world = World().file_arrives("/data/x", "10m").file_arrives("/y", "1h")
    deferred = compare(file_of(FILE.replace("FileSensor", "Both"), before=before), world=world)["deferred"]
    assert deferred.estimated
    assert deferred.finished_at > 3600


def test_an_operator_that_cannot_reschedule(file_of):
    before = (
        "from airflow.providers.google.cloud.operators.bigquery import BigQueryInsertJobOperator as Query"
    )
    comparison = compare(
        file_of('Query(task_id="q", configuration={})', before=before), world=World().job(takes="1h")
    )
    assert comparison.recommended == "deferred"
    assert comparison["deferred"].lateness < 10
    assert "q: reschedule mode has no effect here." in map(str, comparison.remarks)


def test_a_sensor_that_always_defers_is_run_from_its_poke(file_of):
    before = f"{COUNTING}\n    def execute(self, context): self.defer(trigger=None, method_name='x')"
    dags = in_mode(load(file_of('Counts(task_id="wait")', before=before)), "poke", release_named("3.4"))
    assert len(simulate(dags)["wait"].pokes) == 6


def test_a_short_wait_needs_no_change(file_of):
    assert compare(file_of('WaitSensor(task_id="w", time_to_wait=timedelta(seconds=5))')).changes == ()


def test_it_says_why_nothing_can_be_recommended(file_of):
    comparison = compare(file_of(FILE.replace("(", '(pool="nowhere", ')), assume=False)
    assert comparison.recommended is None
    assert "nowhere, does not exist" in str(comparison.remarks[0])


def test_nothing_to_compare(file_of):
    with pytest.raises(DeferlabError, match="nothing to compare"):
        compare(file_of('EmptyOperator(task_id="e")'))


def test_html_escapes_the_users_line(file_of):
    html = compare(file_of(f"{FILE}  # <script>"), world=ARRIVES)._repr_html_()
    assert html.startswith('<div class="deferlab ')
    assert "&lt;script&gt;" in html


def test_a_long_wait_that_always_defers_is_not_called_short(file_of):
    before = """
from airflow.providers.standard.triggers.temporal import TimeDeltaTrigger
class Defers(BaseSensorOperator):
    def execute(self, context):
        self.defer(trigger=TimeDeltaTrigger(timedelta(hours=1)), method_name="done")
    def done(self, context, event):
        pass"""
    comparison = compare(file_of('Defers(task_id="wait")', before=before))
    assert str(comparison.advice) == "Keep it as it is: deferred mode suits these waits."


def test_deferring_is_not_recommended_without_a_triggerer(file_of):
    sensor = 'FileSensor(task_id="wait", filepath="/data/never", poke_interval=300, timeout=3600)'
    assert compare(file_of(sensor), triggerers=0).recommended == "reschedule"


def test_each_mode_finds_the_disk_as_it_was(file_of, tmp_path):
    (tmp_path / "inbox").mkdir()
    (tmp_path / "inbox" / "order").write_text("one")
    work = f"""
import pathlib, shutil, time
from airflow.providers.standard.operators.python import PythonOperator
HERE = pathlib.Path({str(tmp_path)!r})
def work():
    with (HERE / "journal").open("a") as journal:
        journal.write((HERE / "inbox" / "order").read_text())
    shutil.rmtree(HERE / "inbox")
    time.sleep(3000)
    (HERE / "out").mkdir()
    (HERE / "out" / "ready").write_text("")
    return (HERE / "journal").read_text()"""
    file = file_of(
        'PythonOperator(task_id="work", python_callable=work)',
        'FileSensor(task_id="wait", filepath=str(HERE / "out" / "ready"), poke_interval=400)',
        before=work,
    )
    comparison = compare(file)
    assert [result.run["work"].return_value for result in comparison] == ["one"] * 3
    assert [result.launches for result in comparison] == [1, 9, 2]
    assert [(tmp_path / name).exists() for name in ("journal", "out", "inbox/order")] == [False, False, True]
    assert simulate(file).state == "success"
    assert (tmp_path / "out" / "ready").exists()
    assert (tmp_path / "inbox" / "order").exists()


def test_no_mode_is_recommended_before_a_wait_has_ended(file_of):
    assert compare(file_of(FILE), world=ARRIVES, until="30m").recommended is None
    assert compare(file_of(FILE), world=ARRIVES, until="60m").recommended == "deferred"


def test_a_switch_that_the_code_never_reads_is_no_switch(file_of):
    always = """
class Always(BaseSensorOperator):
    deferrable = False
    def execute(self, context):
        self.defer(trigger=TimeDeltaTrigger(timedelta(hours=5)), method_name="done")
    def done(self, context, event):
        pass"""
    assert compare(file_of('Always(task_id="wait")', before=always)).recommended == "deferred"


def test_a_moving_target_is_named_as_the_cause(file_of):
    target = "{{ macros.datetime.utcnow() + macros.timedelta(minutes=5) }}"
    comparison = compare(file_of(f'DateTimeSensor(task_id="wait", target_time="{target}", timeout=900)'))
    assert "keeps moving" in str(comparison["reschedule"].differences[0])


def test_a_dag_that_was_not_given_is_named_as_the_cause(file_of):
    path = file_of('ExternalTaskSensor(task_id="wait", external_dag_id="absent", timeout=900)')
    for assume in (True, False):
        remarks = " ".join(map(str, compare(path, assume=assume).remarks))
        assert ("absent" in remarks, "--arrive" in remarks) == (True, False)


def test_a_run_that_a_limit_cut_short_is_no_yardstick(file_of):
    comparison = compare(file_of(FILE), world=ARRIVES, limits=Limits(task_steps=5))
    assert [result.differences for result in comparison] == [()]
    assert (comparison.recommended, comparison.not_run) == (None, ("reschedule", "deferred"))
    assert comparison.to_dict()["modes"]["deferred"]["slot_hours"] is None
    assert "not run" in str(comparison)


SPINS = """
def spin():
    while True: pass
class Spinning(BaseTrigger):
    def serialize(self): return f"{__name__}.Spinning", {}
    async def run(self):
        spin()
        yield
class Spins(FileSensor):
    def execute(self, context):
        if self.deferrable:
            self.defer(trigger=Spinning(), method_name="execute_complete")
        super().execute(context)"""


@pytest.mark.parametrize(
    ("line", "modes_run"),
    [
        ('PythonSensor(task_id="wait", python_callable=spin)', 1),
        (f"{FILE} >> task(spin)()", 1),
        (FILE.replace("FileSensor", "Spins"), 3),
    ],
)
def test_a_runaway_is_run_once_and_gives_no_advice(file_of, line, modes_run):
    comparison = compare(file_of(line, before=SPINS), world=ARRIVES, limits=Limits(stall_seconds=0.3))
    assert [bool(result.run.stop_note) for result in comparison] == [False] * (modes_run - 1) + [True]
    assert (comparison.recommended, comparison.changes) == (None, ())
    assert "stall_seconds" in str(comparison.remarks[-1])


BREAKS = "PythonSensor(task_id='wait', python_callable=lambda: os.path.exists('/data/x') and 1 / 0"


@pytest.mark.parametrize(
    "line",
    [
        f"{BREAKS})",
        f"{BREAKS}, never_fail=True)",
        f"{BREAKS}, silent_fail=True, timeout=7200)",
        f"{FILE} >> task(lambda: 1 / 0, task_id='load')()",
    ],
)
def test_a_run_that_crashed_gives_no_advice(file_of, line):
    comparison = compare(file_of(line), world=ARRIVES)
    assert (comparison.recommended, comparison.changes) == (None, ())
    assert ("poke raised an error" if "_fail" in line else "ZeroDivisionError") in str(comparison.remarks[-1])


def test_every_wait_must_have_ended_before_a_mode_is_recommended(file_of):
    file = file_of(FILE, 'FileSensor(task_id="other", filepath="/later")')
    assert compare(file, world=ARRIVES, until="60m").recommended is None


@pytest.mark.parametrize("mode", ["poke", "reschedule"])
def test_a_moving_target_is_never_approved_of_or_rescheduled(file_of, mode):
    sensor = (
        f"PythonSensor(task_id='w', python_callable=lambda: datetime.now() > AT, mode={mode!r}, timeout=3600)"
    )
    comparison = compare(file_of(sensor, before="AT = datetime.now() + timedelta(minutes=30)"))
    assert comparison.recommended not in (mode, "reschedule")
    assert "computed from the clock" in str(comparison.remarks[0])


@pytest.mark.parametrize(("pause", "is_kept"), [("await asyncio.sleep", True), ("time.sleep", False)])
@pytest.mark.parametrize("seconds", [5, 900])
def test_code_in_which_check_finds_an_error_is_not_to_be_kept(file_of, pause, seconds, is_kept):
    before = f"""
class Pause(BaseTrigger):
    def serialize(self): return f"{{__name__}}.Pause", {{}}
    async def run(self):
        while time.time() < {START.timestamp() + seconds}:
            {pause}(1)
        yield TriggerEvent(1)
class Pauses(BaseOperator):
    def execute(self, context): self.defer(trigger=Pause(), method_name="done")
    def done(self, context, event): pass"""
    comparison = compare(file_of('Pauses(task_id="w")', before=before))
    assert comparison.recommended == ("deferred" if is_kept else None)
    assert ("blocks the triggerer" in str(comparison)) is not is_kept


@pytest.mark.parametrize(
    ("sensor", "words"),
    [
        ('FileSensor(filepath="/data/x"', "/data/x, which arrives at 47m"),
        ('FileSensor(filepath="/data/y"', "/data/y, which has not arrived"),
        ('PythonSensor(python_callable=lambda: Path("/data/x").exists()', "/data/x, which arrives at 47m"),
        ('PythonSensor(python_callable=lambda: Client("sftp").exists("/x")', "sftp:/x, which arrives at 1h"),
        ("TimeDeltaSensor(delta=timedelta(hours=2)", "+2h from the start"),
        ("PythonSensor(python_callable=lambda: False", "No poke answered true."),
    ],
)
def test_a_sensor_that_gave_up_is_told_what_it_missed(file_of, sensor, words):
    world = World().file_arrives("/data/x", "47m").file_arrives("/x", "1h", on="sftp")
    remarks = compare(file_of(f'{sensor}, task_id="wait", timeout=900)'), world=world).remarks
    assert words in " ".join(map(str, remarks))


def test_a_stand_in_that_gave_up_is_told_what_was_assumed(file_of):
    before = "from airflow.providers.amazon.aws.sensors.s3 import S3KeySensor"
    file = file_of('S3KeySensor(task_id="w", bucket_key="k", timeout=900)', before=before)
    assert "assumed to hold 20m after" in str(compare(file, world=World().takes("w", "20m")).remarks[0])


def test_each_sensor_is_told_of_its_own_file(file_of):
    sensors = [f'FileSensor(task_id="{name}", filepath="/{name}", timeout=90)' for name in "ab"]
    remarks = compare(file_of(*sensors)).remarks
    assert [str(remark).partition(",")[0] for remark in remarks] == [
        "a: It waits for /a",
        "b: It waits for /b",
    ]


@pytest.mark.parametrize(
    ("extra", "advice"), [("", "Orders takes no such"), (", **kwargs", "Set deferrable")]
)
def test_no_argument_is_proposed_that_the_users_class_would_refuse(tmp_path, extra, advice):
    path = tmp_path / "orders.py"
    path.write_text(f"""
from airflow.providers.standard.sensors.filesystem import FileSensor
from airflow.sdk import DAG
class Orders(FileSensor):
    def __init__(self, task_id, default_args=None{extra}):
        super().__init__(task_id=task_id, filepath="/data/orders.csv"{extra})
with DAG("d"):
    Orders(task_id="wait")
""")
    [change] = compare(path, world=World().file_arrives("/data/orders.csv", at="2h")).changes
    assert str(change.message).startswith(advice)
