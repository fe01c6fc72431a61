"""Add to timetable-vectors.json the runs that real Airflow plans for many schedules.

Run it once with the Python of each simulated release. A number after it multiplies the vectors.

    AIRFLOW_HOME=$(mktemp -d) /path/to/airflow/bin/python tests/engine/schedules/record_timetables.py

Each vector is [source of the DAG's arguments, now, runs]. A run is [logical date, run_after], in seconds
after now. The next run is planned at the moment when the one before it is created.
"""

import itertools
import json
import random
import sys
import time
from contextlib import suppress
from pathlib import Path

import airflow
import pendulum

OUTPUT = Path(__file__).with_name("timetable-vectors.json")
RELEASE = airflow.__version__.rpartition(".")[0]
IMPORTS = """
from datetime import timedelta
from dateutil.relativedelta import relativedelta
from pendulum import parse
from airflow import DAG
from airflow.timetables.events import EventsTimetable
from airflow.timetables.interval import CronDataIntervalTimetable, DeltaDataIntervalTimetable
from airflow.timetables.trigger import *
"""
SCHEDULES = """
"@once" | "@hourly" | "@daily" | "@weekly" | "@monthly" | "@quarterly" | "@yearly" | "*/20 * * * *"
"30 1 * * *" | "30 2 * * *" | "15 1-3 * * *" | "0 */2 * * *" | "0 9 * * MON-FRI" | "0 0 31 * *"
"0 6 1 * 1" | "0 0 L * *" | "10 * * * 1" | timedelta(minutes=45) | timedelta(days=1) | timedelta(days=7)
relativedelta(months=1) | relativedelta(hours=5) | CronTriggerTimetable("30 2 * * *", timezone=ZONE)
CronTriggerTimetable("0 * * * *", timezone=ZONE, interval=timedelta(hours=3))
CronDataIntervalTimetable("30 1 * * *", timezone=ZONE) | CronDataIntervalTimetable("@hourly", ZONE)
DeltaTriggerTimetable(timedelta(hours=7), interval=timedelta(hours=1))
DeltaDataIntervalTimetable(timedelta(hours=7)) | DeltaDataIntervalTimetable(relativedelta(months=1))
EventsTimetable([parse("2026-11-02"), parse("2026-03-07"), parse("2026-03-29T12:00")])
"""
ONLY_IN_3 = """
MultipleCronTriggerTimetable("10 1 * * *", "40 */6 * * *", timezone=ZONE)
CronTriggerTimetable("0 3 * * *", timezone=ZONE, run_immediately=True)
CronTriggerTimetable("0 3 * * *", timezone=ZONE, run_immediately=timedelta(hours=22))
"""
# Each is a zone and an instant, most of them hours before the clocks change there.
MOMENTS = [
    ("UTC", "2026-01-01T00:00"),
    ("Asia/Tokyo", "2026-01-31T03:07:05"),
    ("America/New_York", "2026-03-08T05:10"),
    ("America/New_York", "2026-11-01T04:30"),
    ("America/New_York", "2026-11-01T06:15"),
    ("Europe/Madrid", "2026-03-28T23:00"),
    ("Europe/Madrid", "2026-03-29T01:15"),
    ("Europe/Madrid", "2026-10-24T23:50"),
    ("America/Santiago", "2026-09-06T01:00"),
    ("Australia/Lord_Howe", "2026-04-04T13:20"),
]


def arguments(schedule, zone, now, choose):
    local = now.in_timezone(zone)
    starts = [local, local.subtract(days=2).start_of("day"), local.subtract(days=70, minutes=7)]
    start = choose(starts if RELEASE == "2.11" else [None, *starts])
    end = choose([None, None, None, local.add(days=1), local.subtract(days=1)])
    parts = [f"schedule={schedule.replace('ZONE', repr(zone))}"]
    parts += choose([[], ["catchup=True"], ["catchup=False"]]) if start else ["catchup=False"]
    for name, date in (("start_date", start), ("end_date", end)):
        if date:
            parts.append(f"{name}=parse('{date.in_timezone('UTC'):%Y-%m-%dT%H:%M:%S}').in_tz({zone!r})")
    return ", ".join(parts)


def planned(dag, now):
    from airflow.operators.empty import EmptyOperator

    EmptyOperator(task_id="task", dag=dag)
    if RELEASE != "2.11":
        from airflow.serialization.serialized_objects import DagSerialization

        dag = DagSerialization.from_dict(DagSerialization.to_dict(dag))
    first, last = now, None
    for _ in range(5):
        freeze(now)
        last = dag.timetable.next_dagrun_info(
            last_automated_data_interval=last and last.data_interval, restriction=dag._time_restriction
        )
        if not last:
            return
        yield [round(date.timestamp() - first.timestamp()) for date in (last.logical_date, last.run_after)]
        now = max(now, last.run_after)


def freeze(now):
    for name, module in list(sys.modules.items()):
        if name.startswith("airflow.timetables."):
            module.utcnow = lambda: now
            if hasattr(getattr(module, "timezone", None), "utcnow"):
                module.timezone.utcnow = lambda: now
    time.time = now.timestamp


def main():
    namespace, choose, vectors = {}, random.Random(0).choice, []
    exec(IMPORTS, namespace)
    lines = (SCHEDULES + ONLY_IN_3 * (RELEASE != "2.11")).splitlines()
    schedules = [schedule for line in lines if line for schedule in line.split(" | ")]
    repeats = int(sys.argv[1]) if sys.argv[1:] else 1
    for schedule, (zone, instant) in itertools.product(schedules, MOMENTS * repeats):
        now = pendulum.parse(instant)
        source = arguments(schedule, zone, now, choose)
        # Where clocks change, 2.11 fails on a few schedules, or plans one run over and over.
        with suppress(AssertionError):
            runs = list(planned(eval(f"DAG('d', {source})", namespace), now))
            if all(one < other for one, other in itertools.pairwise(runs)):
                vectors.append([source, instant, runs])
    recorded = (json.loads(OUTPUT.read_text()) if OUTPUT.exists() else {}) | {RELEASE: vectors}
    OUTPUT.write_text(json.dumps(recorded, separators=(",", ":")).replace(',["sch', ',\n["sch') + "\n")


main()
