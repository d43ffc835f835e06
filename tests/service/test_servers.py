from io import BytesIO

import psutil
import pytest
import requests

from benchmarks.background import free_port, running
from tests.service.harness import QUICK, Terminal, runs_of

pytestmark = pytest.mark.slow


def test_a_personal_server_shows_local_runs_and_shares_experiments_both_ways(table, tmp_path):
    direct = Terminal(tmp_path)
    direct.run("doselab", "fit", table, *QUICK, "--experiment", "local", "--register", "shops")
    with direct.server() as server:
        assert f"{server.url}/#/experiments/1/runs?workflowType=machine_learning" in server.log.read_text()
        (tmp_path / "elsewhere").mkdir()
        through = Terminal(tmp_path / "elsewhere", {"MLFLOW_TRACKING_URI": server.url})
        for user, experiment in [(through, "local"), (through, "served"), (direct, "served")]:
            user.run("doselab", "fit", table, *QUICK, "--experiment", experiment)
        runs = runs_of(server.client(), "local") + runs_of(server.client(), "served")
        assert [run.info.status for run in runs] == ["FINISHED"] * 4
        for run in runs:  # by the address that the UI reads
            assert server.get("get-artifact", run_id=run.info.run_id, path="curve.csv").text.startswith(
                "dose,"
            )
        assert "is now version 1" in through.run("doselab", "promote", "shops")
        workers = psutil.Process(server.process.pid).children(recursive=True)
        assert len(workers) == 1
        assert {port.laddr.ip for port in workers[0].net_connections() if port.status == "LISTEN"} == {
            "127.0.0.1"
        }
        server.process.terminate()
        assert server.process.wait(30) == 0
        assert not workers[0].is_running()


@pytest.mark.parametrize(("password", "message"), [("", "MLFLOW_AUTH_ADMIN_PASSWORD"), ("sesame", "12")])
def test_the_first_start_needs_a_sound_admin_password(password, message, tmp_path):
    terminal = Terminal(tmp_path, {"MLFLOW_AUTH_ADMIN_PASSWORD": password})
    assert message in terminal.run("doselab", "server", "--auth", "--port", free_port(), status=2)


def test_a_wrong_database_password_says_so(postgres, tmp_path):
    terminal = Terminal(tmp_path, {"MLFLOW_BACKEND_STORE_URI": postgres.url("postgres", "wrong-sesame")})
    assert "password authentication failed" in terminal.run(
        "doselab", "server", "--port", free_port(), status=1
    )


def test_the_team_server_asks_for_an_account_and_shows_no_password(team):
    for path in ("api/2.0/mlflow/experiments/get?experiment_id=0", "api/2.0/mlflow-artifacts/artifacts", ""):
        assert requests.get(f"{team.url}/{path}", timeout=60).status_code == 401
    server = psutil.Process(team.process.pid)
    arguments = [process.cmdline() for process in [server, *server.children(recursive=True)]]
    assert "sesame" not in f"{arguments} {team.log.read_text()}"


def test_a_colleague_reads_but_writes_only_where_granted(team, admin, table, tmp_path):
    from mlflow.server.auth.client import AuthServiceClient

    accounts = AuthServiceClient(team.client().tracking_uri)
    accounts.create_user("anna", "ann-open-sesame")
    ann = team.user(tmp_path, "anna", "ann-open-sesame")
    experiment = team.client().create_experiment("granted")
    fit = ["doselab", "fit", table, *QUICK, "--experiment", "granted"]
    assert "denied permission" in ann.run(*fit, status=2)
    accounts.grant_user_permission("anna", "experiment", experiment, "EDIT")
    ann.run(*fit)
    ann.run("doselab", "promote", "anns", "--experiment", "granted")
    assert (
        " anna: "
        in team.client().get_model_version_by_alias("anns", "champion").tags["doselab.champion.history"]
    )


def test_artifacts_reach_s3_storage_from_a_client_that_has_no_keys(table, tmp_path):
    import boto3

    port = free_port()
    keys = {"aws_access_key_id": "doselab", "aws_secret_access_key": "storage-sesame"}
    endpoint = f"http://127.0.0.1:{port}"
    (tmp_path / "host").mkdir()
    host = Terminal(tmp_path / "host", {name.upper(): value for name, value in keys.items()})
    host = host.setting(MLFLOW_S3_ENDPOINT_URL=endpoint)
    storage = ["moto_server", "-H", "127.0.0.1", "-p", port]
    with running(storage, log=tmp_path / "s3.log", ready="Running on", **host.options):
        place = ["--artifacts", "s3://curves/team"]
        assert "bucket does not exist" in host.run(
            "doselab", "server", *place, "--port", free_port(), status=1
        )
        s3 = boto3.client("s3", "us-east-1", endpoint_url=endpoint, **keys)
        s3.create_bucket(Bucket="curves")
        with host.server(*place) as server:
            user = Terminal(tmp_path, {"MLFLOW_TRACKING_URI": server.url})
            user.run("doselab", "fit", table, *QUICK, "--register", "shops")
            user.run("mlflow", "artifacts", "download", "-u", "models:/shops/1", "-d", "model")
            [run] = runs_of(server.client(), "Default")
        s3.download_fileobj("curves", f"team/0/{run.info.run_id}/artifacts/curve.json", stored := BytesIO())
    assert stored.getvalue() == (tmp_path / "model" / "curve.json").read_bytes()
