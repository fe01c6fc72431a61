"""Start."""

from deferlab.course.checks import DAG, Trial, World, _, exercise, first_cause


@exercise("repair", "returns_dag")
def wait_first(dag: DAG) -> None:
    """`report` must wait for the sensor, whenever the file arrives."""
    for minutes in (25, 170):
        world = World().file_arrives("/data/returns.csv", at=minutes * 60)
        trial = Trial(_("The file arrives after {minutes} minutes.", minutes=minutes), dag, world=world)
        wait = trial["wait"]
        report = trial["report"]
        wanted = _("`report` starts after the file has arrived, and succeeds.")
        trial.expect(
            report.index not in wait.upstream,
            wanted=wanted,
            cause=_("The arrow points the wrong way. `a >> b` runs `a` first."),
        )
        trial.expect(
            wait.state == "success" and (wait.ended_at or 0) >= minutes * 60,
            wanted=wanted,
            cause=first_cause((not wait.upstream, _("Keep the sensor's arguments as they were given."))),
        )
        twice = _("Each call of `report()` makes another task. The first one is in the variable `build`.")
        trial.expect(
            report.state == "success" and report.state_at(minutes * 60) == "none",
            wanted=wanted,
            cause=first_cause(
                (dag.has_task("report__1"), twice),
                (not report.upstream, _("The two tasks are not connected, so they start together.")),
            ),
        )
