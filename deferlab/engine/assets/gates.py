"""The DAGs with an `AssetAndTimeSchedule`: a run that is due waits until its assets have had events."""

from deferlab.engine.assets.consumers import Consumer
from deferlab.engine.schedules.timetable import RunPlan


class Gate(Consumer):
    """One such DAG. A run takes every event that is queued, so the next has to wait for new ones."""

    held: RunPlan | None = None  # the run that is due

    def hold(self, plan: RunPlan) -> None:
        """Create that run as soon as the condition is met."""
        self.held = plan
        self._review()

    def _review(self) -> None:
        self._review_is_planned = False
        deployment = self._deployment
        if not (self.held and self.schedule.asset_condition.is_met(self.has_event)):
            return
        series = deployment.planner.series[self.dag.dag_id]
        plan = self.held
        self.held = None
        if not (deployment.release.catchup_by_default if self.dag.catchup is None else self.dag.catchup):
            now = deployment.date_at(deployment.clock.now)
            latest = series.timetable.next_run(plan, now)
            if latest and latest.run_after <= now:  # the ticks that went by meanwhile get no run
                plan = latest
                series.last_plan = plan
        if run := deployment.planner.create_planned(series, plan):
            self._give_events(run, list(self._queue))
            self._queue.clear()
            self._queued.clear()
