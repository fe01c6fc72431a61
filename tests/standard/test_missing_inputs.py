"""With `assume`, an error that the deployment would not have lets the task go on. Any other fails it."""

import pytest

from deferlab import World, simulate
from deferlab.analysis.merged_notes import merged

HEAD = """import ast
from datetime import datetime
from airflow.providers.common.sql.operators.sql import SQLExecuteQueryOperator
from airflow.sdk import DAG, BaseHook, Variable, task
from airflow.sdk.exceptions import AirflowNotFoundException
import acme_sdk

def fall_back():
    try:
        return BaseHook.get_connection("db")
    except AirflowNotFoundException:
        return {}["db"]

@task
def work(given=None, params=None):
"""


@pytest.fixture
def run(tmp_path):
    def call(line, dag="schedule=None", tasks="work()", **options):
        path = tmp_path / "night.py"
        head = HEAD if "params" in line else HEAD.replace(", params=None", "")
        path.write_text(
            f'{head}    {line}\nwith DAG("d", start_date=datetime(2025, 1, 1), {dag}):\n    {tasks}\n'
        )
        return simulate(path, **{"assume": True} | options)

    return call


@pytest.mark.parametrize(
    ("line", "tasks", "cause"),
    [
        ("params['file']", "work()", "--conf: KeyError"),
        ("(lambda file: 1)(**params)", "work()", "--conf: TypeError"),
        ("fall_back()", "work()", "Connection db: KeyError"),
        ("open('/acme-deployed/sql/a.sql')", "work()", "/acme-deployed/sql/a.sql: FileNotFoundError"),
        ("ast.literal_eval(given)", "work(Variable.get('ids'))", "Variable ids: ValueError"),
    ],
)
def test_an_error_for_want_of_an_input_is_assumed_away(run, line, tasks, cause):
    work = run(line, tasks=tasks)["work"]
    assert (work.state, work.assumed) == ("success", True)
    assert any(cause in str(note.message) for note in work.notes)
    assert run(line, tasks=tasks, assume=False)["work"].state == "failed"


@pytest.mark.parametrize(
    ("line", "options"),
    [
        ("params['file']", {"dag": "schedule='@daily'"}),
        ("params['file']", {"conf": {"other": 1}}),
        ("params['flie']", {"dag": "params={'file': 'a.csv'}"}),
        ("params.get('x'), nowhere", {}),
        ("{}['file']", {}),
        ("{}['file']", {"tasks": "work(Variable.get('ids'))"}),
        ("open(__file__ + '.missing')", {}),
        ("open('/acme-data/b.csv')", {"world": World().file_arrives("/acme-data/a.csv", at="2h")}),
    ],
)
def test_an_error_of_the_codes_own_fails_the_task(run, line, options):
    assert run(line, **options)["work"].state == "failed"


def test_the_rows_of_a_query_are_unknown(run):
    work = run("ok, count = given[0]", tasks="work(SQLExecuteQueryOperator(task_id='q', sql='s').output)")[
        "work"
    ]
    assert work.state == "success"


def test_merged_notes_keep_one_subject_to_a_sentence(run):
    result = run("pass", tasks="acme_sdk.AOperator(task_id='a') >> acme_sdk.BOperator(task_id='b')")
    text = str(merged([note for note in result.notes if note.code == "stand-in"]))
    assert text.startswith("AOperator is a stand-in")
    assert text.endswith(" Likewise: BOperator.")
