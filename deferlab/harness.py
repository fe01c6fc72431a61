"""Put a deployment together, run it under the watchdog, and hand back its record."""

from collections.abc import Sequence
from typing import Protocol

from deferlab.durations import format_duration
from deferlab.engine.schedules.lookahead import runs_sought_at_first
from deferlab.engine.settings import Settings
from deferlab.idleness import IdleWatch
from deferlab.machine.limits import Overrun
from deferlab.machine.progress import is_progress_due, report_progress
from deferlab.machine.runner import run_watched
from deferlab.messages import DeferlabError, Message
from deferlab.results.record import Record
from deferlab.results.report import report
from deferlab.sdk.dag import DAG
from deferlab.sdk.runtime import known_secrets
from deferlab.standard.configuration import conf
from deferlab.standard.missing_outputs import mark_waits_for_missing_outputs
from deferlab.world.deployment import WorldDeployment


class Plugin(Protocol):
    """Something that takes part in a simulation: a `World`, a fault or a tracer."""

    def install(self, deployment: WorldDeployment) -> None:
        """Called on the simulation's thread, before the clock starts."""


def deploy(dags: Sequence[DAG], settings: Settings) -> WorldDeployment:
    """A deployment of these DAGs. It refuses those that Airflow would not schedule."""
    with known_secrets(settings.release, settings.variables, dags).hidden_in_errors():
        deployment = WorldDeployment(dags, settings)  # finds cycles and bad schedules
    deployment.conf = conf
    if len(deployment.dags) < len(dags):
        twice = next(dag for dag in dags if deployment.dags[dag.dag_id] is not dag)
        raise DeferlabError(Message("Two DAGs have the id {dag!r}.", dag=twice.dag_id))
    for task in (task for dag in dags for task in dag.tasks):
        if (
            task.trigger_rule == "all_done_min_one_success"
            and not deployment.release.has_all_done_min_one_success
        ):
            raise DeferlabError(
                Message("{where}: Airflow 2.11 has no {name}.", where=task.defined_at, name=task.trigger_rule)
            )
    return deployment


def run_to_record(
    deployment: WorldDeployment,
    plugins: Sequence[Plugin],
    *,
    keep_files: bool,
) -> Record:
    """Create the first runs, install the plugins, and run the clock to its end.

    :param keep_files: whether new files in the temporary folder really stay. A trial's do not.
    """
    clock = deployment.clock
    settings = deployment.settings
    disk = deployment.disk
    fresh_objects = deployment.fresh_objects
    idle_watch = IdleWatch(deployment)

    def run() -> None:
        fresh_objects.process_state.from_files.apply()
        last_first_run = deployment.planner.begin(runs_sought_at_first(deployment))
        deployment.horizon = settings.until or last_first_run + settings.limits.days * 86_400
        for plugin in plugins:
            plugin.install(deployment)
        clock.run(deployment.horizon)

    def poll() -> None:
        if len(deployment.events) > settings.limits.events:
            clock.stop(Overrun("events"))
        elif idle_watch.is_idle():
            clock.stop(Overrun("idle_seconds"))
        if is_progress_due():
            reached = format_duration(clock.now)
            report_progress(Message("Simulating: {time} of virtual time so far", time=reached))

    def conclude() -> Record:
        fresh_objects.leaks.mark_changed()
        fresh_objects.process_state.mark_doubtful(disk_hides_changes=disk.hides_changes_from_c)
        mark_waits_for_missing_outputs(deployment)
        return report(deployment)

    try:
        for parsed_on in dict.fromkeys(dag.origin.disk for dag in deployment.dags.values() if dag.origin):
            disk.copy_from(parsed_on)
        with deployment.installation.secrets.hidden_in_errors():
            outcome = run_watched(
                clock,
                disk,
                run,
                conclude,
                poll=poll,
                seed=settings.seed,
                allow_io=settings.allow_io,
                http=deployment.http.reply_to,
            )
        if keep_files:
            disk.keep_new_temporaries()
        return outcome.report
    finally:
        disk.remove_links()
        disk.discard()
