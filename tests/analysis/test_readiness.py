import pytest

from deferlab import World, compare

WORLD = (
    World()
    .file_arrives("/d/x.csv", "61s")
    .file_arrives("/d/y.csv", "200s")
    .file_arrives("/d/deep/z.txt", "250s")
    .file_arrives("/x", "100s", on="sftp")
)
SLEEPS = """
class Sleep(BaseTrigger):
    def serialize(self): return f"{__name__}.Sleep", {}
    async def run(self):
        os.path.exists("/d/x.csv")
        await asyncio.sleep(900)
        yield TriggerEvent(1)
class Sleeps(BaseOperator):
    path = "/d/x.csv"
    def execute(self, context): self.defer(trigger=Sleep(), method_name="done")
    def done(self, context, event): pass
"""


@pytest.mark.parametrize(
    "later",
    [
        'Sleeps(task_id="later")',
        'WaitSensor(task_id="later", time_to_wait=timedelta(minutes=15))',
        'TimeDeltaSensor(task_id="later", delta=timedelta(minutes=15), poke_interval=10)',
    ],
)
def test_a_task_is_not_charged_with_an_arrival_that_it_did_not_wait_for(dag_file, later):
    sensor = 'FileSensor(task_id="s", filepath="/d/x.csv", poke_interval=10)'
    comparison = compare(dag_file(f'{SLEEPS}with DAG("d"):\n    {sensor} >> {later}'), world=WORLD)
    for result in comparison:
        assert result.run["s"].ended_at - 61.001 <= result.lateness < 14


@pytest.mark.parametrize(
    ("condition", "seconds", "is_bound"),
    [
        ('os.path.exists("/d/x.csv")', 239, False),
        ('glob.glob("/d/*.csv")', 239, False),
        ('glob.glob("/d/*.txt") or glob.glob("/d/**/*.txt", recursive=True)', 50, False),
        ('Client("sftp").exists("/x")', 200, False),
        ('os.path.exists("/d/y.csv") or os.path.exists("/d/x.csv")', 239, True),
        ('os.path.exists("/d/x.csv") and os.path.exists("/d/y.csv")', 239, True),
        ('os.path.exists("/d/x.csv") and datetime.now().minute >= 7', 300, True),
        ("datetime.now().minute >= 2", 300, True),
    ],
)
def test_lateness_is_exact_only_where_the_record_shows_the_cause(dag_file, condition, seconds, is_bound):
    sensor = f'PythonSensor(task_id="s", python_callable=lambda: bool({condition}), poke_interval=300)'
    poke = compare(dag_file(f'import glob\nwith DAG("d"):\n    {sensor}'), world=WORLD)["poke"]
    assert (round(poke.lateness), poke.lateness_is_bound) == (seconds, is_bound)
