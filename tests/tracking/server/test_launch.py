"""What is settled before a server starts. The servers themselves run in tests/service."""

import socket

import pytest

from doselab.cli import main
from doselab.models.errors import InputError
from doselab.tracking.server import launch as server
from doselab.tracking.server.settings import ServerSettings
from doselab.tracking.store.connection import connect, experiment_id, tracking_uri
from doselab.tracking.store.databases import database_url

pytestmark = pytest.mark.usefixtures("store")

SQLITE = database_url("sqlite:////data/mlflow.db", "--store")
POSTGRES = database_url("postgresql://ann:sesame@localhost/runs", "--store")


def option(settings, name):
    arguments = settings.arguments()
    return arguments[arguments.index(name) + 1]


@pytest.mark.parametrize(
    "exposure",
    [{"host": host} for host in ("0.0.0.0", "::", "", "0", "192.0.2.7", "localhost.example.org")]
    + [{"urls": ("https://mlflow.example.org",)}],
)
def test_beyond_loopback_it_needs_authentication(exposure):
    with pytest.raises(InputError, match="--auth"):
        ServerSettings(store=SQLITE, **exposure)
    team = ServerSettings(store=SQLITE, auth=True, **exposure)
    assert option(team, "--app-name") == "basic-auth"
    assert team.proxies_artifacts


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost", "::1"])
def test_a_personal_server_keeps_artifacts_where_direct_clients_do(host):
    assert option(ServerSettings(store=SQLITE, host=host), "--default-artifact-root") == "/data/mlruns"


def test_mlflow_accepts_the_public_name_and_loopback_but_no_other():
    from mlflow.server.security_utils import is_allowed_host_header

    settings = ServerSettings(store=POSTGRES, auth=True, urls=("https://MLflow.example.org:443/",))
    hosts = option(settings, "--allowed-hosts").split(",")
    asked = ["mlflow.example.org", "localhost:8080", "[::1]:5000", "other.example.org"]
    assert [is_allowed_host_header(hosts, host) for host in asked] == [True, True, True, False]
    assert "https://mlflow.example.org" in option(settings, "--cors-allowed-origins").split(",")
    assert "sesame" not in f"{settings} {settings.arguments()}"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--store", "postgresql://ann:sesame@localhost/runs"], "PGPASSWORD"),
        (["--artifacts", "s3://key:sesame@bucket/runs"], "AWS_SECRET_ACCESS_KEY"),
        (["--artifacts", "ftp://localhost/runs"], "a folder or s3://"),
        (["--auth", "--url", "mlflow.example.org"], "takes a scheme"),
    ],
)
def test_mistakes_exit_2_and_show_no_password(arguments, message, capsys):
    assert main(["server", *arguments]) == 2
    assert message in (said := capsys.readouterr().err)
    assert "sesame" not in said


def test_a_port_in_use_is_named(capsys):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert main(["server", "--port", str(port)]) == 2
    assert f"port {port}: Address already in use" in capsys.readouterr().err


def test_the_default_store_is_the_one_that_fits_use(monkeypatch):
    monkeypatch.delenv(server.STORE_VARIABLE, raising=False)
    assert str(server.choose_store(None)) == tracking_uri()
    monkeypatch.setenv(server.STORE_VARIABLE, "postgresql://ann:sesame@localhost/runs")
    assert server.choose_store(None) == POSTGRES


def test_a_store_with_local_artifacts_is_served_to_its_owner_but_not_to_a_team():
    connect().create_run(latest := experiment_id("made locally"))
    store = database_url(tracking_uri(), "--store")
    assert server._inspect_store(ServerSettings(store=store)) == (latest, None)
    with pytest.raises(InputError, match="its own disk"):
        server._inspect_store(ServerSettings(store=store, auth=True, urls=("https://mlflow.example.org",)))
