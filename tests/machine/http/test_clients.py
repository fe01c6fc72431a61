"""Each client's own code runs against the world, on virtual time."""

import asyncio
import http.client
import json
import subprocess
import sys
import urllib.request
from concurrent.futures import ThreadPoolExecutor

import aiohttp
import httpx
import pytest
import requests
import urllib3
from requests.adapters import HTTPAdapter

from deferlab import DAG, BaseOperator, BaseTrigger, PythonOperator, TriggerEvent, World, simulate

URL = "https://api.test/jobs/1"


def with_requests(url, timeout=None):
    return requests.get(url, timeout=timeout).json()


def with_urllib3(url, timeout=None):
    return urllib3.request("GET", url, timeout=timeout, retries=False).json()


def with_urllib(url, timeout=None):
    with urllib.request.urlopen(url, timeout=timeout) as response:
        return json.load(response)


def with_httpx(url, timeout=None):
    return httpx.get(url, timeout=timeout, follow_redirects=True).json()


def with_async_httpx(url, timeout=None):
    async def get():
        async with httpx.AsyncClient(timeout=timeout, follow_redirects=True) as client:
            return (await client.get(url)).json()

    return asyncio.run(get())


def with_aiohttp(url, timeout=None):
    async def get():
        async with aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(timeout)) as session:
            return await (await session.get(url)).json()

    return asyncio.run(get())


# Each with its errors for a refused connection and for a slow answer.
ERRORS = {
    with_requests: ("ConnectionError", "ReadTimeout"),
    with_urllib3: ("NewConnectionError", "ReadTimeoutError"),
    with_urllib: ("URLError", "TimeoutError"),
    with_httpx: ("ConnectError", "ReadTimeout"),
    with_async_httpx: ("ConnectError", "ReadTimeout"),
    with_aiohttp: ("ClientConnectorError", "TimeoutError"),
}
every_client = pytest.mark.parametrize("get", ERRORS)


def run_of(work, world, *args, **options):
    with DAG("d") as dag:
        PythonOperator(task_id="t", python_callable=lambda: work(*args))
    return simulate(dag, world=world, **options)


def seconds_of(run):
    return run["t"].spans[-1].start - run["t"].spans[-2].start


@every_client
@pytest.mark.parametrize("url", [URL, "http://api.test:8080/a%20b?x=1"])
def test_an_answer_takes_its_latency_and_is_recorded(get, url):
    run = run_of(get, World().http(url, json={"name": "é"}).slow("api.test", 40), url)
    assert (run["t"].return_value, run["t"].assumed) == ({"name": "é"}, False)
    assert seconds_of(run) == pytest.approx(40, abs=0.1)
    assert [tuple(call.value) for call in run.calls("api.test")] == [("api.test", "GET", url, 200)]


@every_client
def test_an_outage_raises_the_clients_own_error(get):
    run = run_of(get, World().down("api.test"), URL)
    assert run["t"].error == ERRORS[get][0]
    assert [call.value.action for call in run.calls()] == ["refused"]


@every_client
def test_its_own_timeout_fires(get):
    run = run_of(get, World().http(URL, json=1).slow("http", "1h"), URL, 3)
    assert run["t"].error == ERRORS[get][1]
    assert seconds_of(run) == pytest.approx(3, abs=0.1)


@every_client
def test_an_unscripted_url_is_refused_by_name(get):
    run = run_of(get, World().http("https://api.test/other"), URL)
    assert run["t"].error == "IOBlocked"
    assert f"GET {URL}, which no World().http() answers" in run["t"].failure.message


@pytest.mark.parametrize("get", [each for each in ERRORS if each is not with_urllib3])
def test_redirects_are_followed(get):
    world = World().http(URL, status=302, headers={"Location": "https://cdn.test/1"})
    assert run_of(get, world.http("https://cdn.test/*", json=7), URL)["t"].return_value == 7


@every_client
@pytest.mark.parametrize("url", [URL, "http://api.test/1"])
def test_a_proxy_in_the_environment_changes_nothing(get, url, monkeypatch):
    for name in ("http_proxy", "https_proxy"):
        monkeypatch.setenv(name, "http://proxy.test:3128")
    monkeypatch.setattr(urllib.request, "_opener", None)
    run = run_of(get, World().http(url, json=1), url)
    assert [call.value.detail for call in run.calls("api.test")] == [url]


def retrying(retry):
    session = requests.Session()
    session.mount("https://", HTTPAdapter(max_retries=retry))
    return session.get(URL).json()


def test_urllib3_backs_off_through_an_outage_and_bad_statuses():
    world = World().down("api.test", until=15).http(URL, status=503).http(URL, at=100, json="ok")
    run = run_of(retrying, world, urllib3.Retry(9, backoff_factor=10, status_forcelist=[503]))
    assert run["t"].return_value == "ok"
    calls = [(round(call.at - run.calls()[0].at), call.value.status) for call in run.calls()]
    assert calls == [(0, None), (0, None), (20, 503), (60, 503), (140, 200)]


def test_urllib3_obeys_retry_after_and_gives_up():
    world = World().http(URL, status=429, headers={"Retry-After": "600"})
    run = run_of(retrying, world, urllib3.Retry(2, status_forcelist=[429]))
    assert (run["t"].error, len(run.calls()), round(seconds_of(run))) == ("RetryError", 3, 1200)


def test_httpx_retries_connections():
    def get():
        return httpx.Client(transport=httpx.HTTPTransport(retries=3)).get(URL)

    run = run_of(get, World().down("api.test"))
    assert (run["t"].error, len(run.calls())) == ("ConnectError", 4)
    assert seconds_of(run) == pytest.approx(4 * 0.05 + 0.5 + 1, abs=0.01)


def test_bodies_go_both_ways():
    async def post():
        async with aiohttp.ClientSession() as session, session.post(URL, data=b"x" * 200_000) as response:
            return len(await response.read())

    def work():
        plain = http.client.HTTPSConnection("api.test")
        statuses = []
        for method in ("HEAD", "POST"):
            plain.request(method, "/jobs/1", body=b"x")
            statuses.append(len(plain.getresponse().read()))
        streamed = requests.post(URL, data=iter([b"a", b"b"]), stream=True)
        return [*statuses, sum(map(len, streamed.iter_content(999))), asyncio.run(post())]

    world = World().http(URL, text="y" * 900_000, method="*")
    assert run_of(work, world)["t"].return_value == [0, 900_000, 900_000, 900_000]


def test_a_thread_of_a_task_is_answered_too():
    def work():
        with ThreadPoolExecutor(2) as pool:
            return list(pool.map(with_requests, [URL, URL]))

    assert run_of(work, World().http(URL, json=1))["t"].return_value == [1, 1]


class Asks(BaseTrigger):
    def __init__(self, blocking):
        self.blocking = blocking

    def serialize(self):
        return f"{__name__}.Asks", {"blocking": self.blocking}

    async def run(self):
        if self.blocking:
            requests.get(URL)
        else:
            async with httpx.AsyncClient(timeout=None) as client:
                await client.get(URL)
        yield TriggerEvent(None)


class Defers(BaseOperator):
    def execute(self, context):
        self.defer(trigger=Asks(self.dag_id == "blocking"), method_name="done")

    def done(self, context, event=None):
        pass


@pytest.mark.parametrize(("dag_id", "minutes"), [("blocking", 3), ("awaiting", 1)])
def test_a_synchronous_call_blocks_the_triggerer(dag_id, minutes):
    with DAG(dag_id) as dag:
        for name in "abc":
            Defers(task_id=name)
    run = simulate(dag, world=World().http(URL).slow("api.test", "1m"))
    assert (run.state, run.duration // 60) == ("success", minutes)


def test_a_client_that_a_task_is_first_to_import_is_answered_and_left_as_it_was():
    code = f"""
import sys
from deferlab import DAG, PythonOperator, World, simulate
def get():
    import requests, httpx2
    return requests.get({URL!r}).text + httpx2.get({URL!r}).text
with DAG("d") as dag:
    PythonOperator(task_id="t", python_callable=get)
world = World().http({URL!r}, text="a")
assert not {{"requests", "urllib3", "httpx", "aiohttp"}} & set(sys.modules)
print(simulate(dag, world=world)["t"].return_value)
print(sys.modules["urllib3"].HTTPConnectionPool.urlopen.__module__)
"""
    pytest.importorskip("httpx2")
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert done.stdout.split() == ["aa", "urllib3.connectionpool"], done.stderr
