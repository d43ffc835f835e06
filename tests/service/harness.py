"""People at terminals, and the servers they start: real processes on loopback."""

import os
import subprocess
import sys
import time
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from urllib.parse import quote

import requests

from benchmarks.background import free_port, running

REPOSITORY = Path(__file__).parents[2]
ROLES = ["--dose", "ads", "--outcome", "sales", "--covariates", "income,age"]
QUICK = [*ROLES, "--estimator", "ipw", "--density", "normal", "--jobs", "1"]
# Each holds "sesame", which no output may, and the characters that break URLs and INI files.
ADMIN_PASSWORD = "admin-sesame-100%"
DATABASE_PASSWORD = "data@base/sesame:100%"


@dataclass(frozen=True)
class Terminal:
    """A working directory and an environment that owes nothing to the developer's."""

    folder: Path
    variables: dict[str, str] = field(default_factory=dict)

    def setting(self, **variables):
        return replace(self, variables=self.variables | variables)

    @property
    def options(self):
        base = {
            "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
            "HOME": str(self.folder),
            "PYTHONPATH": str(REPOSITORY),
            "PYTHONUNBUFFERED": "1",
            "OMP_NUM_THREADS": "1",
            "OPENBLAS_NUM_THREADS": "1",
            "MLFLOW_DISABLE_TELEMETRY": "true",
            "AWS_EC2_METADATA_DISABLED": "true",
        }
        return {"cwd": self.folder, "env": base | self.variables}

    def start(self, *command):
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        return subprocess.Popen(list(map(str, command)), **pipes, **self.options)

    def run(self, *command, status=0):
        return finish(self.start(*command), status)

    @contextmanager
    def server(self, *arguments, port=None):
        port, log = port or free_port(), self.folder / "server.log"
        command = ["doselab", "server", "--port", port, *arguments]
        with running(command, log=log, ready="Ready.", **self.options) as process:
            yield Server(port, process, log)

    @contextmanager
    def serving(self, model):
        """Yield a function that posts rows to `mlflow models serve`."""
        port = free_port()
        command = ["mlflow", "models", "serve", "-m", model, "--env-manager", "local", "--port", port]
        with running(command, log=self.folder / "serve.log", ready="Uvicorn running", **self.options):
            url = f"http://127.0.0.1:{port}/invocations"
            yield lambda *rows, **params: requests.post(
                url, json={"dataframe_records": rows, "params": params}, timeout=60
            )


def finish(process, status=0):
    """Its output, which holds no traceback and no password."""
    try:
        output = process.communicate(timeout=600)[0]
    finally:
        process.kill()
    assert process.returncode == status, output
    assert "Traceback" not in output
    assert "sesame" not in output
    return output


@dataclass(frozen=True)
class Server:
    port: int
    process: subprocess.Popen
    log: Path

    @property
    def url(self):
        return f"http://127.0.0.1:{self.port}"

    def user(self, folder, name="admin", password=ADMIN_PASSWORD):
        credentials = {"MLFLOW_TRACKING_USERNAME": name, "MLFLOW_TRACKING_PASSWORD": password}
        return Terminal(folder, {"MLFLOW_TRACKING_URI": self.url} | credentials)

    def get(self, route, **query):
        answer = requests.get(f"{self.url}/{route}", query, auth=("admin", ADMIN_PASSWORD), timeout=60)
        answer.raise_for_status()
        return answer

    def client(self):
        from mlflow import MlflowClient

        return MlflowClient(f"http://admin:{quote(ADMIN_PASSWORD)}@127.0.0.1:{self.port}")


@dataclass(frozen=True)
class Postgres:
    programs: Path
    port: int

    def terminal(self, folder):
        """One whose PostgreSQL programs reach this cluster."""
        address = {"PGHOST": "127.0.0.1", "PGPORT": str(self.port), "PGUSER": "doselab"}
        return Terminal(folder, address | {"PGPASSWORD": DATABASE_PASSWORD})

    def create(self, name):
        self.terminal(Path.cwd()).run(self.programs / "createdb", name)
        return self.url(name)

    def url(self, name, password=DATABASE_PASSWORD):
        return f"postgresql://doselab:{quote(password, safe='')}@127.0.0.1:{self.port}/{name}"


def runs_of(client, experiment):
    found = client.get_experiment_by_name(experiment)
    return client.search_runs([found.experiment_id]) if found else []


def wait_for(condition, process):
    """What `condition` returns once it is true, while `process` still runs."""
    deadline = time.monotonic() + 300
    while not (value := condition()):
        assert process.poll() is None, process.communicate()[0]
        assert time.monotonic() < deadline
        time.sleep(0.1)
    return value
