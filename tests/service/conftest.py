import os
import shutil
import signal
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import pytest

from benchmarks.background import free_port, running
from tests.service.harness import ADMIN_PASSWORD, DATABASE_PASSWORD, Postgres, Terminal


@pytest.fixture(scope="session")
def table(tmp_path_factory):
    """Each ad adds 2 to sales. Income confounds the two."""
    random = np.random.default_rng(0)
    income, age = random.normal(size=(2, 600))
    ads = 10 + 0.5 * income + random.normal(size=600)
    sales = 2 * ads + 3 * income + age + random.normal(size=600)
    path = tmp_path_factory.mktemp("data") / "shops.csv"
    pd.DataFrame({"ads": ads, "sales": sales, "income": income, "age": age}).to_csv(path, index=False)
    return path


@pytest.fixture(scope="session")
def postgres():
    """A throwaway cluster that asks for a password."""
    found = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb")) or [shutil.which("initdb")]
    assert found[-1], "These tests need PostgreSQL's programs: apt-get install postgresql"
    programs, port = Path(found[-1]).resolve().parent, free_port()
    # PostgreSQL refuses to run as root, and another user cannot enter pytest's own folders.
    owner = {"user": "nobody"} if os.geteuid() == 0 else {}
    with TemporaryDirectory() as name:
        folder = Path(name)
        if owner:
            shutil.chown(folder, **owner)
        (folder / "password").write_text(DATABASE_PASSWORD)
        (folder / "password").chmod(0o644)
        account = ["-U", "doselab", "--pwfile", "password", "-A", "scram-sha-256"]
        create = [programs / "initdb", "data", *account, "-E", "UTF8", "--no-locale", "--no-sync"]
        subprocess.run(create, cwd=folder, check=True, stdout=subprocess.DEVNULL, **owner)
        start = [programs / "postgres", "-D", "data", "-h", "127.0.0.1", "-p", port, "-k", "", "-F"]
        with running(
            start, log=folder / "log", ready="ready to accept", stop=signal.SIGINT, cwd=folder, **owner
        ):
            yield Postgres(programs, port)


@pytest.fixture(scope="session")
def team(postgres, tmp_path_factory):
    """A server with PostgreSQL, accounts, and artifacts proxied to a folder."""
    secrets = {
        "MLFLOW_BACKEND_STORE_URI": postgres.create("team"),
        "MLFLOW_AUTH_ADMIN_PASSWORD": ADMIN_PASSWORD,
    }
    with Terminal(tmp_path_factory.mktemp("team"), secrets).server(
        "--auth", "--artifacts", "artifacts"
    ) as server:
        yield server


@pytest.fixture
def admin(team, tmp_path):
    return team.user(tmp_path)
