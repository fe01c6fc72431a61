"""What the triggerer gives a trigger. Restarts and blocking are in test_faults.py."""

from deferlab import DAG, BaseOperator, BaseTrigger, StartTriggerArgs, TriggerEvent, simulate


class ReportsItsId(BaseTrigger):
    def serialize(self):
        return f"{__name__}.ReportsItsId", {}

    async def run(self):
        print("no newline", end="")
        yield TriggerEvent(self.trigger_id)


class Wait(BaseOperator):
    def execute(self, context):
        self.defer(trigger=ReportsItsId(), method_name="resume")

    def resume(self, context, event):
        return event


def test_triggers_are_numbered_from_one_as_their_rows_are_added():
    with DAG("d") as dag:
        Wait(task_id="a") >> Wait(task_id="b")
    assert [task.return_value for task in simulate(dag)] == [1, 2]


def test_what_a_trigger_prints_last_reaches_the_log_without_a_newline():
    with DAG("d") as dag:
        Wait(task_id="t")
    printed = [(line.actor, line.text) for line in simulate(dag)["t"].log if line.level == "STDOUT"]
    assert printed == [("triggerer", "no newline")]


TICKETS = (number for number in range(1000))  # a generator cannot be copied


class TakesATicket(BaseTrigger):
    def serialize(self):
        return f"{__name__}.TakesATicket", {}

    async def run(self):
        yield TriggerEvent(next(TICKETS))


def test_a_trigger_that_uses_what_cannot_be_copied_marks_its_task():
    class StartsFromTrigger(BaseOperator):
        start_from_trigger = True
        start_trigger_args = StartTriggerArgs(f"{__name__}.TakesATicket", "resume")

        def resume(self, context, event):
            pass

    with DAG("d") as dag:
        StartsFromTrigger(task_id="t")
    task = simulate(dag)["t"]
    assert (task.state, task.assumed) == ("success", True)


class YieldsItsPayload(BaseTrigger):
    def serialize(self):
        return f"{__name__}.YieldsItsPayload", {}

    async def run(self):
        yield {"status": "done"}


def test_what_would_stop_the_real_triggerer_marks_the_task():
    class Defers(BaseOperator):
        def execute(self, context):
            self.defer(trigger=YieldsItsPayload(), method_name="execute")

    with DAG("d") as dag:
        Defers(task_id="t")
    task = simulate(dag)["t"]
    assert (task.state, task.assumed) == ("failed", True)
