import sys
from types import SimpleNamespace

import pytest

from deferlab import DAG, World, airflow_imports, simulate, task

with airflow_imports():
    from airflow.providers.http.hooks.http import HttpAsyncHook, HttpHook
    from airflow.providers.http.operators.http import HttpOperator
    from airflow.providers.http.sensors.http import HttpSensor
    from airflow.providers.http.triggers.http import HttpEventTrigger
    from airflow.sdk import Asset, AssetWatcher

HOST = "api.example.com"
URL = f"https://{HOST}/report"
CONNECTIONS = {"http_default": f"http://{HOST}/https"}
MODES = [{}, {"mode": "reschedule"}, {"deferrable": True}]


def run_one(kind, world, **arguments):
    with DAG("d") as dag:
        kind(task_id="t", endpoint="report", **arguments)
    return simulate(dag, world=world, connections=CONNECTIONS)


def run_function(function, world, connections=CONNECTIONS):
    with DAG("d") as dag:
        task(function, task_id="t")()
    return simulate(dag, world=world, connections=connections)


def statuses(run):
    return [call.value.status for call in run.calls(HOST)]


@pytest.mark.parametrize(("mode", "launches"), list(zip(MODES, [1, 4, 2], strict=True)))
def test_the_sensor_waits_through_404s(mode, launches):
    run = run_one(HttpSensor, World().http(URL, at="25m"), poke_interval=600, **mode)
    done = run["t"]
    assert (done.state, done.ended_at // 60, done.launches, done.assumed) == ("success", 30, launches, False)
    assert set(statuses(run)[:-1]) == {404}


@pytest.mark.parametrize("mode", MODES)
def test_response_check_decides_and_keeps_the_sensor_from_deferring(mode):
    def is_done(response, task_instance):
        return response.json() == {task_instance.task_id: "DONE"}

    world = World().http(URL, json={"t": "RUNNING"}).http(URL, at="5m", json={"t": "DONE"})
    run = run_one(HttpSensor, world, response_check=is_done, poke_interval=120, **mode)
    assert (run["t"].state, statuses(run)) == ("success", [200] * 4)
    assert "deferred" not in run["t"].states


def test_another_status_fails_a_poke_unless_it_is_allowed():
    world = World().http(URL, status=503).http(URL, at="90s")
    assert run_one(HttpSensor, world)["t"].error == "HttpErrorException"
    assert statuses(run_one(HttpSensor, world, response_error_codes_allowlist=["503"])) == [503, 503, 200]


def test_the_trigger_does_not_pause_after_another_status():
    world = World().http(URL, at="50s", status=403).http(URL, at="70s").slow(HOST, 1)
    run = run_one(HttpSensor, world, deferrable=True)
    assert statuses(run).count(403) > 3
    assert "floods the server" in str(run["t"].notes)


@pytest.mark.parametrize(
    ("mode", "error"), list(zip(MODES, ["ConnectionError"] * 2 + ["TaskDeferralError"], strict=True))
)
def test_an_outage_fails_the_sensor(mode, error):
    world = World().http(URL, at="1h").down(HOST, at="5m", until="10m")
    assert run_one(HttpSensor, world, **mode)["t"].error == error


def test_the_deployment_can_make_it_defer():
    with DAG("d") as dag:
        HttpSensor(task_id="t", endpoint="report")
    config = {"operators.default_deferrable": True}
    run = simulate(dag, world=World().http(URL, at="5m"), connections=CONNECTIONS, config=config)
    assert "deferred" in run["t"].states


def test_the_operator_pages_checks_and_filters():
    world = World().http(URL, json={"rows": [1], "next": 2}).http(f"{URL}?page=2", json={"rows": [2]})
    arguments = {
        "method": "GET",
        "pagination_function": lambda page: "next" in page.json() and {"data": {"page": page.json()["next"]}},
        "response_filter": lambda pages: [row for page in pages for row in page.json()["rows"]],
    }
    assert run_one(HttpOperator, world, **arguments)["t"].return_value == [1, 2]
    refused = run_one(HttpOperator, world, response_check=lambda pages: False, **arguments)["t"]
    assert "did not accept" in str(refused.failure)
    # As in Airflow 3.4, the responses so far cannot be stored for a second deferral.
    assert run_one(HttpOperator, world, deferrable=True, **arguments)["t"].error == "TypeError"


def test_the_deferred_operator_gets_the_response():
    arguments = {"deferrable": True, "response_filter": lambda response: response.json()["id"]}
    done = run_one(HttpOperator, World().http(URL, json={"id": 7}, method="POST"), **arguments)["t"]
    assert (done.return_value, done.launches) == (7, 2)


@pytest.mark.parametrize(("deferrable", "requests"), [(False, 1), (True, 3)])
def test_only_the_async_hook_asks_again_after_a_server_error(deferrable, requests):
    run = run_one(HttpOperator, World().http(URL, status=500, method="POST"), deferrable=deferrable)
    assert (run["t"].error, statuses(run)) == ("HttpErrorException", [500] * requests)


def test_a_restart_makes_a_deferred_operator_post_twice():
    world = World().http(URL, method="POST").slow(HOST, "2m").restart_triggerer(at="1m")
    assert len(run_one(HttpOperator, world, deferrable=True).calls(HOST, "POST")) == 2


def test_a_hook_takes_its_login_headers_and_timeout_from_the_connection():
    def ask():
        return dict(HttpHook("GET", "api").run("report").request.headers)

    api = {
        "host": f"https://{HOST}",
        "login": "ana",
        "password": "pw",
        "extra": {"X-Team": "bi", "timeout": 9},
    }
    sent = run_function(ask, World().http(URL), {"api": api})["t"].return_value
    assert (sent["Authorization"], sent["X-Team"], "timeout" in sent) == ("Basic YW5hOnB3", "bi", False)
    assert run_function(ask, World().http(URL).slow(HOST, 10), {"api": api})["t"].error == "ReadTimeout"


def test_the_async_hook_has_sessions():
    def ask():
        import asyncio

        async def main():
            async with HttpAsyncHook().session(method="GET") as session:
                return await (await session.run("report", data={"day": "1"})).json()

        return asyncio.run(main())

    assert run_function(ask, World().http(f"{URL}?day=1", json=[7]))["t"].return_value == [7]


def test_a_missing_connection_fails_the_task():
    done = run_function(lambda: HttpHook("GET", "api").run("report"), World().http(URL))["t"]
    assert done.error == "AirflowNotFoundException"


def test_a_url_that_the_world_lacks_is_a_stand_in_only_under_assume():
    with DAG("d") as dag:
        HttpSensor(task_id="t", endpoint="misspelt")
    options = {"world": World().http(URL), "connections": CONNECTIONS}
    assert simulate(dag, **options)["t"].state == "failed"
    assumed = simulate(dag, assume=True, **options)["t"]
    assert (assumed.state, assumed.assumed) == ("success", True)


async def is_new(response):
    return response.json()["new"]


def test_a_watcher_starts_a_run_when_its_check_accepts_a_response(monkeypatch):
    monkeypatch.setitem(sys.modules, "checks", SimpleNamespace(is_new=is_new))
    trigger = HttpEventTrigger("checks.is_new", endpoint="report")
    with DAG("d", schedule=[Asset("report", watchers=[AssetWatcher("new", trigger)])]) as dag:
        task(lambda: None, task_id="t")()
    world = World().http(URL, json={"new": False}).http(URL, at="5m", json={"new": True})
    world.down(HOST, at="1m", until="3m")
    run = simulate(dag, world=world, connections=CONNECTIONS, until="310s")
    assert {done.ended_at // 60 for done in run if done.state == "success"} == {5}
