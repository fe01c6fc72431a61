"""A test's mocks are shared by every execution, so their counts and sequences stay true."""

from unittest import mock

import httpx
import pytest
import requests
import respx

from deferlab import DAG, World, simulate, task

URL = "https://api.test/jobs/1"
MODES = pytest.mark.parametrize("mode", ["poke", "reschedule"])


def is_ready():
    raise NotImplementedError


class Api:
    def is_ready(self):
        raise NotImplementedError


def waited(poke, mode, world=None):
    with DAG("d") as dag:
        task.sensor(poke, task_id="t", mode=mode, retries=1, retry_delay=60, timeout=3600)()
    done = simulate(dag, world=world)["t"]
    return done.state, done.try_number, done.assumed


@MODES
@pytest.mark.parametrize("autospec", [None, True])
@pytest.mark.parametrize(
    ("target", "poke"), [("is_ready", lambda: is_ready()), ("Api.is_ready", lambda: Api().is_ready())]
)
def test_a_sequence_goes_on_across_launches_and_tries(mode, autospec, target, poke):
    answers = [False, OSError(), False, True]
    with mock.patch(f"{__name__}.{target}", side_effect=answers, autospec=autospec) as patched:
        assert waited(poke, mode) == ("success", 2, False)
    assert patched.call_count == len(patched.call_args_list) == 4


@MODES
def test_a_patched_client_outranks_the_world(mode):
    with mock.patch("requests.get") as get:
        get.return_value.json.side_effect = [False, False, True]
        assert waited(lambda: requests.get(URL).json(), mode, World().down("http")) == ("success", 1, False)
    assert get.call_args_list == [mock.call(URL)] * 3


@MODES
def test_a_mock_in_a_closure(mode):
    client = mock.Mock(**{"ready.side_effect": [False, False, True]})
    assert waited(lambda: client.ready(), mode) == ("success", 1, False)
    assert client.ready.call_count == 3


@MODES
def test_respx(mode):
    with respx.mock() as router:
        route = router.get(URL).mock(
            side_effect=[httpx.Response(404), httpx.ConnectError, httpx.Response(200)]
        )
        assert waited(lambda: httpx.get(URL, headers={"A": "b"}).is_success, mode) == ("success", 2, False)
        assert (route.call_count, route.calls.last.request.headers["A"]) == (3, "b")
