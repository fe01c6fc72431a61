"""Task states."""

import builtins
from collections.abc import Callable

from deferlab.course.checks import DAG, Trial, World, _, exercise, expect_answer, first_cause
from deferlab.sdk.states import TaskInstanceState
from deferlab.standard.bash import BashOperator
from deferlab.standard.python import PythonOperator


@exercise("predict", "convert_state", "invoice_state", "archive_state", "run_state")
def final_states(convert: object, invoice: object, archived: object, run: object) -> None:
    """Predict the states downstream of a skip and of a failure, and the state of the run."""
    with DAG("final_states") as dag:
        archive = BashOperator(task_id="archive", bash_command="sleep 60", trigger_rule="all_done")
        for first, exit_code, second in (("rates", 99, "convert"), ("orders", 1, "invoice")):
            source = BashOperator(task_id=first, bash_command=f"sleep 60; exit {exit_code}")
            source >> BashOperator(task_id=second, bash_command="sleep 60") >> archive

    trial = Trial(_("`rates` is skipped and `orders` fails."), dag)
    spreads = _("Under the default rule, a skip upstream is passed on as a skip.")
    never_ran = _(
        "`failed` is for a task that ran. One that a failure keeps from running has a state of its own."
    )
    runs = _("`all_done` runs the task however the upstream tasks ended.")
    leaves = _("Only the leaves decide the result of a run, and `orders` is not a leaf.")
    expect_answer("convert_state", convert, trial["convert"].state, dict.fromkeys(TaskInstanceState, spreads))
    expect_answer("invoice_state", invoice, trial["invoice"].state, {"failed": never_ran})
    expect_answer("archive_state", archived, trial["archive"].state, dict.fromkeys(TaskInstanceState, runs))
    expect_answer("run_state", run, trial.run.state, {"failed": leaves})


@exercise("repair", "nightly_dag")
def missing_report(dag: DAG) -> None:
    """After a branch, `report` must accept a skip but no failure, and `cleanup` must always run."""

    def world_for(load: str) -> World:
        world = World().slow("warehouse", "5m")
        return world.file_arrives("/out/full.csv", at=0, on="sftp") if load == "full" else world

    for load, other in (("quick", "full"), ("full", "quick")):
        trial = Trial(_("`{task}` is chosen, and succeeds.", task=load), dag, world=world_for(load))
        trial.expect(
            (trial[load].state, trial[other].state) == ("success", "skipped"),
            wanted=_("The chosen load runs, and the other is skipped."),
            cause=_("Leave the branch and the two loads as they were, with both loads after `choose`."),
        )
        report = trial["report"]
        trial.expect(
            report.state == "success",
            wanted=_("`report` runs once the chosen load has succeeded."),
            cause=first_cause(
                (
                    (report.state, report.trigger_rule) == ("skipped", "all_success"),
                    _("The skip of the other load spreads to `report`. It needs a rule that accepts a skip."),
                )
            ),
        )
        _expect_cleanup(trial)
        for name in ("report", "cleanup"):
            trial.expect(
                trial[name].state_at((trial[load].ended_at or 0) - 1) == "none",
                happened=_("`{task}` did not wait for `{other}`.", task=name, other=load),
                wanted=_("`report` and `cleanup` wait for the load to end."),
                cause=_("Keep both downstream of both loads, with rules that wait for them."),
            )

    for load in ("quick", "full"):
        world = world_for(load).down("warehouse")
        trial = Trial(_("`{task}` is chosen, and fails.", task=load), dag, world=world)
        trial.expect(
            not trial["report"].launches,
            happened=_("`report` ran with no data."),
            wanted=_("`report` does not run after a failed load."),
            cause=first_cause(
                (
                    trial["report"].trigger_rule in ("all_done", "one_done"),
                    _("The rule of `report` accepts a failure too. Choose one that accepts only skips."),
                )
            ),
        )
        _expect_cleanup(trial)
        trial.expect(
            trial.run.state == "failed",
            happened=_("The load failed, but the run succeeded."),
            wanted=_("The run fails if the load fails."),
            cause=_("No leaf shows the failure. Make `report` a leaf, or add a leaf after it."),
        )


def _expect_cleanup(trial: Trial) -> None:
    trial.expect(
        trial["cleanup"].state == "success",
        wanted=_("`cleanup` runs however the load ended."),
        cause=first_cause(
            (
                trial["cleanup"].state != "failed" and trial["cleanup"].trigger_rule != "all_done",
                _("`cleanup` needs a rule that asks only for the upstream tasks to have ended."),
            )
        ),
    )


# Any error is a fair way to ask for a retry, but these two are nearly always accidents.
_DELIBERATE_ERRORS = vars(builtins).keys() - {"NameError", "TypeError"}


@exercise("write", "finish")
def right_ending(finish: Callable[[str], object]) -> None:
    """`finish` must turn each status into a success, a skip, a final failure or a retry."""
    own_errors = getattr(finish, "__globals__", {}).keys()

    def ending(status: str) -> Trial:
        def job() -> None:
            finish(status)  # an exception that is returned, not raised, must not become an XCom

        with DAG("right_ending") as dag:
            PythonOperator(task_id="job", python_callable=job, retries=2)
        situation = _('The status is `"{status}"`.', status=status)
        return Trial(situation, dag, tolerate={*_DELIBERATE_ERRORS, *own_errors})

    trial = ending("success")
    trial.expect(
        trial["job"].state == "success",
        wanted=_("The task succeeds."),
        cause=_("For this status, return without raising anything."),
    )
    trial = ending("no_data")
    trial.expect(
        trial["job"].state == "skipped",
        wanted=_("The task is skipped."),
        cause=first_cause(
            (
                trial["job"].state == "success",
                _("A returned value never chooses the state. Use `raise AirflowSkipException(...)`."),
            )
        ),
    )
    trial = ending("bad_input")
    trial.expect(
        trial["job"].state == "failed" and trial["job"].try_number == 1,
        wanted=_("The task fails in its first try."),
        cause=first_cause(
            (trial["job"].try_number > 1, _("Raise `AirflowFailException`. An ordinary error is retried.")),
            (
                trial["job"].state == "success",
                _("Only `raise` ends a task with an exception. Any `return` is a success."),
            ),
        ),
    )
    for status in ("failed", "cancelled", "node_lost", ""):
        trial = ending(status)
        trial.expect(
            trial["job"].state != "success",
            wanted=_("The task is retried."),
            cause=_("Reaching the end of the function means success. Raise an error for every other status."),
        )
        trial.expect(
            trial["job"].try_number == 3,
            wanted=_("The task is retried."),
            cause=_("That exception rules out a retry. Raise an ordinary one, such as `RuntimeError`."),
        )
