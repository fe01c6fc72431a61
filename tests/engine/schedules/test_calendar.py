"""The runs of a running deployment are those that the scheduler plans one after another."""

from datetime import UTC, datetime, timedelta
from itertools import islice, pairwise

import pendulum
import pytest
from dateutil.relativedelta import relativedelta

from deferlab import DAG
from deferlab.engine.schedules.calendar import RunCalendar
from deferlab.engine.schedules.timetable import Timetable
from deferlab.sdk.releases import release_named
from deferlab.standard import timetables

ZONE = "America/New_York"
SECOND = timedelta(seconds=1)
SCHEDULES = [
    *("@hourly", "30 2 * * *", "30 1 * * *", "0 9,17 * * 1-5", "@monthly"),
    *(timedelta(hours=7), relativedelta(months=1)),
    timetables.CronTriggerTimetable("0 3 * * *", timezone=ZONE, interval=timedelta(days=1)),
    timetables.MultipleCronTriggerTimetable("0 3 * * *", "10 4 * * 1", timezone=ZONE),
]


@pytest.mark.parametrize("release", ["3.4", "2.11"])
@pytest.mark.parametrize("day", [(2026, 3, 7), (2026, 10, 31)], ids=["spring", "autumn"])
@pytest.mark.parametrize("schedule", SCHEDULES, ids=lambda each: str(getattr(each, "every", each)))
def test_it_agrees_with_a_scheduler_that_has_run_since_the_start_date(schedule, day, release):
    dag = DAG("d", schedule=schedule, start_date=pendulum.datetime(*day, 12, tz=ZONE), catchup=True)
    timetable = Timetable(dag, release_named(release), 0)
    plans = [timetable.next_run(None, dag.start_date)]
    while len(plans) < 20:
        plans.append(timetable.next_run(plans[-1], plans[-1].run_after))
    calendar = RunCalendar(timetable, datetime(2027, 1, 1, tzinfo=UTC))
    assert list(islice(calendar.due_from(plans[0].run_after), 20)) == plans
    for before, plan in pairwise(plans):
        assert calendar.dated(plan.logical_date) == plan
        assert calendar.dated(plan.logical_date + SECOND) is None
        assert calendar.first_due_from(before.run_after + SECOND) == plan
        assert calendar.last_due_before(plan.run_after) == before
    assert calendar.last_due_before(plans[0].run_after) is None
