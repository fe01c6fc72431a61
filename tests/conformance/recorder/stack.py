"""Configure, start and stop Airflow's own processes. Only the API server listens, on loopback."""

import contextlib
import io
import json
import os
import subprocess
import sys
import time
import urllib.request
import warnings
from functools import cached_property
from pathlib import Path

import psutil
from errors import RecorderError
from install import installed_version
from postgres import free_port

PARALLELISM = 6
MODULES = Path(__file__).absolute().with_name("modules")
# For cases with "strained": little room for triggers, a queue without workers, and short waits for both.
STRAINED = {
    "CORE__EXECUTOR": "unserved_queue.Executor",
    "SCHEDULER__TASK_QUEUED_TIMEOUT": "50",
    "SCHEDULER__TASK_QUEUED_TIMEOUT_CHECK_INTERVAL": "5",
}
STRAINED_3 = {"TRIGGERER__CAPACITY": "2", "SCHEDULER__TASK_INSTANCE_HEARTBEAT_TIMEOUT": "90"}
STRAINED_2 = {"TRIGGERER__DEFAULT_CAPACITY": "2", "SCHEDULER__SCHEDULER_ZOMBIE_TASK_THRESHOLD": "90"}


class Stack:
    def __init__(self, venv, home, database_url, modules, strained=False):
        self.venv = venv
        self.home = home
        self.database_url = database_url
        self.modules = [*modules, MODULES] if strained else modules
        self.strained = strained
        self.version = installed_version(venv)
        self.v3 = not self.version.startswith("2.")
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.dags = home / "dags"
        self.dags.mkdir()
        self.processes = {}

    def settings(self):
        parser = "DAG_PROCESSOR" if self.v3 else "SCHEDULER"
        common = {
            "CORE__LOAD_EXAMPLES": "False",
            "CORE__EXECUTOR": "LocalExecutor",
            "CORE__PARALLELISM": str(PARALLELISM),
            "CORE__DAGS_ARE_PAUSED_AT_CREATION": "False",
            "CORE__HOSTNAME_CALLABLE": "socket.gethostname",
            "CORE__MIN_SERIALIZED_DAG_UPDATE_INTERVAL": "0",
            "DATABASE__SQL_ALCHEMY_CONN": self.database_url.replace("postgresql:", "postgresql+psycopg2:"),
            "LOGGING__COLORED_CONSOLE_LOG": "False",
            "USAGE_DATA_COLLECTION__ENABLED": "False",
            "EMAIL__DEFAULT_EMAIL_ON_RETRY": "False",
            "EMAIL__DEFAULT_EMAIL_ON_FAILURE": "False",
            f"{parser}__MIN_FILE_PROCESS_INTERVAL": "3600",
            f"{parser}__PARSING_PROCESSES": "1",
        }
        if self.strained:
            common |= STRAINED | (STRAINED_3 if self.v3 else STRAINED_2)
        if not self.v3:
            return common | {"METRICS__TIMER_UNIT_CONSISTENCY": "True"}  # spares a warning at each import
        return common | {
            # A supervisor can linger this long after its task exits (default 5 s). A sensor that is
            # rescheduled in the meantime may be failed by the scheduler as a "state mismatch".
            "WORKERS__MIN_HEARTBEAT_INTERVAL": "1",
            "WORKERS__EXECUTION_API_TIMEOUT": "120",  # a busy machine's first answers outlast the default
            "API__HOST": "127.0.0.1",
            "API__PORT": str(self.port),
            "API__BASE_URL": self.url,
            "CORE__EXECUTION_API_SERVER_URL": f"{self.url}/execution/",
        }

    def environment(self, *importable):
        """The caller's environment, less anything that belongs to another Airflow or Python."""
        env = {k: v for k, v in os.environ.items() if not k.startswith("AIRFLOW")}
        env |= {f"AIRFLOW__{key}": value for key, value in self.settings().items()}
        return env | {
            "AIRFLOW_HOME": str(self.home),
            "PATH": os.pathsep.join([str(self.venv / "bin"), *os.get_exec_path()]),
            "PYTHONPATH": os.pathsep.join(map(str, [*importable, *self.modules])),
            "PYTHONUNBUFFERED": "1",
            "NO_PROXY": "127.0.0.1",
            "no_proxy": "127.0.0.1",
            "SCARF_ANALYTICS": "false",
            "DO_NOT_TRACK": "1",
        }

    def start(self, name, *args, importable=()):
        with (self.home / f"{name}.out").open("a") as out:
            self.processes[name] = psutil.Popen(
                [self.venv / "bin/airflow", name, *args],
                env=self.environment(*importable),
                cwd=self.home,
                stdin=subprocess.DEVNULL,
                stdout=out,
                stderr=out,
                start_new_session=True,
            )

    def migrate(self):
        self.start("db", "migrate")
        if self.processes["db"].wait():
            raise RecorderError(f"could not create Airflow's tables; see {self.home / 'db.out'}")
        del self.processes["db"]

    def up(self):
        self.start("scheduler", "--skip-serve-logs")
        self.start_triggerer()
        if self.v3:
            self.start("dag-processor")
            self.start("api-server", "--host", "127.0.0.1", "--port", str(self.port))
            self.wait_for_api()

    def start_triggerer(self):
        # With the DAG folder on its path, the triggerer can import a trigger by the DAG file's stem.
        self.start("triggerer", "--skip-serve-logs", importable=[self.dags])

    def restart_triggerer(self, *, kill):
        process = self.processes["triggerer"]
        if kill:
            for each in [process, *process.children(recursive=True)]:
                each.kill()
        else:
            process.terminate()
        process.wait(timeout=90)
        self.start_triggerer()

    def request(self, method, path, body=None, headers=()):
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        data = body and json.dumps(body).encode()
        headers = {"Content-Type": "application/json", **dict(headers)}
        request = urllib.request.Request(f"{self.url}/{path}", data, headers, method=method)
        with direct.open(request, timeout=90) as answer:
            return json.load(answer)

    def api(self, method, path, body):
        """Call Airflow 3's API as the user that this deployment made for itself."""
        passwords = json.loads((self.home / "simple_auth_manager_passwords.json.generated").read_text())
        login = self.request("POST", "auth/token", {"username": "admin", "password": passwords["admin"]})
        self.request(method, f"api/v2/{path}", body, {"Authorization": f"Bearer {login['access_token']}"})

    def wait_for_api(self):
        deadline = time.monotonic() + 400
        while time.monotonic() < deadline:
            self.check()
            with contextlib.suppress(OSError):
                self.request("GET", "api/v2/version")
                return
            time.sleep(0.5)
        raise RecorderError(f"the API server did not answer; see {self.home / 'api-server.out'}")

    def check(self):
        for name, process in self.processes.items():
            if process.poll() is not None:
                raise RecorderError(f"airflow {name} stopped; see {self.home / name}.out")

    def down(self):
        """End the processes started here and their descendants, by force if they take too long."""
        family = []
        for process in self.processes.values():
            with contextlib.suppress(psutil.NoSuchProcess):
                family += [process, *process.children(recursive=True)]
                process.terminate()
        _, left = psutil.wait_procs(family, timeout=8)
        for process in left:
            with contextlib.suppress(psutil.NoSuchProcess):
                process.kill()
        psutil.wait_procs(left, timeout=2)
        self.processes.clear()

    @cached_property
    def parser(self):
        env = self.environment()
        os.environ.clear()
        os.environ.update(env)
        sys.path += map(str, self.modules)
        warnings.simplefilter("ignore")  # Airflow 2 warns about optional packages
        from airflow.cli import cli_parser  # reads the settings as it is imported

        return cli_parser.get_parser()

    def cli(self, *argv):
        """Airflow's command line, in this process to spare the start-up time."""
        with contextlib.redirect_stdout(io.StringIO()):
            args = self.parser.parse_args(argv)
            args.func(args)
